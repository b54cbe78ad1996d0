//! What a person should do now, or what was done.

use maud::{Markup, html};
use sentinel_domain::{remediation::RemediationOutcome, trigger::Kind};
use sentinel_engine::RequestState;

use super::{View, approval, command};
use crate::{
    account::Tone,
    dashboard::{
        Reader,
        parts::{badge, section, sentence},
        paths,
    },
};

pub fn what_to_do(view: &View) -> Markup {
    let status = view.status;
    if let Some(open) = status.approval_request.as_ref().filter(|it| it.state == RequestState::Open) {
        return approval::panel(view, &open.request);
    }
    let (result, request) = (status.remediation_result.as_ref(), status.approval_request.as_ref());
    let confirmation = status.diagnosis.as_ref().and_then(|it| it.confirmation.as_ref());
    let content = html! {
        @if let Some(result) = result {
            p { (outcome(result.outcome)) " " (result.summary) (view.cite(&result.citations)) }
        } @else if let Some(recommendation) = status.recommendation.as_ref().filter(|_| request.is_none()) {
            p { (recommendation.summary) }
            @if let Some(why) = &recommendation.withheld_because { p.quiet { "SENTINEL will not roll back: " (why) "." } }
            @if let Some(command) = &recommendation.command { pre { (command) } }
        }
        @if let Some(request) = request { (approval::closed(request)) }
        @if let Some(outside) = &status.outside_mitigation {
            p { (outcome(outside.outcome)) " " (outside.summary) (view.cite(&outside.citations)) }
        }
        @if !status.next_evidence.is_empty() {
            h3 { "To be sure, collect" }
            ul { @for next in &status.next_evidence { li { (next) } } }
        }
        @if let Some(it) = confirmation.filter(|it| result.is_none() && !status.next_evidence.contains(it)) {
            h3 { "To confirm" }
            p { (it) }
        }
        @if let Some(diagnosis) = &status.diagnosis { h3 { "In the long term" } p { (diagnosis.long_term_correction) } }
        @if let Some(reader) = view.reader { (actions(view, reader)) }
    };
    match content.0.is_empty() {
        true => content,
        false => section("next", if result.is_some() { "What was done" } else { "What to do" }, content),
    }
}

fn outcome(outcome: RemediationOutcome) -> Markup {
    badge(if outcome == RemediationOutcome::Mitigated { Tone::Good } else { Tone::Bad }, sentence(outcome))
}

fn actions(view: &View, reader: &Reader) -> Markup {
    let (status, id) = (view.status, &view.status.id);
    if status.failure.is_some() || !(status.status.is_finished() || status.next_collection_at.is_some()) {
        return html! {};
    }
    html! {
        div.row #actions {
            @if status.post_mortem.is_some() {
                a.button.primary[!status.renewable] #read href=(paths::of(id, paths::POST_MORTEM)) { "Read the Post-Mortem" }
            }
            @if status.renewable && reader.is_a_person() {
                div #renew { (command(reader, id, "renew", html! { button.primary { "Request approval again" } })) }
            }
            div #collect { (command(reader, id, "collect", html! { button { "Collect again" } })) }
        }
        @if status.kind == Kind::Watch && reader.is_a_person() {
            details #promote {
                summary { "Promote this Watch to an Incident" }
                (command(reader, id, "promote", html! {
                    div.row {
                        input name="incident_id" aria-label="PagerDuty Incident id" placeholder="Incident id, if any";
                        button { "Promote" }
                    }
                }))
            }
        }
    }
}
