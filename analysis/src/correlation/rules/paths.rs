//! Requests that leave their usual path. The place where they first do is to blame, and the rest are its victims.

use std::collections::BTreeMap;

use sentinel_domain::{
    EvidenceId, Figure, ServiceName,
    conclusion::{CauseKind, Subject},
    evidence::Source,
    figure::listed,
    finding::{ChangeMade, LogPattern, Novelty, PathChange, PathDeparture, PathLink, Proof},
    time::clock,
};

use crate::{
    correlation::{
        hypothesis::{Hypothesis, cited},
        victims::Victim,
    },
    facts::{Fact, Facts, Profile, TOGETHER_SECONDS, together},
    stats::elapsed,
};

/// The surprise, as a negative power of ten, that indicates a cause, and that is beyond doubt.
const SURPRISING: f64 = 4.0;
const OVERWHELMING: f64 = 8.0;
/// A second sign counts for this much surprise.
const SIGN: f64 = 1.0;
/// A departure with less than this share of the clearest one's surprise is only a hint.
const ECHO: f64 = 0.5;
const MOST_FOLLOWERS: usize = 4;

type Departure<'a> = Fact<'a, PathDeparture>;

pub fn hypotheses<'a>(facts: &Facts<'a>) -> Vec<Hypothesis<'a>> {
    let mut followers: BTreeMap<&ServiceName, Vec<Departure<'a>>> = BTreeMap::new();
    for departure in facts.all::<PathDeparture>().filter(|it| !it.change.is_slight()) {
        departure.finding.lead.iter().for_each(|lead| followers.entry(&lead.service).or_default().push(departure));
    }
    for departures in followers.values_mut() {
        departures.sort_by_key(|it| (&it.finding.service, std::cmp::Reverse(it.surprise)));
        departures.dedup_by_key(|it| &it.finding.service);
    }
    let is_cause = |it: &Departure<'a>| {
        it.lead.as_ref().is_none_or(|lead| lead.link == PathLink::WrongAnswer) && is_timely(facts, it)
    };
    let clearest = clearest(facts.all::<PathDeparture>().filter(is_cause)).map_or(0.0, |it| it.surprise.get());
    let own = facts
        .profiles()
        .filter_map(|profile| begins_in(facts, profile, followers.get(profile.service).map_or(&[], Vec::as_slice)));
    let pointed_to = followers.iter().filter_map(|(service, followers)| seen_by_callers(facts, service, followers));
    // What one request fails to write, a later one fails to find. Such an echo is in other traces, and is fainter.
    let echoes = |(it, surprise): (Hypothesis<'a>, Figure)| match surprise.get() < ECHO * clearest {
        true => Hypothesis { proof: Proof::Hinted, ..it },
        false => it,
    };
    own.chain(pointed_to).map(echoes).collect()
}

fn clearest<'a>(departures: impl Iterator<Item = Departure<'a>>) -> Option<Departure<'a>> {
    departures.max_by_key(|it| (!it.change.is_slight(), it.surprise))
}

/// The Evidence that the service's requests leave their path, for Triage.
pub fn departed<'a>(profile: &Profile<'a>) -> Option<&'a EvidenceId> {
    let departure = clearest(profile.all::<PathDeparture>())?;
    (!departure.change.is_slight() && departure.surprise.get() >= SURPRISING).then_some(departure.id)
}

/// A service whose requests leave their path only after another's doing.
pub fn victim<'a>(profile: &Profile<'a>) -> Option<Victim<'a>> {
    departed(profile)?;
    let departure = clearest(profile.all::<PathDeparture>())?;
    let lead = departure.finding.lead.as_ref()?;
    // It may have a second fault, of its own: time that it spends itself is not explained by steps that it skips.
    let is_own = |it: Departure<'_>| {
        it.lead.is_none() && !it.change.is_slight() && it.surprise.get() >= ECHO * departure.surprise.get()
    };
    let is_slow = profile.slow_operation().is_some() || super::starved(profile).is_some();
    (!is_slow && !profile.all::<PathDeparture>().any(is_own)).then(|| Victim {
        of: vec![&lead.service],
        is_traced: true,
        reason: format!("{} leaves its usual path only where {lead}.", profile.service),
        citations: vec![departure.id],
    })
}

