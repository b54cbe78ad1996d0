//! The lineage map of a data incident: where the fault began, what it broke, and what is downstream.

use std::collections::BTreeMap;

use maud::{Markup, html};
use sentinel_domain::{
    ServiceName,
    conclusion::Subject,
    data::{Asset, AssetKind, Direction},
    finding::{Lineage, found},
};

use super::{
    View,
    map::{self, Calls, Part, Parts, Wording},
};

const WORDING: Wording = Wording {
    title: "Lineage map",
    noun: "asset",
    verb: "feeds",
    legend: "Data flows along an arrow.",
    unlinked: "The catalog has no lineage for it.",
};

pub fn lineage(view: &View) -> Markup {
    let (status, Some(data)) = (view.status, &view.status.data) else { return html! {} };
    let walks: Vec<_> = found::<Lineage>(&status.evidence).map(|it| it.1).collect();
    let assets: BTreeMap<_, _> =
        walks.iter().flat_map(|it| it.assets.iter().chain([&it.asset])).map(|it| (&it.urn, it)).collect();
    let label = |asset: &Asset| match asset.kind {
        AssetKind::Dataset => asset.about(),
        kind => ServiceName::new(format!("{asset} ({kind:?})").replace("(Other)", "")),
    };
    let labels: BTreeMap<_, _> = assets.iter().map(|(urn, asset)| (*urn, label(asset))).collect();
    let calls: Calls = walks
        .iter()
        .flat_map(|it| &it.edges)
        .filter_map(|(from, to)| labels.get(from).zip(labels.get(to)))
        .filter(|it| it.0 != it.1)
        .collect();

    let is_downstream =
        |asset: &Asset| walks.iter().any(|it| it.direction == Direction::Downstream && it.assets.contains(asset));
    let part = |asset: &Asset| {
        let subject = Subject::Dataset(asset.name.clone());
        match status.suspects.iter().position(|it| it.subject == subject) {
            Some(0) if status.diagnosis.is_some() => Part::Cause,
            Some(_) => Part::Suspect,
            None if asset.urn == data.asset.urn => Part::Affected,
            None if is_downstream(asset) && status.ruled_out.iter().any(|it| it.subject == subject) => Part::Victim,
            None if is_downstream(asset) => Part::AtRisk,
            None => Part::Other,
        }
    };
    let parts: Parts = assets.iter().map(|(urn, asset)| (&labels[urn], part(asset))).collect();
    if parts.is_empty() {
        html! {}
    } else {
        map::draw(&WORDING, &parts, &calls, &map::in_order(&parts), labels.get(&data.asset.urn), html! {})
    }
}
