//! The Post-Mortem, with its action items to accept.

use maud::{Markup, html};
use sentinel_domain::{
    approval::Principal,
    post_mortem::{PostMortem, ProposedActionItem},
};

use super::{
    Dossier, Reader,
    frame::{self, Tab, Updates},
    investigation::{View, command, events_of},
    parts::{self, badge, hidden},
    paths,
};
use crate::account::Tone;

pub fn post_mortem(reader: &Reader, dossier: &Dossier) -> Markup {
    let (view, status) = (View::of(Some(reader), dossier), &dossier.status);
    let content = html! {
        div.heading #heading {
            div {
                p.quiet {
                    a href=(paths::of(&status.id, "")) { "Back to the Investigation" }
                    @if status.post_mortem.is_some() { " · " a href="#action-items" { "Action items" } }
                }
                h1 { "Post-Mortem: " (status.title) }
            }
            @if status.post_mortem.is_some() {
                a.button href=(paths::in_api(&status.id, "/post-mortem"))
                    download={ "post-mortem-" (status.external_id) ".md" } {
                    "Download as Markdown"
                }
            }
        }
        @match &status.post_mortem {
            Some(draft) => { article.card.prose #draft { (text(&view, draft)) } (view.evidence_cards()) }
            None => p.card.empty #none { "There is none yet. It is drafted when an Incident's Investigation ends." },
        }
    };
    let title = format!("Post-Mortem: {}", status.title);
    frame::signed_in(reader, Tab::Investigations, &title, Updates::On(events_of(dossier)), content)
}

pub(super) fn text(view: &View, draft: &PostMortem) -> Markup {
    let points = |items: Vec<Markup>, otherwise: &str| {
        html! { @if items.is_empty() { p.quiet { (otherwise) } } @else { ul { @for item in items { li { (item) } } } } }
    };
    let cited = |all: &[_], otherwise| points(all.iter().map(|it| view.cited(it)).collect(), otherwise);
    let facts = draft.facts.iter().map(|it| html! { (it.claim) (view.cite([&it.evidence])) });
    html! {
        h2 { "Summary" }
        p.lead { (draft.summary) }
        @match &draft.review {
            Some(review) => p.quiet { (review) },
            None => p { (parts::confidence(draft.confidence, " confidence")) span.quiet { " · A draft, for people to review." } },
        }
        h2 { "Timeline" }
        dl.facts.timeline { @for moment in &draft.timeline { dt { (parts::instant(moment.at)) } dd { (moment.what) } } }
        p { (draft.times.describe()) }
        h2 { "Blast radius" }
        p { (view.cited(&draft.blast_radius)) }
        h2 { "Facts" }
        (points(facts.collect(), "Nothing was observed."))
        h2 { "Inferences" }
        (cited(&draft.inferences, "The facts support no conclusion."))
        h2 { "Ruled out" }
        (cited(&draft.ruled_out, "Nothing."))
        h2 { "Contributing factors" }
        (cited(&draft.contributing_factors, "None were identified."))
        @if !draft.already_known.is_empty() { h2 { "Earlier incidents and runbooks" } (cited(&draft.already_known, "")) }
        h2 { "What could not be seen" }
        (points(draft.unknowns.iter().map(|it| html! { (it) }).collect(), "Every source answered in full."))
        h2 { "Mitigation" }
        p { (view.cited(&draft.mitigation)) }
        h2 { "Long-Term Correction" }
        p { (draft.long_term_correction.as_deref().unwrap_or("Not known until the cause is.")) }
        h2 #action-items { "Action items" }
        (action_items(view, draft))
    }
}

fn action_items(view: &View, draft: &PostMortem) -> Markup {
    let (accepted, proposed) = (&draft.accepted_action_items, &draft.proposed_action_items);
    html! {
        ul.items #items {
            @for item in accepted {
                li id={ "accepted-" (item.id) } {
                    p { (badge(Tone::Good, if item.completed_by.is_some() { "Done" } else { "Accepted" })) " " (item.text) }
                    p.quiet { "Owner: " strong { (item.owner) } ". Accepted by " (item.accepted_by) "." }
                    @if let Some(issue) = item.issue.as_ref().filter(|it| it.starts_with("https://") || it.starts_with("http://")) {
                        p.quiet { "Tracked in " a href=(issue) rel="noreferrer" { (issue) } }
                    }
                    @if let Some(reader) = view.reader.filter(|it| it.is_a_person() && item.completed_by.is_none()) {
                        (command(reader, &view.status.id, "complete", html! { (hidden("item", &item.id)) button { "Mark as done" } }))
                    }
                }
            }
            @for item in proposed {
                li id={ "proposed-" (item.id) } {
                    p { (badge(Tone::Plain, "Proposed")) " " (item.text) } (acceptance(view, item))
                }
            }
        }
        @if accepted.is_empty() && proposed.is_empty() { p.quiet { "None." } }
        @if !proposed.is_empty() && view.reader.is_some_and(|reader| !reader.is_a_person()) {
            p.quiet { "Accepting one needs a personal token." }
        }
    }
}

fn acceptance(view: &View, item: &ProposedActionItem) -> Markup {
    let Some(reader @ Reader { principal: Principal::Person { name, .. }, .. }) = view.reader else { return html! {} };
    let fields = html! {
        (hidden("item", &item.id))
        div.row { label { "Owner " input name="owner" value=(name) maxlength="200" required; } button { "Accept" } }
    };
    command(reader, &view.status.id, "accept", fields)
}
