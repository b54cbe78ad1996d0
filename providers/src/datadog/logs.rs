//! Log lines, sampled so that rates before and during a fault can still be compared.
//!
//! The analysis divides a pattern's lines by the minutes in which the service logged. So a sample is made of whole
//! clock minutes, and never holds more of a later minute than of an earlier one: it can hide a surge, but not make one.

use std::collections::BTreeSet;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta};
use futures_util::future::join_all;
use sentinel_domain::{
    Name, Time, Window,
    evidence::Shortfall,
    observation::{LogLine, Reading},
};
use serde::Deserialize;
use serde_json::Value;
use tokio::join;

use super::{
    Datadog,
    dialect::gap,
    search::{self, Order, Page, note, text_of},
    tags::{Scope, Tags},
};
use crate::{
    http::Call,
    source::{Answer, LogSource, Question},
};

/// These are searched apart from the rest, which would crowd them out.
const TROUBLE: &str = "status:(warn OR error OR critical OR alert OR emergency)";
const MINUTE_MS: i64 = 60_000;

#[derive(Deserialize)]
struct Log {
    #[serde(default, deserialize_with = "search::time")]
    timestamp: Option<Time>,
    service: Option<String>,
    host: Option<String>,
    status: Option<String>,
    message: Option<String>,
    #[serde(default)]
    tags: Tags,
    #[serde(default)]
    attributes: Value,
}

/// The oldest lines that match a search.
struct Head {
    lines: Vec<LogLine>,
    /// The time of the last, if there are more.
    cut_at: Option<Time>,
    gaps: Vec<Shortfall>,
}

/// Which minutes a sample has.
struct Coverage {
    /// Every one before this.
    until: i64,
    beyond: BTreeSet<i64>,
}

impl Coverage {
    fn has(&self, minute: i64) -> bool {
        minute < self.until || self.beyond.contains(&minute)
    }
}

#[async_trait]
impl LogSource for Datadog {
    async fn lines(&self, question: &Question) -> Answer<Reading<LogLine>> {
        let (scope, window) = (self.scope(question.service.as_ref())?, question.window);
        let (trouble, rest) = (format!("{} {TROUBLE}", scope.search()), format!("{} -{TROUBLE}", scope.search()));
        let (first, last) = (minute(window.start) + 1, minute(window.end));
        let (third, two_thirds) = (first + (last - first) / 3, first + (last - first) * 2 / 3);
        let (many, few) = ([first, third, two_thirds, last - 3, last - 1, last], [first, last - 1, last]);
        let (trouble, rest) =
            join!(self.sample(&scope, &trouble, window, &many), self.sample(&scope, &rest, window, &few));

        let (Head { mut lines, cut_at, mut gaps }, coverage) = trouble?;
        let mut truncated = cut_at.is_some();
        let mut newest = None;
        match rest {
            Ok((rest, _)) => {
                truncated |= rest.cut_at.is_some();
                newest = rest.lines.iter().chain(&lines).filter_map(|line| line.time).max();
                rest.gaps.into_iter().for_each(|gap| note(&mut gaps, gap));
                // A minute whose errors were not read must not count as a minute without errors.
                lines.extend(rest.lines.into_iter().filter(|line| line.time.is_none_or(|it| coverage.has(minute(it)))));
            }
            Err(failure) if lines.is_empty() => return Err(failure),
            Err(failure) => note(&mut gaps, gap("lines below a warning", &failure)),
        }
        if lines.is_empty() {
            gaps.push(scope.nothing("indexed logs", ""));
        }
        lines.sort_by_key(|line| line.time);
        // One service's silence is no sign that the source is behind.
        let newest = newest.filter(|_| question.service.is_none());
        Ok(Reading { truncated, newest, gaps, ..Reading::from_iter(lines) })
    }
}

