//! A release that broke its service.

use sentinel_domain::{
    Time,
    conclusion::CauseKind,
    evidence::{GapReason, Source},
    finding::{FailureKind, LogPattern, OldPods, Proof},
    metric::Meaning,
    time::clock,
};

use super::symptoms;
use crate::{
    correlation::{
        hypothesis::{Hypothesis, id},
        links,
        triggers::{self, Standing},
        victims::Victim,
    },
    facts::{FEWEST_LINES, Fact, Facts, Profile, from_to, together},
    stats::elapsed,
};

/// A release that served for longer than this before the symptom is not shown to be its cause by faring worse alone.
const PROMPT_SECONDS: f64 = 240.0;

pub fn bad_deploy<'a>(facts: &Facts<'a>, profile: &Profile<'a>, victim: Option<&Victim<'a>>) -> Option<Hypothesis<'a>> {
    let onset = profile.onset().filter(|_| !profile.suffering().is_empty())?;
    // A victim's new release fares worse than its old one too, and logs its own words for the callee's fault.
    // Its old pods do too, though, so those that run beside it unharmed take that excuse away.
    let regression = links::by_regression(profile, onset, &[Meaning::Latency, Meaning::Errors]);
    let comparison = regression.as_ref().and_then(|link| triggers::comparison(profile, &link.deploy));
    let is_controlled = comparison.is_some_and(|it| it.old_pods == Some(OldPods::Spared));
    if victim.is_some() && !is_controlled {
        return None;
    }
    let (origin, slow, error) = (profile.error_origin(), symptoms::slow_inside(profile), profile.own_error());
    let mut errors: Vec<_> = profile.new_errors().collect();
    errors.sort_by_key(|it| std::cmp::Reverse(it.lines));
    let in_diff = errors.iter().find_map(|error| {
        let link = links::by_message(profile, onset, *error).or_else(|| links::by_frame(profile, onset, *error))?;
        Some((link, Some(*error)))
    });
    let statement = || Some((links::by_statement(profile, onset, slow?.finding.statement.as_ref()?, slow?.id)?, None));
    let in_diff = in_diff.or_else(statement);
    // Any release fares worse under a surge, or when something that it shares with others has failed.
    let is_beset =
        profile.surge().is_some() || facts.shared_error(profile).is_some() || super::database::is_locked_out(profile);

    // A diff that holds the symptom, or old pods that are spared, outweigh what points outside the service.
    let is_by_timing = in_diff.is_none() && !is_controlled;
    let failure = failing_dependency(profile).filter(|_| is_by_timing);
    let calls = symptoms::slow_calls(profile).filter(|_| is_by_timing && origin.is_none() && error.is_none());

    let (link, error, is_shown) = match (in_diff, &regression) {
        // Code that ran well for hours may only be reporting a new fault elsewhere.
        (Some((link, error)), _) => {
            let is_fresh = together(link.deploy.time, onset) || regression.is_some();
            (link, error, is_fresh)
        }
        (None, Some(link)) if is_controlled => (link.clone(), error, true),
        (None, _) if is_beset => return None,
        (None, Some(link)) => {
            let is_prompt = elapsed(link.deploy.time, onset) <= PROMPT_SECONDS;
            let is_inside = origin.is_some() || error.is_some() || slow.is_some_and(|it| it.statement.is_none());
            (link.clone(), error, is_prompt && is_inside && failure.is_none())
        }
        (None, None) => return as_near_as_a_setting(profile, onset),
    };
    let is_shown = is_shown && !link.is_contested && victim.is_none();

    let mut sources = vec![Source::Metrics, Source::Changes, Source::Logs, Source::Code];
    // Traces are nearly always sampled, which takes nothing from what logs or pods side by side have shown.
    let mut trace_gaps = facts.gaps.iter().filter(|gap| gap.source == Source::Traces && gap.concerns(profile.service));
    if !is_shown || trace_gaps.any(|gap| gap.reason != GapReason::Truncated) {
        sources.push(Source::Traces);
    }
    let symptom = profile.symptom();
    if symptom.is_some_and(|it| it.metric.meaning() == Meaning::Latency) {
        sources.push(Source::Database);
    }
    let proof = if is_shown { Proof::Shown } else { Proof::Indicated };
    let mut it = Hypothesis::within(profile, CauseKind::BadDeploy, proof, &sources);
    it.blame(link.clone());
    if let Some(inside) = id(origin).or(id(slow)).filter(|_| failure.is_none()) {
        it.infer(format!("The fault begins inside {}, not in a service that it calls.", profile.service), [inside]);
    }
    let compared = regression.filter(|it| it.version == link.version).and_then(|it| it.citations.first().copied());
    it.cite([id(error), id(symptom), compared, id(failure), id(calls)].into_iter().flatten());

    let effect = match (symptom, comparison.filter(|_| is_controlled).and_then(|it| it.finding.regression.as_ref())) {
        (_, Some(it)) => {
            let (new, old) = (it.metric.show(it.new), it.metric.show(it.old));
            format!(
                "took {} from {old} to {new} on its own pods, while the old ones beside them were spared",
                it.metric
            )
        }
        (Some(it), None) => {
            format!("took {} {}", it.metric, from_to(&it))
        }
        (None, None) => "broke the service".to_owned(),
    };
    let outside = failure.map(|it| format!(" A dependency may have failed instead, since it logs: {}", it.template));
    let outside = outside.or(calls.map(|it| format!(" {}", symptoms::doubt(&it))));
    let step = match outside {
        Some(_) => {
            format!("Check what {} calls, and the way there. If all is well: {}.", profile.service, link.revert())
        }
        None => format!("{}.", link.revert()),
    };
    let detail = outside.or(error.map(|it| format!(" It logs a new error: {}", it.template)));
    let detail = detail.or(origin.map(|it| format!(" Errors begin at {}.", it.operation)));
    let detail = detail.or(slow.map(|it| format!(" The time goes to {}.", it.operation)));
    let release = link.release();
    Some(it.tell(
        format!("{release}, deployed at {}, {effect}.{}", clock(link.deploy.time), detail.unwrap_or_default()),
        step,
        format!("Fix or revert the change in {release}, with a test that shows the fault, before releasing it again."),
    ))
}

