//! The search syntax, and paging by cursor.

use serde_json::{Value, json};

use super::{ENV, millis, text};

pub struct Record {
    /// What it is sorted and selected by, in milliseconds.
    pub time: i64,
    /// Each is `key:value`. The environment goes without saying.
    pub facets: Vec<String>,
    pub body: Value,
}

/// Splits outside brackets.
pub fn split(text: &str, at: char) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(|c| {
        depth += i32::from("({".contains(c)) - i32::from(")}".contains(c));
        c == at && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// Those that match from `from` to `to`, oldest first. `None` for a term that is not `key:value` or `key:(a OR b)`.
pub fn select(mut records: Vec<Record>, query: &str, from: i64, to: i64) -> Option<Vec<Record>> {
    let terms = split(query, ' ');
    records.retain(|record| terms.contains(&ENV) && (from..=to).contains(&record.time));
    for term in terms.into_iter().filter(|term| *term != ENV) {
        let (key, values) = term.trim_start_matches('-').split_once(':')?;
        let values = values.trim_matches(['(', ')']).split(" OR ");
        let wanted: Vec<String> = values.map(|value| format!("{key}:{}", value.replace('\\', ""))).collect();
        records.retain(|record| record.facets.iter().any(|facet| wanted.contains(facet)) != term.starts_with('-'));
    }
    records.sort_by_key(|record| record.time);
    Some(records).filter(|_| from < to)
}

/// Like Datadog, it gives a cursor with every full page, the last included.
pub fn page(records: Vec<Record>, request: &Value) -> Option<Value> {
    let filter = &request["filter"];
    let mut found = select(records, text(&filter["query"]), millis(&filter["from"])?, millis(&filter["to"])?)?;
    if request["sort"] != "timestamp" {
        found.reverse();
    }
    let limit = Some(request["page"]["limit"].as_u64().unwrap_or(10) as usize).filter(|limit| *limit <= 1000)?;
    let start: usize = request["page"]["cursor"].as_str().map_or(Some(0), |it| it.strip_prefix("at-")?.parse().ok())?;
    let data: Vec<Value> = found.into_iter().skip(start).take(limit).map(|record| record.body).collect();
    let mut meta = json!({"status": "done"});
    if data.len() == limit {
        meta["page"] = json!({"after": format!("at-{}", start + limit)});
    }
    Some(json!({"data": data, "meta": meta}))
}
