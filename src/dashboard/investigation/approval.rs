//! The approval panel: exactly what will change, and the buttons for those who may decide it.

use maud::{Markup, html};
use sentinel_domain::{
    UserId,
    approval::{ApprovalRequest, Snapshot},
    figure::listed,
    time::clock,
};
use sentinel_engine::{RequestState, RequestView};

use super::{View, command};
use crate::dashboard::{
    Reader,
    parts::{hidden, time_left},
    paths,
};

/// Its id is the request's, so a page that is brought up to date never leaves another request under an open button.
pub fn panel(view: &View, request: &ApprovalRequest) -> Markup {
    html! {
        section.card.approval id={ "request-" (request.id) } {
            div.heading {
                h2 { "Roll back " (request.service) "?" }
                @if let Some(reader) = view.reader.filter(|_| !request.is_draft) {
                    (time_left(request.expires_at, reader.now))
                }
            }
            (change(request))
            @if let Some(reader) = view.reader {
                @if request.investigation_id != view.status.id {
                    p.quiet {
                        a href=(paths::of(&request.investigation_id, "")) { "Another Investigation" }
                        " made this request, and one decision answers both."
                    }
                }
                (decision(reader, request))
            }
        }
    }
}

pub fn closed(RequestView { request, state }: &RequestView) -> Markup {
    let RequestState::Closed(closure) = state else { return html! {} };
    html! {
        details id={ "closed-" (request.id) } {
            summary { "The request to roll back " (request.service) " was " (request.closure_in_words(closure)) "." }
            (change(request))
        }
    }
}

fn change(request: &ApprovalRequest) -> Markup {
    let Snapshot { workload, current, target, .. } = &request.snapshot;
    html! {
        dl.facts {
            dt { "Deployment" } dd { strong { (workload) } " in cluster " strong { (request.cluster) } }
            dt { "From" } dd { (current) }
            dt { "To" } dd { strong { (target) } }
            @if request.undoes.len() > 1 { dt { "Undoes" } dd { (listed(&request.undoes)) } }
            dt.long { "Effect" } dd.long { (request.expected_effect) }
            dt.long { "Risk" } dd.long { (request.risk) }
            dt { "Approvers" } dd { (request.approvers_in_words()) }
            @if !request.is_draft { dt { "Expires" } dd { (clock(request.expires_at)) } }
        }
        h3 { "What changes in the pod template" }
        ul.difference { @for line in &request.difference { li { (difference(line)) } } }
    }
}

/// A line is `path: old → new` where the values may be shown.
fn difference(line: &str) -> Markup {
    match line.split_once(": ").and_then(|(path, values)| Some((path, values.split_once(" → ")?))) {
        Some((path, (old, new))) => html! { (path) del { "− " (old) } ins { "+ " (new) } },
        None => html! { (line) },
    }
}

fn decision(reader: &Reader, request: &ApprovalRequest) -> Markup {
    let why_not = match reader.approver(&request.authorized_approvers) {
        _ if request.is_draft => html! { "The request is being posted, and can be decided in a moment." },
        Some(user) if request.authorized_approvers.contains(user) => return buttons(reader, request, user),
        Some(_) => html! { "You are not on call for this Incident, so you cannot decide it." },
        None => html! { "To decide it, " (sign_in(reader)) },
    };
    html! { p.notice #cannot-decide { (why_not) } }
}

/// The end of a sentence.
pub fn sign_in(reader: &Reader) -> Markup {
    let path = paths::with_query(paths::SIGN_IN, &[("next", &reader.page)]);
    html! { a href=(path) { "sign in" } " with the personal token of someone on call." }
}

/// Either takes two presses, since neither can be taken back.
fn buttons(reader: &Reader, request: &ApprovalRequest, approver: &UserId) -> Markup {
    let decide = |decision, question: &str, button: Markup| {
        let fields = html! {
            (hidden("request_id", &request.id)) (hidden("approver_id", approver)) (hidden("decision", decision))
            p { (question) }
            (button)
        };
        command(reader, &request.investigation_id, "decide", fields)
    };
    // The question may open out of sight. Scrolling to it could put its button under the pointer.
    let below = html! { span.below { " confirm below" } };
    html! {
        @if reader.csrf.is_some() {
            div.decision #decision {
                details #approve name="decision" {
                    summary.button.primary { "Approve…" (below) }
                    (decide("approve", &request.question(), html! { button.primary { "Yes, roll it back" } }))
                }
                details #reject name="decision" {
                    summary.button { "Reject…" (below) }
                    (decide("reject", "Leave it as it is?", html! { button { "Yes, reject" } }))
                }
            }
        }
    }
}
