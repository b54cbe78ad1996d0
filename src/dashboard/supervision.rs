//! The actor tree of each node, and its Adapters.

use maud::{Markup, html};
use sentinel_actors::{AdapterView, BreakerState, NodeTree, NodeView, SupervisorView, Tree};
use sentinel_domain::{NodeId, Redacted, figure::count};

use super::{
    Reader,
    frame::{self, Tab, Updates},
    modes,
    parts::{self, badge, form, section, sentence, table},
    paths,
};
use crate::{account::Tone, modes::Overview};

/// For each node.
const MOST_SUPERVISORS: usize = 50;

pub struct Supervision {
    pub tree: Tree,
    /// `None` while the store cannot be read.
    pub modes: Option<Overview>,
    pub half_configured: Vec<Redacted>,
    pub is_demo: bool,
}

pub fn supervision(reader: &Reader, Supervision { tree, modes, half_configured, is_demo }: &Supervision) -> Markup {
    let content = html! {
        div.heading #heading {
            h1 { "Supervision" }
            p.quiet {
                @if let Some(active) = tree.active { (count(active, "Investigation")) " running or queued. " }
                @if *is_demo { "Each run of the demo has a tree of its own, and this is the latest." }
            }
        }
        @if tree.active.is_none() { p.notice.bad #store { "The store cannot be read, so only this node is shown." } }
        @if let Some(overview) = modes { (modes::modes(reader, overview)) }
        (section("providers", "Providers", html! {
            (provider_health(tree, half_configured))
            (form(reader, paths::PROVIDERS, html! { button { "Read each provider now" } }))
        }))
        (node(&tree.node, html! { (badge(Tone::Good, "This node")) }, Some(&tree.own)))
        @for other in tree.nodes.iter().filter(|it| it.live && it.id != tree.node) {
            (node(&other.id, standing(reader, other), other.tree.as_ref()))
        }
        @for lost in tree.nodes.iter().filter(|it| !it.live && it.id != tree.node) {
            (node(&lost.id, standing(reader, lost), None))
        }
    };
    frame::signed_in(reader, Tab::Supervision, "Supervision", Updates::Often, content)
}

fn provider_health(tree: &Tree, half_configured: &[Redacted]) -> Markup {
    let others = tree.nodes.iter().filter(|it| it.live && it.id != tree.node).filter_map(|it| it.tree.as_ref());
    let adapters = others.chain([&tree.own]).flat_map(|it| &it.adapters);
    let mut failing: Vec<_> =
        adapters.filter(|it| breaker(it) != BreakerState::Closed).map(|it| &it.endpoint).collect();
    failing.sort();
    failing.dedup();
    html! {
        @for problem in half_configured { p { (badge(Tone::Bad, "Half configured")) " " (problem) } }
        @for endpoint in &failing { p { (badge(Tone::Bad, "Failing")) " " (endpoint) } }
        @if tree.own.adapters.is_empty() {
            p { (badge(Tone::Doubt, "None")) " No provider is configured, so Investigations will find no Evidence." }
        } @else if failing.is_empty() {
            p { "No breaker is open. That says nothing of a provider that has not been asked lately." }
        }
    }
}

fn standing(reader: &Reader, node: &NodeView) -> Markup {
    html! {
        @if node.live {
            (badge(Tone::Good, "Live"))
            @if let Some(tree) = &node.tree { span.quiet { "Reported " (parts::age(tree.as_of, reader.now)) } }
        } @else {
            (badge(Tone::Bad, "Lost"))
            span.quiet {
                "Its lease lapsed " (parts::age(node.lease_until, reader.now)) ", and "
                (count(node.owns.len(), "Investigation")) " must still move to another node."
            }
        }
    }
}

fn node(id: &NodeId, standing: Markup, tree: Option<&NodeTree>) -> Markup {
    html! {
        section.card id={ "node-" (id) } {
            div.row { h2 { "Node " code { (id) } } (standing) }
            @if let Some(tree) = tree {
                dl.figures {
                    div { dt { "Places taken" } dd { (tree.running) " of " (tree.capacity) } }
                    div { dt { "Mailbox" } dd { (tree.mailbox) } }
                    div { dt { "Restarts" } dd { (tree.restarts) } }
                    div { dt { "Queued writes" } dd { (tree.queued_writes) } }
                    @if let Some(redis) = &tree.redis {
                        @let tone = if redis == "connected" { Tone::Good } else { Tone::Bad };
                        div { dt { "Redis" } dd { (badge(tone, sentence(redis.replace('_', " ")))) } }
                    }
                }
                h3 { "Actors" }
                @if tree.running == 0 {
                    p.quiet { "None. An Investigation that waits or has finished needs no actor." }
                }
                ul.tree { @for it in tree.investigations.iter().take(MOST_SUPERVISORS) { (supervisor(it)) } }
                @if tree.running > MOST_SUPERVISORS { p.quiet { "And " (tree.running - MOST_SUPERVISORS) " more." } }
                @if !tree.adapters.is_empty() { h3 { "Adapters" } (adapters(&tree.adapters)) }
            }
        }
    }
}

fn supervisor(SupervisorView { id, mailbox, children }: &SupervisorView) -> Markup {
    html! {
        li {
            "Supervisor of " a href=(paths::of(id, "")) { code { (id) } } " " span.quiet { "mailbox " (mailbox) }
            ul {
                @for child in children {
                    li {
                        (sentence(child.role.replace('_', " "))) " "
                        @if let Some(service) = &child.service { strong { (service) } " " }
                        span.quiet { "mailbox " (child.mailbox) " · " (count(child.restarts, "restart")) }
                        @if !child.running { " " (badge(Tone::Bad, "Restarting")) }
                    }
                }
            }
        }
    }
}

fn adapters(adapters: &[AdapterView]) -> Markup {
    let rows = html! {
        @for it in adapters {
            tr {
                th scope="row" { (it.endpoint) }
                td {
                    (match breaker(it) {
                        BreakerState::Closed => badge(Tone::Good, "Closed"),
                        BreakerState::Probing => badge(Tone::Doubt, "Probing"),
                        BreakerState::Open => badge(Tone::Bad, "Open, refusing"),
                    })
                }
                td.number { (it.requests) }
                td.number { (it.rate_limit) "/s" }
                td.number {
                    (it.limiter_waits) @if it.limiter_waits > 0 { (format!(", for {:.1} s", it.limiter_wait_seconds)) }
                }
                td.number { (it.attempts) }
                td.number { (it.shared_reads) }
            }
        }
    };
    table("Adapters", &["Endpoint", "Breaker", "#Mailbox", "#Rate limit", "#Held back", "#Sent", "#Shared"], rows)
}

/// The worse of its two.
fn breaker(adapter: &AdapterView) -> BreakerState {
    let both = [adapter.breaker, adapter.reserved_breaker];
    [BreakerState::Open, BreakerState::Probing].into_iter().find(|it| both.contains(it)).unwrap_or(BreakerState::Closed)
}
