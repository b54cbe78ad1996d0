//! What a model thought, did and cost. It is kept apart from the answer, which does not rest on it.

use maud::{Markup, html};
use sentinel_domain::{ContextId, figure::count};
use sentinel_engine::TurnView;

use super::View;
use crate::{
    account::Tone,
    dashboard::parts::{badge, section},
};

/// Earlier ones are folded away.
const MOST_OPEN: usize = 3;

pub fn model(view: &View) -> Markup {
    let Some(model) = &view.status.model else { return html! {} };
    let (earlier, latest) = model.turns.split_at(model.turns.len().saturating_sub(MOST_OPEN));
    let content = html! {
        @for opinion in &model.opinions {
            p { (badge(Tone::Doubt, "Opinion")) " " (opinion) (view.cite(&opinion.hypothesis.citations)) }
        }
        p.quiet #cost {
            (count(model.turns.len(), "turn")) ", " (model.cost) ". "
            @if let Some(stop) = model.stop { "Its loop ended because " (stop) ". " }
            "Evidence that it fetched counts like any other. Its words count for nothing."
        }
        @if !earlier.is_empty() {
            details #earlier-turns {
                summary { (count(earlier.len(), "earlier turn")) }
                ul.items { @for it in earlier { (turn(it)) } }
            }
        }
        ul.items #turns { @for it in latest { (turn(it)) } }
    };
    section("model", "The model", content)
}

fn turn(turn: &TurnView) -> Markup {
    let purpose = match &turn.question {
        Some(_) => "Answering a question",
        None if turn.context_id == ContextId::parent() => "Across all services",
        None => "As a Service Investigator",
    };
    html! {
        li id=(turn.turn) {
            p.quiet {
                (purpose) " · " code { (turn.prompt) }
                @for it in turn.attempts.iter().filter(|it| it.failure.is_none()) {
                    " · " (it.model) " at " (it.provider) " · " (it.spend)
                }
                @if turn.is_under_way { " " (badge(Tone::Busy, "Thinking")) }
            }
            @for it in &turn.attempts {
                @if let Some(failure) = &it.failure { p { (badge(Tone::Bad, "No answer")) " " (it.provider) ": " (failure) } }
            }
            @if !turn.reasoning.is_empty() { p { @for words in &turn.reasoning { (words) " " } } }
            @for it in &turn.calls {
                p {
                    code { (it.call) }
                    @if let Some(why) = &it.overruled_because { " " (badge(Tone::Bad, "Overruled")) " " (why) }
                }
            }
        }
    }
}
