//! Walks a lineage a step at a time, so that it has the edges, and each asset once.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use sentinel_domain::{
    data::Direction,
    evidence::{GapReason, Shortfall},
    finding::Lineage,
    lifecycle::Phase,
    observation::Neighbour,
    tool::{inputs::GetLineage, outputs::LineageWalk},
};

use super::{READING, of};
use crate::{
    Reach,
    tool::{Halt, Tool, configured},
};

const MOST_ASSETS: usize = 60;
const MOST_STEPS: usize = 12;
const AT_ONCE: usize = 8;

impl Tool for GetLineage {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<LineageWalk, Halt> {
        let (Self { asset, direction }, source) = (self, &configured(&reach.sources.catalog)?.source);
        let (mut assets, mut edges, mut owners) = (vec![asset.clone()], BTreeSet::new(), BTreeSet::new());
        let (mut walked, mut failure, mut is_cut) = (0, None, false);
        for _ in 0..MOST_STEPS {
            let step = assets[walked..].to_vec();
            walked = assets.len();
            for some in step.chunks(AT_ONCE) {
                for (from, next) in
                    some.iter().zip(join_all(some.iter().map(|it| source.neighbours(&it.urn, direction))).await)
                {
                    let next = match of(from, next) {
                        Ok(next) => next,
                        Err(failed) if *from == asset => return Err(failed.into()),
                        Err(failed) => {
                            failure = Some(failed);
                            continue;
                        }
                    };
                    is_cut |= next.truncated;
                    let mut next: Vec<_> = next.iter().collect();
                    next.sort_by_key(|it| &it.asset.urn);
                    for Neighbour { asset: to, owners: its } in next {
                        let is_known = assets.iter().any(|it| it.urn == to.urn);
                        if !is_known && assets.len() > MOST_ASSETS {
                            is_cut = true;
                            continue;
                        }
                        let (from, urn) = (from.urn.clone(), to.urn.clone());
                        edges.insert(if direction == Direction::Upstream { (urn, from) } else { (from, urn) });
                        if !is_known {
                            assets.push(to.clone());
                            owners.extend(its.iter().map(|it| it.name.clone()));
                        }
                    }
                }
            }
        }

        // What is unseen upstream could be the cause of anything, and what is unseen downstream of nothing.
        let service = (direction == Direction::Downstream).then(|| asset.about());
        let cut = (is_cut || walked < assets.len())
            .then(|| (GapReason::Truncated, format!("not all the lineage of {asset} was read")));
        let unseen = failure.map(|it| (GapReason::Failed(it.kind), it.to_string())).into_iter().chain(cut);
        let shortfalls =
            unseen.map(|(reason, why)| Shortfall { service: service.clone(), ..Shortfall::new(reason, why) }).collect();
        let (assets, edges, owners) =
            (assets.split_off(1), Vec::from_iter(edges), Vec::from_iter(owners.into_iter().take(MOST_ASSETS)));
        Ok(LineageWalk {
            lineage: Some(Lineage { service: asset.about(), asset, direction, assets, edges, owners }),
            shortfalls,
        })
    }
}
