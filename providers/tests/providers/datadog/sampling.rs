//! Services with more logs and spans than are read.

use std::{collections::BTreeMap, fmt::Write, fs};

use chrono::{DurationRound, SecondsFormat};
use sentinel_domain::{
    Time,
    observation::{LogLine, Reading},
};
use serde_json::json;

use super::*;

const MINUTES: i64 = 20;

/// A scenario with one file, which `rows` writes given the time of a number of milliseconds into its window.
fn stage(file: &str, rows: impl Fn(&dyn Fn(i64) -> String) -> String) -> (Stage, tempfile::TempDir) {
    let (folder, alert) = (tempfile::tempdir().unwrap(), "2026-01-01T12:00:00Z".parse::<Time>().unwrap());
    fs::write(folder.path().join("incident.json"), json!({"at": alert}).to_string()).unwrap();
    let story = Story::in_folder(folder.path());
    let end = story.alert_at().duration_trunc(TimeDelta::minutes(1)).unwrap() - TimeDelta::minutes(1);
    let window = Window::new(end - TimeDelta::minutes(MINUTES), end - TimeDelta::milliseconds(1));
    let start = alert + (window.start - story.alert_at());
    let at = |millis| (start + TimeDelta::milliseconds(millis)).to_rfc3339_opts(SecondsFormat::Millis, true);
    fs::write(folder.path().join(file), rows(&at)).unwrap();
    let Vendor { server } = Vendor::start(&story);
    (Stage { datadog: connect(&server), story, server, window }, folder)
}

/// `lines` gives each message of a minute, and how often it is logged.
async fn sampled(lines: impl Fn(i64) -> Vec<(&'static str, i64)>) -> (Reading<LogLine>, Stage) {
    let (stage, _folder) = stage("logs.jsonl", |at| {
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
    let reading = stage.datadog.lines(&stage.about("api")).await.unwrap();
    assert!(reading.truncated && stage.server.requests().len() <= 11);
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

#[tokio::test]
async fn a_steady_warning_keeps_its_rate_in_every_minute_that_is_sampled() {
    let (reading, stage) = sampled(|_| vec![("WARN slow", 150), ("INFO served", 2)]).await;
    let counts = by_minute(&reading, &stage, "WARN slow");
    assert!(counts.values().all(|count| *count == 150), "{counts:?}");
    assert!(counts.contains_key(&0) && counts.contains_key(&(MINUTES - 1)) && counts.len() < MINUTES as usize);
}

#[tokio::test]
async fn the_end_of_a_storm_is_no_surge_of_what_it_drowned() {
    let (reading, stage) =
        sampled(|minute| vec![("WARN slow", 60), ("ERROR storm", if minute == 1 { 6000 } else { 0 })]).await;
    let counts: Vec<usize> = by_minute(&reading, &stage, "WARN slow").into_values().collect();
    assert!(counts.len() > 3 && counts.is_sorted_by(|earlier, later| earlier >= later), "{counts:?}");
}

#[tokio::test]
async fn a_real_surge_still_shows() {
    let (reading, stage) = sampled(|minute| vec![("ERROR lost", if minute < 16 { 5 } else { 800 })]).await;
    let counts = by_minute(&reading, &stage, "ERROR lost");
    assert_eq!((counts[&3], counts[&(MINUTES - 1)]), (5, 800));
}

#[tokio::test]
async fn a_busy_service_gives_whole_traces_from_across_the_window_with_its_share_of_errors() {
    let (stage, _folder) = stage("spans.csv", |at| {
        let mut rows = "trace_id,span_id,parent_id,service,instance,operation,start,duration_us,error\n".to_owned();
        for trace in 0..MINUTES * 200 {
            let (start, failed) = (at(trace * 300), trace % 10 == 3);
            writeln!(rows, "t{trace},a,,web,,GET /,{start},9000,false\nt{trace},b,a,api,,GET /x,{start},5000,{failed}")
                .unwrap();
        }
        rows
    });
    let reading = stage.datadog.spans(&stage.about("api")).await.unwrap();
    assert_eq!((reading.truncated, stage.server.requests().len()), (true, 5));
    assert_eq!(reading.iter().filter(|span| &*span.service == "web").count() * 2, reading.items.len());
    let within = |from, to| {
        let minutes = move |span: &&sentinel_domain::observation::Span| (span.start - stage.window.start).num_minutes();
        let own = reading.iter().filter(|span| &*span.service == "api" && (from..to).contains(&minutes(span)));
        (own.clone().count(), own.filter(|span| span.error == Some(true)).count())
    };
    assert_eq!([within(0, 5), within(10, MINUTES)], [(20, 2), (60, 6)]);
    assert!(within(MINUTES - 2, MINUTES).0 >= 5);
}
