//! Loki's routes for labels and for log queries.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::{
    Request, Response, StandIn, Story,
    logql::{Labels, Query},
};

pub struct Loki {
    pub server: StandIn,
}

#[derive(Clone)]
pub struct Line {
    pub time: DateTime<Utc>,
    pub labels: Labels,
    pub metadata: Labels,
    pub text: String,
}

/// How the server is set up.
pub struct Setup {
    /// With one, a request must name a tenant, and any other has no logs.
    pub tenant: Option<&'static str>,
    pub most_lines: usize,
    /// Whether it heeds `categorize-labels`. Otherwise it merges a line's metadata into its stream.
    pub categorizes: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self { tenant: None, most_lines: 5000, categorizes: true }
    }
}

impl Loki {
    /// The scenario's logs, as a collector on Kubernetes labels them.
    pub fn start(story: &Story) -> Self {
        Self::holding(Self::lines_of(story), Setup::default())
    }

    pub fn lines_of(story: &Story) -> Vec<Line> {
        let namespace = story.json("incident.json")["namespace"].clone();
        let given = |pairs: &[(&str, &Value)]| {
            pairs.iter().filter_map(|(name, value)| Some(((*name).to_owned(), value.as_str()?.to_owned()))).collect()
        };
        let line = |row: &Value| Line {
            time: row["time"].as_str().map_or(story.alert_at(), |time| time.parse().unwrap()),
            labels: given(&[("service_name", &row["service"]), ("pod", &row["instance"]), ("namespace", &namespace)]),
            metadata: given(&[("trace_id", &row["trace_id"]), ("span_id", &row["span_id"])]),
            text: row["message"].as_str().unwrap().to_owned(),
        };
        story.rows("logs.jsonl").iter().map(line).collect()
    }

    pub fn holding(mut lines: Vec<Line>, setup: Setup) -> Self {
        lines.sort_by_key(|line| line.time);
        let server = StandIn::start(move |request| match answer(request, &lines, &setup) {
            Ok(body) => Response::json(200, &body),
            Err((status, words)) => Response::text(status, "text/plain; charset=utf-8", words),
        });
        Self { server }
    }
}

fn answer(request: &Request, lines: &[Line], setup: &Setup) -> Result<Value, (u16, String)> {
    let bad = |words: String| (400, words);
    let lines = match (setup.tenant, request.header("x-scope-orgid")) {
        (Some(_), None) => return Err((401, "no org id\n".into())),
        (Some(own), Some(named)) if own != named => &[],
        _ => lines,
    };
    let (start, end) = (time(request, "start").map_err(bad)?, time(request, "end").map_err(bad)?);
    if end < start {
        return Err(bad("end timestamp must not be before or equal to start time".into()));
    }
    let query = request.parameter("query").map(|text| Query::parse(&text)).transpose().map_err(bad)?;
    let lines = &lines[lines.partition_point(|it| it.time < start)..lines.partition_point(|it| it.time < end)];
    let selected = lines.iter().filter(|line| query.as_ref().is_none_or(|query| query.selects(&line.labels)));
    let list = |items: BTreeSet<&String>| match items.is_empty() {
        true => json!({"status": "success"}),
        false => json!({"status": "success", "data": items}),
    };
    let route = request.path.split_once("/loki/api/v1/").map_or("", |(_, route)| route);
    match (route.split('/').collect::<Vec<_>>().as_slice(), &query) {
        (["query_range"], Some(query)) => streams(request, query, selected, setup).map_err(bad),
        (_, Some(query)) if !query.is_only_a_selector() => Err(bad("only label matchers are supported".into())),
        (["labels"], _) => Ok(list(selected.flat_map(|line| line.labels.keys()).collect())),
        (["label", name, "values"], _) => Ok(list(selected.filter_map(|line| line.labels.get(*name)).collect())),
        _ => Err((404, "404 page not found\n".into())),
    }
}

/// Up to ten digits are seconds, and more are nanoseconds.
fn time(request: &Request, name: &str) -> Result<DateTime<Utc>, String> {
    let text = request.parameter(name).unwrap_or_default();
    let number: i64 = text.parse().map_err(|_| format!("could not parse '{name}' parameter"))?;
    Ok(DateTime::from_timestamp_nanos(if text.len() <= 10 { number * 1_000_000_000 } else { number }))
}

fn streams<'a>(
    request: &Request,
    query: &Query,
    selected: impl DoubleEndedIterator<Item = &'a Line>,
    setup: &Setup,
) -> Result<Value, String> {
    let limit = request.parameter("limit").map_or(Ok(100), |it| it.parse::<usize>()).ok().filter(|it| *it > 0);
    let (limit, most) = (limit.ok_or("limit must be a positive value")?, setup.most_lines);
    if limit > most {
        return Err(format!(
            "max entries limit per query exceeded, limit > max_entries_limit_per_query ({limit} > {most})"
        ));
    }
    let merged = |line: &Line| line.metadata.clone().into_iter().chain(line.labels.clone()).collect::<Labels>();
    let passed = selected.filter(|line| query.passes(&line.text, &merged(line)));
    let page: Vec<_> = match request.parameter("direction").as_deref() {
        Some("forward") => passed.take(limit).collect(),
        Some("backward") | None => passed.rev().take(limit).collect(),
        Some(other) => return Err(format!("invalid direction '{other}'")),
    };
    let categorizes =
        setup.categorizes && request.header("x-loki-response-encoding-flags") == Some("categorize-labels");
    let mut streams: BTreeMap<Labels, Vec<Value>> = BTreeMap::new();
    for line in page {
        let time = line.time.timestamp_nanos_opt().unwrap().to_string();
        let (labels, entry) = match categorizes {
            true => (line.labels.clone(), json!([time, line.text, {"structuredMetadata": line.metadata}])),
            false => (merged(line), json!([time, line.text])),
        };
        streams.entry(labels).or_default().push(entry);
    }
    let result: Vec<_> =
        streams.into_iter().map(|(stream, values)| json!({"stream": stream, "values": values})).collect();
    Ok(json!({"status": "success", "data": {"resultType": "streams", "result": result, "stats": {}}}))
}
