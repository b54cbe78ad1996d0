//! Citations, and the card of Evidence that each one opens.

use std::collections::HashMap;

use maud::{Markup, html};
use sentinel_domain::{
    EvidenceId,
    conclusion::Cited,
    digest::to_json,
    evidence::{Evidence, Provenance},
    figure::count,
};
use sentinel_engine::StatusView;

use super::View;
use crate::{
    account,
    dashboard::parts::{folded, outside_link, sentence},
};

/// Beside one sentence. A blast radius may cite one for each of many services.
const MOST_CITATIONS: usize = 12;

/// What the answer rests on comes first.
pub fn numbered(status: &StatusView) -> HashMap<&EvidenceId, (usize, &Evidence)> {
    let mut numbered = HashMap::new();
    for evidence in account::grounds(status).into_iter().chain(&status.evidence) {
        let number = numbered.len() + 1;
        numbered.entry(&evidence.id).or_insert((number, evidence));
    }
    numbered
}

impl View<'_> {
    pub fn cite<'i>(&self, ids: impl IntoIterator<Item = &'i EvidenceId>) -> Markup {
        // A result that was awaited cites the Evidence of the Investigation that carried it out.
        let mut known: Vec<_> = ids.into_iter().filter_map(|id| self.evidence.get(id)).collect();
        let more = known.split_off(known.len().min(MOST_CITATIONS)).len();
        html! {
            @for (number, evidence) in known {
                " " button.cite popovertarget=(evidence.id) title=(evidence.claim) aria-label={ "Evidence " (number) } {
                    (number)
                }
            }
            @if more > 0 { " " span.quiet { "and " (more) " more" } }
        }
    }

    pub fn cited(&self, cited: &Cited) -> Markup {
        html! { (cited.summary) (self.cite(&cited.citations)) }
    }

    pub(super) fn claims(&self, all: &[&Evidence]) -> Markup {
        html! {
            ul.claims {
                @for (number, evidence) in all.iter().filter_map(|it| self.evidence.get(&it.id)) {
                    li {
                        button.claim popovertarget=(evidence.id) { span.cite { (number) } span { (evidence.claim) } }
                        @let source = evidence.source.to_string();
                        span.source.quiet { (source_link(evidence, &source).unwrap_or_else(|| html! { (source) })) }
                    }
                }
            }
        }
    }

    /// They are hidden until cited, and in an order that new Evidence does not disturb.
    pub fn evidence_cards(&self) -> Markup {
        let mut all: Vec<_> = self.evidence.values().collect();
        all.sort_by_key(|(_, evidence)| &evidence.id);
        html! { div #cards { @for (number, evidence) in all { (self.card(*number, evidence)) } } }
    }

    fn card(&self, number: usize, evidence: &Evidence) -> Markup {
        let Evidence { id, source, window, claim, finding, .. } = evidence;
        let Provenance { provider, tool, context_id, receipt, .. } = &evidence.provenance;
        html! {
            div.card.evidence id=(id) popover role="dialog" aria-label={ "Evidence " (number) } {
                div.heading {
                    h2 { "Evidence " (number) " · " (sentence(source)) }
                    button popovertarget=(id) popovertargetaction="hide" autofocus { "Close" }
                }
                p.lead { (claim) }
                (self.signals.chart_of(finding))
                @if let Some(link) = source_link(evidence, &format!("Open in {}", sentence(provider))) { p { (link) } }
                dl.facts {
                    dt { "Read from" } dd { (provider) ", by " code { (tool) } }
                    dt { "Covers" } dd { (window) }
                    dt { "Context" } dd { code { (context_id) } }
                    @if let Some(receipt) = to_json(receipt).as_str() { dt { "Receipt" } dd { code { (receipt) } } }
                    dt { "Id" } dd { code { (id) } }
                }
                details { summary { "The Finding as data" } pre { (format!("{:#}", to_json(finding))) } }
            }
        }
    }
}

fn source_link(evidence: &Evidence, words: &str) -> Option<Markup> {
    outside_link(evidence.provenance.link.as_deref(), words)
}

pub fn all(view: &View) -> Markup {
    let mut all: Vec<_> = view.evidence.values().collect();
    if all.is_empty() {
        return html! {};
    }
    all.sort_by_key(|(number, _)| number);
    let all: Vec<_> = all.into_iter().map(|(_, evidence)| *evidence).collect();
    folded("evidence", "All Evidence", &count(all.len(), "Finding"), view.claims(&all))
}
