//! Monitors, synthetic tests, objectives, a CDN's counts and queues.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use futures_util::future::join_all;
use sentinel_domain::{
    ServiceName, Window,
    evidence::{GapReason, Shortfall},
    observation::{AlertRule, EdgeRequests, Objective, Panel, Queue, Reading, RuleState, UptimeCheck, UptimeRun},
};
use serde_json::{Value, json};
use tokio::join;

use super::{
    Datadog,
    dashboards::{self, names_another_env},
    dialect::words,
    listing::{List, gathered, tags, text},
    search::{self, Meta, text_of, time_of},
    timeseries::step,
};
use crate::{
    fields::items,
    http::Call,
    source::{Answer, Freshness, MonitorSource},
};

/// The most tests, and the most objectives, whose history is read.
const MOST_HISTORIES: usize = 10;
/// The most runs that Datadog gives of one test.
const MOST_RUNS: usize = 150;
const CDNS: &str = "source:(cloudfront OR cloudflare OR fastly OR akamai)";
/// A metric of waiting messages, the tag that has the consumer's name, and the tag that has the queue's.
const QUEUES: [(&str, &str, &str); 4] = [
    ("data_streams.kafka.lag_messages", "consumer_group", "topic"),
    ("kafka.consumer_lag", "consumer_group", "topic"),
    ("aws.sqs.approximate_number_of_messages_visible", "service", "queuename"),
    ("rabbitmq.queue.messages", "service", "rabbitmq_queue"),
];

#[derive(serde::Deserialize)]
struct Counts {
    data: Value,
    meta: Option<Meta>,
}

#[async_trait]
impl MonitorSource for Datadog {
    /// A monitor is the service's by its own tags or by the scope of its query.
    async fn alert_rules(&self, service: &ServiceName) -> Answer<Reading<AlertRule>> {
        let (scope, tag) = self.one(service)?;
        let by = |key| {
            let call = Call::get(["api", "v1", "monitor"]).query(key, format!("service:{tag}"));
            List::MONITORS.read(&self.monitors, call.query("with_downtimes", true))
        };
        let (tagged, scoped) = join!(by("monitor_tags"), by("tags"));
        let (tagged, scoped) = (tagged?, scoped?);
        let monitors: BTreeMap<_, _> = tagged.iter().chain(scoped.iter()).map(|it| (it["id"].as_u64(), it)).collect();
        let here = |it: &&Value| scope.admits(&tags(it)) && !names_another_env(&text(&it["query"]), &scope.env);
        let rules = monitors.into_values().filter(here).map(rule);
        Ok(Reading { truncated: tagged.truncated || scoped.truncated, ..rules.collect() })
    }

    async fn uptime_checks(&self, service: &ServiceName, window: Window) -> Answer<Reading<UptimeCheck>> {
        let (scope, tag) = self.one(service)?;
        let mut tests = List::TESTS.read(&self.synthetics, Call::get(["api", "v1", "synthetics", "tests"])).await?;
        tests.items.retain(|test| {
            let is_running = test["status"] != "paused" && (test["type"] == "api" || test["type"] == "browser");
            is_running && tags(test).has("service", &tag) && scope.admits(&tags(test))
        });
        let checks = join_all(tests.iter().take(MOST_HISTORIES).map(|test| self.runs(test, window))).await;
        let mut reading = gathered("a synthetic test", checks)?;
        reading.truncated |= tests.truncated || tests.items.len() > MOST_HISTORIES;
        Ok(reading)
    }

    async fn objectives(&self, service: &ServiceName, window: Window) -> Answer<Reading<Objective>> {
        let (scope, tag) = self.one(service)?;
        let call = Call::get(["api", "v1", "slo"]).query("tags_query", format!("service:{tag}"));
        let mut listed = List::OBJECTIVES.read(&self.objectives, call).await?;
        listed.items.retain(|it| scope.admits(&tags(it)) && !names_another_env(&it["query"].to_string(), &scope.env));
        let histories = join_all(listed.iter().take(MOST_HISTORIES).map(|it| self.history(it, window))).await;
        let mut reading = gathered("an objective", histories)?;
        reading.truncated |= listed.truncated || listed.items.len() > MOST_HISTORIES;
        Ok(reading)
    }

    async fn panels(&self, service: &ServiceName, window: Window) -> Answer<Reading<Panel>> {
        dashboards::panels(self, service, window).await
    }

