//! A small shop on real services, in which to cause an incident. Only PagerDuty, GitHub and Slack are stand-ins.
//!
//! ```text
//! customers → storefront → orders → PostgreSQL        Kubernetes says which release `orders` runs
//! Prometheus scrapes both → Alertmanager → SENTINEL   Jaeger gets their spans
//! ```

#![allow(clippy::unwrap_used, reason = "the lab stops at once if a part of it breaks")]

mod monitoring;
mod sentinel;
mod shop;

use std::{path::Path, thread::sleep, time::Duration};

use sentinel_services::{
    Alertmanager, Jaeger, Postgres, Prometheus,
    kubernetes::{Namespace, deployment},
    process::{eventually, free_address},
};
use sentinel_stand_ins::{Story, github::GitHub, pagerduty::PagerDuty, slack::Slack};
use serde_json::{Value, json};

use self::shop::Shop;
pub use self::{sentinel::Sentinel, shop::Release};

/// The service whose latency Prometheus alerts on. It calls [`ORDERS`].
pub const STOREFRONT: &str = "storefront";
pub const ORDERS: &str = "orders";
/// The client that locks the table.
pub const EXPORT: &str = "nightly-export";

/// Enough samples of a healthy shop to compare a fault with.
pub const HEALTHY_HISTORY: Duration = Duration::from_secs(150);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// A release looks orders up by a column that has no index.
    BadDeploy,
    /// Just after a harmless release, another client locks the table.
    LockedTable,
}

/// Its parts stop in the order of the fields, the clients first.
pub struct Lab {
    pub sentinel: Sentinel,
    pub prometheus: Prometheus,
    pub alertmanager: Alertmanager,
    shop: Shop,
    pub jaeger: Jaeger,
    pub postgres: Postgres,
    pub namespace: Namespace,
    pub accounts: Accounts,
}

pub struct Accounts {
    pub pagerduty: PagerDuty,
    pub github: GitHub,
    pub slack: Slack,
}

impl Lab {
    /// Starts everything, with `binary` serving in `live` mode, and returns once the shop has a healthy history.
    /// `SENTINEL_TEST_CLUSTER` names the control plane.
    pub fn start(binary: &Path) -> Self {
        let (postgres, jaeger, namespace) = (Postgres::start(), Jaeger::start(), Namespace::create());
        namespace.allow_rollback_of(&[ORDERS]);
        shop::stock(&postgres);
        namespace.deploy(&[workload(STOREFRONT, "v3.2.0"), workload(ORDERS, Release::First.tag())]);
        let shop = Shop::open(&postgres, &jaeger, &namespace);

        let address = free_address();
        let alertmanager =
            Alertmanager::notifying(&format!("http://{address}/webhooks/alertmanager"), sentinel::ALERT_TOKEN);
        let prometheus = monitoring::watch(&shop, &namespace, &alertmanager);
        let story = Story::in_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/story"));
        let accounts = Accounts {
            pagerduty: PagerDuty::start(&story),
            github: GitHub::start(&story),
            slack: Slack::start(&story),
        };
        let sources =
            sentinel::Sources { prometheus: &prometheus, jaeger: &jaeger, postgres: &postgres, namespace: &namespace };
        let sentinel = Sentinel::serve(binary, &address, &sources, &accounts);
        sleep(HEALTHY_HISTORY);
        Self { sentinel, prometheus, alertmanager, shop, jaeger, postgres, namespace, accounts }
    }

    pub fn cause(&self, fault: Fault) {
        match fault {
            Fault::BadDeploy => self.deploy(Release::ByEmail),
            Fault::LockedTable => {
                self.deploy(Release::Reworded);
                sleep(Duration::from_secs(10));
                shop::lock_orders(&self.postgres);
            }
        }
    }

    fn deploy(&self, release: Release) {
        self.namespace.deploy(&[workload(ORDERS, release.tag())]);
    }

    /// What the running pod of [`ORDERS`] was built from.
    pub fn release(&self) -> Release {
        self.shop.release()
    }

    /// Waits for the Watch that Alertmanager starts, and gives its status once it has an answer.
    pub fn watch(&self) -> Value {
        let first = || self.sentinel.json(&["list"])[0]["id"].as_str().map(str::to_owned);
        let id = eventually("Alertmanager to fire", first);
        eventually("the Watch's answer", || Some(self.sentinel.status(&id)).filter(has_answer))
    }

    /// Raises an Incident on [`STOREFRONT`], as PagerDuty would, and gives its status once it has an answer.
    pub fn page(&self) -> Value {
        let trigger = ["trigger", "--incident", "Q1SHOP", "--title", "The storefront is slow", "--no-follow"];
        let started = self.sentinel.json(&trigger);
        let id = started["investigation_id"].as_str().unwrap();
        let is_answered = |status: &Value| status["kind"] == "incident" && has_answer(status);
        eventually("the Incident's answer", || Some(self.sentinel.status(id)).filter(is_answered))
    }
}

fn has_answer(status: &Value) -> bool {
    status["status"] != "running" || status["next_collection_at"].is_string()
}

fn workload(service: &str, tag: &str) -> Value {
    let container = json!({"name": service, "image": format!("registry.example/shop/{service}:{tag}")});
    deployment(&json!({"metadata": {"labels": {"app": service, "version": tag}}, "spec": {"containers": [container]}}))
}
