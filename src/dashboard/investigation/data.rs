//! What a data incident has left in the catalog, and what waits for an owner.

use maud::{Markup, html};
use sentinel_domain::{
    Redacted,
    data::{CatalogChange, ProposalView, WriteKind},
    figure::listed,
    time::date_and_clock,
};

use super::{View, command};
use crate::{
    account::Tone,
    dashboard::{
        Reader,
        parts::{badge, hidden, outside_link, section, sentence},
    },
};

pub fn write_backs(view: &View) -> Markup {
    let Some(data) = &view.status.data else { return html! {} };
    let links = [("The issue", &data.issue), ("The draft pull request", &data.pull_request)];
    let links: Vec<_> = links.iter().filter_map(|(words, link)| outside_link(link.as_deref(), words)).collect();
    html! {
        @if !data.proposals.is_empty() {
            (section("proposals", "For an owner to decide", html! {
                ul.items { @for it in &data.proposals { (proposal(view, it)) } }
            }))
        }
        @if !data.write_backs.is_empty() || !links.is_empty() {
            (section("write-backs", "Written back", html! {
                @for link in links { p { (link) } }
                @for (place, it) in data.write_backs.iter().enumerate() {
                    details.message id={ "write-back-" (place) } {
                        summary {
                            (badge(if it.kind == WriteKind::Refusal { Tone::Call } else { Tone::Good }, it.kind))
                            " " (it.title)
                        }
                        p.quiet { code { (it.urn) } }
                        (in_full(&it.lines))
                    }
                }
            }))
        }
    }
}

fn in_full(lines: &[Redacted]) -> Markup {
    html! { pre.written { @for line in lines { (line) "\n" } } }
}

fn proposal(view: &View, ProposalView { proposal, closure }: &ProposalView) -> Markup {
    let decide = |reader: &Reader, approver, decision, button: Markup| {
        let fields = html! { (hidden("request_id", &proposal.id)) (hidden("approver_id", approver)) (hidden("decision", decision)) (button) };
        command(reader, &view.status.id, "decide", fields)
    };
    let approvers = &proposal.authorized_approvers;
    let decider =
        view.reader.and_then(|reader| Some((reader, reader.approver(approvers).filter(|it| approvers.contains(it))?)));
    html! {
        li id={ "proposal-" (proposal.id) } {
            p { strong { (sentence(proposal)) "." } " " (proposal.reason) }
            @if let CatalogChange::PublishRedactedPostMortem { lines, .. } = &proposal.change { (in_full(lines)) }
            @if let Some(closure) = closure {
                p.quiet { "It was " (closure) "." }
            } @else if view.reader.is_some_and(|reader| reader.now >= proposal.expires_at) {
                p.quiet { "It was left to expire." }
            } @else {
                p.quiet { "Open to " (listed(approvers)) " until " (date_and_clock(proposal.expires_at)) "." }
                @if let Some((reader, approver)) = decider {
                    div.row {
                        (decide(reader, approver, "approve", html! { button.primary { "Approve" } }))
                        (decide(reader, approver, "reject", html! { button { "Reject" } }))
                    }
                }
            }
        }
    }
}
