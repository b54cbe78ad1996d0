//! One Investigation's page: the answer first, and the proof beneath it.

mod answer;
mod approval;
mod chart;
mod data;
mod evidence;
mod follow_up;
mod graph;
mod lineage;
mod lore;
mod map;
mod model;
mod reasoning;
mod rollout;
mod signals;
mod steps;
mod unsent;
mod waterfall;

use std::collections::HashMap;

use maud::{Markup, html};
use sentinel_domain::{EvidenceId, InvestigationId, approval::ApprovalRequest, evidence::Evidence};
use sentinel_engine::{RequestState, StatusView};

use self::signals::Signals;
use super::{
    Dossier, Reader,
    frame::{self, Tab, Updates},
    parts::{folded, form, hidden},
    paths, post_mortem,
};
use crate::trail::{self, Call};

/// A dossier, indexed for one page.
pub(super) struct View<'a> {
    /// `None` in a file, which has no form and no link to another page.
    pub reader: Option<&'a Reader>,
    pub status: &'a StatusView,
    dossier: &'a Dossier,
    calls: Vec<Call<'a>>,
    /// Each with the number that cites it.
    evidence: HashMap<&'a EvidenceId, (usize, &'a Evidence)>,
    signals: Signals<'a>,
}

impl<'a> View<'a> {
    pub fn of(reader: Option<&'a Reader>, dossier: &'a Dossier) -> Self {
        let (status, calls) = (&dossier.status, trail::calls(&dossier.history));
        let signals = Signals::of(dossier, &calls);
        Self { reader, status, dossier, calls, evidence: evidence::numbered(status), signals }
    }

    /// The request that can still be decided.
    fn open_request(&self) -> Option<&'a ApprovalRequest> {
        let open = |status: &'a StatusView| status.rollback_request().filter(|it| it.state == RequestState::Open);
        let own = &open(self.status)?.request;
        let is_open_there =
            self.dossier.holder.iter().all(|holder| open(holder).is_some_and(|it| it.request.id == own.id));
        (is_open_there || own.is_draft).then_some(own)
    }
}

pub fn investigation(reader: &Reader, dossier: &Dossier) -> Markup {
    let title = format!("{}: {}", dossier.status.upshot(), dossier.status.title);
    let content = content(&View::of(Some(reader), dossier));
    frame::signed_in(reader, Tab::Investigations, &title, Updates::On(events_of(dossier)), content)
}

/// The same page as one file, which loads nothing.
pub fn on_its_own(dossier: &Dossier) -> Markup {
    frame::in_a_file(&dossier.status.title, content(&View::of(None, dossier)))
}

fn content(view: &View) -> Markup {
    html! {
        (answer::heading(view))
        div.answer #answer { (answer::what_broke(view)) (steps::what_to_do(view)) (answer::grounds(view)) }
        (data::write_backs(view))
        (lore::lore(view))
        (model::model(view))
        (signals::signals(view))
        div.beside #doubts { (map::map(view)) (lineage::lineage(view)) (reasoning::doubts(view)) }
        (reasoning::reports(view))
        (unsent::unsent(view))
        (follow_up::follow_up(view))
        @if let Some(draft) = view.status.post_mortem.as_ref().filter(|_| view.reader.is_none()) {
            (folded("post-mortem", "Post-Mortem", "A draft", html! { div.prose { (post_mortem::text(view, draft)) } }))
        }
        (waterfall::waterfall(view))
        (evidence::all(view))
        (view.evidence_cards())
        footer.quiet #about {
            "Investigation " code { (view.status.id) }
            @if view.reader.is_some() {
                " · " a href=(paths::in_api(&view.status.id, "")) { "Status as JSON" }
                " · " a href=(paths::in_api(&view.status.id, "/audit")) { "Audit trail as JSON" }
            }
        }
    }
}

pub(super) fn events_of(dossier: &Dossier) -> String {
    paths::in_api(&dossier.status.id, &format!("/events?after={}", dossier.position))
}

pub(super) fn command(reader: &Reader, id: &InvestigationId, name: &str, fields: Markup) -> Markup {
    form(reader, &paths::of(id, paths::COMMANDS), html! { (hidden("command", name)) (fields) })
}
