//! Time that passes between services, in neither of them.

use std::collections::BTreeMap;

use sentinel_domain::{
    Figure, ServiceName,
    conclusion::{CauseKind, Subject},
    evidence::Source,
    figure::listed,
    finding::{Proof, WaitsOnCallee},
};

use crate::{
    correlation::hypothesis::{Hypothesis, Story},
    facts::{Fact, Facts, added_wait},
};

/// Less than this comes and goes on any network.
const LEAST_DELAY_SECONDS: f64 = 0.05;

/// A pod's slow network delays its calls in both directions, so the service on the most delayed paths is to blame.
/// One path alone cannot tell its ends apart, and the callee is then the better guess: its caller has other paths.
pub fn delays<'a>(facts: &Facts<'a>) -> Option<Hypothesis<'a>> {
    let mut paths: BTreeMap<&'a ServiceName, BTreeMap<&'a ServiceName, Fact<'a, WaitsOnCallee>>> = BTreeMap::new();
    for wait in facts.all::<WaitsOnCallee>().filter(|it| it.in_transit && added_wait(it) >= LEAST_DELAY_SECONDS) {
        let WaitsOnCallee { service, callee, .. } = wait.finding;
        paths.entry(service).or_default().insert(callee, wait);
        paths.entry(callee).or_default().insert(service, wait);
    }
    let (service, paths) = paths.into_iter().max_by_key(|(service, paths)| {
        let delay: f64 = paths.values().map(|it| added_wait(it)).sum();
        (Figure::new(delay), paths.values().any(|it| it.callee == **service))
    })?;
    let delay = paths.values().map(|it| Figure::new(added_wait(it))).max()?;
    let peers = listed(paths.keys());
    let mut it = Hypothesis {
        subject: Subject::Service(service.clone()),
        kind: CauseKind::PodNetworkDelay,
        proof: Proof::Indicated,
        strength: if paths.len() > 1 { 1.0 } else { 0.7 },
        onset: facts.profile(service).and_then(|it| it.onset()),
        services: vec![service],
        rests_on: vec![Source::Traces],
        link: None,
        citations: Vec::new(),
        story: Story::default(),
    };
    let ids: Vec<_> = paths.values().map(|it| it.id).collect();
    it.infer(format!("Every delayed path here has {service} at one end."), ids);
    Some(it.tell(
        format!(
            "Calls between {service} and {peers} lose up to {} on the way, in neither service.",
            delay.as_seconds()
        ),
        format!("Move the pods of {service} to other nodes, and check their network and sidecars."),
        format!("Find what delays the traffic of {service}, and alert on the gap between client and server latency."),
    ))
}
