//! A scenario's `database.json` as Database Monitoring sees it: metrics, samples and plans, and no list of indexes.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Account, iso, list,
    metrics::Track,
    millis,
    records::obfuscated,
    search::{Record, select},
    text,
};
use crate::Request;

const SAMPLED_EVERY_MS: usize = 10_000;

fn signature(sql: &str) -> String {
    hex::encode(&Sha256::digest(sql)[..8])
}

fn word_after<'a>(sql: &'a str, keywords: &[&str]) -> Option<&'a str> {
    sql.split_whitespace().skip_while(|word| !keywords.contains(word)).nth(1)
}

fn table_of(sql: &str) -> &str {
    word_after(sql, &["FROM", "UPDATE", "INTO"]).unwrap_or_default()
}

pub fn tracks(database: &Value) -> Vec<Track> {
    let all = || list(&database["statements"]).iter().flat_map(|statement| list(&statement["samples"]));
    let last = all().filter_map(|sample| millis(&sample["time"])).max();
    let per_second = |name: &str, tags: &[String], samples: &Value, count: &dyn Fn(&Value) -> f64| {
        let points = list(samples).iter().map(|sample| (millis(&sample["time"]).unwrap(), count(sample))).collect();
        let mut track = Track { name: format!("postgresql.{name}"), tags: tags.to_vec(), points, ..Track::default() };
        let seconds = track.spacing() as f64 / 1000.0;
        track.points.values_mut().for_each(|value| *value /= seconds);
        Track { goes_on: track.points.keys().last().copied() >= last, ..track }
    };
    let of = |sample: &Value, key: &str| sample[key].as_f64().unwrap();

    let mut tracks = Vec::new();
    for statement in list(&database["statements"]) {
        let (sql, samples) = (text(&statement["text"]), &statement["samples"]);
        let service = format!("service:{}", text(&statement["service"]));
        let tags = [service, format!("query_signature:{}", signature(sql)), format!("table:{}", table_of(sql))];
        tracks.push(per_second("queries.count", &tags, samples, &|it| of(it, "calls")));
        tracks.push(per_second("queries.time", &tags, samples, &|it| of(it, "calls") * of(it, "mean_ms") * 1e6));
    }
    for table in list(&database["tables"]) {
        let tags = vec![format!("table:{}", text(&table["name"]))];
        tracks.push(per_second("seq_scans", &tags, &table["samples"], &|it| of(it, "seq_scans")));
        let points = all().map(|sample| (millis(&sample["time"]).unwrap(), of(table, "rows"))).collect();
        tracks.push(Track { name: "postgresql.live_rows".into(), tags, points, goes_on: true, after: Vec::new() });
    }
    tracks
}

/// An index is used if the first column after `WHERE` leads it.
fn plan(database: &Value, sql: &str) -> Value {
    let name = table_of(sql);
    let Some(column) = word_after(sql, &["WHERE"]) else {
        return json!({"Node Type": "ModifyTable", "Relation Name": name});
    };
    let table = list(&database["tables"]).iter().filter(|table| table["name"] == name);
    let condition = format!("({column} = ?)");
    let scan = match table.flat_map(|table| list(&table["indexes"])).find(|index| index["columns"][0] == column) {
        Some(index) => {
            json!({"Node Type": "Index Scan", "Relation Name": name, "Index Name": index["name"], "Index Cond": condition})
        }
        None => json!({"Node Type": "Seq Scan", "Relation Name": name, "Filter": condition}),
    };
    json!({"Node Type": "Limit", "Plans": [scan]})
}

fn record(kind: &str, service: &Value, sql: &str, time: i64, mut db: Value) -> Record {
    db["statement"] = obfuscated(sql).into();
    db["query_signature"] = signature(sql).into();
    db["metadata"] = json!({"tables": [table_of(sql)]});
    let mut facets = vec![format!("dbm_type:{kind}"), format!("service:{}", text(service))];
    facets.extend(["query_signature", "wait_event_type"].map(|key| format!("@db.{key}:{}", text(&db[key]))));
    Record { time, facets, body: json!({"event": {"timestamp": iso(time), "custom": {"db": db}}}) }
}

impl Account {
    pub(super) fn samples(&self, request: &Request) -> Option<Value> {
        let (body, end) = (request.json(), self.fault_ends());
        let asked = Some(&body["list"]).filter(|list| list["indexes"] == json!(["databasequery"]))?;
        request.parameter("type").filter(|kind| kind == "databasequery")?;

        let mut records = Vec::new();
        for statement in list(&self.database["statements"]) {
            let (service, sql) = (&statement["service"], text(&statement["text"]));
            let definition = json!({"Plan": plan(&self.database, sql)}).to_string();
            for time in list(&statement["samples"]).iter().filter_map(|it| millis(&it["time"])).filter(|it| *it <= end)
            {
                records.push(record("activity", service, sql, time, json!({"wait_event_type": "CPU"})));
                records.push(record("plan", service, sql, time, json!({"plan": {"definition": definition}})));
            }
        }
        for lock in list(&self.database["locks"]) {
            let sql = format!("SELECT * FROM {} FOR UPDATE", text(&lock["table"]));
            let held = millis(&lock["since"])?..millis(&lock["until"]).map_or(end, |until| until.min(end));
            for time in held.step_by(SAMPLED_EVERY_MS) {
                let wait = json!({"wait_event_type": "Lock", "wait_event": "relation"});
                let sessions = 0..lock["waiting_sessions"].as_u64()?;
                records.extend(sessions.map(|_| record("activity", &lock["service"], &sql, time, wait.clone())));
            }
        }
        let (from, to) = (asked["time"]["from"].as_i64()?, asked["time"]["to"].as_i64()?);
        let mut found = select(records, text(&asked["search"]["query"]), from, to)?;
        if asked["sorts"][0]["time"]["order"] == "desc" {
            found.reverse();
        }
        let limit = asked["limit"].as_u64().filter(|limit| *limit <= 1000)? as usize;
        Some(json!({"result": {"events": found.into_iter().take(limit).map(|it| it.body).collect::<Value>()}}))
    }
}
