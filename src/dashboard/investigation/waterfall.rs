//! Every tool call on a time line, with its reason and how it ended.

use chrono::TimeDelta;
use maud::{Markup, html};
use sentinel_domain::{FailureKind, Figure, Time, figure::count, time::clock};

use super::View;
use crate::{
    account::Tone,
    dashboard::parts::{badge, folded, sentence},
    trail::Call,
};

/// A longer wait, such as for an approval, begins a new time line. On one line it would flatten every bar.
const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(2);
/// The latest are shown. A lookout makes a call every little while for hours.
const MOST_CALLS: usize = 1000;

pub fn waterfall(view: &View) -> Markup {
    if view.calls.is_empty() {
        return html! {};
    }
    let left_out = view.calls.len().saturating_sub(MOST_CALLS);
    let mut calls: Vec<_> = view.calls[left_out..].iter().collect();
    calls.sort_by_key(|call| call.started_at());
    let now = view.reader.map_or(view.status.audit.updated_at, |reader| reader.now);

    let mut bursts: Vec<(Time, Time, Vec<&Call>)> = Vec::new();
    for call in calls {
        let end = ended_at(call).unwrap_or(now).max(call.started_at());
        match bursts.last_mut().filter(|(_, last, _)| call.started_at() <= *last + LONGEST_WAIT) {
            Some((_, last, calls)) => {
                *last = end.max(*last);
                calls.push(call);
            }
            None => bursts.push((call.started_at(), end, vec![call])),
        }
    }
    let content = html! {
        @if left_out > 0 { p.quiet { "The first " (left_out) " are only in the audit trail." } }
        @for (start, end, calls) in bursts {
            h3 { "From " (clock(start)) ", over " (Figure::new((end - start).as_seconds_f64()).as_seconds()) }
            ol.waterfall { @for call in calls { (row(call, start, end)) } }
        }
    };
    folded("calls", "Tool calls", &gist(&view.calls), content)
}

fn ended_at(call: &Call) -> Option<Time> {
    call.started_at().checked_add_signed(TimeDelta::try_milliseconds(call.result?.duration_ms.try_into().ok()?)?)
}

fn gist(calls: &[Call]) -> String {
    let kinds = calls.iter().filter_map(|call| Some(call.failure()?.kind));
    let (denied, failed): (Vec<_>, Vec<_>) = kinds.partition(|kind| *kind == FailureKind::PermissionDenied);
    let pending = calls.iter().filter(|call| call.result.is_none()).count();
    let others = [(pending, "under way"), (failed.len(), "failed"), (denied.len(), "denied")];
    let others =
        others.into_iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!(", {number} {what}"));
    count(calls.len(), "call") + &others.collect::<String>()
}

fn row(made: &Call, start: Time, end: Time) -> Markup {
    let percent = |length: TimeDelta| 99.0 * length.as_seconds_f64() / (end - start).as_seconds_f64().max(0.001);
    let (x, width) = (percent(made.started_at() - start), percent(ended_at(made).unwrap_or(end) - made.started_at()));
    let request = &made.call.request;
    html! {
        li.failed[made.failure().is_some()] {
            div {
                code { (request.tool) }
                @if let Some(service) = request.input["service"].as_str() { " " strong { (service) } }
                div.quiet { (sentence(&made.call.reason)) " · " (made.record.context_id) }
                @if let Some(failure) = made.failure() {
                    div { (badge(Tone::Bad, sentence(failure.kind))) " " (failure.message) }
                }
            }
            svg width="100%" height="10" aria-hidden="true" {
                rect x=(format!("{x:.1}%")) width=(format!("{:.1}%", width.max(0.6))) height="10" rx="2" {}
            }
            span.number.quiet {
                @if let Some(result) = made.result {
                    (Figure::new(result.duration_ms as f64 / 1e3).as_seconds())
                } @else {
                    "under way"
                }
            }
        }
    }
}
