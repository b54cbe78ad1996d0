//! The changes that a person would suspect, and why each is not the cause.

use std::cmp::Reverse;

use sentinel_domain::{
    EvidenceId, Redacted, ServiceName,
    conclusion::{CauseKind, Confidence, RuledOut, Subject},
    finding::{ChangeMade, OldPods, PathDeparture},
    observation::{ChangeKind, Uptake},
    time::clock,
};

use super::{
    confidence::Verdict,
    hypothesis::{Hypothesis, owned},
    links::{self, ROLLOUT_SECONDS},
    rules::settings::is_setting,
    triggers::{self, Choice, SKEW_SECONDS, folded},
    victims::{Victim, Victims},
};
use crate::{
    facts::{Fact, Facts, Profile, together},
    stats::elapsed,
};

const MOST_CHANGES: usize = 10;

/// Words that go on from the change's name, and what they rest on.
type Reason<'a> = (String, Vec<&'a EvidenceId>);

/// `is_open` says whether a service is still a suspect.
pub fn changes<'a>(
    facts: &Facts<'a>,
    victims: &Victims<'a>,
    leader: &Hypothesis<'a>,
    verdict: &Verdict<'_, 'a>,
    is_open: impl Fn(&ServiceName) -> bool,
) -> Vec<RuledOut> {
    let suspects = || [leader].into_iter().chain(verdict.rivals.iter().copied());
    let is_blamed = |change: &Fact<'a, ChangeMade>| {
        suspects().any(|it| match (&it.link, change.kind) {
            (Some(link), ChangeKind::Deploy) => {
                (link.deploy.time, &link.deploy.service) == (change.time, &change.service)
            }
            (None, ChangeKind::Deploy) => it.kind == CauseKind::BadDeploy && it.citations.contains(&change.id),
            _ => is_setting(it.kind) && it.citations.contains(&change.id),
        })
    };
    let mut changes: Vec<_> = facts.all::<ChangeMade>().filter(|change| !is_blamed(change)).collect();
    let key = |it: &Fact<'a, ChangeMade>| (Reverse(it.time), &it.finding.service, it.kind, it.finding.setting_name());
    changes.sort_by_key(key);
    changes.dedup_by_key(|it| key(it));
    let cleared = changes.into_iter().filter_map(|change| {
        let profile = facts.profile(&change.service).filter(|_| !is_misspelt(facts, &change))?;
        let victim = victims.get(&change.service).filter(|_| !is_open(&change.service));
        let (why, ids) = by_itself(profile, change, victim)
            .or_else(|| by_another_change(profile, change, leader))
            .or_else(|| by_the_cause(profile, change, leader).filter(|_| verdict.confidence == Confidence::High))?;
        let label = change
            .setting
            .as_ref()
            .map(|it| &it.name)
            .or(change.version.as_ref())
            .map(|it| format!(" ({it})"))
            .unwrap_or_default();
        let reason = format!("The {} of {} at {}{label} {why}.", change.kind, change.service, clock(change.time));
        Some(RuledOut {
            subject: Subject::Service(change.service.clone()),
            reason: Redacted::new(reason),
            citations: owned([vec![change.id], ids].concat()),
        })
    });
    cleared.take(MOST_CHANGES).collect()
}

fn by_itself<'a>(
    profile: &Profile<'a>,
    change: Fact<'a, ChangeMade>,
    victim: Option<&Victim<'a>>,
) -> Option<Reason<'a>> {
    // A request that skips its work is answered as fast and as cleanly as any.
    let has_departed = profile.all::<PathDeparture>().any(|it| !it.change.is_slight());
    if let Some(health) = profile.health().filter(|_| !has_departed) {
        return Some(("is not it: the service answers as usual".to_owned(), vec![health]));
    }
    let is_deploy = change.kind == ChangeKind::Deploy;
    if let Some(start) = profile.leak().or(profile.symptom())
        && elapsed(start.onset, change.time) > if is_deploy { ROLLOUT_SECONDS } else { SKEW_SECONDS }
    {
        return Some((format!("came after the fault began, at {}", clock(start.onset)), vec![start.id]));
    }
    let comparison = triggers::comparison(profile, &change).filter(|_| is_deploy);
    let old_pods = comparison.and_then(|it| it.old_pods);
    // Old pods call the same services, so a wait does not clear a release that they fare better than.
    if let Some(victim) = victim.filter(|_| old_pods != Some(OldPods::Spared)) {
        return Some((format!("is not it: the service suffers from {}", victim.of.first()?), victim.citations.clone()));
    }
    if old_pods == Some(OldPods::Alike) {
        return Some(("is not it: old and new pods suffer alike".to_owned(), vec![comparison?.id]));
    }
    let is_unread = change.uptake() == Uptake::AtStart { first_start: None };
    is_unread.then(|| ("is not in effect: pods read it as they start, and none has since".to_owned(), Vec::new()))
}