    async fn edge_requests(&self, service: &ServiceName, window: Window) -> Answer<Reading<EdgeRequests>> {
        let interval = format!("{}m", step(window).num_minutes());
        let body = json!({
            "compute": [{"aggregation": "count", "type": "timeseries", "interval": interval}],
            "filter": search::filter(&format!("{} {CDNS}", self.scope(Some(service))?.search()), window),
            "group_by": [{"facet": "@http.status_code", "limit": 25}],
        });
        let call = Call::post(["api", "v2", "logs", "analytics", "aggregate"]).json(&body);
        let Counts { data, meta } = &self.log_counts.json::<Counts>(call).await?.body;
        let mut counts = Vec::new();
        for bucket in items(&data["buckets"]) {
            let Some(status) = text_of(&bucket["by"]["@http.status_code"]).and_then(|it| it.parse().ok()) else {
                continue;
            };
            counts.extend(items(&bucket["computes"]["c0"]).filter_map(|point| {
                Some(EdgeRequests { time: time_of(&point["time"])?, status, count: point["value"].as_f64()? as u64 })
            }));
        }
        counts.sort_by_key(|it| (it.time, it.status));
        let gap = meta.as_ref().map_or(Ok(None), |meta| meta.shortfall(counts.is_empty()))?;
        Ok(Reading { gaps: Vec::from_iter(gap), ..Reading::from_iter(counts) })
    }

    async fn queues(&self, service: &ServiceName, window: Window) -> Answer<Reading<Queue>> {
        let (scope, tag) = self.one(service)?;
        let env = &scope.env;
        let queries =
            QUEUES.map(|(metric, owner, name)| format!("sum:{metric}{{env:{env} AND {owner}:{tag}}} by {{{name}}}"));
        let mut lines = self.lines_of(&queries, window, Freshness::Shared).await?;
        lines.sort_by_key(|line| line.query);
        // Two integrations may report one topic.
        let mut queues = BTreeMap::new();
        for line in &lines {
            if let Some(name) = line.tags.value(QUEUES[line.query].2) {
                queues.entry(name).or_insert_with(|| Queue { name: name.to_owned(), samples: line.samples() });
            }
        }
        Ok(queues.into_values().collect())
    }
}

impl Datadog {
    async fn runs(&self, test: &Value, window: Window) -> Answer<Reading<UptimeCheck>> {
        let id = text(&test["public_id"]);
        let kind = (test["type"] == "browser").then_some("browser");
        let call = Call::get(["api", "v1", "synthetics", "tests"].into_iter().chain(kind).chain([&*id, "results"]))
            .query("from_ts", window.start.timestamp_millis())
            .query("to_ts", window.end.timestamp_millis());
        let reply = self.synthetics.json::<Value>(call).await?;
        let results = || items(&reply.body["results"]);
        let run = |it: &Value| {
            Some(UptimeRun { time: time_of(&it["check_time"])?, passed: it["result"]["passed"].as_bool()? })
        };
        let mut runs: Vec<UptimeRun> = results().filter_map(run).filter(|run| window.contains(run.time)).collect();
        runs.sort_by_key(|run| run.time);
        let check = UptimeCheck { name: text(&test["name"]), runs };
        Ok(Reading { truncated: results().count() >= MOST_RUNS, ..Reading::from_iter([check]) })
    }

    async fn history(&self, objective: &Value, window: Window) -> Answer<Reading<Objective>> {
        let name = text(&objective["name"]);
        let unreadable = |why: &str| Shortfall::new(GapReason::Unreadable, format!("the objective {name}: {why}"));
        let Some(target) = objective["target_threshold"].as_f64().or(objective["thresholds"][0]["target"].as_f64())
        else {
            return Ok(Reading::lacking(unreadable("it has no target")));
        };
        let call = Call::get(["api", "v1", "slo", &text(&objective["id"]), "history"])
            .query("from_ts", window.start.timestamp())
            .query("to_ts", window.end.timestamp());
        let reply = self.objectives.json::<Value>(call).await?;
        let overall = &reply.body["data"]["overall"];
        let error = words(&overall["errors"]);
        let attained = overall["sli_value"].as_f64().filter(|_| error.is_none()).map(|percent| percent / 100.0);
        let gaps = Vec::from_iter(error.as_deref().map(unreadable));
        let items = vec![Arc::new(Objective { name, target: target / 100.0, attained })];
        Ok(Reading { items, truncated: false, newest: None, gaps })
    }
}

fn rule(monitor: &Value) -> AlertRule {
    let is_silenced = monitor["options"]["silenced"].as_object().is_some_and(|scopes| !scopes.is_empty());
    AlertRule {
        name: text(&monitor["name"]),
        query: text(&monitor["query"]),
        state: match monitor["overall_state"].as_str() {
            Some("OK") => RuleState::Ok,
            Some("Warn") => RuleState::Warning,
            Some("Alert") => RuleState::Alerting,
            Some("No Data") => RuleState::NoData,
            _ => RuleState::Unknown,
        },
        changed_at: time_of(&monitor["overall_state_modified"]),
        muted: is_silenced || items(&monitor["matching_downtimes"]).next().is_some(),
    }
}
