//! A capture's replay answers each question as the live source did.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use async_trait::async_trait;
use sentinel_domain::{
    Failure, FailureKind,
    evidence::{GapReason, Shortfall},
    observation::{Listing, LogLine, Reading, Resource, Sample, Series},
    trigger::Alert,
};
use sentinel_providers::{
    capture::{Outlook, Recorder},
    source::{Answer, Freshness, LogSource, Metrics, MetricsSource, Provider, Question, Sources},
};
use serde_json::json;

use crate::support::*;

/// Thins a long window's samples, and gives a question about all services only a sample of the lines.
#[derive(Default)]
struct Vendor {
    asked: AtomicUsize,
}

impl Provider for Vendor {
    fn name(&self) -> &'static str {
        "vendor"
    }
}

#[async_trait]
impl MetricsSource for Vendor {
    async fn series(&self, question: &Question, _: &Metrics, _: Freshness) -> Answer<Reading<Series>> {
        let (length, drift) = (question.window.length().num_seconds(), self.asked.fetch_add(1, Ordering::Relaxed));
        let samples = (0..3).map(|step| Sample { time: at(step * length / 2 - length), value: drift as f64 + 0.1 });
        let series = Series { service: "api".into(), instance: None, metric: "m".into(), samples: samples.collect() };
        Ok(Reading { newest: Some(at(-7)), ..Reading::from_iter([series]) })
    }
}

#[async_trait]
impl LogSource for Vendor {
    async fn lines(&self, question: &Question) -> Answer<Reading<LogLine>> {
        let line = |message: &str| LogLine {
            service: "api".into(),
            instance: None,
            time: Some(at(-5)),
            message: message.to_owned(),
            trace_id: None,
            span_id: None,
            previous: false,
            unread_since: Some(at(-50)),
        };
        match question.service.as_deref() {
            None => Ok(Reading {
                truncated: true,
                gaps: vec![Shortfall::new(GapReason::NotOffered, "no archive")],
                ..Reading::from_iter([line("a")])
            }),
            Some("api") => Ok(["a", "a", "b"].map(line).into_iter().collect()),
            Some(_) => Err(Failure::new(FailureKind::RateLimit, "slow down")),
        }
    }
}

async fn saved(recorder: &Recorder) -> Files {
    let alert = Alert { title: "Slow".into(), at: at(0), service: None, namespace: None, signal: None };
    let outlook = Outlook { until: at(0), lookback_seconds: None, change_lookback_seconds: 60, investigators: 8 };
    let files = recorder.files(&alert, outlook, |_| {}).await.unwrap();
    files.0.iter().fold(Files::new(), |saved, (name, text)| saved.with(name, text))
}

fn usual(mut files: Files) -> Files {
    files.0.retain(|name, _| name != "capture.json" && name != "answers.jsonl");
    files
}

async fn hear(sources: &Sources) -> Vec<String> {
    let mut heard = Vec::new();
    for question in [all(-40, 0), all(-4, 0), all(-40, 0)] {
        let series = sources.metrics.as_ref().unwrap().series(&question, &Metrics::All, Freshness::Shared).await;
        heard.push(format!("{series:?}"));
    }
    for question in [all(-60, 0), about("api", -60, 0), about("db", -60, 0)] {
        heard.push(format!("{:?}", sources.logs.as_ref().unwrap().lines(&question).await));
    }
    heard
}

async fn captured() -> (Vec<String>, Files) {
    let vendor = Arc::new(Vendor::default());
    let live = Sources { metrics: Some(vendor.clone()), logs: Some(vendor), ..Sources::default() };
    let (recorder, sources) = Recorder::before(live);
    (hear(&sources).await, saved(&recorder).await)
}

#[tokio::test]
async fn samples_resolutions_gaps_lag_and_failures_come_back_as_they_were() {
    let (live, files) = captured().await;
    assert_eq!(live[0], live[2], "a question reaches its source once");
    let replay = files.replay();
    assert_eq!(hear(&replay.sources).await, live);
    assert!(replay.sources.traces.is_none());
}

#[tokio::test]
async fn the_usual_files_hold_each_thing_once_and_at_its_finest() {
    let replay = usual(captured().await.1).replay();
    assert_eq!(replay.samples(&everything()).await, [(-40, 0.1), (-20, 0.1), (-4, 1.1), (-2, 1.1), (0, 1.1)]);
    assert_eq!(replay.messages(&everything()).await, ["a", "a", "b"]);
    assert!(replay.lines(&everything()).await.iter().all(|line| line.unread_since == Some(at(-50))));
}

#[tokio::test]
async fn a_new_question_is_answered_with_the_doubts_of_its_like() {
    let lines = captured().await.1.replay().lines(&about("api", -30, 0)).await;
    assert_eq!((lines.items.len(), lines.truncated, lines.gaps.len()), (3, true, 1));
}

