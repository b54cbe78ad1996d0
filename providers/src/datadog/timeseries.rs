//! Metric queries, and the whole buckets of their replies.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use sentinel_domain::{Time, Window, observation::Sample};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Datadog, search::moved, tags::Tags};
use crate::{
    errand::Errand,
    failures::unreadable,
    fields::nullable,
    http::Call,
    source::{Answer, Freshness},
};

const MOST_POINTS: i64 = 360;
/// Each has the shortest step, as every window within it has.
const COMMON_LENGTHS: [TimeDelta; 2] = [TimeDelta::hours(2), TimeDelta::hours(6)];
const STEPS_IN_MINUTES: [i64; 8] = [1, 2, 5, 10, 30, 60, 240, 1440];

/// One group of one query. It has no point where Datadog has null.
pub struct Line {
    /// The place of its query, or of its formula, in the request.
    pub query: usize,
    pub tags: Tags,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub start: Time,
    pub end: Time,
    pub value: f64,
}

impl Point {
    pub fn seconds(&self) -> f64 {
        (self.end - self.start).as_seconds_f64()
    }
}

impl Line {
    /// Datadog dates a bucket by its start. A sample has its end, so that no symptom seems to precede its cause.
    pub fn samples(&self) -> Vec<Sample> {
        self.points.iter().map(|point| Sample { time: point.end, value: point.value }).collect()
    }

    pub fn by_start(&self) -> BTreeMap<Time, f64> {
        self.points.iter().map(|point| (point.start, point.value)).collect()
    }

    pub fn total(&self) -> f64 {
        self.points.iter().map(|point| point.value).sum()
    }
}

#[derive(Deserialize)]
struct Columns {
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    attributes: Attributes,
}

#[derive(Deserialize)]
struct Attributes {
    #[serde(default, deserialize_with = "nullable")]
    series: Vec<Group>,
    #[serde(default, deserialize_with = "nullable")]
    times: Vec<f64>,
    #[serde(default, deserialize_with = "nullable")]
    values: Vec<Vec<Option<f64>>>,
}

#[derive(Deserialize)]
struct Group {
    #[serde(default)]
    group_tags: Tags,
    query_index: usize,
}

#[derive(Deserialize)]
struct Classic {
    #[serde(deserialize_with = "nullable")]
    series: Vec<ClassicSeries>,
}

#[derive(Deserialize)]
struct ClassicSeries {
    #[serde(default)]
    tag_set: Tags,
    query_index: Option<usize>,
    /// In seconds.
    interval: Option<u32>,
    #[serde(default, deserialize_with = "nullable")]
    pointlist: Vec<(f64, Option<f64>)>,
}

impl Datadog {
    /// Runs all the queries in one request.
    pub(super) async fn lines_of(&self, queries: &[String], window: Window, freshness: Freshness) -> Answer<Vec<Line>> {
        let named = queries.iter().enumerate().map(|(at, query)| (format!("q{at}"), query.clone()));
        self.formulas(&named.collect::<Vec<_>>(), &[], window, freshness).await
    }

    /// As [`Self::lines_of`], for queries whose points do not depend on the window. A collection asks about several
    /// windows that end together, and one reply does for them all.
    pub(super) async fn lines_within(
        &self,
        queries: &[String],
        window: Window,
        freshness: Freshness,
    ) -> Answer<Vec<Line>> {
        let common = COMMON_LENGTHS.into_iter().find(|length| window.length() <= *length && Errand::is_collecting());
        let asked = common.map_or(window, |length| Window::new(moved(window.end, -length), window.end));
        let mut lines = self.lines_of(queries, asked, freshness).await?;
        lines.iter_mut().for_each(|line| line.points.retain(|point| window.contains(point.end)));
        lines.retain(|line| !line.points.is_empty());
        Ok(lines)
    }

    /// Without formulas, each named query stands for itself.
    pub(super) async fn formulas(
        &self,
        queries: &[(String, String)],
        formulas: &[String],
        window: Window,
        freshness: Freshness,
    ) -> Answer<Vec<Line>> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let asked = step(window);
        let query = |(name, query): &(String, String)| json!({"data_source": "metrics", "name": name, "query": query});
        let mut attributes = json!({
            // The first sample is of the bucket that the window starts in. Without it a series would seem younger than
            // the window, and the window would not be widened.
            "from": window.start.timestamp_millis() - asked.num_milliseconds(),
            "to": window.end.timestamp_millis(),
            "interval": asked.num_milliseconds(),
            "queries": queries.iter().map(query).collect::<Value>(),
        });
        if !formulas.is_empty() {
            attributes["formulas"] = formulas.iter().map(|formula| json!({"formula": formula})).collect();
        }
        let body = json!({"data": {"type": "timeseries_request", "attributes": attributes}});
        let call = Call::post(["api", "v2", "query", "timeseries"]).json(&body).freshness(freshness);
        let reply = self.metrics.json::<Columns>(call).await?;

