//! The dashboard's pages, as pure functions from what is known to markup.
//!
//! `html!` escapes whatever it is given, and an outside address becomes a link only through [`parts::outside_link`].
//! Every page works with no script. An element with an `id` keeps its state when the page is brought up to date.

pub mod assets;
mod frame;
mod investigation;
mod list;
mod modes;
mod notices;
mod parts;
pub mod paths;
mod post_mortem;
mod providers;
mod scenarios;
mod supervision;

use sentinel_domain::{Digest, Name, Time, UserId, approval::Principal, event::Record};
use sentinel_engine::StatusView;
use sentinel_store::Position;

pub use self::{
    investigation::{investigation, on_its_own},
    list::{Listing, list},
    notices::{setback, sign_in},
    post_mortem::post_mortem,
    providers::providers,
    supervision::{Supervision, supervision},
};

/// Who a page is for, and when. It decides only what is offered: an Investigation checks each command for itself.
pub struct Reader {
    pub principal: Principal,
    /// What proves a form to be theirs. `None` for a bearer token, which is shown no form.
    pub csrf: Option<Digest>,
    /// In the demo, they stand for whoever a scenario has on call.
    pub plays_on_call: bool,
    /// The path and query that they asked for. It is empty after a form.
    pub page: String,
    pub now: Time,
}

impl Reader {
    fn is_a_person(&self) -> bool {
        self.principal != Principal::Operator
    }

    fn may_be_on_call(&self) -> bool {
        self.plays_on_call || matches!(self.principal, Principal::Person { approver: Some(_), .. })
    }

    fn approver<'a>(&'a self, approvers: &'a [UserId]) -> Option<&'a UserId> {
        match &self.principal {
            _ if self.plays_on_call => approvers.first(),
            Principal::Person { approver, .. } => approver.as_ref(),
            Principal::Operator => None,
        }
    }
}

/// All that is known of one Investigation, from one read.
pub struct Dossier {
    pub status: StatusView,
    pub history: Vec<Record>,
    /// Of the last event.
    pub position: Position,
    /// The Investigation whose request this one awaits or awaited. It knows first what became of that.
    pub holder: Option<StatusView>,
    /// Set for a run of the demo.
    pub scenario: Option<Name>,
}
