//! A scenario's series under Datadog's names and units, and the queries on them.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use serde_json::{Value, json};

use super::{Account, ENV, list, millis, number, search::split, text};
use crate::Request;

/// Services differ in their frameworks.
const OPERATIONS: [&str; 3] = ["servlet.request", "flask.request", "http.request"];
const MINUTE_MS: i64 = 60_000;

#[derive(Default)]
pub struct Track {
    /// A distribution's has its percentile before it, as in `p95:trace.web.request`.
    pub name: String,
    pub tags: Vec<String>,
    /// By the end of the bucket, in milliseconds. A count is kept as a rate per second.
    pub points: BTreeMap<i64, f64>,
    /// Whether it lasts to the scenario's end, and so goes on.
    pub goes_on: bool,
    /// What follows a recovery.
    pub after: Vec<f64>,
}

/// Tags of the group, and values by the start of the bucket.
type Lines = Vec<(Vec<String>, BTreeMap<i64, f64>)>;

pub fn operation(services: &BTreeSet<String>, service: &str) -> &'static str {
    OPERATIONS[services.iter().position(|it| it == service).unwrap_or_default() % OPERATIONS.len()]
}

pub fn tracks(before: &[Value], after: &[Value], services: &BTreeSet<String>) -> Vec<Track> {
    let mut tracks: BTreeMap<(String, Vec<String>), Track> = BTreeMap::new();
    for (rows, is_after) in [(before, false), (after, true)] {
        let mut moments: BTreeMap<(i64, &str, &str), BTreeMap<&str, f64>> = BTreeMap::new();
        for row in rows {
            let key = (millis(&row["time"]).unwrap(), text(&row["service"]), text(&row["instance"]));
            moments.entry(key).or_default().insert(text(&row["metric"]), text(&row["value"]).parse().unwrap());
        }
        let last = moments.keys().last().map(|(time, ..)| *time);
        for ((time, service, pod), values) in moments {
            let mut tags = vec![format!("service:{service}"), format!("consumer_group:{service}")];
            tags.extend([format!("topic:{service}-jobs"), format!("kube_container_name:{service}")]);
            tags.extend((!pod.is_empty()).then(|| format!("pod_name:{pod}")));
            for (name, value) in translated(&values, operation(services, service)) {
                let new = || Track { name: name.clone(), tags: tags.clone(), ..Track::default() };
                let track = tracks.entry((name.clone(), tags.clone())).or_insert_with(new);
                if is_after {
                    track.after.push(value);
                } else {
                    track.points.insert(time, value);
                    track.goes_on = Some(time) == last;
                }
            }
        }
    }
    tracks.into_values().collect()
}

/// What Datadog would hold for one service's or pod's values at one moment.
fn translated(values: &BTreeMap<&str, f64>, operation: &str) -> Vec<(String, f64)> {
    let of = |name| values.get(name).copied().unwrap_or(1.0);
    let kubelet = |name: &str, value: f64| (format!("kubernetes.{name}"), value);
    let each = values.iter().map(|(name, value)| (*name, *value)).flat_map(|(name, value)| match name {
        "request_rate" => vec![
            (format!("trace.{operation}.hits"), value),
            // The messages that arrive while one request is served.
            ("data_streams.kafka.lag_messages".to_owned(), (value * of("latency_p95")).round()),
        ],
        "error_ratio" => vec![(format!("trace.{operation}.errors"), value * of("request_rate"))],
        "cpu_cores" => vec![kubelet("cpu.usage.total", value * 1e9), kubelet("pods.running", 1.0)],
        "cpu_ratio" if values.contains_key("cpu_cores") => vec![kubelet("cpu.limits", of("cpu_cores") / value)],
        "cpu_ratio" => vec![kubelet("cpu.usage.total", value * 1e9), kubelet("cpu.limits", 1.0)],
        "cpu_throttled_ratio" => {
            vec![kubelet("cpu.cfs.periods", 10.0), kubelet("cpu.cfs.throttled.periods", value * 10.0)]
        }
        "memory_bytes" => vec![kubelet("memory.working_set", value)],
        "memory_ratio" => vec![kubelet("memory.limits", of("memory_bytes") / value)],
        "network_rx_bytes" => vec![kubelet("network.rx_bytes", value / 60.0)],
        "network_tx_bytes" => vec![kubelet("network.tx_bytes", value / 60.0)],
        _ => match name.split_once("latency_") {
            Some(("", statistic)) => vec![(format!("{statistic}:trace.{operation}"), value)],
            Some(("client_", statistic)) => vec![
                (format!("{statistic}:trace.http.client.request"), value),
                ("trace.http.client.request.hits".to_owned(), 2.0 * of("request_rate")),
            ],
            _ => Vec::new(),
        },
    });
    each.collect()
}

