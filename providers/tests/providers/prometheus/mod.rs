//! The Prometheus provider, on real servers that hold series whose right values are known, and on a stand-in.

mod backfill;
mod containers;
mod failures;
mod names;
mod requests;

use std::{collections::BTreeMap, sync::Arc};

use sentinel_domain::{
    catalogue::{Catalogue, Entry},
    observation::{Reading, Series},
};
use sentinel_providers::{
    gate::Ungated,
    http::{Keys, Network},
    prometheus::Prometheus,
    source::*,
};
use serde_json::{Value, json};

use self::backfill::*;
use crate::support::{about, all, at};

fn connect_with(url: &str, table: Value, catalogue: Catalogue) -> Prometheus {
    let (settings, keys) = (serde_json::from_value(table).unwrap(), Arc::new(Keys::default()));
    let (url, network) = (url.parse().unwrap(), Network::default());
    Prometheus::connect(url, &settings, keys, &network, catalogue.into(), &|_| Arc::new(Ungated)).unwrap()
}

fn connect(url: &str) -> Prometheus {
    connect_with(url, json!({}), Catalogue::default())
}

fn catalogue(entries: Value, namespaces: &[&str]) -> Catalogue {
    let entries: Vec<Entry> = serde_json::from_value(entries).unwrap();
    Catalogue::new("prod".into(), entries).unwrap().within(namespaces.iter().map(|it| (*it).into()).collect())
}

/// The ten minutes before the alert, for one service or all.
async fn read(prometheus: &Prometheus, service: Option<&str>) -> Reading<Series> {
    let question = service.map_or_else(|| all(-600, 0), |service| about(service, -600, 0));
    prometheus.series(&question, &Metrics::All, Freshness::Shared).await.unwrap()
}

/// The level of each series of a metric, by `SERVICE` or `SERVICE POD`. Each must hold it throughout.
#[track_caller]
fn levels(reading: &Reading<Series>, metric: &str) -> Value {
    let level = |series: &Series| {
        let mut values: Vec<_> = series.samples.iter().map(|it| (it.value * 1e6).round() / 1e6).collect();
        values.dedup();
        assert_eq!(values.len(), 1, "{} {metric}: {values:?}", series.service);
        let pod = series.instance.as_ref().map(|pod| format!(" {pod}")).unwrap_or_default();
        (format!("{}{pod}", series.service), values[0])
    };
    json!(reading.iter().filter(|it| *it.metric == *metric).map(level).collect::<BTreeMap<_, _>>())
}

fn gaps<T>(reading: &Reading<T>) -> String {
    reading.gaps.iter().map(|gap| gap.detail.as_str()).collect::<Vec<_>>().join("\n")
}