impl Datadog {
    /// Every line from the window's start for as far as one page goes, and after that those of the given minutes.
    async fn sample(
        &self,
        scope: &Scope<'_>,
        query: &str,
        window: Window,
        minutes: &[i64],
    ) -> Answer<(Head, Coverage)> {
        let mut head = self.head(scope, query, window).await?;
        let until = head.cut_at.map_or(i64::MAX, minute);
        head.lines.retain(|line| line.time.is_none_or(|time| minute(time) < until));
        let mut coverage = Coverage { until, beyond: BTreeSet::new() };

        let minutes: BTreeSet<i64> = minutes.iter().copied().filter(|minute| *minute >= until).collect();
        let slices: Vec<(i64, Window)> = minutes.into_iter().filter_map(|it| Some((it, slice(it, window)?))).collect();
        let pages = join_all(slices.iter().map(|(_, slice)| self.head(scope, query, *slice))).await;
        let mut reach = MINUTE_MS;
        for ((sampled, _), page) in slices.into_iter().zip(pages) {
            match page {
                Ok(page) => {
                    reach = reach.min(page.cut_at.map_or(MINUTE_MS, into_minute));
                    let is_kept = |time: Time| minute(time) == sampled && into_minute(time) <= reach;
                    head.lines.extend(page.lines.into_iter().filter(|line| line.time.is_some_and(is_kept)));
                    page.gaps.into_iter().for_each(|gap| note(&mut head.gaps, gap));
                    coverage.beyond.insert(sampled);
                }
                Err(failure) => note(&mut head.gaps, gap("a minute of logs", &failure)),
            }
        }
        Ok((head, coverage))
    }

    async fn head(&self, scope: &Scope<'_>, query: &str, window: Window) -> Answer<Head> {
        let call = Call::post(["api", "v2", "logs", "events", "search"]);
        let reply = self.logs.json::<Page<Log>>(call.json(&search::body(query, window, Order::OldestFirst))).await?;
        let (page, mut gaps) = (&reply.body, Vec::new());
        page.note_gap(&mut gaps)?;
        let reached = page.records().filter_map(|log| log.timestamp).max().unwrap_or(window.start);
        let timely = page.records().filter(|log| log.timestamp.is_none_or(|time| window.contains(time)));
        let lines = timely.filter_map(|log| log.line(scope)).collect();
        Ok(Head { lines, cut_at: page.is_cut().then_some(reached), gaps })
    }
}

fn minute(time: Time) -> i64 {
    time.timestamp_millis().div_euclid(MINUTE_MS)
}

fn into_minute(time: Time) -> i64 {
    time.timestamp_millis().rem_euclid(MINUTE_MS)
}

/// The part of a minute that lies in the window.
fn slice(minute: i64, window: Window) -> Option<Window> {
    let start = DateTime::from_timestamp_millis(minute.checked_mul(MINUTE_MS)?)?;
    let (start, end) = (start.max(window.start), window.end.min(search::moved(start, TimeDelta::minutes(1))));
    (start < end).then_some(Window { start, end })
}

impl Log {
    fn line(&self, scope: &Scope<'_>) -> Option<LogLine> {
        let asked = scope.tag().map(ToString::to_string);
        let tag = asked.as_deref().or(self.service.as_deref()).or_else(|| self.tags.value("service"))?;
        let id = |key: &str| text_of(&self.attributes["dd"][key]).or_else(|| text_of(&self.attributes[key]));
        Some(LogLine {
            service: scope.named(tag),
            instance: self.tags.pod().or_else(|| self.host.as_deref().map(Name::new)),
            time: self.timestamp,
            message: self.text()?,
            trace_id: id("trace_id").map(Into::into),
            span_id: id("span_id").map(Into::into),
            previous: false,
        })
    }

    /// Datadog takes the level and the error out of a structured line, and the analysis reads them from the text.
    fn text(&self) -> Option<String> {
        const LEVELS: [&str; 8] = ["error", "fatal", "critical", "warn", "warning", "info", "debug", "notice"];
        let message = self.message.as_deref().filter(|message| !message.trim().is_empty());
        let error =
            self.attributes["error"]["message"].as_str().filter(|it| message.is_none_or(|own| !own.contains(it)));
        let text = message.into_iter().chain(error).collect::<Vec<_>>().join(": ");
        // Whatever a container writes to standard error has the status `error`, so a line's own word comes first.
        let mut words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| word.len() > 2).take(5);
        let states_level = words.any(|word| LEVELS.iter().any(|level| level.eq_ignore_ascii_case(word)));
        let level = match self.status.as_deref() {
            _ if text.is_empty() => return None,
            _ if states_level || text.starts_with('{') => "",
            Some("error" | "critical" | "alert" | "emergency") => "ERROR ",
            Some("warn" | "warning") => "WARN ",
            _ => "",
        };
        Some(format!("{level}{text}"))
    }
}
