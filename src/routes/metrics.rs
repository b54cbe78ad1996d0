//! `/metrics`, for Prometheus. No label comes from outside, so the number of series is bounded.

use std::time::Duration;

use actix_web::{HttpResponse, http::StatusCode};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::Histogram,
    },
    registry::Registry,
};
use sentinel_actors::{AdapterView, BreakerState, Tree};

use super::{Problem, Shared, auth::Caller};

const SECONDS: [f64; 10] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 20.0];

type Labels<const N: usize> = [(&'static str, String); N];

/// The requests that this node has answered.
pub struct Traffic {
    replies: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
}

impl Default for Traffic {
    fn default() -> Self {
        Self { replies: Family::default(), durations: Family::new_with_constructor(|| Histogram::new(SECONDS)) }
    }
}

impl Traffic {
    pub(super) fn record(&self, route: Option<String>, status: StatusCode, took: Duration) {
        let route = ("route", route.unwrap_or_else(|| "none".into()));
        self.replies.get_or_create(&[route.clone(), ("status", status.as_str().into())]).inc();
        self.durations.get_or_create(&[route]).observe(took.as_secs_f64());
    }
}

pub async fn metrics(_: Caller, service: Shared) -> Result<HttpResponse, Problem> {
    let (tree, mut registry) = (service.runtime.tree().await, Registry::with_prefix("sentinel"));
    registry.register("http_requests", "Requests answered", service.traffic.replies.clone());
    registry.register("http_request_duration_seconds", "Time to answer a request", service.traffic.durations.clone());
    of_the_node(&tree, &mut registry);
    of_adapters(&tree.own.adapters, registry.sub_registry_with_prefix("adapter"));

    let mut text = String::new();
    encode(&mut text, &registry).map_err(Problem::failed)?;
    Ok(HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text))
}

fn of_the_node(tree: &Tree, registry: &mut Registry) {
    let live_nodes = tree.nodes.iter().filter(|node| node.live).count();
    for (name, help, value) in [
        (
            "investigations_running",
            "Investigations that have an actor on this node",
            Some(tree.own.investigations.len()),
        ),
        ("investigations_capacity", "Places on this node", Some(tree.own.capacity)),
        ("investigations_active", "Running or waiting for a place, on any node", tree.active.map(|it| it as usize)),
        ("node_mailbox_depth", "Messages waiting for the Node", Some(tree.own.mailbox)),
        ("store_up", "Whether the store can be read", Some(tree.active.is_some().into())),
        ("store_queued_writes", "Writes waiting for the store", Some(tree.own.queued_writes)),
        ("redis_up", "Whether Redis is connected", tree.own.redis.as_ref().map(|state| (state == "connected").into())),
        ("nodes_live", "Nodes that hold a lease", Some(live_nodes).filter(|_| !tree.nodes.is_empty())),
    ] {
        if let Some(value) = value {
            registry.register(name, help, ConstGauge::new(value as i64));
        }
    }
    registry.register("actor_restarts", "Restarts of a child that crashed", ConstCounter::new(tree.own.restarts));
    let milestones = Family::<Labels<1>, Counter>::default();
    for (name, count) in &tree.milestones {
        milestones.get_or_create(&[("milestone", (*name).into())]).inc_by(*count);
    }
    registry.register("milestones", "Steps of Investigations that were committed on this node", milestones);
}

fn of_adapters(adapters: &[AdapterView], registry: &mut Registry) {
    type Reading = fn(&AdapterView) -> f64;
    type Cell = std::sync::atomic::AtomicU64;

    let label = |adapter: &AdapterView| [("endpoint", adapter.endpoint.clone())];
    let counters: [(_, _, Reading); 4] = [
        ("attempts", "Requests sent, retries included", |it| it.attempts as f64),
        ("shared_reads", "Reads answered by another caller's request", |it| it.shared_reads as f64),
        ("limiter_waits", "Requests held back by the rate limit", |it| it.limiter_waits as f64),
        ("limiter_wait_seconds", "Time for which they were held back", |it| it.limiter_wait_seconds),
    ];
    for (name, help, reading) in counters {
        let family = Family::<Labels<1>, Counter<f64, Cell>>::default();
        for adapter in adapters {
            family.get_or_create(&label(adapter)).inc_by(reading(adapter));
        }
        registry.register(name, help, family);
    }
    let gauges: [(_, _, Reading); 2] = [
        ("requests", "Requests waiting or under way", |it| it.requests as f64),
        ("breaker_open", "Whether a breaker refuses requests", |it| {
            [it.breaker, it.reserved_breaker].iter().any(|state| *state != BreakerState::Closed).into()
        }),
    ];
    for (name, help, reading) in gauges {
        let family = Family::<Labels<1>, Gauge<f64, Cell>>::default();
        for adapter in adapters {
            family.get_or_create(&label(adapter)).inc_by(reading(adapter));
        }
        registry.register(name, help, family);
    }
}
