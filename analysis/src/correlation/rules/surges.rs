//! One rise in traffic that overloads several services. It is one cause, at the place where it enters.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    ServiceName,
    conclusion::{CauseKind, Subject},
    evidence::Source,
    figure::listed,
    finding::{MetricAnomaly, Proof},
    metric::Meaning,
    time::clock,
};

use super::{
    starved,
    traffic::{is_in_proportion, rise},
};
use crate::{
    correlation::hypothesis::{Hypothesis, id},
    facts::{Fact, Facts, Profile, from_to, together},
};

const MOST_CITED: usize = 4;

pub fn widespread<'a>(facts: &Facts<'a>) -> Vec<Hypothesis<'a>> {
    let mut origins: BTreeMap<&ServiceName, Vec<_>> = BTreeMap::new();
    for profile in facts.profiles() {
        let Some(load) = rise(profile).filter(|load| is_in_proportion(profile, load)) else { continue };
        let harm = starved(profile).or(profile.anomaly(Meaning::Latency));
        if harm.is_some_and(|it| together(it.onset, load.onset)) {
            origins.entry(origin(facts, load)).or_default().push((profile, load));
        }
    }
    origins.into_iter().filter_map(|(origin, loaded)| hypothesis(facts, origin, &loaded)).collect()
}

/// The highest service whose traffic rose too, or the caller that sends it more while taking no more itself.
fn origin<'a>(facts: &Facts<'a>, load: Fact<'a, MetricAnomaly>) -> &'a ServiceName {
    let rises = |it: &&ServiceName| facts.profile(it).and_then(rise).is_some_and(|it| together(it.onset, load.onset));
    let (mut top, mut passed) = (&load.finding.service, BTreeSet::new());
    while let Some(caller) = facts.graph.callers(top).find(rises).filter(|_| passed.insert(top)) {
        top = caller;
    }
    let is_steady = |it: &ServiceName| facts.profile(it).is_some_and(|it| it.is_steady_in(Meaning::Traffic));
    // Callers retry a service that fails, and only a caller's own fault multiplies its calls to several.
    let mut multipliers =
        facts.graph.callers(top).filter(|it| is_steady(it) && facts.graph.callees(it).filter(rises).count() > 1);
    multipliers.next().filter(|_| multipliers.next().is_none()).unwrap_or(top)
}

fn hypothesis<'a>(
    facts: &Facts<'a>,
    origin: &'a ServiceName,
    loaded: &[(&Profile<'a>, Fact<'a, MetricAnomaly>)],
) -> Option<Hypothesis<'a>> {
    let entering = facts.profile(origin).and_then(rise);
    let short: Vec<_> = loaded.iter().filter_map(|(it, _)| starved(it)).collect();
    let errors = facts.profile(origin).and_then(|it| it.anomaly(Meaning::Errors));
    let is_retried = errors.zip(entering).is_some_and(|(errors, load)| errors.onset < load.onset);
    // Without a shortage, one slow service and its waiting callers would look the same.
    if short.is_empty() || is_retried || (short.len() < 2 && entering.is_some()) {
        return None;
    }
    let kind = if entering.is_some() { CauseKind::TrafficSurge } else { CauseKind::ExcessiveCalls };
    let mut it = Hypothesis::about(Subject::Service(origin.clone()), kind, Proof::Shown, &[Source::Metrics]);
    let load = entering.or(loaded.first().map(|(_, load)| *load))?;
    it.onset = Some(load.onset);
    it.services =
        loaded.iter().map(|(it, _)| it.service).chain([origin]).collect::<BTreeSet<_>>().into_iter().collect();
    let who = listed(short.iter().map(|it| &it.service));
    let shown = loaded.iter().filter(|(it, _)| starved(it).is_some()).take(MOST_CITED);
    let ids: Vec<_> =
        [load.id].into_iter().chain(shown.flat_map(|(it, load)| [Some(load.id), id(starved(it))]).flatten()).collect();
    it.infer(format!("The CPU of {who} grew in step with traffic that comes through {origin}."), ids);
    let grew = format!("the traffic of {} rose {} at {}", load.service, from_to(&load), clock(load.onset));
    Some(match kind {
        CauseKind::TrafficSurge => it.tell(
            format!("A surge overloads {who}: {grew}."),
            format!("Limit the rate of the busiest clients of {origin}, or add replicas to {who}."),
            format!("Scale {who} on their request rate, and shed load at {origin} beyond their capacity."),
        ),
        _ => it.sum_up(format!("{origin} takes no more requests than usual, yet overloads {who}: {grew}.")),
    })
}
