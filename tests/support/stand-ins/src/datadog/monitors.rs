//! For each service a monitor, a synthetic test, an objective, a dashboard and a CDN. Those of the alert's service
//! turn bad shortly before the alert. Each also has a twin in staging that is always bad.

use chrono::Utc;
use serde_json::{Value, json};

use super::{
    Account, iso,
    metrics::operation,
    millis, number, refusal,
    search::{Record, select},
    text,
};
use crate::{Request, Response};

const MINUTE_MS: i64 = 60_000;
const BAD_BEFORE_ALERT_MS: i64 = 5 * MINUTE_MS;

impl Account {
    fn is_bad(&self, service: &str, time: i64) -> bool {
        let since = self.alert_at - BAD_BEFORE_ALERT_MS;
        let is_over = self.story.recovered_at().is_some_and(|recovered| recovered.timestamp_millis() <= time);
        self.alerting == service && since <= time && !is_over
    }

    /// The routes below `/api/v1`.
    pub(super) fn kept(&self, path: &[&str], request: &Request) -> Response {
        let paged = |items: Vec<Value>, size: &str, page: &str, offset: &str| -> Value {
            let size = number(request, size).unwrap_or(100) as usize;
            let start = number(request, page).map(|page| page * size as i64).or(number(request, offset));
            items.into_iter().skip(start.unwrap_or_default() as usize).take(size).collect()
        };
        let tag = ["monitor_tags", "tags", "tags_query"].into_iter().find_map(|name| request.parameter(name));
        let each = |item: &dyn Fn(usize, &str, &str) -> Value| -> Vec<Value> {
            let wanted =
                self.services.iter().filter(|it| tag.as_ref().is_none_or(|tag| *tag == format!("service:{it}")));
            let twins = wanted.flat_map(|service| [(service, "production"), (service, "staging")]).enumerate();
            let tagged = twins.map(|(at, (service, env))| {
                let mut item = item(at, service, env);
                item["tags"] = json!([format!("service:{service}"), format!("env:{env}")]);
                item
            });
            tagged.collect()
        };
        let service_of = |id: &str| self.services.iter().find(|service| id == format!("production-{service}"));
        let body = match path {
            ["monitor"] => {
                Some(paged(each(&|at, service, env| self.monitor(at, service, env)), "page_size", "page", ""))
            }
            ["synthetics", "tests"] => {
                let test = |_, service: &str, env: &str| {
                    let (id, name) = (format!("{env}-{service}"), format!("{service} answers"));
                    json!({"public_id": id, "name": name, "type": "api", "status": "live"})
                };
                Some(json!({"tests": paged(each(&test), "page_size", "page_number", "")}))
            }
            ["synthetics", "tests", id, "results"] => service_of(id).and_then(|service| self.results(service, request)),
            ["slo"] => {
                let objective = |_, service: &str, env: &str| {
                    let (id, name) = (format!("{env}-{service}"), format!("{service} is fast"));
                    json!({"id": id, "name": name, "type": "metric", "thresholds": [{"timeframe": "7d", "target": 99.5}]})
                };
                Some(json!({"data": paged(each(&objective), "limit", "", "offset"), "error": null}))
            }
            ["slo", id, "history"] => service_of(id).zip(number(request, "to_ts")).map(|(service, to)| {
                let attained = if self.is_bad(service, to.saturating_mul(1000)) { 87.5 } else { 100.0 };
                json!({"data": {"overall": {"sli_value": attained, "errors": null}}, "errors": null})
            }),
            ["dashboard"] => {
                let listed =
                    self.services.iter().map(|it| json!({"id": format!("production-{it}"), "title": title(it)}));
                Some(json!({"dashboards": paged(listed.collect(), "count", "", "start")}))
            }
            ["dashboard", id] => service_of(id).map(|service| self.dashboard(service)),
            _ => None,
        };
        body.map_or_else(|| refusal(404, "Not found"), |body| Response::json(200, &body))
    }

