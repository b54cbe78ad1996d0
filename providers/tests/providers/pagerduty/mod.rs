//! PagerDuty's REST API, against its stand-in.

mod contract;
mod faults;
mod history;
mod on_call;

use std::sync::Arc;

use sentinel_domain::{
    Failure,
    catalogue::{Catalogue, Entry},
};
use sentinel_providers::{
    http::Network,
    pagerduty::{PagerDuty, Settings, key},
    source::{Note, PagingSource},
};
use sentinel_stand_ins::{Response, Story, pagerduty as stand_in};

use crate::watched_gate::WatchedGate;

const INCIDENT: &str = "Q1ANY";

struct Rig {
    vendor: stand_in::PagerDuty,
    settings: Settings,
    key: &'static str,
    entries: Vec<Entry>,
    gate: WatchedGate,
}

impl Rig {
    fn new() -> Self {
        let vendor = stand_in::PagerDuty::start(&Story::built_in("golden_path"));
        let url = Some(vendor.server.url().parse().unwrap());
        let settings = Settings { url, from: Some(stand_in::FROM.into()), ..Settings::default() };
        Self { vendor, settings, key: stand_in::API_KEY, entries: Vec::new(), gate: WatchedGate::default() }
    }

    fn connect(&self) -> PagerDuty {
        let catalogue = Arc::new(Catalogue::new("production".into(), self.entries.clone()).unwrap());
        let (credential, gates) = (Arc::new(key(self.key.into())), |_: &str| Arc::new(self.gate.clone()) as _);
        PagerDuty::connect(&self.settings, credential, &Network::default(), catalogue, &gates).unwrap()
    }

    /// From now on, every path with that ending gets this reply.
    fn answer(&self, ending: &'static str, response: Response) {
        (self.vendor.server).intercept(
            move |request, usual| if request.path.ends_with(ending) { response.clone() } else { usual(request) },
        );
    }

    async fn approvers(&self) -> Result<Vec<String>, Failure> {
        let roster = self.connect().on_call(&INCIDENT.into()).await?;
        Ok(roster.confirmed_users().iter().map(ToString::to_string).collect())
    }
}

fn note(marker: &str, lines: &[&str]) -> Note {
    Note { marker: marker.into(), lines: lines.iter().map(|line| (*line).into()).collect() }
}
