//! What a person would suspect, and why it is not the cause. Lack of evidence is never such a reason.

use sentinel_domain::{
    EvidenceId, Redacted, ServiceName,
    conclusion::{Confidence, RuledOut, Subject},
    finding::{ChangeMade, Proof, VersionComparison},
    observation::ChangeKind,
    time::clock,
};

use super::{
    confidence::Verdict,
    hypothesis::{Hypothesis, owned},
    links::ROLLOUT_SECONDS,
    ranking::Ranked,
    victims::Victims,
};
use crate::{
    facts::{Fact, Facts},
    stats::elapsed,
};

const MOST_SERVICES: usize = 12;
const MOST_CHANGES: usize = 10;

pub fn ruled_out<'a>(
    facts: &Facts<'a>,
    victims: &Victims<'a>,
    ranked: &[Ranked<'a>],
    verdict: &Verdict<'_, 'a>,
) -> Vec<RuledOut> {
    let Some((Ranked { hypothesis: leader, .. }, others)) = ranked.split_first() else { return Vec::new() };
    let is_open = |service: &ServiceName| {
        ranked.iter().any(|it| it.hypothesis.service() == Some(service) && !it.is_excused)
            || leader.service() == Some(service)
    };
    let excused = victims.iter().filter(|(service, _)| !is_open(service)).take(MOST_SERVICES);
    let mut ruled_out: Vec<RuledOut> =
        excused.map(|(service, victim)| entry(service, &victim.reason, victim.citations.clone())).collect();

    let bystanders = others.iter().filter(|it| !it.is_related && it.hypothesis.proof > Proof::Hinted);
    for other in bystanders.map(|it| &it.hypothesis).filter(|it| it.subject != leader.subject).take(MOST_SERVICES) {
        let Some(alerting) = &facts.alert.service else { break };
        let why = match other.services.iter().any(|service| facts.lies_under_alert(service) == Some(true)) {
            true => format!("the spans of {alerting} wait elsewhere"),
            false => format!("{alerting} is not known to depend on it"),
        };
        let reason = Redacted::new(format!("{} shows {}, but {why}.", other.subject, other.kind));
        let citations = owned(other.citations.iter().take(3).copied());
        ruled_out.push(RuledOut { subject: other.subject.clone(), reason, citations });
    }

    let suspects = || [leader].into_iter().chain(verdict.rivals.iter().copied());
    let is_blamed = |change: &ChangeMade| {
        suspects().any(|it| {
            it.link.as_ref().is_some_and(|it| it.deploy.time == change.time && it.deploy.service == change.service)
        })
    };
    let mut changes: Vec<_> = facts.all::<ChangeMade>().filter(|change| !is_blamed(change)).collect();
    changes.sort_by_key(|it| (std::cmp::Reverse(it.time), &it.finding.service, it.kind));
    changes.dedup_by_key(|it| (it.time, &it.finding.service, it.kind));
    let cleared = changes.into_iter().filter_map(|change| {
        let is_victim = victims.contains_key(&change.service) && !is_open(&change.service);
        let (why, ids) = cleared(facts, victims, change, is_victim, leader, verdict.confidence)?;
        let version = change.version.as_ref().map(|version| format!(" ({version})")).unwrap_or_default();
        let reason = format!("The {} of {} at {}{version} {why}.", change.kind, change.service, clock(change.time));
        Some(entry(&change.service, &reason, [vec![change.id], ids].concat()))
    });
    ruled_out.extend(cleared.take(MOST_CHANGES));
    ruled_out
}

fn entry(service: &ServiceName, reason: &str, ids: Vec<&EvidenceId>) -> RuledOut {
    RuledOut { subject: Subject::Service(service.clone()), reason: Redacted::new(reason), citations: owned(ids) }
}

fn cleared<'a>(
    facts: &Facts<'a>,
    victims: &Victims<'a>,
    change: Fact<'a, ChangeMade>,
    is_victim: bool,
    leader: &Hypothesis<'a>,
    confidence: Confidence,
) -> Option<(String, Vec<&'a EvidenceId>)> {
    let profile = facts.profile(&change.service)?;
    if let Some(health) = profile.health() {
        return Some(("is not it: the service answers as usual".to_owned(), vec![health]));
    }
    if let Some(start) = profile.leak().or(profile.symptom())
        && elapsed(start.onset, change.time) > ROLLOUT_SECONDS
    {
        return Some((format!("came after the fault began, at {}", clock(start.onset)), vec![start.id]));
    }
    if let Some(victim) = victims.get(&change.service).filter(|_| is_victim) {
        return Some((format!("is not it: the service suffers from {}", victim.of.first()?), victim.citations.clone()));
    }
    // A release can start out well and break later, so that clears it only beside a cause that is shown.
    if confidence < Confidence::High {
        return None;
    }
    let is_no_worse = |it: &VersionComparison| Some(&it.version) == change.version.as_ref() && it.regression.is_none();
    let comparison = profile.all::<VersionComparison>().find(|it| change.kind == ChangeKind::Deploy && is_no_worse(it));
    let fared = if comparison.is_some() { "started out no worse than the version before, and " } else { "" };
    let ids = comparison.map(|it| it.id).into_iter().chain(leader.citations.first().copied()).collect();
    Some((format!("{fared}has no link to the symptom, which {} explains", leader.kind), ids))
}
