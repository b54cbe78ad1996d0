//! The fleet's scenario: as little as it takes to show, for each service, that its last deploy broke it.

use std::{fmt::Write, fs, path::Path};

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{BAD, GOOD, ON_CALL};

/// Minutes before the story's alert. The errors go on by the real clock, since the stand-ins repeat the story's end.
const HISTORY: i64 = 40;
const FAULT: i64 = 5;

pub fn write(folder: &Path, services: &[String]) {
    let now = Utc::now().trunc_subsecs(0);
    let ago = |seconds: i64| stamp(now - TimeDelta::seconds(seconds));
    let mut metrics = "time,service,instance,metric,value\n".to_owned();
    let mut after = metrics.clone();
    let mut spans = "trace_id,span_id,parent_id,service,instance,operation,start,duration_us,error\n".to_owned();
    let (mut logs, mut changes, mut topology) = (String::new(), String::new(), "caller,callee\n".to_owned());
    let mut repositories = Vec::new();

    for (number, service) in services.iter().enumerate() {
        let sample = |table: &mut String, minutes: i64, errors: f64| {
            let (time, noise) = (ago(minutes * 60), 1.0 + (minutes % 5) as f64 / 100.0);
            for (metric, value) in [("request_rate", 20.0), ("latency_p95", 0.08 * noise), ("error_ratio", errors)] {
                writeln!(table, "{time},{service},,{metric},{value}").unwrap();
            }
        };
        (0..=HISTORY).rev().for_each(|ago| sample(&mut metrics, ago, if ago < FAULT { 0.3 } else { 0.001 }));
        sample(&mut after, 0, 0.001);

        let complaint = format!("cannot decode the {} field of an order", word(number));
        for minutes in (10..HISTORY).step_by(5).chain(0..FAULT) {
            let (time, has_failed) = (ago(minutes * 60 + 5), minutes < FAULT);
            let message = if has_failed { format!("ERROR {complaint}") } else { "INFO took an order".to_owned() };
            writeln!(logs, "{}", json!({"time": time, "service": service, "message": message})).unwrap();
            writeln!(spans, "{number:04x}{minutes:04x}f,1,,{service},,POST /orders,{time},60000,{has_failed}").unwrap();
        }
        let deploy = json!({
            "time": ago(FAULT * 60 + 10), "service": service, "kind": "deploy", "version": BAD, "previous_version": GOOD,
        });
        writeln!(changes, "{deploy}").unwrap();
        writeln!(topology, "{service},{service}-store").unwrap();
        repositories.push(repository(service, &complaint, now));
    }

    let incident = json!({"id": "QFLEET", "title": "Orders fail", "at": stamp(now), "service": services[0]});
    let on_call = json!({"escalation_policy": "PPRODUC", "escalation_level": 1, "user": ON_CALL, "name": "alice"});
    fs::create_dir(folder.join("after")).unwrap();
    for (file, content) in [
        ("incident.json", incident.to_string()),
        ("paging.json", json!({"escalation_policy": "PPRODUC", "on_calls": [on_call]}).to_string()),
        ("code.json", json!({"repositories": repositories}).to_string()),
        ("metrics.csv", metrics),
        ("after/metrics.csv", after),
        ("spans.csv", spans),
        ("logs.jsonl", logs),
        ("changes.jsonl", changes),
        ("topology.csv", topology),
    ] {
        fs::write(folder.join(file), content).unwrap();
    }
}

/// Two releases. The one pull request between them adds the message that the service now logs.
fn repository(service: &str, complaint: &str, now: DateTime<Utc>) -> Value {
    let [good, bad] = [GOOD, BAD].map(|version| hex::encode(&Sha256::digest(format!("{service} {version}"))[..20]));
    let patch = format!("@@ -8,0 +8,1 @@\n+    return errors.New(\"{complaint}\")");
    json!({
        "name": format!("shop/{service}"),
        "services": [service],
        "releases": [{"version": GOOD, "commit": good}, {"version": BAD, "commit": bad}],
        "commits": [
            {"sha": good, "time": stamp(now - TimeDelta::days(3)), "author": "dana", "message": "Take orders"},
            {
                "sha": bad, "time": stamp(now - TimeDelta::hours(1)), "author": "carol",
                "message": "Decode orders strictly (#7)", "pull_request": 7,
            },
        ],
        "pull_requests": [{
            "number": 7, "title": "Decode orders strictly", "author": "carol",
            "url": format!("https://git.example.com/shop/{service}/pull/7"),
            "files": [{"path": "orders/decode.go", "patch": patch}],
        }],
    })
}

/// Services that log the same new error would seem to share a cause, and a log template drops digits.
fn word(number: usize) -> String {
    format!("{number:03}").bytes().map(|digit| char::from(b'k' + digit - b'0')).collect()
}

fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
