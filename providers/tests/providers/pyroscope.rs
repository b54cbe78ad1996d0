//! The Pyroscope provider against its stand-in, and profiles in a bundle.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use sentinel_domain::{
    FailureKind::*,
    catalogue::Catalogue,
    observation::{Reading, Resource, Stack},
    trigger::Alert,
};
use sentinel_providers::{
    capture::{Outlook, Recorder},
    gate::Ungated,
    http::{Keys, Network},
    pyroscope::Pyroscope,
    replay::{self, MemoryJournal},
    source::*,
};
use sentinel_stand_ins::{Response, StandIn, contract, pyroscope::Pyroscope as Vendor};
use serde_json::{Value, json};

use crate::{
    support::{Files, at, one, stamp, window},
    watched_gate::WatchedGate,
};

fn connect(url: &str, table: Value, catalogue: Catalogue) -> Pyroscope {
    let (url, settings, keys) = (url.parse().unwrap(), serde_json::from_value(table).unwrap(), Keys::default());
    Pyroscope::connect(url, &settings, Arc::new(keys), &Network::default(), catalogue.into(), &|_| Arc::new(Ungated))
        .unwrap()
}

fn row(service: &str, resource: &str, stack: &str, value: f64) -> Value {
    let stack: Vec<_> = stack.split(';').collect();
    json!({"start": stamp(0), "end": stamp(100), "service": service, "resource": resource, "stack": stack, "value": value})
}

fn folded(reading: &Reading<Stack>) -> Vec<String> {
    let names = |stack: &Stack| stack.functions.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(";");
    let mut lines: Vec<_> = reading.iter().map(|it| format!("{} {:.1}", names(it), it.value)).collect();
    lines.sort();
    lines
}

async fn cpu(source: &dyn ProfileSource, service: &str) -> Answer<Reading<Stack>> {
    source.stacks(&service.into(), Resource::Cpu, window(0, 100)).await
}

/// A server that has the service `api`, and this answer for its flame graph.
fn answering(reply: Response) -> StandIn {
    let Vendor { server } = Vendor::holding(&[row("api", "cpu", "main", 1.0), row("api", "memory", "main", 1.0)]);
    server.intercept(move |it, usual| if it.path.ends_with("Stacktraces") { reply.clone() } else { usual(it) });
    server
}

#[tokio::test]
async fn pyroscope_and_a_bundle_give_the_same_stacks_for_part_of_a_stretch() {
    let rows = [
        row("api", "cpu", "main", 2.0),
        row("api", "cpu", "main;encode", 4.0),
        row("api", "cpu", "main;query;scan", 13.0),
        row("api", "cpu", "timer;scan", 1.0),
        row("api", "memory", "main;cache", 4096.0),
        row("web", "cpu", "main", 9.0),
    ];
    let Vendor { server } = Vendor::holding(&rows);
    let bundle = one("profiles.jsonl", rows.map(|row| format!("{row}\n")).concat()).load().unwrap();
    let replayed = replay::sources(bundle.into(), Arc::new(MemoryJournal::default()), &|_| Arc::new(Ungated));
    let live = connect(&(server.url() + "/profiles/"), json!({"tenant": "shop"}), Catalogue::default());
    for source in [&live, replayed.profiles.as_deref().unwrap()] {
        let read =
            async |resource, from| folded(&source.stacks(&"api".into(), resource, window(from, 200)).await.unwrap());
        assert_eq!(
            read(Resource::Cpu, 50).await,
            ["main 1.0", "main;encode 2.0", "main;query;scan 6.5", "timer;scan 0.5"]
        );
        assert_eq!(read(Resource::Memory, 50).await, ["main;cache 2048.0"]);
        assert_eq!(read(Resource::Cpu, 100).await, [""; 0]);
    }
    for request in server.requests() {
        assert!(request.path.starts_with("/profiles/querier.v1.") && request.header("x-scope-orgid") == Some("shop"));
    }
}

#[tokio::test]
async fn a_capture_gives_the_stacks_again() {
    let Vendor { server } = Vendor::holding(&[row("api", "cpu", "main;encode", 4.0)]);
    let profiles = Arc::new(connect(&server.url(), json!({}), Catalogue::default()));
    let (recorder, tapped) = Recorder::before(Sources { profiles: Some(profiles), ..Sources::default() });
    cpu(tapped.profiles.as_deref().unwrap(), "api").await.unwrap();

    let alert = Alert { title: "Slow".into(), at: at(0), service: None, namespace: None, signal: None };
    let outlook = Outlook { until: at(0), lookback_seconds: None, change_lookback_seconds: 60, investigators: 8 };
    let files = recorder.files(&alert, outlook, sentinel_analysis::export::redact).await.unwrap();
    let bundle = files.0.iter().fold(Files::new(), |saved, (name, text)| saved.with(name, text)).load().unwrap();
    let replayed = replay::sources(bundle.into(), Arc::new(MemoryJournal::default()), &|_| Arc::new(Ungated));
    assert_eq!(folded(&cpu(replayed.profiles.as_deref().unwrap(), "api").await.unwrap()), ["main;encode 4.0"]);
}

#[tokio::test]
async fn a_stalled_body_ends_at_the_gates_deadline() {
    let (server, gate) = (StandIn::start(|_| Response::stalled()), Arc::new(WatchedGate::default()));
    gate.lose_patience();
    let (url, keys, network) = (server.url().parse().unwrap(), Arc::new(Keys::default()), Network::default());
    let source = Pyroscope::connect(url, &Default::default(), keys, &network, Arc::default(), &|_| gate.clone());
    assert_eq!(cpu(&source.unwrap(), "api").await.unwrap_err().kind, Timeout);
}

