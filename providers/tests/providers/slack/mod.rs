//! Slack's Web API and its signed requests, against its stand-in.

mod blocks;
mod channels;
mod contract;
mod delivery;
mod faults;
mod interaction;
mod storms;
mod users;

use std::sync::Arc;

use sentinel_domain::{
    Failure, Name, Redacted,
    catalogue::{Catalogue, Entry},
    message::{Buttons, Message, Offer, Place, Section},
};
use sentinel_providers::{
    http::{Gates, Keys, Network},
    journal::MemoryJournal,
    slack::{Settings, Slack},
    source::Chat,
};
use sentinel_stand_ins::{Response, Story, slack as stand_in};
use serde_json::json;

use crate::watched_gate::WatchedGate;

struct Rig {
    vendor: stand_in::Slack,
    settings: Settings,
    token: &'static str,
    entries: Vec<Entry>,
    journal: Arc<MemoryJournal>,
    gate: WatchedGate,
}

impl Rig {
    fn new() -> Self {
        let vendor = stand_in::Slack::start(&Story::built_in("golden_path"));
        let settings = Settings { url: Some(vendor.url().parse().unwrap()), ..Settings::default() };
        let (entries, journal, gate) = Default::default();
        Self { vendor, settings, token: stand_in::BOT_TOKEN, entries, journal, gate }
    }

    /// As after a restart: only the journal is kept.
    fn connect(&self) -> Slack {
        self.connect_through(&|_| Arc::new(self.gate.clone()))
    }

    fn connect_through(&self, gates: Gates<'_>) -> Slack {
        let catalogue = Arc::new(Catalogue::new("production".into(), self.entries.clone()).unwrap());
        let credential = Arc::new(Keys::bearer(self.token.into()));
        Slack::connect(&self.settings, credential, &Network::default(), catalogue, self.journal.clone(), gates).unwrap()
    }

    async fn post(&self, message: &Message) -> Result<Name, Failure> {
        self.connect().post(message).await
    }

    async fn show(&self, message: &Message) -> Result<Name, Failure> {
        self.connect().show(message).await
    }

    /// From now on, every method with that ending gets this reply.
    fn answer(&self, ending: &'static str, response: Response) {
        (self.vendor.server).intercept(
            move |request, usual| if request.path.ends_with(ending) { response.clone() } else { usual(request) },
        );
    }

    /// Slack takes the message, and its reply is lost.
    async fn post_unconfirmed(&self, message: &Message) {
        self.vendor.server.intercept(|request, usual| match usual(request) {
            _ if request.path.ends_with("chat.postMessage") => refusal("fatal_error"),
            reply => reply,
        });
        assert!(self.post(message).await.unwrap_err().kind.is_transient());
        self.vendor.server.behave();
    }

    fn methods(&self) -> Vec<String> {
        self.vendor.server.requests().iter().map(|it| it.path.rsplit('/').next().unwrap().to_owned()).collect()
    }

    fn calls(&self, method: &str) -> usize {
        self.methods().iter().filter(|it| *it == method).count()
    }

    /// Each message's top-level text, oldest first.
    fn texts(&self) -> Vec<String> {
        self.vendor.messages().into_iter().map(|message| message.text).collect()
    }
}

fn refusal(error: &str) -> Response {
    Response::json(200, &json!({"ok": false, "error": error}))
}

fn card(marker: &str, headline: &str) -> Message {
    let (marker, headline, place) = (marker.into(), headline.into(), Place::default());
    Message { rates: None, marker, place, headline, sections: Vec::new(), mentions: Vec::new(), buttons: None }
}

fn reply(to: &str, marker: &str, headline: &str) -> Message {
    Message { place: Place { service: None, thread: Some(to.into()) }, ..card(marker, headline) }
}

fn offering(offer: Offer) -> Option<Buttons> {
    Some(Buttons { investigation_id: "inv-1".into(), request_id: "req \"1\"".into(), offer })
}

fn request(sections: Vec<Section>) -> Message {
    let buttons = offering(Offer::Decision { question: "Roll back?".into() });
    Message { sections, buttons, ..card("request", "Approve a rollback?") }
}

fn titled<T: AsRef<str>>(title: &str, lines: impl IntoIterator<Item = T>) -> Section {
    Section::titled(title, lines.into_iter().map(Redacted::new))
}
