use sentinel_domain::{conclusion::CauseKind::*, finding::Proof::*};
use serde_json::json;

use super::*;

fn policy(shop: Shop, name: &str, app: &str, way: &str, rules: Value) -> Shop {
    let spec = json!({"podSelector": {"matchLabels": {"app": app}}, "policyTypes": [way], way.to_lowercase(): rules});
    shop.add("NetworkPolicy", name, json!({"spec": spec}))
}

fn pods(app: &str) -> Value {
    json!({"podSelector": {"matchLabels": {"app": app}}})
}

fn named(namespace: &str) -> Value {
    json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}})
}

#[test]
fn ingress_is_judged_by_peer_and_by_the_pods_port() {
    let admitting = |rules| policy(shop(), "in", "orders", "Ingress", rules);
    for closed in [
        json!([]),
        json!([{"from": [pods("store")]}]),
        json!([{"from": [named("other")]}]),
        json!([{"from": [pods("web")], "ports": [{"port": 80}]}]),
        json!([{"ports": [{"port": 8080, "protocol": "UDP"}]}]),
        json!([{"from": [{"ipBlock": {"cidr": "10.0.0.0/8", "except": ["10.1.0.0/16"]}}]}]),
    ] {
        admitting(closed).shows("orders", NetworkPolicyIngressBlocked, Indicated);
    }
    for open in [
        json!([{}]),
        json!([{"from": [pods("web")], "ports": [{"port": 8000, "endPort": 9000}]}]),
        json!([{"from": [named("shop")]}]),
        json!([{"from": [{"namespaceSelector": {"matchLabels": {"team": "unseen"}}}]}]),
        json!([{"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}]),
    ] {
        admitting(open).is_well();
    }
    policy(admitting(json!([])), "also", "orders", "Ingress", json!([{"from": [pods("web")]}])).is_well();
    admitting(json!([])).hiding("ConfigMap, NetworkPolicy").is_well();
}

#[test]
fn a_service_with_no_known_caller_is_shut_only_if_nobody_could_call_it() {
    let admitting = |peer| policy(shop(), "in", "store", "Ingress", json!([{"from": [peer]}]));
    admitting(pods("nobody")).shows("store", NetworkPolicyIngressBlocked, Indicated);
    admitting(pods("orders")).is_well();
    admitting(named("other")).is_well();
}

#[test]
fn egress_needs_both_the_dns_and_the_callee() {
    let letting = |rules| policy(shop(), "out", "web", "Egress", rules);
    let (dns, orders) = (json!({"ports": [{"port": 53, "protocol": "UDP"}]}), json!({"to": [pods("orders")]}));
    assert!(letting(json!([orders])).shows("web", NetworkPolicyEgressBlocked, Indicated).contains("port 53"));
    assert!(letting(json!([dns])).shows("web", NetworkPolicyEgressBlocked, Indicated).contains("port 8080"));
    letting(json!([dns, orders])).is_well();
    letting(json!([{"to": [named("kube-system")]}, orders])).is_well();
}

#[test]
fn a_policy_that_shuts_a_whole_namespace_is_the_namespaces_fault() {
    let faults = shop().add("NetworkPolicy", "deny", json!({"spec": {"podSelector": {}}})).faults();
    assert!(faults.len() == 3 && faults.iter().all(|it| it.subject == Subject::Namespace("shop".into())), "{faults:?}");
}