        let Attributes { series, times, values } = &reply.body.data.attributes;
        let count = if formulas.is_empty() { queries.len() } else { formulas.len() };
        let is_square = series.len() == values.len() && values.iter().all(|row| row.len() == times.len());
        if !is_square || series.iter().any(|group| group.query_index >= count) {
            return Err(unreadable("its series, times and values do not match"));
        }
        let buckets = buckets(times, asked, window)?;
        let lines = series.iter().zip(values).map(|(group, values)| Line {
            query: group.query_index,
            tags: group.group_tags.clone(),
            points: points(&buckets, values.iter().copied()),
        });
        Ok(lines.filter(|line| !line.points.is_empty()).collect())
    }

    /// For a query in the older form, which may hold arithmetic and several expressions.
    pub(super) async fn classic(&self, query: &str, window: Window) -> Answer<Vec<Line>> {
        let call = Call::get(["api", "v1", "query"])
            .query("from", window.start.timestamp())
            .query("to", window.end.timestamp())
            .query("query", query);
        let reply = self.classic_metrics.json::<Classic>(call).await?;
        let mut lines = Vec::new();
        for series in &reply.body.series {
            let times: Vec<f64> = series.pointlist.iter().map(|(time, _)| *time).collect();
            let width = series.interval.map_or(step(window), |seconds| TimeDelta::seconds(seconds.max(1).into()));
            let points = points(&buckets(&times, width, window)?, series.pointlist.iter().map(|(_, value)| *value));
            lines.push(Line { query: series.query_index.unwrap_or_default(), tags: series.tag_set.clone(), points });
        }
        lines.retain(|line| !line.points.is_empty());
        Ok(lines)
    }
}

pub fn step(window: Window) -> TimeDelta {
    let is_enough = |minutes: &i64| window.length().num_minutes() <= minutes * MOST_POINTS;
    TimeDelta::minutes(STEPS_IN_MINUTES.into_iter().find(is_enough).unwrap_or(1440))
}

/// The bucket that starts at each time, or `None` if it ends outside the window or is still filling. A count that is
/// still filling would look like a fall in traffic.
fn buckets(times: &[f64], asked: TimeDelta, window: Window) -> Answer<Vec<Option<Window>>> {
    /// With fewer times than this, a wide spacing may be only a metric that is seldom sent.
    const FEWEST_TO_TELL: usize = 10;
    let starts: Option<Vec<Time>> = times.iter().map(|time| DateTime::from_timestamp_millis(*time as i64)).collect();
    let starts = starts.filter(|starts| starts.is_sorted_by(|a, b| a < b));
    let starts = starts.ok_or_else(|| unreadable("its times are not in order"))?;
    let gaps: Vec<TimeDelta> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let widest = gaps.iter().min().filter(|_| starts.len() >= FEWEST_TO_TELL).map_or(asked, |least| asked.max(*least));
    // A kept reply is no fuller for being read later.
    let now = Errand::current().and_then(Errand::reuse).map_or_else(Utc::now, |reuse| reuse.asked_since);
    let bucket = |(at, start): (usize, &Time)| {
        let width = gaps.get(at).or(gaps.last()).map_or(widest, |gap| widest.min(*gap));
        let end = start.checked_add_signed(width)?;
        // Agents send what they have counted some seconds late.
        (window.contains(end) && now - end >= width / 4).then_some(Window { start: *start, end })
    };
    Ok(starts.iter().enumerate().map(bucket).collect())
}

fn points(buckets: &[Option<Window>], values: impl Iterator<Item = Option<f64>>) -> Vec<Point> {
    let point = |(bucket, value): (&Option<Window>, Option<f64>)| {
        let Window { start, end } = (*bucket)?;
        Some(Point { start, end, value: value.filter(|value| value.is_finite())? })
    };
    buckets.iter().zip(values).filter_map(point).collect()
}
