//! A scenario's log lines, spans and changes, as Datadog's searches give them.

use serde_json::{Value, json};

use super::{
    Account, ENV, iso, list, millis, number,
    search::{self, Record},
    text,
};
use crate::Request;

/// While the fault goes on, this much of the scenario's end is repeated.
const REPEATED_MS: i64 = 180_000;

impl Account {
    /// Each row up to the fault's end, with its time and the number of the repeat that it belongs to.
    fn ongoing<'a>(&self, rows: &'a [Value], key: &str) -> Vec<(&'a Value, i64, i64)> {
        let timed: Vec<(&Value, i64)> = rows.iter().filter_map(|row| Some((row, millis(&row[key])?))).collect();
        let (last, end) = (timed.iter().map(|(_, time)| *time).max().unwrap_or_default(), self.fault_ends());
        let repeats = timed.into_iter().flat_map(|(row, time)| {
            let end = self.story.recovery_of(text(&row["service"])).map_or(end, |it| it.timestamp_millis());
            let all = (0..).map(move |repeat| (row, time + repeat * REPEATED_MS, repeat));
            all.take_while(move |(_, at, repeat)| *at <= end && (*repeat == 0 || time > last - REPEATED_MS))
        });
        repeats.collect()
    }

    pub(super) fn logs(&self) -> Vec<Record> {
        let record = |(row, time, _): (&Value, i64, i64)| {
            let (service, message) = (text(&row["service"]), text(&row["message"]));
            let status = match message.split(' ').next() {
                Some("ERROR" | "FATAL") => "error",
                Some("WARN" | "WARNING") => "warn",
                _ => "info",
            };
            let attributes = json!({
                "timestamp": iso(time), "service": service, "status": status, "host": "node-1", "message": message,
                "tags": tags(row), "attributes": {"dd": {"trace_id": row["trace_id"], "span_id": row["span_id"]}},
            });
            let facets = vec![format!("service:{service}"), format!("status:{status}")];
            Record { time, facets, body: json!({"type": "log", "attributes": attributes}) }
        };
        self.ongoing(&self.logs, "time").into_iter().map(record).collect()
    }

    /// As with Datadog's tracers, a database call belongs to a service that is named for the database.
    pub(super) fn spans(&self) -> Vec<Record> {
        let record = |(row, start, repeat): (&Value, i64, i64)| {
            let (operation, micros) = (text(&row["operation"]), text(&row["duration_us"]).parse::<i64>().unwrap());
            let is_sql = ["SELECT ", "INSERT ", "UPDATE ", "DELETE FROM "].iter().any(|it| operation.starts_with(it));
            let (service, kind) = if is_sql { ("postgres", "sql") } else { (text(&row["service"]), "web") };
            let trace =
                format!("{}{}", text(&row["trace_id"]), if repeat > 0 { repeat.to_string() } else { "".into() });
            let (end, status) = (start + micros / 1000, if row["error"] == "true" { "error" } else { "ok" });
            let attributes = json!({
                "trace_id": trace, "span_id": row["span_id"],
                "parent_id": Some(text(&row["parent_id"])).filter(|id| !id.is_empty()).unwrap_or("0"),
                "service": service, "env": "production", "type": kind, "status": status, "tags": tags(row),
                "resource_name": if is_sql { obfuscated(operation) } else { operation.to_owned() },
                "start_timestamp": iso(start), "end_timestamp": iso(end), "custom": {"duration": micros * 1000},
            });
            let facets = vec![format!("service:{service}"), format!("trace_id:{trace}"), format!("status:{status}")];
            Record { time: end, facets, body: json!({"type": "spans", "attributes": attributes}) }
        };
        self.ongoing(&self.spans, "start").into_iter().map(record).collect()
    }

    pub(super) fn events(&self, request: &Request) -> Option<Value> {
        let record = |row: &Value| {
            let keys = [("service", "service"), ("change", "kind"), ("version", "version")];
            let keys = keys.into_iter().chain([("previous_version", "previous_version")]);
            let mut facets: Vec<String> =
                keys.filter_map(|(tag, key)| Some(format!("{tag}:{}", row[key].as_str()?))).collect();
            facets.extend(list(&row["instances"]).iter().map(|pod| format!("pod_name:{}", text(pod))));
            facets.push(ENV.to_owned());
            let time = millis(&row["time"]).unwrap();
            let title = format!("{} of {}", text(&row["kind"]), text(&row["service"]));
            let attributes = json!({"timestamp": iso(time), "tags": facets, "attributes": {"title": title}});
            Record { time, facets, body: json!({"type": "event", "attributes": attributes}) }
        };
        let get = |name| request.parameter(name);
        let search = json!({
            "filter": {"query": get("filter[query]"), "from": get("filter[from]"), "to": get("filter[to]")},
            "page": {"limit": number(request, "page[limit]"), "cursor": get("page[cursor]")},
            "sort": get("sort"),
        });
        search::page(self.story.rows("changes.jsonl").iter().map(record).collect(), &search)
    }
}

fn tags(row: &Value) -> Vec<String> {
    let pod = Some(text(&row["instance"])).filter(|pod| !pod.is_empty()).map(|pod| format!("pod_name:{pod}"));
    [ENV.to_owned()].into_iter().chain(pod).collect()
}

/// A question mark for each parameter and number.
pub fn obfuscated(sql: &str) -> String {
    let word = |part: &str| {
        let word = part.trim_end_matches([' ', ',', '(', ')']);
        let is_value = word.trim_start_matches('$').parse::<f64>().is_ok();
        if is_value { format!("?{}", &part[word.len()..]) } else { part.to_owned() }
    };
    sql.split_inclusive([' ', ',', '(', ')']).map(word).collect()
}
