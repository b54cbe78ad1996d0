//! The messages that nobody got: those that a dry run held back, and those that did not get through.

use maud::{Markup, html};
use sentinel_domain::{
    Name, Redacted,
    finding::{MessageRecorded, found},
    message::Section,
    post_mortem::PostMortem,
    tool::Outcome,
};
use serde::Deserialize;

use super::View;
use crate::{
    dashboard::parts::{outside_link, section},
    trail::Call,
};

/// What every kind of message has, or a card within one.
#[derive(Deserialize)]
struct Text {
    marker: Name,
    #[serde(alias = "title")]
    headline: Redacted,
    #[serde(default)]
    lines: Vec<Redacted>,
    #[serde(default, alias = "brief")]
    sections: Vec<Section>,
}

pub fn unsent(view: &View) -> Markup {
    let mut held: Vec<(&Name, Text)> = Vec::new();
    for (tool, text) in view.calls.iter().filter_map(held_back) {
        // A card is updated in place, so only its last text would be seen.
        match held.iter_mut().find(|(own, earlier)| *own == tool && earlier.marker == text.marker) {
            Some((_, earlier)) => *earlier = text,
            None => held.push((tool, text)),
        }
    }
    let undelivered = &view.status.undelivered_messages;
    html! {
        @if !undelivered.is_empty() {
            (section("undelivered", "Messages that did not get through", html! {
                p { "Tell people yourself." }
                ul { @for it in undelivered { li { code { (it.tool) } " " (it.message) } } }
            }))
        }
        @if !held.is_empty() {
            (section("dry-run", "What a dry run would have sent", html! {
                p.quiet { "Nothing here was sent." }
                @for (tool, text) in &held { (message(tool, text)) }
            }))
        }
    }
}

fn held_back<'a>(Call { call, result, .. }: &Call<'a>) -> Option<(&'a Name, Text)> {
    let Outcome::Succeeded { evidence } = &(*result)?.outcome else { return None };
    found::<MessageRecorded>(evidence).next()?;
    let input = &*call.request.input;
    let for_a_catalog = || {
        let draft = PostMortem::deserialize(&input["post_mortem"]).map(|it| it.to_markdown());
        let text = draft.unwrap_or_else(|_| input["sla"].to_string());
        let (marker, lines) = (input["marker"].as_str()?.into(), text.lines().map(Redacted::new).collect());
        Some(Text { marker, headline: "For the catalog, if the guardrail permits".into(), lines, sections: Vec::new() })
    };
    Some((&call.request.tool, Text::deserialize(input.get("card").unwrap_or(input)).ok().or_else(for_a_catalog)?))
}

fn message(tool: &Name, text: &Text) -> Markup {
    html! {
        details.message {
            summary { strong { (text.headline) } " " code { (tool) } }
            @for line in &text.lines { p { (line) } }
            @for Section { title, lines } in &text.sections {
                @if let Some(title) = title { h3 { (title) } }
                @for line in lines {
                    p { (outside_link(line.link.as_deref(), &line.text).unwrap_or_else(|| html! { (line.text) })) }
                }
            }
        }
    }
}
