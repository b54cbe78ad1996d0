//! Services with more logs and spans than are read.

use std::{collections::BTreeMap, fmt::Write, fs};

use chrono::{DurationRound, SecondsFormat};
use sentinel_domain::{
    FailureKind, Time,
    evidence::GapReason,
    observation::{LogLine, Reading, Span},
};
use sentinel_stand_ins::datadog::Limit;
use serde_json::json;

use super::*;

const MINUTES: i64 = 20;

/// A scenario with one file, which `rows` writes given the time of a number of milliseconds into its window.
fn stage(
    limits: Vec<Limit>,
    file: &str,
    rows: impl Fn(&dyn Fn(i64) -> String) -> String,
) -> (Stage, tempfile::TempDir) {
    let (folder, alert) = (tempfile::tempdir().unwrap(), "2026-01-01T12:00:00Z".parse::<Time>().unwrap());
    fs::write(folder.path().join("incident.json"), json!({"at": alert}).to_string()).unwrap();
    let story = Story::in_folder(folder.path());
    let end = story.alert_at().duration_trunc(TimeDelta::minutes(1)).unwrap() - TimeDelta::minutes(1);
    let window = Window::new(end - TimeDelta::minutes(MINUTES), end - TimeDelta::milliseconds(1));
    let start = alert + (window.start - story.alert_at());
    let at = |millis| (start + TimeDelta::milliseconds(millis)).to_rfc3339_opts(SecondsFormat::Millis, true);
    fs::write(folder.path().join(file), rows(&at)).unwrap();
    let Vendor { server } = Vendor::limited(&story, limits);
    (Stage { datadog: connect(&server), story, server, window }, folder)
}

