//! A replay answers the question that was asked, and tells nothing later than its window.

use std::collections::{HashMap, HashSet};

use sentinel_domain::{
    FailureKind, Name,
    evidence::Source,
    message::{Message, Place, Section},
    metric::Meaning,
};
use sentinel_providers::{
    gate::Access,
    source::{Freshness, Metrics},
};
use serde_json::json;

use crate::support::*;

pub fn bundle() -> Files {
    let metrics = [(-120, "api", "latency_p95"), (-60, "api", "latency_p95"), (60, "api", "latency_p95")]
        .into_iter()
        .chain([(-120, "api", "cpu_ratio"), (-10, "web", "latency_p95")])
        .map(|(time, service, metric)| format!("{},{service},,{metric},1\n", stamp(time)));
    let spans = [
        ("grandparent", "", "edge", -210),
        ("parent", "grandparent", "web", -200),
        ("own", "parent", "api", -50),
        ("sibling", "parent", "cache", -50),
        ("child", "own", "db", -40),
        ("grandchild", "child", "disk", -30),
        ("late-child", "own", "db", 5),
    ]
    .map(|(id, parent, service, start)| format!("t,{id},{parent},{service},,op,{},10,\n", stamp(start)));
    let logs = json!([
        {"service": "api", "message": "untimed"},
        {"service": "api", "message": "early", "time": at(-200)},
        {"service": "api", "message": "inside", "time": at(-50)},
        {"service": "api", "message": "late", "time": at(1)},
        {"service": "web", "message": "other", "time": at(-5)},
    ]);
    let changes = json!(
        [(-30, "api"), (30, "api"), (-60, "web")]
            .map(|(time, service)| json!({"time": at(time), "service": service, "kind": "deploy"}))
    );
    let lock = |holder, since, until: Option<i64>| {
        json!({"service": "api", "table": "items", "waiting_sessions": 4, "since": at(since), "until": until.map(at),
               "holder": holder, "holder_statement": "LOCK items"})
    };
    let database = json!({
        "statements": [
            {"service": "api", "text": "SELECT 1",
             "samples": ([60, -60, -200].map(|time| json!({"time": at(time), "calls": 7, "mean_ms": 250})))},
            {"service": "api", "text": "SELECT 2", "samples": [{"time": at(60), "calls": 1, "mean_ms": 1}]},
        ],
        "tables": [{"name": "items", "rows": 9, "indexes": [{"name": "pk", "columns": ["id"]}],
                    "samples": ([-200, -60, 0, 60].map(|time| json!({"time": at(time), "seq_scans": 5})))},
                   {"name": "uncounted", "rows": 0, "indexes": []}],
        "locks": [lock("released", -90, Some(-10)), lock("holding", -90, Some(10)), lock("future", 10, None)],
    });
    let commit = |sha, time, pull_request: Option<u64>| json!({"sha": sha, "time": at(time), "author": "ann", "message": "m", "pull_request": pull_request});
    let code = json!({"repositories": [{
        "name": "team/api", "services": ["api"],
        "releases": [{"version": "1", "commit": "a"}, {"version": "2", "commit": "c"}],
        "commits": [commit("d", -100, None), commit("a", -900, None), commit("b", -800, Some(7)), commit("c", -700, None)],
        "pull_requests": [{"number": 7, "title": "Add", "author": "ann", "merged_at": at(-800),
                           "files": [{"path": "q.sql", "patch": "+SELECT 1"}]}],
    }]});
    let paging = json!({"escalation_policy": "OURS", "channel": "#ops", "on_calls": [
        {"escalation_policy": "THEIRS", "escalation_level": 1, "user": "STRANGER"},
        {"escalation_policy": "OURS", "escalation_level": 1, "name": "No Id"},
        {"escalation_policy": "OURS", "escalation_level": 2, "user": "BACKUP"},
        {"escalation_policy": "OURS", "escalation_level": 1, "user": "PRIMARY"},
    ]});
    one("metrics.csv", METRICS_HEADER.to_owned() + &metrics.collect::<String>())
        .with("spans.csv", SPANS_HEADER.to_owned() + &spans.concat())
        .with("topology.csv", "caller,callee\nweb,api\napi,db\napi,api\nweb,cache\nweb,api\n")
        .with("logs.jsonl", logs.to_string())
        .with("changes.jsonl", changes.to_string())
        .with("database.json", database.to_string())
        .with("code.json", code.to_string())
        .with("paging.json", paging.to_string())
}

pub fn message(marker: &str) -> Message {
    Message {
        rates: None,
        marker: marker.into(),
        headline: "Slow".into(),
        place: Place::default(),
        sections: vec![Section::plain([sentinel_domain::text!("A private detail")])],
        mentions: Vec::new(),
        buttons: None,
    }
}