impl Track {
    /// The length of a bucket. Points that are further apart than a minute have empty buckets between them.
    pub fn spacing(&self) -> i64 {
        self.points.keys().zip(self.points.keys().skip(1)).map(|(a, b)| b - a).fold(MINUTE_MS, i64::min)
    }

    /// Start, length and value. The bucket that holds `now` has only the hits and errors that have come so far.
    /// After a recovery they are `fine` milliseconds long.
    fn buckets(&self, now: i64, recovered_at: Option<i64>, fine: i64) -> Vec<(i64, i64, f64)> {
        let (width, is_count) = (self.spacing(), self.name.ends_with(".hits") || self.name.ends_with(".errors"));
        let own = self.points.iter().map(|(end, value)| (end - width, *value));
        let last = self.points.last_key_value().filter(|_| self.goes_on);
        let onward = last.into_iter().flat_map(|(end, value)| (0..).map(move |step| (end + step * width, *value)));
        let during = own.chain(onward).take_while(|(start, _)| *start < recovered_at.unwrap_or(now));
        let mut buckets: Vec<(i64, i64, f64)> = during
            .map(|(start, value)| {
                let is_filling = is_count && recovered_at.is_none() && now < start + width;
                (start, width, if is_filling { value * (now - start) as f64 / width as f64 } else { value })
            })
            .collect();
        if let Some(recovered_at) = recovered_at {
            let held = self.after.last().or(last.map(|(_, value)| value));
            let values = self.after.iter().chain(held.into_iter().cycle());
            let next = buckets.last().filter(|_| fine == width).map_or(recovered_at, |(start, ..)| start + width);
            buckets.extend((next..now).step_by(fine as usize).zip(values).map(|(start, value)| (start, fine, *value)));
        }
        // Datadog counts errors only when there are some.
        buckets.retain(|(_, _, value)| *value != 0.0 || !self.name.ends_with(".errors"));
        buckets
    }
}