    fn monitor(&self, at: usize, service: &str, env: &str) -> Value {
        let is_bad = env != "production" || self.is_bad(service, Utc::now().timestamp_millis());
        let changed = self.alert_at - if is_bad { 0 } else { 7 * 24 * 60 * MINUTE_MS };
        let operation = operation(&self.services, service);
        json!({
            "id": 1000 + at, "type": "query alert", "name": format!("{service} p95 latency"),
            "query": format!("percentile(last_5m):p95:trace.{operation}{{env:{env},service:{service}}} > 1"),
            "overall_state": if is_bad { "Alert" } else { "OK" }, "overall_state_modified": iso(changed),
            "options": {"silenced": {}}, "matching_downtimes": [],
        })
    }

    fn results(&self, service: &str, request: &Request) -> Option<Value> {
        let results = minutes(number(request, "from_ts")?, number(request, "to_ts")?).take(150).map(|time| {
            let is_bad = self.is_bad(service, time);
            json!({"check_time": time, "status": u8::from(is_bad), "result": {"passed": !is_bad}})
        });
        Some(json!({"results": results.collect::<Value>()}))
    }

    fn dashboard(&self, service: &str) -> Value {
        let operation = operation(&self.services, service);
        let latency = json!({"q": format!("p95:trace.{operation}{{$env,$service}}")});
        let hits = format!("sum:trace.{operation}.hits{{service:$service.value}}.as_rate()");
        let traffic = json!({
            "queries": [{"data_source": "metrics", "name": "hits", "query": hits}], "formulas": [{"formula": "hits"}],
        });
        let graph =
            |title, request| json!({"definition": {"type": "timeseries", "title": title, "requests": [request]}});
        json!({
            "id": format!("production-{service}"), "title": title(service), "layout_type": "ordered",
            "template_variables": [
                {"name": "env", "prefix": "env", "defaults": ["staging"]}, {"name": "service", "prefix": "service"},
            ],
            "widgets": [
                graph("Latency", latency),
                {"definition": {"type": "group", "layout_type": "ordered", "widgets": [graph("Requests", traffic)]}},
                {"definition": {"type": "note", "content": "Ask the owners first."}},
            ],
        })
    }

    pub(super) fn edge_counts(&self, request: &Value) -> Option<Value> {
        let filter = &request["filter"];
        let (from, to) = (millis(&filter["from"])?, millis(&filter["to"])?);
        let facet = request["group_by"][0]["facet"].as_str().filter(|facet| *facet == "@http.status_code")?;
        let sources = self.services.iter().map(|service| {
            let facets = vec![format!("service:{service}"), "source:cloudfront".to_owned()];
            Record { time: from, facets, body: json!(service) }
        });
        let found = select(sources.collect(), text(&filter["query"]), from, to)?;
        let bucket = |status: u16, good: usize, bad: usize| {
            let count =
                |time| found.iter().map(|it| if self.is_bad(text(&it.body), time) { bad } else { good }).sum::<usize>();
            let points = minutes(from, to).map(|time| json!({"time": iso(time), "value": count(time)}));
            json!({"by": {facet: status}, "computes": {"c0": points.collect::<Value>()}})
        };
        let buckets = if found.is_empty() { Vec::new() } else { vec![bucket(200, 700, 610), bucket(504, 0, 90)] };
        Some(json!({"data": {"buckets": buckets}, "meta": {"status": "done"}}))
    }
}

fn title(service: &str) -> String {
    format!("{service} overview")
}

/// The whole minutes from `from` to `to` that have come, newest first.
fn minutes(from: i64, to: i64) -> impl Iterator<Item = i64> {
    let last = to.min(Utc::now().timestamp_millis()) / MINUTE_MS;
    (0..=last).rev().map(|minute| minute * MINUTE_MS).take_while(move |time| *time >= from)
}
