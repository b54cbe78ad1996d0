//! Extended tests on outside material, which lies in the folder that `SENTINEL_SHARED` names.

use std::{
    env,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    sync::Arc,
};

use flate2::read::GzDecoder;
use sentinel_domain::trigger::IncidentChange;
use sentinel_providers::{
    bundle::{Bundle, Directory},
    pagerduty::webhook::{Webhook, parse, verify},
    replay::MemoryJournal,
};
use serde_json::Value;

use crate::support::*;

pub fn shared(path: &str) -> PathBuf {
    PathBuf::from(env::var_os("SENTINEL_SHARED").expect("SENTINEL_SHARED must name the shared folder")).join(path)
}

fn folders(parent: &Path) -> Vec<PathBuf> {
    fs::read_dir(parent).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

fn unpack(file: PathBuf) -> Option<impl BufRead> {
    File::open(file).ok().map(|file| BufReader::new(GzDecoder::new(file)))
}

#[tokio::test]
#[ignore = "needs the corpus in SENTINEL_SHARED"]
async fn every_corpus_bundle_loads_and_serves_all_its_rows() {
    let bundles: Vec<_> = folders(&shared("corpus")).iter().flat_map(|set| folders(set)).collect();
    assert!(!bundles.is_empty());
    for folder in bundles {
        let bundle = Bundle::load(&Directory(folder.clone())).unwrap_or_else(|error| panic!("{error}"));
        let replay = Replayed::new(bundle, Arc::new(MemoryJournal::default()));
        let lines = |file| unpack(folder.join(file)).map(|text| text.lines().map(Result::unwrap).collect::<Vec<_>>());
        if let Some(rows) = lines("metrics.csv.gz") {
            assert_eq!(replay.samples(&everything()).await.len(), rows.len() - 1, "{folder:?}");
        }
        if let Some(rows) = lines("spans.csv.gz") {
            assert_eq!(replay.spans(&everything()).await.items.len(), rows.len() - 1, "{folder:?}");
        }
        if let Some(mut rows) = lines("logs.jsonl.gz") {
            let (served, written) = (replay.lines(&everything()).await.items.len(), rows.len());
            rows.sort();
            rows.dedup();
            assert!((rows.len()..=written).contains(&served), "{folder:?}");
        }
        if let Some(text) = unpack(folder.join("kubernetes.json.gz")) {
            let list: Value = serde_json::from_reader(text).unwrap();
            let served = replay.sources.cluster.unwrap().objects(None).await.unwrap();
            assert_eq!(served.items.len(), list["items"].as_array().unwrap().len(), "{folder:?}");
        }
    }
}

fn recording(name: &str) -> Value {
    serde_json::from_slice(&fs::read(shared(&format!("contracts/pagerduty/recorded/webhook_{name}.json"))).unwrap())
        .unwrap()
}

#[test]
#[ignore = "needs PagerDuty's examples in SENTINEL_SHARED"]
fn pagerdutys_own_events_are_read_or_ignored() {
    use IncidentChange::*;
    let changes = [Acknowledged, Escalated, Resolved, Reopened].map(Some);
    let kinds = ["triggered", "acknowledged", "escalated", "resolved", "reopened"];
    for (kind, change) in kinds.into_iter().zip([None].into_iter().chain(changes)) {
        let body = &recording(&format!("incident_{kind}.assembled"))["body"];
        let Ok(Webhook::Incident(event)) = parse(body.to_string().as_bytes(), at(0)) else {
            panic!("{kind} was not read")
        };
        let data = &body["event"]["data"];
        assert_eq!(event.change, change);
        assert_eq!(
            (Some(&*event.incident.id), Some(&*event.alert.title)),
            (data["id"].as_str(), data["title"].as_str())
        );
        assert_eq!(event.alert.service.as_deref(), data["service"]["summary"].as_str());
        assert!(event.event_id.is_some() && event.incident.url.is_some() && Some(event.alert.at) <= event.occurred_at);
    }
    let ignored = [
        "incident_annotated.assembled",
        "incident_priority_updated.example",
        "pagey_ping.assembled",
        "service_updated.example",
    ];
    for name in ignored {
        assert_eq!(parse(recording(name)["body"].to_string().as_bytes(), at(0)), Ok(Webhook::Ignored), "{name}");
    }
}

#[test]
#[ignore = "needs PagerDuty's examples in SENTINEL_SHARED"]
fn a_delivery_signed_during_a_rotation_verifies_under_either_secret() {
    let vector = recording("signed_rotation.vector");
    let (header, body) =
        (vector["headers"]["x-pagerduty-signature"].as_str(), vector["body"].as_str().unwrap().as_bytes());
    for secret in [&vector["secrets"][0], &vector["secrets"][1]] {
        assert_eq!(verify(&secret.as_str().unwrap().into(), header, body), Ok(()));
    }
    assert!(verify(&"neither".into(), header, body).is_err());
}