fn begins_in<'a>(
    facts: &Facts<'a>,
    profile: &Profile<'a>,
    followers: &[Departure<'a>],
) -> Option<(Hypothesis<'a>, Figure)> {
    let (service, departure) =
        (profile.service, clearest(profile.all::<PathDeparture>().filter(|it| it.lead.is_none()))?);
    let came_first =
        |it: &Fact<'a, ChangeMade>| (-60.0..=TOGETHER_SECONDS).contains(&elapsed(it.time, departure.since));
    let change = profile.all::<ChangeMade>().filter(came_first).max_by_key(|it| it.time);
    let is_felt = !followers.is_empty() || profile.symptom().is_some_and(|it| together(it.onset, departure.since));
    let kind = match departure.change {
        // A release may well reword, add or drop a step, and mean to.
        PathChange::Differs | PathChange::Grows | PathChange::SkipsLines if change.is_some() && !is_felt => {
            return None;
        }
        // A request that is reported as failed is a plain error, and the steps that it misses say nothing more.
        PathChange::GivesUp if profile.error_origin().is_some() => CauseKind::ApplicationError,
        PathChange::GivesUp => CauseKind::RequestAborted,
        PathChange::SkipsWork | PathChange::SkipsLines => CauseKind::RequestStepSkipped,
        PathChange::Complains => CauseKind::ApplicationError,
        PathChange::Differs | PathChange::Grows => CauseKind::Unexplained,
    };
    let signs = [departure.change == PathChange::GivesUp, is_felt].into_iter().filter(|it| *it).count();
    let weight = departure.surprise.get() + SIGN * signs as f64;
    let is_harmless = departure.change.is_slight() || (signs == 0 && change.is_some() && departure.uncalled.is_empty());
    // A caller that stops on an answer may have been given a wrong one, and a release is for its own rule to prove.
    let is_placed = departure.after_callee.is_none() && change.is_none() && kind != CauseKind::ApplicationError;
    let proof = match () {
        () if is_harmless || weight < SURPRISING || !is_timely(facts, &departure) => Proof::Hinted,
        () if is_placed && signs > 0 && departure.surprise.get() >= OVERWHELMING => Proof::Shown,
        () => Proof::Indicated,
    };
    let mut it = suspect(facts, service, kind, proof, &departure, if is_harmless { weight.min(SIGN) } else { weight });
    it.infer(format!("No other service leaves its path before {service} does in these traces."), [departure.id]);
    cite_followers(&mut it, followers);
    if !departure.uncalled.is_empty() {
        let uncalled = listed(&departure.uncalled);
        it.infer(
            format!("These requests no longer reach {uncalled}, where any drop in traffic is a result."),
            [departure.id],
        );
    }
    it.story.factors.extend(change.map(|change| {
        cited(format!("The {} of {service} at {} came just before.", change.kind, clock(change.time)), [change.id])
    }));
    let doubt =
        departure.after_callee.as_ref().map(|callee| format!(" A wrong answer from {callee} would look the same."));
    let message = new_message(profile, &departure);
    it.cite(message.map(|it| it.id));
    let logged = message.map(|it| format!(" It logs: {}", it.template));
    let summary = format!("{}.{}{}", departure.finding, doubt.unwrap_or_default(), logged.unwrap_or_default());
    Some((it.sum_up(summary), departure.surprise))
}

/// The message that came with the departure. A step has only a line's opening words, and so lacks its exception.
fn new_message<'a>(profile: &Profile<'a>, departure: &PathDeparture) -> Option<Fact<'a, LogPattern>> {
    if !matches!(departure.change, PathChange::GivesUp | PathChange::Complains) {
        return None;
    }
    let common =
        profile.all::<LogPattern>().filter(|it| it.novelty == Novelty::New && it.lines >= departure.departed / 2);
    let timely = common.filter_map(|it| Some((it, it.first_seen.filter(|seen| together(*seen, departure.since))?)));
    timely.min_by_key(|(_, seen)| (*seen - departure.since).abs()).map(|(it, _)| it)
}

/// A service that shows no departure of its own, though its callers' point to it.
fn seen_by_callers<'a>(
    facts: &Facts<'a>,
    service: &'a ServiceName,
    followers: &[Departure<'a>],
) -> Option<(Hypothesis<'a>, Figure)> {
    let departure = clearest(followers.iter().copied())?;
    let (kind, is_mechanism) = match departure.lead.as_ref()?.link {
        PathLink::WrongAnswer => (CauseKind::ResponseIncorrect, true),
        // These say where to look. Why it fails, is slow or is away is for other rules to show.
        _ => (CauseKind::Unexplained, false),
    };
    let is_indicated = is_mechanism && departure.surprise.get() >= SURPRISING && is_timely(facts, &departure);
    let proof = if is_indicated { Proof::Indicated } else { Proof::Hinted };
    let mut it = suspect(facts, service, kind, proof, &departure, departure.surprise.get());
    it.strength *= if is_mechanism { 1.0 } else { 0.5 };
    cite_followers(&mut it, followers);
    Some((
        it.sum_up(format!("The requests that go wrong point to {service}: {}.", departure.finding)),
        departure.surprise,
    ))
}

fn suspect<'a>(
    facts: &Facts<'_>,
    service: &'a ServiceName,
    kind: CauseKind,
    proof: Proof,
    seen: &PathDeparture,
    weight: f64,
) -> Hypothesis<'a> {
    // A fault that stops every request is likelier to be the alert's than one that comes and goes.
    let share = seen.departed as f64 / seen.requests.max(1) as f64;
    let timing = if is_timely(facts, seen) { 1.0 } else { 0.25 };
    Hypothesis {
        strength: timing * share.sqrt() * weight / (weight + SURPRISING / 2.0),
        onset: Some(seen.since),
        services: vec![service],
        ..Hypothesis::about(Subject::Service(service.clone()), kind, proof, &[Source::Traces, Source::Logs])
    }
}

fn cite_followers<'a>(hypothesis: &mut Hypothesis<'a>, followers: &[Departure<'a>]) {
    let followers = &followers[..followers.len().min(MOST_FOLLOWERS)];
    if !followers.is_empty() {
        let names = listed(followers.iter().map(|it| &it.finding.service));
        let summary = format!("The requests of {names} go wrong only after they meet {}.", hypothesis.subject);
        hypothesis.infer(summary, followers.iter().map(|it| it.id));
    }
}

/// A path that changed long before the alert and its symptom is how things are now.
fn is_timely(facts: &Facts<'_>, departure: &PathDeparture) -> bool {
    together(departure.since, facts.alert.at)
        || facts.alert_symptom().is_some_and(|it| together(it.onset, departure.since))
}
