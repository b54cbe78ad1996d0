//! Pyroscope's querier, over Connect with JSON.

use std::collections::{BTreeMap, BTreeSet};

use chrono::DateTime;
use serde_json::{Value, json};

use crate::{
    Request, Response, StandIn, Story,
    logql::{Labels, Query},
};

pub struct Pyroscope {
    pub server: StandIn,
}

/// A stack's use over a stretch of milliseconds, in its type's unit.
struct Row {
    labels: Labels,
    stretch: (i64, i64),
    stack: Vec<String>,
    value: f64,
}

impl Pyroscope {
    pub fn start(story: &Story) -> Self {
        Self::holding(&story.rows("profiles.jsonl"))
    }

    /// The rows are those of a bundle's `profiles.jsonl`, and may have a `namespace`.
    pub fn holding(rows: &[Value]) -> Self {
        let rows: Vec<_> = rows.iter().map(Row::of).collect();
        let server = StandIn::start(move |request| match answer(request, &rows) {
            Ok(body) => Response::json(200, &body),
            Err(words) => Response::json(400, &json!({"code": "invalid_argument", "message": words})),
        });
        Self { server }
    }
}

impl Row {
    fn of(row: &Value) -> Self {
        let (id, unit) = match row["resource"].as_str() {
            Some("cpu") => ("process_cpu:cpu:nanoseconds:cpu:nanoseconds", 1e9),
            _ => ("memory:inuse_space:bytes:space:bytes", 1.0),
        };
        let labels = [
            ("__profile_type__", Some(id)),
            ("service_name", row["service"].as_str()),
            ("namespace", row["namespace"].as_str()),
        ];
        let millis = |key| DateTime::parse_from_rfc3339(row[key].as_str().unwrap()).unwrap().timestamp_millis();
        Self {
            labels: labels.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect(),
            stretch: (millis("start"), millis("end")),
            stack: serde_json::from_value(row["stack"].clone()).unwrap(),
            value: row["value"].as_f64().unwrap() * unit,
        }
    }
}

fn answer(request: &Request, rows: &[Row]) -> Result<Value, String> {
    if (request.method.as_str(), request.header("content-type")) != ("POST", Some("application/json")) {
        return Err("only a POST of application/json is understood".into());
    }
    let body = request.json();
    let (start, end) = body["start"].as_i64().zip(body["end"].as_i64()).ok_or("missing time range")?;
    let query = Query::parse(body["labelSelector"].as_str().or(body["matchers"][0].as_str()).ok_or("no selector")?)?;
    if !query.is_only_a_selector() {
        return Err("parse error: more than a selector".into());
    }
    let shared = |row: &Row| row.stretch.1.min(end) - row.stretch.0.max(start);
    let selected = rows.iter().filter(|row| query.selects(&row.labels) && shared(row) > 0);
    let list = |name: &str, items: Vec<Value>| if items.is_empty() { json!({}) } else { json!({name: items}) };
    match request.path.split_once("/querier.v1.QuerierService/").map(|(_, method)| method) {
        Some("LabelValues") => {
            let values: BTreeSet<_> = selected.filter_map(|row| row.labels.get(body["name"].as_str()?)).collect();
            Ok(list("names", values.into_iter().map(|it| json!(it)).collect()))
        }
        Some("Series") => {
            let is_asked = |name: &str| body["labelNames"].as_array().is_none_or(|all| all.contains(&json!(name)));
            let series = |labels: &Labels| {
                let asked = labels.iter().filter(|(name, _)| is_asked(name));
                json!({"labels": asked.map(|(name, value)| json!({"name": name, "value": value})).collect::<Vec<_>>()})
            };
            let distinct: BTreeSet<_> = selected.map(|row| &row.labels).collect();
            Ok(list("labelsSet", distinct.into_iter().map(series).collect()))
        }
        Some("SelectMergeStacktraces") => {
            let mut root = Node::default();
            for row in selected.filter(|row| body["profileTypeID"] == row.labels["__profile_type__"]) {
                root.add(&row.stack, (row.value * shared(row) as f64 / (row.stretch.1 - row.stretch.0) as f64) as u64);
            }
            let (mut names, mut levels) = (Vec::new(), Vec::new());
            root.lay_out("total", (0, 0), &mut names, &mut levels);
            let levels: Vec<_> = levels.iter().map(|(_, values)| json!({"values": values})).collect();
            Ok(json!({"flamegraph": {"names": names, "levels": levels, "total": root.total.to_string()}}))
        }
        _ => Err("unknown method".into()),
    }
}

#[derive(Default)]
struct Node {
    total: u64,
    own: u64,
    callees: BTreeMap<String, Node>,
}

impl Node {
    fn add(&mut self, stack: &[String], value: u64) {
        self.total += value;
        match stack.split_first() {
            Some((name, rest)) => self.callees.entry(name.clone()).or_default().add(rest, value),
            None => self.own += value,
        }
    }

    /// Each level is where its last node ends, and its numbers. Callees start after their caller's own part.
    fn lay_out(
        &self,
        name: &str,
        (depth, start): (usize, u64),
        names: &mut Vec<String>,
        levels: &mut Vec<(u64, Vec<String>)>,
    ) {
        levels.resize(levels.len().max(depth + 1), Default::default());
        let (end, values) = &mut levels[depth];
        values.extend([start - *end, self.total, self.own, names.len() as u64].map(|it| it.to_string()));
        *end = start + self.total;
        names.push(name.to_owned());
        let mut next = start + self.own;
        for (name, callee) in &self.callees {
            callee.lay_out(name, (depth + 1, next), names, levels);
            next += callee.total;
        }
    }
}
