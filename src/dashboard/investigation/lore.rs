//! What the team already knows: similar incidents, and the runbook.

use maud::{Markup, html};
use sentinel_domain::memory::{Bearing, Precedent};

use super::View;
use crate::{
    account::Tone,
    dashboard::{
        parts::{badge, section},
        paths,
    },
};

pub fn lore(view: &View) -> Markup {
    let (similar, sections) = (&view.status.similar_incidents, &view.status.runbook_sections);
    html! {
        @if !similar.is_empty() {
            (section("similar", "Similar incidents", html! {
                p.quiet { "They say where to look first, and prove nothing about this one." }
                ul.items { @for it in similar { li { (precedent(view, it)) } } }
            }))
        }
        @if !sections.is_empty() {
            (section("runbook", "From the runbook", html! { ul { @for it in sections { li { (view.cited(it)) } } } }))
        }
    }
}

fn precedent(view: &View, Precedent { case, bearing, summary, citations }: &Precedent) -> Markup {
    let label = match bearing {
        Bearing::Recurrence => badge(Tone::Call, "Recurrence"),
        Bearing::LookAlike => badge(Tone::Plain, "Another cause"),
        Bearing::Disputed => badge(Tone::Bad, "Marked wrong then"),
        Bearing::Unconfirmed => badge(Tone::Doubt, "Unconfirmed"),
    };
    let page = if case.post_mortem.is_some() { paths::POST_MORTEM } else { "" };
    html! {
        p {
            (label) " "
            @if view.reader.is_some() { a href=(paths::of(&case.investigation_id, page)) { (case.title) } } @else { (case.title) }
        }
        p { (summary) (view.cite(citations)) }
    }
}
