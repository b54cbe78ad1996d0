//! The usual explanations that do not hold for the leading suspect: its load, its resources, and what it calls.

use sentinel_domain::{
    Redacted,
    conclusion::{RuledOut, Subject},
    figure::listed,
    finding::MetricsSteady,
    metric::Meaning,
};

use super::hypothesis::Hypothesis;
use crate::facts::Facts;

const MOST_CALLEES: usize = 5;

/// They are about the suspect itself, so they are a step of the reasoning and no entry among what is ruled out.
pub fn note_steady_resources<'a>(facts: &Facts<'a>, leader: &mut Hypothesis<'a>) {
    let Some(profile) = leader.service().and_then(|it| facts.profile(it)).filter(|it| it.symptom().is_some()) else {
        return;
    };
    let usual = [(Meaning::Traffic, "traffic"), (Meaning::Cpu, "CPU"), (Meaning::Memory, "memory")];
    let steady: Vec<_> = usual.into_iter().filter(|(meaning, _)| profile.is_steady_in(*meaning)).collect();
    let shows = |meaning| profile.all::<MetricsSteady>().find(|it| it.metrics.iter().any(|it| it.meaning() == meaning));
    let ids: Vec<_> = steady.iter().filter_map(|(meaning, _)| Some(shows(*meaning)?.id)).collect();
    if !ids.is_empty() {
        let names = listed(steady.iter().map(|(_, name)| name));
        let summary = format!("The {names} of {} stayed as usual, so the cause is not there.", profile.service);
        leader.story.inferences.push(super::hypothesis::cited(summary, ids));
    }
}

pub fn healthy_callees(facts: &Facts<'_>, leader: &Hypothesis<'_>, suspects: &[&Subject]) -> Vec<RuledOut> {
    let Some(service) = leader.service() else { return Vec::new() };
    // A callee's own measures leave out the way there and back.
    if facts.profile(service).and_then(super::rules::slow_calls).is_some() {
        return Vec::new();
    }
    let healthy = facts.graph.callees(service).filter_map(|callee| {
        let subject = Some(Subject::Service(callee.clone())).filter(|it| !suspects.contains(&it))?;
        let citations = vec![facts.profile(callee)?.health()?.clone()];
        let reason = Redacted::new(format!("{service} calls {callee}, which answers as usual."));
        Some(RuledOut { subject, reason, citations })
    });
    healthy.take(MOST_CALLEES).collect()
}