/// `lines` gives each message of a minute, and how often it is logged.
fn logging(limits: Vec<Limit>, lines: impl Fn(i64) -> Vec<(&'static str, i64)>) -> Stage {
    let (stage, _folder) = stage(limits, "logs.jsonl", |at| {
        let mut rows = String::new();
        for (minute, (message, count)) in (0..MINUTES).flat_map(|it| lines(it).into_iter().map(move |line| (it, line)))
        {
            for line in 0..count {
                let time = at(minute * 60_000 + line * 60_000 / count + 1);
                writeln!(rows, r#"{{"time":"{time}","service":"api","message":"{message}"}}"#).unwrap();
            }
        }
        rows
    });
    stage
}

async fn sampled(lines: impl Fn(i64) -> Vec<(&'static str, i64)>) -> (Reading<LogLine>, Stage) {
    let stage = logging(Vec::new(), lines);
    let reading = stage.datadog.lines(&stage.about("api")).await.unwrap();
    assert!(reading.truncated && stage.server.requests().len() <= 6);
    (reading, stage)
}

/// How often the message came in each minute that has any line.
fn by_minute(reading: &Reading<LogLine>, stage: &Stage, message: &str) -> BTreeMap<i64, usize> {
    let mut counts = BTreeMap::new();
    for line in reading.iter() {
        let minute = (line.time.unwrap() - stage.window.start).num_minutes();
        *counts.entry(minute).or_default() += usize::from(line.message == message);
    }
    counts
}

#[tokio::test]
async fn a_rare_error_is_not_crowded_out_by_chatter() {
    let (reading, stage) = sampled(|minute| vec![("INFO served", 150), ("ERROR lost", i64::from(minute == 11))]).await;
    assert_eq!(by_minute(&reading, &stage, "ERROR lost")[&11], 1);
    let chatter = by_minute(&reading, &stage, "INFO served");
    assert_eq!((chatter[&0], chatter[&(MINUTES - 1)]), (150, 150));
}

/// The minute from which lines like the message were left unread.
fn unread_since(reading: &Reading<LogLine>, stage: &Stage, message: &str) -> Option<i64> {
    let line = reading.iter().find(|line| line.message == message).unwrap();
    Some((line.unread_since? - stage.window.start).num_minutes())
}

#[tokio::test]
async fn every_error_is_read_beside_a_flood_of_warnings() {
    let (reading, stage) = sampled(|minute| vec![("WARN slow", 300), ("ERROR lost", i64::from(minute % 7 == 5))]).await;
    let errors = by_minute(&reading, &stage, "ERROR lost").into_iter().filter(|(_, count)| *count > 0);
    assert_eq!(errors.collect::<Vec<_>>(), [(5, 1), (12, 1), (19, 1)]);
    assert_eq!(["ERROR lost", "WARN slow"].map(|it| unread_since(&reading, &stage, it)), [None, Some(3)]);
}

#[tokio::test]
async fn pages_from_both_ends_that_meet_have_each_line_once() {
    let stage = logging(Vec::new(), |_| vec![("ERROR lost", 75), ("INFO served", 75)]);
    let reading = stage.datadog.lines(&stage.about("api")).await.unwrap();
    assert_eq!((reading.items.len(), reading.truncated), (3000, false));
}

#[tokio::test]
async fn one_search_of_logs_gives_the_newest_trouble_and_no_sign_of_lag() {
    let stage = logging(vec![Limit::new("/logs/", 3, 600)], |_| vec![("ERROR lost", 300)]);
    for question in [stage.about_all(), stage.about("api")] {
        let reading = stage.datadog.lines(&question).await.unwrap();
        assert_eq!(by_minute(&reading, &stage, "ERROR lost")[&(MINUTES - 1)], 300);
        assert_eq!((unread_since(&reading, &stage, "ERROR lost"), reading.newest), (Some(0), None));
        assert!(reading.truncated && reading.gaps[0].reason == GapReason::Failed(FailureKind::RateLimit));
    }
    assert_eq!(stage.server.requests().len(), 1);
}

#[tokio::test]
async fn a_whole_answer_about_all_services_answers_for_one_of_them_in_the_same_window() {
    let stage = Stage::golden();
    let (one, all) = (&stage.about("payment-service"), &stage.about_all());
    let (lines, spans) = (stage.datadog.lines(one).await.unwrap(), stage.datadog.spans(one).await.unwrap());
    stage.datadog.lines(all).await.unwrap();
    stage.datadog.spans(all).await.unwrap();
    let sent = stage.server.requests().len();
    assert_eq!(stage.datadog.lines(one).await.unwrap().items, lines.items);
    let reused = stage.datadog.spans(one).await.unwrap();
    let ended = spans.iter().filter(|span| span.start < one.window.end - TimeDelta::seconds(10));
    assert!(ended.clone().count() > 50 && ended.clone().all(|span| reused.iter().any(|it| it == span)));
    assert_eq!(stage.server.requests().len(), sent);

    let later =
        Question { window: Window::new(one.window.start, one.window.end + TimeDelta::seconds(1)), ..one.clone() };
    stage.datadog.lines(&later).await.unwrap();
    assert_eq!(stage.server.requests().len(), sent + 2);
}

#[tokio::test]
async fn a_real_surge_still_shows() {
    let (reading, stage) = sampled(|minute| vec![("ERROR lost", if minute < 16 { 5 } else { 800 })]).await;
    let counts = by_minute(&reading, &stage, "ERROR lost");
    assert_eq!((counts[&3], counts[&(MINUTES - 1)]), (5, 800));
    assert_eq!(unread_since(&reading, &stage, "ERROR lost"), Some(17), "all from before the surge were read");
}

fn busy(limits: Vec<Limit>) -> Stage {
    let (stage, _folder) = stage(limits, "spans.csv", |at| {
        let mut rows = "trace_id,span_id,parent_id,service,instance,operation,start,duration_us,error\n".to_owned();
        for trace in 0..MINUTES * 200 {
            let (start, failed) = (at(trace * 300), trace % 10 == 3);
            writeln!(rows, "t{trace},a,,web,,GET /,{start},9000,false\nt{trace},b,a,api,,GET /x,{start},5000,{failed}")
                .unwrap();
        }
        rows
    });
    stage
}

#[tokio::test]
async fn a_tight_limit_on_spans_still_gives_both_ends_of_the_window_with_their_children() {
    for (limit, sent, is_short) in [(5, 2, true), (6, 3, false), (8, 4, false)] {
        let stage = busy(vec![Limit::new("/spans/", limit, 600)]);
        for question in [stage.about_all(), stage.about("api")] {
            let reading = stage.datadog.spans(&question).await.unwrap();
            let minutes = Vec::from_iter(reading.iter().map(|span| (span.start - stage.window.start).num_minutes()));
            assert!(minutes.contains(&0) && minutes.contains(&(MINUTES - 1)), "{limit}");
            let has_child = |span: &Span| reading.iter().any(|it| it.trace_id == span.trace_id && it != span);
            assert!(reading.iter().filter(|span| &*span.service == "web").all(has_child));
            assert_eq!((reading.truncated, reading.newest, reading.gaps.len()), (true, None, usize::from(is_short)));
        }
        assert_eq!(stage.server.requests().len(), sent);
    }
}

#[tokio::test]
async fn a_busy_service_gives_whole_traces_from_across_the_window_with_its_share_of_errors() {
    let stage = busy(Vec::new());
    let reading = stage.datadog.spans(&stage.about("api")).await.unwrap();
    assert_eq!((reading.truncated, stage.server.requests().len()), (true, 5));
    assert_eq!(reading.iter().filter(|span| &*span.service == "web").count() * 2, reading.items.len());
    let within = |from, to| {
        let minutes = move |span: &&Span| (span.start - stage.window.start).num_minutes();
        let own = reading.iter().filter(|span| &*span.service == "api" && (from..to).contains(&minutes(span)));
        (own.clone().count(), own.filter(|span| span.error == Some(true)).count())
    };
    assert_eq!([within(0, 5), within(10, MINUTES)], [(20, 2), (60, 6)]);
    assert!(within(MINUTES - 2, MINUTES).0 >= 5);
}
