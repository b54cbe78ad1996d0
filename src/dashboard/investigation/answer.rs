//! The top of the page: where the Investigation stands, what broke, and why it thinks so.

use maud::{Markup, html};
use sentinel_domain::{
    event::Event,
    lifecycle::{Mode, Phase, Status},
    time::clock,
    trigger::Trigger,
};

use super::View;
use crate::{
    account,
    dashboard::{
        list::kind,
        parts::{self, outside_link, section, sentence},
        paths, scenarios,
    },
};

/// The rest are folded away.
const MOST_GROUNDS: usize = 6;

const STEPS: [(Phase, &str); 6] = [
    (Phase::Triage, "Triage"),
    (Phase::EvidenceCollection, "Evidence"),
    (Phase::Correlation, "Correlation"),
    (Phase::ResponseProposal, "Proposal"),
    (Phase::Remediation, "Remediation"),
    (Phase::PostMortem, "Post-Mortem"),
];

pub fn heading(view: &View) -> Markup {
    let status = view.status;
    let name = format!("{} {}", kind(status.kind), status.external_id);
    html! {
        div.heading #heading {
            div {
                h1 { @if status.title.is_empty() { (name) } @else { (status.title) } }
                p.quiet {
                    (outside_link(incident_url(view), &name).unwrap_or_else(|| html! { (name) }))
                    @if status.incident_resolved { ", resolved" }
                    @if let Some(service) = &status.alert.service { " · " (service) }
                    " · fired " (parts::instant(status.alert.at))
                    @if let Some(mode) = status.mode.filter(|mode| *mode != Mode::ReadOnly) {
                        " · mode " code { (mode) }
                    }
                }
            }
            @if let Some((reader, scenario)) = view.reader.zip(view.dossier.scenario.as_ref()) {
                (scenarios::run(reader, scenario, html! { button #again { "Run it again" } }))
            }
        }
        div.row #standing {
            span #upshot role="status" { (parts::upshot(status.upshot())) }
            @if let Some(confidence) = status.confidence.filter(|_| status.all_clear.is_none()) {
                (parts::confidence(confidence, " confidence"))
            }
            @if let Some(open) = view.open_request() {
                a.jump href={ "#request-" (open.id) } { "Go to the request" }
            }
            @if let Some(at) = status.next_collection_at {
                span.quiet { "It collects again at " (clock(at)) "." }
            } @else if status.status == Status::Running {
                (progress(status.phase))
            }
        }
    }
}

fn incident_url<'a>(view: &View<'a>) -> Option<&'a str> {
    view.dossier.history.iter().rev().find_map(|record| match &record.event {
        Event::Opened { trigger: Trigger::Incident(incident), .. }
        | Event::Promoted { incident: Some(incident), .. } => incident.url.as_deref(),
        _ => None,
    })
}

fn progress(phase: Phase) -> Markup {
    let now = STEPS.iter().rposition(|(step, _)| *step <= phase);
    html! {
        @if now.is_none() { span.quiet { "It is waiting for its turn." } }
        ol.steps aria-label="Progress" {
            @for (place, (_, name)) in STEPS.into_iter().enumerate() {
                li aria-current=[(now == Some(place)).then_some("step")] { (name) }
            }
        }
    }
}

pub fn what_broke(view: &View) -> Markup {
    let status = view.status;
    let heading = match status.diagnosis {
        Some(_) => "What broke",
        None if status.status.is_finished() => "What was found",
        None => "So far",
    };
    let content = html! {
        @if let Some(review) = &status.review { p.notice.bad[!review.is_right] #review { (review) } }
        @if let Some(blamed) = status.suspects.first().filter(|_| status.diagnosis.is_some()) {
            p.verdict { (blamed.subject) ": " (blamed.kind) }
        }
        p.lead { (account::cause(status)) }
        @if let Some(radius) = account::blast_radius(status) { p { (radius.summary) (view.cite(&radius.citations)) } }
        @if let Some((linked, link)) = account::linked(status).zip(status.link.as_ref()) {
            p { (linked) }
            @if view.reader.is_some() {
                ul {
                    @if link.lead != status.id {
                        li { a href=(paths::of(&link.lead, "")) { "The leading Investigation" } }
                    }
                    @for other in link.others.iter().filter(|it| it.investigation_id != status.id) {
                        li {
                            a href=(paths::of(&other.investigation_id, "")) { (other.external_id) ": " (other.title) }
                        }
                    }
                }
            }
        }
    };
    section("diagnosis", heading, content)
}

pub fn grounds(view: &View) -> Markup {
    let (status, grounds) = (view.status, account::grounds(view.status));
    let (first, rest) = grounds.split_at(grounds.len().min(MOST_GROUNDS));
    if first.is_empty() && status.suspects.is_empty() {
        return html! {};
    }
    let content = html! {
        (view.claims(first))
        @if !rest.is_empty() { details #more-grounds { summary { (rest.len()) " more" } (view.claims(rest)) } }
        @if let Some(diagnosis) = &status.diagnosis {
            @for (id, name, all) in [
                ("inferences", "What was inferred from that", &diagnosis.inferences),
                ("factors", "Contributing factors", &diagnosis.contributing_factors),
            ] {
                @if !all.is_empty() {
                    details id=(id) { summary { (name) } ul { @for it in all { li { (view.cited(it)) } } } }
                }
            }
        }
        @if status.all_clear.is_none() && status.suspects.len() > usize::from(status.diagnosis.is_some()) {
            details #suspects {
                summary { "Suspects, best first" }
                ol {
                    @for it in &status.suspects {
                        li { strong { (it.subject) } ". " (sentence(it.kind)) (view.cite(&it.citations)) }
                    }
                }
            }
        }
    };
    section("grounds", if status.diagnosis.is_some() { "Why we think so" } else { "What we saw" }, content)
}
