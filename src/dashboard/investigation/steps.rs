//! What a person should do now, or what was done.

use maud::{Markup, html};
use sentinel_domain::{remediation::RemediationOutcome, trigger::Kind};

use super::{View, approval, command, rollout::rollout};
use crate::{
    account::{self, Tone},
    dashboard::{
        Reader,
        parts::{badge, section, sentence, upshot},
        paths,
    },
};

pub fn what_to_do(view: &View) -> Markup {
    let status = view.status;
    if let Some(open) = view.open_request() {
        return approval::panel(view, open);
    }
    if let Some(under_way) = rollout(view) {
        return under_way;
    }
    // What this one last heard of another's request may be out of date.
    let holder = view.dossier.holder.as_ref().filter(|_| status.remediation_result.is_none());
    let (result, request) = (status.remediation_result.as_ref(), status.rollback_request());
    let content = html! {
        @if let Some(result) = result {
            p { (outcome(result.outcome)) " " (result.summary) (view.cite(&result.citations)) }
        } @else if let Some(holder) = holder {
            p {
                "The rollback is up to " a href=(paths::of(&holder.id, "")) { "another Investigation" } ": "
                (upshot(holder.upshot()))
            }
        } @else if account::is_collecting_again(status) {
            p { "SENTINEL is collecting again, so its advice may change." }
        }
        @if let Some(recommendation) = account::advice(status).filter(|_| holder.is_none()) {
            p { (recommendation.summary) }
            @if let Some(why) = &recommendation.withheld_because {
                p.quiet { "SENTINEL will not roll back: " (why) "." }
            }
            @if let Some(command) = &recommendation.command { pre { (command) } }
        }
        @if let Some(request) = request.filter(|_| holder.is_none()) { (approval::closed(request)) }
        @if let Some(outside) = &status.outside_mitigation {
            p { (outcome(outside.outcome)) " " (outside.summary) (view.cite(&outside.citations)) }
        }
        @if !status.next_evidence.is_empty() {
            h3 { "To be sure, collect" }
            ul { @for next in &status.next_evidence { li { (next) } } }
        }
        @if let Some(it) = account::confirmation(status) {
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
    let is_renewable = status.renewable && view.dossier.holder.is_none();
    html! {
        @if is_renewable && !reader.may_be_on_call() {
            p.notice #cannot-renew { "To request approval again, " (approval::sign_in(reader)) }
        }
        div.row #actions {
            @if status.post_mortem.is_some() {
                a.button.primary[!is_renewable] #read href=(paths::of(id, paths::POST_MORTEM)) {
                    "Read the Post-Mortem"
                }
            }
            @if is_renewable && reader.may_be_on_call() {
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