#[tokio::test]
async fn a_source_without_its_file_is_absent_but_chat_is_always_there() {
    let s = Files::new().replay().sources;
    assert!(s.metrics.is_none() && s.logs.is_none() && s.traces.is_none() && s.topology.is_none());
    assert!(
        s.changes.is_none() && s.code.is_none() && s.database.is_none() && s.cluster.is_none() && s.paging.is_none()
    );
    let chat = s.chat.unwrap();
    assert_eq!((chat.name(), chat.post(&message("m")).await.unwrap().as_str()), ("replay", "#incidents"));
}

#[tokio::test]
async fn series_are_cut_to_the_window_and_newest_covers_every_service() {
    let replay = bundle().replay();
    assert_eq!(replay.samples(&about("api", -60, 60)).await, [(-60, 1.0), (60, 1.0)]);
    let reading = replay.series(&about("api", -100, 0)).await;
    assert_eq!((reading.items.len(), reading.newest, reading.truncated), (1, Some(at(-10)), false));
    assert_eq!(replay.series(&all(-900, -800)).await.newest, None);
    assert!(replay.series(&about("stranger", -900, 900)).await.items.is_empty());
}

#[tokio::test]
async fn series_are_chosen_by_meaning_or_by_name() {
    let source = bundle().replay().sources.metrics.unwrap();
    for (metrics, expected) in [
        (Metrics::Meaning(&[Meaning::Cpu]), vec!["api cpu_ratio"]),
        (Metrics::Named("latency_p95".into()), vec!["api latency_p95", "web latency_p95"]),
    ] {
        let series = source.series(&everything(), &metrics, Freshness::Shared).await.unwrap();
        assert_eq!(series.iter().map(|one| format!("{} {}", one.service, one.metric)).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn logs_are_those_in_the_window_and_those_without_a_time() {
    let replay = bundle().replay();
    assert_eq!(replay.messages(&about("api", -100, 0)).await, ["untimed", "inside"]);
    assert_eq!(replay.lines(&about("api", -100, 0)).await.newest, Some(at(-5)));
}

#[tokio::test]
async fn spans_come_with_their_parents_and_children_but_none_from_the_future() {
    let spans = bundle().replay().spans(&about("api", -100, 0)).await;
    assert_eq!(spans.iter().map(|span| &*span.span_id).collect::<Vec<_>>(), ["parent", "own", "child"]);
    assert_eq!(spans.newest, Some(at(-30)));
}

#[tokio::test]
async fn dependencies_have_the_service_at_either_end_and_changes_come_in_time_order() {
    let replay = bundle().replay();
    let edges = replay.sources.topology.as_ref().unwrap().dependencies(Some(&"api".into())).await.unwrap();
    let edges: Vec<_> = edges.iter().map(|edge| format!("{}>{}", edge.caller, edge.callee)).collect();
    assert_eq!(edges, ["api>api", "api>db", "web>api"]);
    for (question, expected) in [(all(-100, 0), vec![at(-60), at(-30)]), (about("api", -100, 0), vec![at(-30)])] {
        assert_eq!(replay.changes(&question).await.iter().map(|change| change.time).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn a_release_leads_to_its_commits_and_a_commit_to_its_diff() {
    let (code, api) = (bundle().replay().sources.code.unwrap(), "api".into());
    for (version, previous, expected) in
        [("2", Some("1"), "cb"), ("2", None, "c"), ("1", Some("2"), ""), ("d", Some("2"), "d")]
    {
        let commits = code.commits(&api, &version.into(), previous.map(Name::new).as_ref()).await.unwrap();
        assert_eq!(commits.iter().map(|commit| commit.sha.as_str()).collect::<String>(), expected);
    }
    assert_eq!(code.pull_request_of(&api, &"b".into()).await.unwrap().unwrap().number, 7);
    assert_eq!(code.pull_request_of(&api, &"c".into()).await.unwrap(), None);
    assert_eq!(items(code.diff(&api, 7).await.unwrap())[0].patch, "+SELECT 1");

    assert_eq!(code.diff(&api, 8).await.unwrap_err().kind, FailureKind::Permanent);
    assert_eq!(code.commits(&api, &"3".into(), None).await.unwrap_err().kind, FailureKind::Permanent);
    assert_eq!(code.commits(&"web".into(), &"1".into(), None).await.unwrap_err().kind, FailureKind::Permanent);
}

#[tokio::test]
async fn the_database_answers_as_of_the_windows_end() {
    let (database, api, window) = (bundle().replay().sources.database.unwrap(), "api".into(), window(-100, 0));
    let statements = items(database.statements(&api, window).await.unwrap());
    let samples: Vec<_> = statements.iter().flat_map(|statement| &statement.samples).collect();
    assert_eq!((statements.len(), samples.len()), (1, 1));
    assert_eq!((samples[0].time, samples[0].calls, samples[0].mean_seconds), (at(-60), 7, 0.25));

    let table = database.table(&"api".into(), None, &"items".into(), window).await.unwrap().unwrap();
    assert_eq!((table.rows, table.sequential_scans, &table.indexes[0].columns), (9, Some(10), &vec!["id".into()]));
    assert_eq!(
        database.table(&"api".into(), None, &"uncounted".into(), window).await.unwrap().unwrap().sequential_scans,
        None
    );
    assert_eq!(database.table(&"api".into(), None, &"absent".into(), window).await.unwrap(), None);

    let locks = database.lock_waits(&api, window).await.unwrap();
    assert_eq!(locks.iter().map(|lock| lock.holder.as_str()).collect::<Vec<_>>(), ["holding"]);
}

#[tokio::test]
async fn the_roster_is_served_whole_but_only_the_incidents_policy_is_on_call() {
    let roster = bundle().replay().sources.paging.unwrap().on_call(&"any".into()).await.unwrap();
    assert_eq!(roster.confirmed_users(), ["PRIMARY".into(), "BACKUP".into()]);
    assert_eq!((roster.escalation_policy, roster.entries.len()), (Some("OURS".into()), 4));

    let entry = json!({"escalation_policy": "THEIRS", "escalation_level": 1, "user": "STRANGER"});
    let without_policy = one("paging.json", json!({"escalation_policy": null, "on_calls": [entry]}).to_string());
    let roster = without_policy.replay().sources.paging.unwrap().on_call(&"any".into()).await.unwrap();
    assert_eq!(roster.confirmed_users(), []);
}

#[test]
fn the_newest_sample_is_of_metrics_else_spans_else_logs() {
    let mut files = bundle();
    for (file, newest) in [("metrics.csv", 60), ("spans.csv", 5), ("logs.jsonl", 1)] {
        assert_eq!(files.load().unwrap().newest_sample(), Some(at(newest)));
        files.0.remove(file);
    }
    assert_eq!(files.load().unwrap().newest_sample(), None);
}

#[tokio::test]
async fn only_the_same_question_to_the_same_bundle_may_share_a_read() {
    let (replay, other) = (bundle().replay(), bundle().with("faults.json", "{}").replay());
    let (sources, api, span) = (&replay.sources, "api".into(), window(-100, 0));
    let (metrics, database) = (sources.metrics.as_ref().unwrap(), sources.database.as_ref().unwrap());
    for _ in 0..2 {
        for question in [all(-100, 0), all(-100, 1), all(-99, 0), about("api", -100, 0)] {
            replay.series(&question).await;
            replay.lines(&question).await;
        }
        metrics.series(&all(-100, 0), &Metrics::Named("x".into()), Freshness::Shared).await.unwrap();
        database.statements(&api, span).await.unwrap();
        database.lock_waits(&api, span).await.unwrap();
        other.series(&all(-100, 0)).await;
    }
    let mut uses = HashMap::new();
    for (_, access) in [replay.passed, other.passed].iter().flat_map(|passed| passed.lock().unwrap().clone()) {
        let Access::Read { key } = access else { panic!("expected a shared read, got {access:?}") };
        *uses.entry(key).or_insert(0) += 1;
    }
    assert_eq!(uses.into_values().collect::<Vec<_>>(), [2; 12]);
}

#[tokio::test]
async fn on_call_and_fresh_metrics_are_never_shared_and_a_post_is_a_write() {
    let Replayed { sources, passed, .. } = bundle().replay();
    sources.metrics.unwrap().series(&everything(), &Metrics::All, Freshness::Fresh).await.unwrap();
    sources.paging.unwrap().on_call(&"any".into()).await.unwrap();
    assert_eq!(sources.chat.unwrap().post(&message("m")).await.unwrap().as_str(), "#ops");
    assert_eq!(
        *passed.lock().unwrap(),
        [(Source::Metrics, Access::FreshRead), (Source::Paging, Access::FreshRead), (Source::Chat, Access::Write)]
    );
}

#[tokio::test]
#[ignore = "loads 500,000 rows, which is slow in a debug build"]
async fn a_very_large_answer_is_whole() {
    let time = |n: i64| 1_773_496_800 + n;
    let logs: String =
        (0..250_002).map(|n| format!(r#"{{"service":"a","message":"","time":{}}}"#, time(n)) + "\n").collect();
    let spans: String = (0..125_001).map(|n| format!("{n},r,,a,,o,{0},1,\n{n},c,r,a,,o,{0},1,\n", time(n))).collect();
    let replay = one("logs.jsonl", logs).with("spans.csv", SPANS_HEADER.to_owned() + &spans).replay();

    let lines = replay.lines(&everything()).await;
    assert_eq!((lines.truncated, lines.items.len()), (false, 250_002));
    assert_eq!((lines.items[0].time, lines.items[250_001].time), (Some(at(0)), Some(at(250_001))));

    let spans = replay.spans(&everything()).await;
    let traces: HashSet<_> = spans.iter().map(|span| &span.trace_id).collect();
    assert_eq!((spans.truncated, traces.len(), spans.items.len()), (false, 125_001, 250_002));
}
