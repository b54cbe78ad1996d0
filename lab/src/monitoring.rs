//! What Prometheus scrapes, and what it alerts on.

use sentinel_services::{Alertmanager, Prometheus, kubernetes::Namespace};
use serde_json::json;

use crate::{ORDERS, STOREFRONT, shop::Shop};

pub fn watch(shop: &Shop, namespace: &Namespace, alertmanager: &Alertmanager) -> Prometheus {
    let job = |service, address| json!({"job_name": service, "static_configs": [{"targets": [address], "labels": {"namespace": namespace.name}}]});
    let configuration = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": [job(STOREFRONT, shop.storefront), job(ORDERS, shop.orders)],
        "rule_files": ["rules.yml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.url.trim_start_matches("http://")]}]}]},
    });
    let buckets = format!(r#"rate(http_server_request_duration_seconds_bucket{{job="{STOREFRONT}"}}[10s])"#);
    let rule = json!({
        "alert": "StorefrontSlow",
        "expr": format!("histogram_quantile(0.5, sum by (le, namespace) ({buckets})) > 0.025"),
        "for": "30s",
        "labels": {"service": STOREFRONT},
        "annotations": {"summary": "The storefront is slow"},
    });
    Prometheus::configured(
        &configuration.to_string(),
        &json!({"groups": [{"name": "shop", "rules": [rule]}]}).to_string(),
    )
}
