//! The Evidence of a data incident, by asset, with the lineage as a graph.

use std::collections::BTreeSet;

use sentinel_domain::{
    EvidenceId,
    data::{Asset, AssetKind, Direction, Signal},
    finding::{FindingType, Lineage, found},
    name::Urn,
};

use crate::Case;

pub(super) struct Facts<'a> {
    pub case: Case<'a>,
    pub alerting: Asset,
    /// Of the alerting asset.
    pub upstream: Option<(&'a EvidenceId, &'a Lineage)>,
}

impl<'a> Facts<'a> {
    pub fn of(case: Case<'a>, signal: &Signal) -> Self {
        let alerting = Asset::of(&signal.asset);
        Self { case, upstream: lineage(case, &alerting, Direction::Upstream), alerting }
    }

    /// In a fixed order. `asset_of` says which asset a Finding is about, since two assets may share a name.
    pub fn about<F: FindingType + 'a>(
        &self,
        asset: &Asset,
        asset_of: fn(&F) -> &Asset,
    ) -> Vec<(&'a EvidenceId, &'a F)> {
        let own = found::<F>(self.case.evidence).filter(|(_, it)| asset_of(it).urn == asset.urn);
        let mut own: Vec<_> = own.map(|(evidence, it)| (&evidence.id, it)).collect();
        own.sort_by_key(|it| it.0);
        own
    }

    /// The alerting dataset and those upstream of it, nearest first.
    pub fn datasets(&self) -> impl Iterator<Item = &Asset> {
        [&self.alerting].into_iter().chain(self.upstream.iter().flat_map(|(_, it)| it.of_kind(AssetKind::Dataset)))
    }

    /// All that feed an asset along paths on which `passes` holds for each in between. In a cycle it is among them.
    pub fn feeding(&self, asset: &Urn, passes: impl Fn(&Urn) -> bool) -> BTreeSet<&'a Urn> {
        let edges = self.upstream.map_or(&[][..], |(_, it)| &it.edges);
        let (mut reached, mut next) = (BTreeSet::new(), vec![asset.clone()]);
        while let Some(fed) = next.pop() {
            for (from, _) in edges.iter().filter(|(_, to)| *to == fed) {
                if reached.insert(from) && passes(from) {
                    next.push(from.clone());
                }
            }
        }
        reached
    }

    pub fn feeds(&self, one: &Asset, other: &Asset) -> bool {
        one.urn != other.urn && self.feeding(&other.urn, |_| true).contains(&one.urn)
    }
}

pub(super) fn lineage<'a>(
    case: Case<'a>,
    asset: &Asset,
    direction: Direction,
) -> Option<(&'a EvidenceId, &'a Lineage)> {
    let mut all = found::<Lineage>(case.evidence);
    all.find(|(_, it)| it.asset.urn == asset.urn && it.direction == direction).map(|(evidence, it)| (&evidence.id, it))
}