/// A failure of something that the service calls, which any release would suffer from. A span fails where the failing
/// system leaves none, so the errors only seem to begin in the service.
fn failing_dependency<'a>(profile: &Profile<'a>) -> Option<Fact<'a, LogPattern>> {
    use FailureKind::*;
    let log = profile.current_failure()?;
    let failure = log.failure.as_ref()?;
    let may_come_with_a_release = matches!(
        failure.kind,
        UnknownHost | BadCredentials | UnknownDatabase | CertificateUntrusted | CertificateWrongName | PoolExhausted
    );
    let is_stray = log.lines < FEWEST_LINES || profile.own_error().is_some_and(|own| log.lines < own.lines / 4);
    (!failure.is_own && !may_come_with_a_release && !is_stray).then_some(log)
}

/// A deploy with no link is no cause, but a setting that changed with it has no better claim. It is put forward, with
/// nothing to roll back, so that the two conflict.
fn as_near_as_a_setting<'a>(profile: &Profile<'a>, onset: Time) -> Option<Hypothesis<'a>> {
    let deploy = links::last_deploy(profile, onset)?;
    if triggers::standing(profile, &deploy, onset) != Standing::Contested || profile.broken_workload().is_some() {
        return None;
    }
    let sources = [Source::Metrics, Source::Changes, Source::Logs, Source::Code];
    let mut it = Hypothesis::within(profile, CauseKind::BadDeploy, Proof::Indicated, &sources);
    let summary = format!("{} was deployed at {}, as its trouble began.", profile.service, clock(deploy.time));
    it.infer(summary.clone(), [vec![deploy.id], profile.suffering()].concat());
    Some(it.sum_up(summary))
}