impl Account {
    /// `None` unless it is `AGGREGATOR:METRIC{FILTER}`, with `by {TAGS}`, `.as_rate()`, `.as_count()` and `top`.
    fn evaluate(&self, query: &str, from: i64, to: i64, now: i64) -> Option<Lines> {
        if let Some(arguments) = query.strip_prefix("top(").and_then(|rest| rest.strip_suffix(')')) {
            let [inner, count, "'sum'", "'desc'"] = split(arguments, ',')[..] else { return None };
            let mut lines = self.evaluate(inner, from, to, now)?;
            lines.sort_by(|a, b| b.1.values().sum::<f64>().total_cmp(&a.1.values().sum()));
            lines.truncate(count.parse().ok()?);
            return Some(lines);
        }
        let (whole_name, rest) = query.split_once('{')?;
        let (aggregator, name) = whole_name.split_once(':')?;
        let (filter, rest) = rest.split_once('}')?;
        let (keys, modifier) = rest.strip_prefix(" by {").map_or(Some(("", rest)), |rest| rest.split_once('}'))?;
        let terms: Vec<&str> =
            if filter.contains(" AND ") { filter.split(" AND ").collect() } else { split(filter, ',') };
        if !["", ".as_rate()", ".as_count()"].contains(&modifier) || terms.iter().any(|it| split(it, ',').len() > 1) {
            return None;
        }
        let fits = |track: &&Track| {
            let has = |term: &str| match term.split_once(" IN ") {
                Some((key, values)) => {
                    values.trim_matches(['(', ')']).split(',').any(|it| track.tags.contains(&format!("{key}:{it}")))
                }
                None => term == ENV || track.tags.iter().any(|tag| tag == term),
            };
            let is_selected = || terms == ["*"] || (terms.contains(&ENV) && terms.iter().all(|term| has(term)));
            [name, whole_name].contains(&&*track.name) && is_selected()
        };

        // Series in one reply have their times in common, so one that recovered alone keeps step with the others.
        let is_in_step = self.story.recovered_at().is_some() || terms.iter().any(|term| term.starts_with("service:"));
        let mut groups: BTreeMap<Vec<String>, BTreeMap<i64, Vec<f64>>> = BTreeMap::new();
        for track in self.tracks.iter().filter(fits) {
            let tag = |key: &str| {
                let own =
                    track.tags.iter().map(String::as_str).chain([ENV]).find(|tag| tag.split(':').next() == Some(key));
                own.map_or_else(|| format!("{key}:N/A"), str::to_owned)
            };
            let group: Vec<String> = split(keys, ',').into_iter().map(tag).collect();
            let service = track.tags.iter().find_map(|tag| tag.strip_prefix("service:")).unwrap_or_default();
            let recovered_at = self.story.recovery_of(service).map(|time| time.timestamp_millis());
            for (start, width, value) in track.buckets(now, recovered_at, if is_in_step { 1000 } else { MINUTE_MS }) {
                let value = if modifier == ".as_count()" { value * width as f64 / 1000.0 } else { value };
                if (from..to).contains(&start) {
                    groups.entry(group.clone()).or_default().entry(start).or_default().push(value);
                }
            }
        }
        let combine = |values: Vec<f64>| match aggregator {
            "sum" => values.iter().sum(),
            "max" => values.iter().copied().fold(f64::MIN, f64::max),
            _ => values.iter().sum::<f64>() / values.len() as f64,
        };
        let combined = |points: BTreeMap<_, _>| points.into_iter().map(|(start, it)| (start, combine(it))).collect();
        Some(groups.into_iter().map(|(group, points)| (group, combined(points))).collect())
    }

    /// Points keep the scenario's spacing, whatever interval is asked for. A formula can only name a query.
    pub(super) fn timeseries(&self, request: &Value) -> Option<Value> {
        let asked = Some(&request["data"]["attributes"]).filter(|_| request["data"]["type"] == "timeseries_request")?;
        let (from, to, now) = (asked["from"].as_i64()?, asked["to"].as_i64()?, Utc::now().timestamp_millis());
        let queries = list(&asked["queries"]);
        let named = |formula: &Value| queries.iter().find(|query| query["name"] == formula["formula"]);
        let chosen: Vec<&Value> = match list(&asked["formulas"]) {
            [] => queries.iter().collect(),
            formulas => formulas.iter().map(named).collect::<Option<_>>()?,
        };
        let mut lines = Vec::new();
        for (at, query) in chosen.into_iter().enumerate() {
            lines.extend(self.evaluate(text(&query["query"]), from, to, now)?.into_iter().map(|line| (at, line)));
        }
        let times: BTreeSet<i64> = lines.iter().flat_map(|(_, (_, points))| points.keys().copied()).collect();
        let series: Vec<Value> =
            lines.iter().map(|(at, (tags, _))| json!({"group_tags": tags, "query_index": at, "unit": null})).collect();
        let values: Vec<Vec<Option<&f64>>> =
            lines.iter().map(|(_, (_, points))| times.iter().map(|time| points.get(time)).collect()).collect();
        let attributes = json!({"series": series, "times": times, "values": values});
        Some(json!({"data": {"id": "0", "type": "timeseries_response", "attributes": attributes}}))
    }

    pub(super) fn classic(&self, request: &Request) -> Option<Value> {
        let (from, to) = (number(request, "from")?.checked_mul(1000)?, number(request, "to")?.checked_mul(1000)?);
        let Some(lines) = self.evaluate(&request.parameter("query")?, from, to, Utc::now().timestamp_millis()) else {
            return Some(json!({"status": "error", "error": "Error parsing query", "series": []}));
        };
        let series = lines.into_iter().map(|(tags, points)| {
            let points: Vec<(f64, f64)> = points.into_iter().map(|(start, value)| (start as f64, value)).collect();
            json!({"tag_set": tags, "query_index": 0, "interval": 60, "pointlist": points, "unit": null})
        });
        Some(json!({"status": "ok", "res_type": "time_series", "series": series.collect::<Value>()}))
    }
}
