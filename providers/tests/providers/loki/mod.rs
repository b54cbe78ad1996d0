//! The Loki provider against its stand-in, and against the replies in Loki's manual.

mod failures;
mod labels;
mod reads;
mod sampling;

use std::sync::Arc;

use sentinel_domain::{
    catalogue::Catalogue,
    observation::{LogLine, Reading},
};
use sentinel_providers::{
    gate::Ungated,
    http::{Keys, Network},
    loki::Loki,
    source::*,
};
use sentinel_stand_ins::{
    StandIn,
    loki::{Line, Loki as Vendor, Setup},
};
use serde_json::{Value, json};

use crate::support::{about, all, at};

fn connect_with(url: &str, table: Value, catalogue: Catalogue) -> Loki {
    let (settings, keys) = (serde_json::from_value(table).unwrap(), Arc::new(Keys::default()));
    Loki::connect(url.parse().unwrap(), &settings, keys, &Network::default(), catalogue.into(), &|_| Arc::new(Ungated))
        .unwrap()
}

fn connect(server: &StandIn) -> Loki {
    connect_with(&server.url(), json!({}), Catalogue::default())
}

fn serve(lines: impl IntoIterator<Item = Line>) -> StandIn {
    Vendor::holding(lines.into_iter().collect(), Setup::default()).server
}

fn labelled(labels: Value, text: &str) -> Line {
    Line { time: at(1), labels: serde_json::from_value(labels).unwrap(), metadata: [].into(), text: text.to_owned() }
}

fn line(service: &str, second: i64, text: &str) -> Line {
    Line { time: at(second), ..labelled(json!({"service_name": service}), text) }
}

/// `SERVICE: MESSAGE` for each line.
fn said(reading: &Reading<LogLine>) -> Vec<String> {
    reading.iter().map(|line| format!("{}: {}", line.service, line.message)).collect()
}

fn gaps<T>(reading: &Reading<T>) -> String {
    reading.gaps.iter().map(|gap| gap.detail.as_str()).collect::<Vec<_>>().join("\n")
}
