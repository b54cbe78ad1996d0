//! The Datadog provider against its stand-in, and against Datadog's specification and recordings.

mod contract;
mod failures;
mod reads;
mod sampling;
mod setup;

use std::sync::Arc;

use chrono::TimeDelta;
use sentinel_domain::{ServiceName, Window, catalogue::Catalogue};
use sentinel_providers::{
    datadog::{Datadog, Settings, keys},
    gate::Ungated,
    http::{Keys, Network},
    source::*,
};
use sentinel_stand_ins::{StandIn, Story, datadog::Datadog as Vendor};

fn valid_keys() -> Keys {
    keys(Vendor::API_KEY.into(), Vendor::APP_KEY.into())
}

fn settings(url: &str) -> Settings {
    Settings { url: Some(url.parse().unwrap()), ..Settings::default() }
}

fn connect_with(settings: &Settings, keys: Keys, catalogue: Catalogue) -> Datadog {
    Datadog::connect(settings, Arc::new(keys), &Network::default(), Arc::new(catalogue), &|_| Arc::new(Ungated))
        .unwrap()
}

fn connect(server: &StandIn) -> Datadog {
    connect_with(&settings(&server.url()), valid_keys(), Catalogue::default())
}

/// A scenario behind the stand-in, and the hour before its alert.
struct Stage {
    story: Story,
    server: StandIn,
    datadog: Datadog,
    window: Window,
}

impl Stage {
    fn of(scenario: &str) -> Self {
        let story = Story::built_in(scenario);
        let Vendor { server } = Vendor::start(&story);
        let window = Window::new(story.alert_at() - TimeDelta::hours(1), story.alert_at());
        Self { datadog: connect(&server), story, server, window }
    }

    fn golden() -> Self {
        Self::of("golden_path")
    }

    fn about(&self, service: &str) -> Question {
        Question { service: Some(service.into()), window: self.window }
    }

    fn about_all(&self) -> Question {
        Question { service: None, window: self.window }
    }
}

/// Asks every kind of question once, and gives each source's number of items.
async fn ask_all(datadog: &Datadog, service: &str, window: Window) -> Vec<(&'static str, Answer<usize>)> {
    let service = &ServiceName::new(service);
    let question = &Question { service: Some(service.clone()), window };
    macro_rules! counted {
        ($($method:ident($($argument:expr),*);)*) => {
            vec![$((stringify!($method), datadog.$method($($argument),*).await.map(|it| it.items.len()))),*]
        };
    }
    counted! {
        series(question, &Metrics::All, Freshness::Shared);
        lines(question);
        spans(question);
        dependencies(Some(service));
        changes(question);
        statements(service, window);
        lock_waits(service, window);
        alert_rules(service);
        uptime_checks(service, window);
        objectives(service, window);
        panels(service, window);
        edge_requests(service, window);
        queues(service, window);
    }
}