#[tokio::test]
async fn awkward_text_and_optional_fields_come_back_from_the_usual_files() {
    let texts = ["a,b", "say \"hi\"", "=1+1", "-2", "@x", "# note", "a;b|c", "two\nlines", "é, ✓"];
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let names = || texts.iter().filter(|text| !text.contains('\n')).map(|text| quoted(text));
    let spans = texts.iter().enumerate().map(|(id, text)| format!("t,{id},,api,,{},{},5,\n", quoted(text), stamp(-1)));
    let logs = texts.map(|text| json!({"service": "api", "message": text}).to_string());
    let table = json!({"name": "items", "rows": 9, "indexes": [], "scanned_by": [["owner"]]});
    let change = json!({"time": stamp(-1), "service": "api", "kind": "deploy", "by_sentinel": true});
    let original = one("spans.csv", SPANS_HEADER.to_owned() + &spans.collect::<String>())
        .with("logs.jsonl", logs.join("\n"))
        .with(
            "metrics.csv",
            names().fold(METRICS_HEADER.to_owned(), |all, it| format!("{all}{},{it},{it},{it},1.234\n", stamp(-1))),
        )
        .with("topology.csv", names().fold("caller,callee\n".to_owned(), |all, it| format!("{all}{it},{it}\n")))
        .with("changes.jsonl", change.to_string())
        .with("database.json", json!({"tables": [table]}).to_string());
    let hear = async |sources: &Sources| {
        let question = all(-60, 0);
        (
            items(sources.traces.as_ref().unwrap().spans(&question).await.unwrap()),
            items(sources.logs.as_ref().unwrap().lines(&question).await.unwrap()),
            items(sources.metrics.as_ref().unwrap().series(&question, &Metrics::All, Freshness::Shared).await.unwrap()),
            items(sources.topology.as_ref().unwrap().dependencies(None).await.unwrap()),
            items(sources.changes.as_ref().unwrap().changes(&question).await.unwrap()),
            sources
                .database
                .as_ref()
                .unwrap()
                .table(&"api".into(), None, &"items".into(), question.window)
                .await
                .unwrap()
                .unwrap(),
        )
    };
    let (recorder, sources) = Recorder::before(original.replay().sources);
    let (live, files) = (hear(&sources).await, saved(&recorder).await);
    assert_eq!((live.0.len(), live.2.len(), live.4[0].by_sentinel), (9, 8, true));
    assert_eq!(live.5.listing, Listing::FromPlans { scanned_by: vec![vec!["owner".into()]] });
    assert_eq!(files.0["answers.jsonl"], b"");
    let spans = String::from_utf8_lossy(&files.0["spans.csv"]).into_owned();
    assert!(spans.contains(",\" =1+1\","), "a spreadsheet would run it: {spans}");
    assert_eq!(hear(&usual(files).replay().sources).await, live);
}

#[tokio::test]
async fn profiles_come_back_and_overlapping_readings_are_not_added_up() {
    let row = json!({
        "start": stamp(-60), "end": stamp(0), "service": "api", "resource": "cpu", "stack": ["main", "f"], "value": 6,
    });
    let hear = async |sources: &Sources| {
        let (profiles, mut used) = (sources.profiles.as_ref().unwrap(), Vec::new());
        for window in [window(-60, -30), window(-30, 0), window(-20, 0)] {
            let stacks = profiles.stacks(&"api".into(), Resource::Cpu, window).await.unwrap();
            used.push(stacks.iter().map(|stack| stack.value).sum::<f64>());
        }
        used
    };
    let (recorder, sources) = Recorder::before(one("profiles.jsonl", row.to_string()).replay().sources);
    assert_eq!(hear(&sources).await, [3.0, 3.0, 2.0]);
    let files = saved(&recorder).await;
    assert_eq!(hear(&files.replay().sources).await, [3.0, 3.0, 2.0]);
    assert_eq!(hear(&usual(files).replay().sources).await, [3.0, 3.0, 2.0]);
}

#[tokio::test]
async fn a_damaged_capture_is_refused_with_its_line() {
    let files = captured().await.1;
    let error = files.clone().with("answers.jsonl", "\n{\"answer\": 1, \"series\": {}}").load().unwrap_err();
    assert!(error.to_string().starts_with("answers.jsonl, line 2: this is not a row"), "{error}");
    let manifest = String::from_utf8_lossy(&files.0["capture.json"]).replace("\"until\": \"2026", "\"until\": \"9026");
    let error = files.with("capture.json", manifest).load().unwrap_err();
    assert_eq!(error.to_string(), "capture.json: \"until\" is not between the years 1970 and 2199");
}