#[test]
fn a_bad_row_of_profiles_names_its_cause() {
    for (field, value, cause) in [
        ("end", json!(stamp(0)), "is not after the start"),
        ("stack", json!("main;encode"), "is not a list"),
        ("value", json!(-1), "is not a number from 0"),
        ("value", json!("NaN"), "is not a number from 0"),
        ("resource", json!("disk"), "memory"),
    ] {
        let mut row = row("api", "cpu", "main", 1.0);
        row[field] = value;
        let error = one("profiles.jsonl", row.to_string()).load().unwrap_err().to_string();
        assert!(error.contains("profiles.jsonl") && error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_name_selects_only_itself_and_two_namespaces_are_not_blended_silently() {
    let names = [".*", "a\"} or {b=\"", "a|b", "a\\", "a"];
    let mut rows = names.map(|name| row(name, "cpu", name, 1.0)).to_vec();
    rows.extend([row("live/api", "cpu", "main", 1.0), row("api", "cpu", "trial", 1.0)]);
    rows.last_mut().unwrap()["namespace"] = json!("staging");
    let Vendor { server } = Vendor::holding(&rows);
    let everywhere = connect(&server.url(), json!({}), Catalogue::default());
    for name in names {
        assert_eq!(folded(&cpu(&everywhere, name).await.unwrap()), [format!("{name} 1.0")]);
    }
    assert!(cpu(&everywhere, "api").await.unwrap().gaps[0].detail.contains("namespaces live and staging"));
    for (namespace, stack) in [("live", "main 1.0"), ("staging", "trial 1.0")] {
        let within = connect(&server.url(), json!({}), Catalogue::default().within(vec![namespace.into()]));
        let reading = cpu(&within, "api").await.unwrap();
        assert_eq!((folded(&reading), reading.gaps.len()), (vec![stack.to_owned()], 0));
    }
}

#[tokio::test]
async fn folded_frames_count_for_their_caller() {
    let levels =
        [json!([0, 9, 0, 0]), json!([0, 7, 0, 1, 0, 2, 2, 2]), json!([0, 7, 7, 2])].map(|it| json!({"values": it}));
    let server =
        answering(Response::json(200, &json!({"flamegraph": {"names": ["total", "main", "other"], "levels": levels}})));
    let source = connect(&server.url(), json!({}), Catalogue::default());
    assert_eq!(
        folded(&source.stacks(&"api".into(), Resource::Memory, window(0, 9)).await.unwrap()),
        [" 2.0", "main 7.0"]
    );
}

#[tokio::test]
async fn each_failure_has_its_kind_and_the_servers_words() {
    let refusal = |status| Response::json(status, &json!({"code": "unknown", "message": "not today"}));
    let graph = |second: Value| {
        let levels = json!([{"values": [0, 9, 0, 0]}, {"values": second}]);
        Response::json(200, &json!({"flamegraph": {"names": ["total", "main"], "levels": levels}}))
    };
    for (reply, kind, words) in [
        (refusal(400), Permanent, "400: not today"),
        (refusal(401), Authorization, "not today"),
        (refusal(403), Authorization, "not today"),
        (refusal(429), RateLimit, "not today"),
        (refusal(503), Retryable, "not today"),
        (refusal(200), Permanent, "not today"),
        (Response::text(200, "text/html", "<html>"), MalformedOutput, "not JSON"),
        (graph(json!([0, 9, 9])), MalformedOutput, "half a node"),
        (graph(json!([0, 9, 9, 7])), MalformedOutput, "without a name"),
        (graph(json!([u64::MAX, 9, 9, 1])), MalformedOutput, "without a caller"),
        (graph(json!([0, "-9", 9, 1])), MalformedOutput, "wrong type"),
        (graph(json!(vec![0; 80_000])), MalformedOutput, "far more nodes"),
    ] {
        let server = answering(reply);
        let failure = cpu(&connect(&server.url(), json!({}), Catalogue::default()), "api").await.unwrap_err();
        assert!(failure.kind == kind && failure.message.contains(words), "{failure}");
    }
}

#[tokio::test]
async fn the_preflight_says_what_it_found_or_what_to_set() {
    let mut recent = row("api", "cpu", "main", 1.0);
    (recent["start"], recent["end"]) = (json!(Utc::now() - TimeDelta::minutes(1)), json!(Utc::now()));
    let Vendor { server } = Vendor::holding(&[recent]);
    let prove = async |table| connect(&server.url(), table, Catalogue::default()).prove().await;
    assert_eq!(prove(json!({})).await.unwrap().as_str(), "found profiles of 1 service");
    assert!(prove(json!({"labels": {"cluster": "eu"}})).await.unwrap_err().fix.contains("`labels`"));
    server.intercept(|_, _| Response::text(401, "text/plain", "no org id"));
    assert_eq!(prove(json!({})).await.unwrap_err().fix.as_str(), "Set `tenant` under [pyroscope].");
}

#[tokio::test]
#[ignore = "needs SENTINEL_SHARED"]
async fn the_worked_example_decodes_to_its_stacks() {
    let example = contract::document("pyroscope/examples/select-merge-stacktraces.constructed.json");
    let server = answering(Response::json(200, &example["response"]));
    let source = connect(&server.url(), json!({}), Catalogue::default());
    let decoded = example["decoded"].as_object().unwrap().iter().map(|(stack, value)| format!("{stack} {value}.0"));
    let reading = source.stacks(&"api".into(), Resource::Memory, window(0, 9)).await.unwrap();
    assert_eq!(folded(&reading), decoded.collect::<Vec<_>>());
    let keys = |body: &Value| body.as_object().unwrap().keys().cloned().collect::<std::collections::BTreeSet<_>>();
    assert_eq!(keys(&server.requests()[1].json()), keys(&example["request"]));
}
