//! A configuration or flag change that broke a service. It is never linked to a deploy, so no rollback is proposed.

use sentinel_domain::{
    ServiceName, Time,
    conclusion::CauseKind,
    evidence::Source,
    figure::listed,
    finding::{ChangeMade, OldPods, Proof},
    observation::{ChangeKind, Uptake},
    time::clock,
};

use crate::{
    advice::advice,
    correlation::{
        hypothesis::{Hypothesis, id},
        links,
        triggers::{self, Choice, Trigger, described},
        victims::Victims,
    },
    facts::{Facts, Profile, from_to},
};

/// One change that breaks several services is one cause, named after the service in which it is best proved.
pub fn hypotheses<'a>(facts: &Facts<'a>, victims: &Victims<'a>) -> Vec<Hypothesis<'a>> {
    let suspects = facts.profiles().filter(|it| !victims.contains_key(it.service));
    let mut found: Vec<_> = suspects.filter_map(|profile| bad_setting(facts, profile)).collect();
    found.sort_by_key(|(_, it)| std::cmp::Reverse((it.proof, facts.lies_under_alert(it.services[0]))));
    let mut kept: Vec<(&ChangeMade, Hypothesis<'a>)> = Vec::new();
    for (change, next) in found {
        match kept.iter_mut().find(|(other, _)| is_same(change, other)) {
            Some((_, first)) => {
                let also = format!("The same change reached {}, which suffers too.", next.subject);
                first.infer(also, next.citations.iter().take(2).copied().collect::<Vec<_>>());
                first.services.extend(next.services);
            }
            None => kept.push((change, next)),
        }
    }
    kept.into_iter().map(|(_, it)| it).collect()
}

fn is_same(a: &ChangeMade, b: &ChangeMade) -> bool {
    a.setting_name().is_some() && (a.kind, a.time, a.setting_name()) == (b.kind, b.time, b.setting_name())
}

/// Whether the two blame a setting and a deploy of one service, and nothing chooses between them.
pub fn is_contest(a: &Hypothesis<'_>, b: &Hypothesis<'_>) -> bool {
    let blames_deploy =
        |it: &Hypothesis<'_>| it.link.as_ref().map_or(it.kind == CauseKind::BadDeploy, |link| link.is_contested);
    let blames_setting = |it: &Hypothesis<'_>| is_setting(it.kind) && it.proof > Proof::Hinted;
    (blames_deploy(a) && blames_setting(b)) || (blames_setting(a) && blames_deploy(b))
}

pub fn is_setting(kind: CauseKind) -> bool {
    matches!(kind, CauseKind::BadConfigChange | CauseKind::BadFlagChange)
}

fn bad_setting<'a>(facts: &Facts<'a>, profile: &Profile<'a>) -> Option<(&'a ChangeMade, Hypothesis<'a>)> {
    let is_ill = !profile.suffering().is_empty() || (profile.own_error().is_some() && profile.health().is_none());
    let onset = profile.onset().filter(|_| is_ill)?;
    let deploy = links::last_deploy(profile, onset);
    let choice = |trigger: &Trigger<'a>| deploy.map(|deploy| triggers::choose(profile, &deploy, trigger));
    let mut candidates = triggers::before(profile, onset);
    candidates.retain(|it| !matches!(choice(it), Some(Choice::Deploy(..))));
    let (trigger, others) = candidates.split_first()?;
    let change = trigger.change;
    if trigger.named.is_none() && has_other_explanation(facts, profile, &change) {
        return None;
    }

    let traced = id(profile.error_origin()).or(id(super::symptoms::slow_inside(profile)));
    let logged = id(profile.own_error());
    let crashing = id(profile.broken_workload().filter(|it| links::may_lie_in_a_setting(it.kind)));
    let inside: Vec<_> = [traced, logged, crashing].into_iter().flatten().collect();
    let alike =
        deploy.and_then(|it| triggers::comparison(profile, &it)).filter(|it| it.old_pods == Some(OldPods::Alike));
    let signs = inside.len() + usize::from(alike.is_some());
    let is_contested = matches!(choice(trigger), Some(Choice::Even));
    // Another record may list the same change without its name.
    let differs = |other: &&Trigger<'_>| {
        let names = other.change.setting_name().zip(change.setting_name());
        other.change.kind != change.kind || names.is_some_and(|(a, b)| a != b)
    };
    let others: Vec<_> =
        others.iter().filter(differs).filter(|it| it.named.is_some() == trigger.named.is_some()).collect();
    let is_direct = trigger.start.is_none() && change.uptake() != Uptake::Committed;
    let rides_unseen_release = trigger.start.is_some_and(|it| it.is_release) && !is_contested;
    let proof = match (trigger.named, trigger.is_prompt()) {
        _ if is_contested => Proof::Indicated,
        (Some(_), _) if others.is_empty() => Proof::Shown,
        (Some(_), _) => Proof::Indicated,
        (None, true) if signs >= 2 && is_direct && others.is_empty() => Proof::Shown,
        (None, _) if signs >= 1 && (!rides_unseen_release || alike.is_some()) => Proof::Indicated,
        (None, true) => Proof::Hinted,
        (None, false) => return None,
    };

    let kind = if change.kind == ChangeKind::Flag { CauseKind::BadFlagChange } else { CauseKind::BadConfigChange };
    let mut it = Hypothesis::within(profile, kind, proof, &[Source::Metrics, Source::Changes, Source::Logs]);
    if proof == Proof::Hinted {
        // Weak as it is, it says more than that the service stands out.
        it.strength = 1.0;
    }
    let (service, what) = (profile.service, described(&change));
    let felt = profile.suffering().first().copied().or(logged);
    let began = format!("The trouble in {service} followed {what}: it began {}.", trigger.delay());
    it.infer(began, [change.id].into_iter().chain(felt));
    if let Some((error, name)) = trigger.named {
        it.infer(format!("A new error names {name}, which that change touched."), [error.id, change.id]);
    }
    if !inside.is_empty() {
        it.infer(format!("The fault begins inside {service}, not in a service that it calls."), inside);
    }
    if let (Some(deploy), Some(Choice::Setting(why, by))) = (deploy, choice(trigger)) {
        it.infer(format!("The deploy at {} {why}.", clock(deploy.time)), [deploy.id].into_iter().chain(by));
    }
    let mut summary = summary(profile, trigger, onset, proof);
    if !others.is_empty() {
        summary += &format!(" It may instead be {}.", listed(others.iter().map(|it| described(&it.change))));
        it.cite(others.iter().take(3).map(|it| it.change.id));
    }
    let correction = advice(kind, service).prevention;
    Some((change.finding, it.tell(format!("{summary} {NO_ROLLBACK}"), undo(&change), correction)))
}

