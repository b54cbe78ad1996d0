//! How far an approved rollback has got, so that nobody does it again by hand in the meantime.

use maud::{Markup, html};
use sentinel_domain::{
    Time,
    approval::Closure,
    event::Event,
    lifecycle::{Status, TimerKind},
    time::clock,
};
use sentinel_engine::RequestState;

use super::{View, approval};
use crate::{
    account::Tone,
    dashboard::parts::{badge, section},
};

const STEPS: [&str; 4] = [
    "Check that nothing has changed since the request",
    "Patch the Deployment",
    "Wait for the rollout",
    "See whether the signals recover",
];

/// `None` unless one is under way.
pub fn rollout(view: &View) -> Option<Markup> {
    let status = view.status;
    let request = status.rollback_request()?;
    let is_approved = matches!(request.state, RequestState::Closed(Closure::Approved { .. }));
    if !is_approved || status.status != Status::Running || status.remediation_result.is_some() {
        return None;
    }
    let (done, verdict_at) = progress(view.dossier.history.iter().map(|record| &record.event));
    let content = html! {
        p { "SENTINEL is doing this. Changing the Deployment by hand now would cut it short." }
        ol.progress {
            @for (place, step) in STEPS.into_iter().enumerate() {
                li {
                    (step) " "
                    @if place < done {
                        (badge(Tone::Good, "Done"))
                    } @else if place == done {
                        (badge(Tone::Busy, "Now"))
                    }
                }
            }
        }
        @if let Some(at) = verdict_at { p { "The signals are read at " (clock(at)) "." } }
        (approval::closed(request))
    };
    Some(section("next", &format!("Rolling back {}", request.request.service), content))
}

/// How many of the steps are done, and when the last is due.
fn progress<'a>(events: impl Iterator<Item = &'a Event>) -> (usize, Option<Time>) {
    events.fold((0, None), |so_far, event| match event {
        Event::ApprovalClosed { .. } | Event::IntentVoided => (0, None),
        Event::IntentRecorded(_) => (1, None),
        Event::RollbackApplied { .. } => (2, None),
        Event::RolloutFinished { .. } => (3, None),
        Event::TimerSet(timer) if timer.kind == TimerKind::Verify => (so_far.0, Some(timer.due)),
        _ => so_far,
    })
}
