//! How sure the leading suspect is: its proof, less what contradicts it and what could not be seen.

use sentinel_domain::{
    ServiceName,
    conclusion::{Confidence, Conflict},
    evidence::{EvidenceGap, GapReason},
    finding::Proof,
    text,
};

use super::{
    hypothesis::{Hypothesis, owned},
    ranking::Ranked,
    victims::Victims,
};
use crate::facts::{Facts, Profile, together};

const MOST_RIVALS: usize = 3;

pub struct Verdict<'r, 'a> {
    pub confidence: Confidence,
    /// Other causes that the evidence supports and cannot tell from the leader.
    pub rivals: Vec<&'r Hypothesis<'a>>,
    /// The gaps that matter to the leader.
    pub gaps: Vec<&'a EvidenceGap>,
}

pub fn judge<'r, 'a>(
    facts: &Facts<'a>,
    victims: &Victims<'a>,
    leader: &Ranked<'a>,
    others: &'r [Ranked<'a>],
) -> Verdict<'r, 'a> {
    let it = &leader.hypothesis;
    let rivals: Vec<_> = others.iter().filter(|other| is_rival(facts, it, other)).take(MOST_RIVALS).collect();
    let gaps: Vec<_> = facts.gaps.iter().copied().filter(|gap| matters(facts, it, gap)).collect();

    let mut confidence = match it.proof {
        Proof::Shown => Confidence::High,
        Proof::Indicated => Confidence::Medium,
        Proof::Hinted if is_corroborated(facts, victims, leader) => Confidence::Low,
        Proof::Hinted => Confidence::Insufficient,
    };
    // A proof that falls short has already paid for the sources that it lacks.
    if !gaps.is_empty() {
        confidence = confidence.min(Confidence::Medium);
    }
    // A real fault is still not the answer if it is elsewhere, or if the alerting service shows nothing of it.
    let is_unfelt = facts.alerting().is_some_and(|alerting| {
        alerting.health().is_some() && facts.alert_symptom().is_none() && !it.services.contains(&alerting.service)
    });
    if !leader.is_related || leader.is_excused || is_unfelt {
        confidence = confidence.min(Confidence::Low);
    }
    if !rivals.is_empty() {
        let is_even = rivals.iter().any(|rival| is_even(facts, it, &rival.hypothesis));
        confidence = confidence.min(if is_even { Confidence::Insufficient } else { Confidence::Medium });
    }
    Verdict { confidence, rivals: rivals.into_iter().map(|rival| &rival.hypothesis).collect(), gaps }
}

fn is_rival<'a>(facts: &Facts<'a>, leader: &Hypothesis<'a>, other: &Ranked<'a>) -> bool {
    let rival = &other.hypothesis;
    if rival.proof == Proof::Hinted || other.is_excused || !other.is_related {
        return false;
    }
    if rival.subject == leader.subject {
        return true;
    }
    // What depends on the leader, or runs on it, is expected to show something.
    let dependants = facts.graph.above(leader.services.iter().copied());
    let follows = !rival.services.is_empty() && rival.services.iter().all(|it| dependants.contains(it));
    if follows && (rival.proof < leader.proof || rival.services.iter().all(|it| leader.services.contains(it))) {
        return false;
    }
    let is_apart = leader.onset.zip(rival.onset).is_some_and(|(a, b)| !together(a, b));
    !is_apart || rival.proof >= leader.proof
}

/// Nothing chooses between two causes that are equally well proved, nor between two that the alerting service calls
/// and that both suffer: a better proved fault is not thereby the one that the alert is about.
fn is_even(facts: &Facts<'_>, leader: &Hypothesis<'_>, rival: &Hypothesis<'_>) -> bool {
    let feeds_alert = |hypothesis: &Hypothesis<'_>| {
        hypothesis.service().is_some_and(|service| {
            facts.lies_under_alert(service) == Some(true) && facts.profile(service).and_then(Profile::symptom).is_some()
        })
    };
    rival.proof == leader.proof || (feeds_alert(leader) && feeds_alert(rival))
}

/// One series out of hundreds always stands out. A guess needs the alert to be real, and a second sign.
fn is_corroborated(facts: &Facts<'_>, victims: &Victims<'_>, leader: &Ranked<'_>) -> bool {
    let it = &leader.hypothesis;
    let has_victim = victims.values().any(|victim| victim.of.iter().any(|of| it.services.contains(of)));
    let is_alerting = |service: &ServiceName| facts.alert.service.as_ref() == Some(service);
    match facts.alert_symptom() {
        _ if !leader.is_related => false,
        Some(_) => has_victim || it.service().is_some_and(is_alerting),
        None if facts.alerting().and_then(Profile::health).is_some() => false,
        None => it.strength >= 0.5 && (has_victim || it.citations.len() > 1),
    }
}

/// A gap matters when it is in a source that the hypothesis rests on, about its service, and nothing made up for it.
pub fn matters(facts: &Facts<'_>, hypothesis: &Hypothesis<'_>, gap: &EvidenceGap) -> bool {
    let is_about = |service: Option<&ServiceName>| service.is_none_or(|it| hypothesis.services.contains(&it));
    if !hypothesis.rests_on.contains(&gap.counts_as()) || !is_about(gap.service.as_ref()) {
        return false;
    }
    let mut from_source = facts.evidence().iter().filter(|it| it.counts_as() == gap.counts_as());
    match gap.reason {
        // The proof was reached without it. If it falls short, confidence is lower already.
        GapReason::NotConfigured | GapReason::NotOffered => false,
        GapReason::Empty => !from_source.any(|it| is_about(it.finding.service())),
        GapReason::Failed(_)
        | GapReason::Lagging
        | GapReason::Truncated
        | GapReason::WindowTooShort
        | GapReason::Unreadable => !from_source.any(|it| hypothesis.citations.contains(&&it.id)),
    }
}

pub fn conflict(leader: &Hypothesis<'_>, rival: &Hypothesis<'_>) -> Conflict {
    let mut between = vec![leader.subject.clone(), rival.subject.clone()];
    between.dedup();
    let summary = text!(
        "{} shows {}, and {} shows {}. Nothing says which of them the alert comes from.",
        leader.subject,
        leader.kind,
        rival.subject,
        rival.kind
    );
    let citations = owned(leader.citations.iter().take(4).chain(rival.citations.iter().take(4)).copied());
    Conflict { between, summary, citations }
}