const NO_ROLLBACK: &str = "A rollback would not undo that change.";

/// A service suffers under these whatever was changed in it.
fn has_other_explanation<'a>(facts: &Facts<'a>, profile: &Profile<'a>, change: &ChangeMade) -> bool {
    let had_it_too =
        |service: &ServiceName| facts.all::<ChangeMade>().any(|it| it.service == *service && is_same(&it, change));
    profile.surge().is_some()
        || super::database::is_locked_out(profile)
        || facts.shared_error(profile).is_some_and(|[_, other]| !had_it_too(&other.finding.service))
        || profile.broken_workload().is_some_and(|it| it.proof == Proof::Shown && !links::may_lie_in_a_setting(it.kind))
}

fn summary(profile: &Profile<'_>, trigger: &Trigger<'_>, onset: Time, proof: Proof) -> String {
    let effect = match (profile.symptom(), profile.broken_workload()) {
        (Some(it), _) => {
            format!("{} went {}", it.metric, from_to(&it))
        }
        (None, Some(_)) => "its pods began to fail".to_owned(),
        (None, None) => "it began to fail".to_owned(),
    };
    let verb = match proof {
        Proof::Shown => "was broken by",
        Proof::Indicated => "was probably broken by",
        Proof::Hinted => "may, by timing alone, have been broken by",
    };
    let waited = trigger.start.map(|it| format!(", which its pods read only as they started at {}", clock(it.time)));
    let error = trigger.named.map(|(error, _)| error).or(profile.own_error());
    let error = error.map(|it| format!(" It logs: {}.", it.template.trim_end_matches('.'))).unwrap_or_default();
    let (service, what) = (profile.service, described(&trigger.change));
    format!("{service} {verb} {what}{}: {effect} at {}.{error}", waited.unwrap_or_default(), clock(onset))
}

/// The step that takes a setting back.
pub fn undo(change: &ChangeMade) -> String {
    let service = &change.service;
    let then = match (change.kind, change.uptake()) {
        (_, Uptake::Committed) => format!("in the repository of {service}, and see that it is applied"),
        (ChangeKind::Flag, _) => format!("for {service}"),
        (_, Uptake::AtStart { .. }) => format!("and then restart the pods of {service}, which read it as they start"),
        _ => format!("and restart the pods of {service} if they do not reload it"),
    };
    format!("Undo {} {then}. {NO_ROLLBACK}", described(change))
}