/// The leader blames another change of the same service, and evidence chose between the two.
fn by_another_change<'a>(
    profile: &Profile<'a>,
    change: Fact<'a, ChangeMade>,
    leader: &Hypothesis<'a>,
) -> Option<Reason<'a>> {
    let onset = profile.onset().filter(|_| leader.services.contains(&profile.service))?;
    let settings = triggers::before(profile, onset);
    let (why, other, by) = match (&leader.link, change.kind) {
        (None, ChangeKind::Deploy)
            if is_setting(leader.kind) && links::last_deploy(profile, onset)?.id == change.id =>
        {
            let blamed = settings.iter().find(|it| leader.citations.contains(&it.change.id))?;
            let Choice::Setting(why, by) = triggers::choose(profile, &change, blamed) else { return None };
            (why, blamed.change.id, by)
        }
        (Some(link), ChangeKind::Config | ChangeKind::Flag) => {
            let own = settings.iter().find(|it| it.change.id == change.id)?;
            let Choice::Deploy(why, by) = triggers::choose(profile, &link.deploy, own) else { return None };
            (why, link.deploy.id, by)
        }
        (Some(link), ChangeKind::Deploy) => {
            let own = triggers::comparison(profile, &change).filter(|it| it.regression.is_none())?;
            let worse = triggers::comparison(profile, &link.deploy).filter(|it| it.regression.is_some())?;
            (format!("started out no worse than the version before, unlike {}", link.version), worse.id, Some(own.id))
        }
        _ => return None,
    };
    Some((why, [other].into_iter().chain(by).collect()))
}

/// A release can start out well and break later, so that clears it only beside a cause that is shown.
fn by_the_cause<'a>(
    profile: &Profile<'a>,
    change: Fact<'a, ChangeMade>,
    leader: &Hypothesis<'a>,
) -> Option<Reason<'a>> {
    // A setting that came just before a mechanism may be what set it off.
    let mut onsets = leader.onset.into_iter().chain(profile.leak().map(|it| it.onset));
    let is_timely = onsets.any(|onset| triggers::before(profile, onset).iter().any(|it| it.change.id == change.id));
    if is_timely && leader.services.contains(&profile.service) && !is_setting(leader.kind) {
        return None;
    }
    let comparison = triggers::comparison(profile, &change);
    let comparison = comparison.filter(|it| change.kind == ChangeKind::Deploy && it.regression.is_none());
    let fared = if comparison.is_some() { "started out no worse than the version before, and " } else { "" };
    let ids = comparison.map(|it| it.id).into_iter().chain(leader.citations.first().copied()).collect();
    Some((format!("{fared}has no link to the symptom, which {} explains", leader.kind), ids))
}

/// The suffering service that a change may be about, where nothing but changes is known under the change's own name.
fn meant<'f, 'a>(facts: &'f Facts<'a>, change: &ChangeMade) -> Option<&'f Profile<'a>> {
    let own = facts.profile(&change.service)?;
    if own.all::<ChangeMade>().count() < own.evidence.len() || facts.graph.knows(own.service) {
        return None;
    }
    let stem = |name: &str| {
        let name = folded(name.rsplit('/').next().unwrap_or(name));
        let bare = ["service", "svc", "server", "app"].iter().find_map(|suffix| name.strip_suffix(suffix));
        bare.filter(|it| !it.is_empty()).unwrap_or(&name).to_owned()
    };
    let wanted = stem(own.service);
    facts.profiles().find(|it| stem(it.service) == wanted && !it.suffering().is_empty())
}

fn is_misspelt(facts: &Facts<'_>, change: &ChangeMade) -> bool {
    meant(facts, change).is_some()
}

/// What to settle if a change near the onset could not be weighed, because its service goes by another name.
pub fn misspelt(facts: &Facts<'_>) -> Option<String> {
    facts.all::<ChangeMade>().find_map(|change| {
        let meant = meant(facts, &change).filter(|it| together(it.start(), change.time))?.service;
        let (kind, named, time) = (change.kind, &change.service, clock(change.time));
        Some(format!(
            "Whether {named} is {meant}: its {kind} at {time} was not weighed, since no telemetry has that name. If so, \
             record its changes as {meant}, or join the names in a [[services]] entry."
        ))
    })
}
