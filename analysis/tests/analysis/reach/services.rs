use sentinel_domain::{conclusion::CauseKind::*, finding::Proof::*};
use serde_json::json;

use super::*;

fn probed(shop: Shop, port: u16) -> Shop {
    shop.spec("orders", "containers/0/readinessProbe", json!({"tcpSocket": {"port": port}}))
}

/// `store` as a StatefulSet whose operator labels its pod with a role, and a Service for the leader.
fn with_roles(role: &str) -> Shop {
    let leader = json!({"spec": {"selector": {"app": "store", "role": "leader"}, "ports": [{"port": 3306}]}});
    let shop = shop().set("Deployment", "store", "kind", json!("StatefulSet")).add("Service", "store-leader", leader);
    shop.set("Pod", "store", "metadata/labels/role", json!(role))
}

#[test]
fn a_selector_that_misses_its_namesake_is_shown_unless_there_is_no_pod_to_miss() {
    let wrong = shop().service("orders", "selector/app", json!("other"));
    assert_eq!(
        wrong.shows("orders", ServiceSelectorMismatch, Shown),
        "Set spec.selector of Service orders to app=orders."
    );
    wrong.clone().set("Deployment", "orders", "kind", json!("StatefulSet")).shows(
        "orders",
        ServiceSelectorMismatch,
        Shown,
    );
    wrong.without("Pod", "orders").is_well();
}

#[test]
fn a_misspelt_selector_is_a_fault_and_a_role_that_no_pod_has_is_not() {
    let renamed = || shop().env("web", &[]).set("Service", "orders", "metadata/name", json!("checkout"));
    renamed().service("checkout", "selector/app", json!("payments")).is_well();
    renamed().service("checkout", "selector/app", json!("ordres")).shows("orders", ServiceSelectorMismatch, Indicated);
    with_roles("follower").is_well();
}

#[test]
fn a_selector_for_another_services_pods_blames_the_namesake_and_a_canary_is_no_fault() {
    shop().service("orders", "selector/app", json!("web")).shows("orders", ServiceSelectorMismatch, Indicated);
    shop().app("next", 80, 8080).without("Service", "next").service("orders", "selector/app", json!("next")).is_well();
}

#[test]
fn a_service_that_lost_its_selector_is_a_fault_unless_it_has_endpoints_of_its_own() {
    let bare = |subsets| {
        shop().service("orders", "selector", json!(null)).add("Endpoints", "orders", json!({"subsets": subsets}))
    };
    bare(json!([])).shows("orders", ServiceSelectorMismatch, Indicated);
    bare(json!([{"addresses": [{"ip": "10.9.9.9"}]}])).is_well();
}

#[test]
fn a_target_port_is_wrong_unless_something_says_that_the_pod_listens_there() {
    let wrong = || shop().service("orders", "ports/0/targetPort", json!(8081));
    assert!(wrong().shows("orders", ServicePortMappingMismatch, Indicated).ends_with("to 8080."));
    shop().service("orders", "ports/0/targetPort", json!("http")).shows("orders", ServicePortMappingMismatch, Shown);
    let same_number = wrong().service("orders", "ports/0/port", json!(8080)).env("web", &[]);
    probed(same_number, 8080).shows("orders", ServicePortMappingMismatch, Shown);
    probed(wrong(), 8081).is_well();
    wrong().env("orders", &[("PORT", "8081")]).is_well();
    wrong().env("orders", &[("NGINX_PORT", "8081")]).is_well();
    wrong().service("orders", "clusterIP", json!("None")).is_well();
    let sidecar = json!([{"name": "app"}, {"name": "istio-proxy", "ports": [{"containerPort": 15090}]}]);
    wrong().spec("orders", "containers", sidecar).is_well();
}

#[test]
fn one_of_several_ports_matters_only_if_it_is_dialled() {
    let ports = json!([{"port": 80, "targetPort": 8080}, {"port": 90, "targetPort": 9090}]);
    let spare = shop().service("orders", "ports", ports);
    spare.is_well();
    spare.env("web", &[("ORDERS_ADDR", "orders:90")]).shows("orders", ServicePortMappingMismatch, Indicated);
}

#[test]
fn a_protocol_is_shown_wrong_only_where_the_pod_is_seen_to_speak_tcp() {
    let udp = || shop().service("orders", "ports/0/protocol", json!("UDP"));
    probed(udp(), 8080).shows("orders", ServiceProtocolMismatch, Shown);
    udp().shows("orders", ServiceProtocolMismatch, Indicated);
    udp().spec("orders", "containers/0/ports/0/protocol", json!("UDP")).is_well();
}

#[test]
fn a_service_whose_port_moved_from_under_its_callers_is_to_blame() {
    let moved = || shop().service("orders", "ports/0/port", json!(81));
    assert!(
        moved().edited("Service", "orders").shows("orders", ServicePortMappingMismatch, Indicated).ends_with("to 80.")
    );
    moved().shows("web", ServiceEnvVarAddressMismatch, Indicated);
    let both = |address| shop().app("jobs", 81, 81).env("web", &[("A", "orders:8080")]).env("jobs", &[("A", address)]);
    both("orders:8080").shows("orders", ServicePortMappingMismatch, Indicated);
    both("orders:80").shows("web", ServiceEnvVarAddressMismatch, Indicated);
}

#[test]
fn a_called_workload_without_a_service_lacks_one_and_a_worker_does_not() {
    let gone = || shop().without("Service", "orders");
    assert!(gone().shows("orders", MissingService, Indicated).starts_with("Create Service orders"));
    gone().hiding("Ingress, Service").is_well();
    gone().env("web", &[]).is_well();
    let many = ["aa", "bb", "cc"].iter().fold(gone().env("web", &[]), |shop, name| shop.app(name, 80, 80));
    many.shows("orders", MissingService, Hinted);
}

#[test]
fn a_full_quota_explains_a_missing_service_but_not_one_of_another_name() {
    let quota = || json!({"status": {"hard": {"services": "2"}, "used": {"services": "2"}}});
    let refused = shop().without("Service", "orders").add("ResourceQuota", "q", quota()).faults();
    assert_eq!((refused.len(), refused[0].kind, refused[0].proof), (1, NamespaceServiceQuotaExceeded, Shown));
    shop().set("Service", "web", "metadata/name", json!("front")).add("ResourceQuota", "q", quota()).is_well();
}

#[test]
fn endpoints_that_lag_long_behind_a_ready_pod_are_a_fault() {
    let slice = |ready| {
        let labels = json!({"kubernetes.io/service-name": "orders"});
        let body = json!({"metadata": {"labels": labels}, "endpoints": [{"conditions": {"ready": ready}}]});
        shop().add("EndpointSlice", "orders-x", body)
    };
    slice(false).shows("orders", ServiceEndpointsMissing, Indicated);
    slice(false).set("Pod", "orders", "status/conditions/0/lastTransitionTime", json!(at(-1))).is_well();
    slice(true).is_well();
}

#[test]
fn a_role_that_is_called_and_that_no_pod_has_leaves_no_endpoint() {
    let called = |role| with_roles(role).env("orders", &[("DB_HOST", "store-leader")]);
    called("follower").shows("store", ServiceEndpointsMissing, Indicated);
    called("leader").is_well();
}

#[test]
fn a_local_traffic_policy_fails_a_caller_on_another_node() {
    let local = || shop().service("orders", "internalTrafficPolicy", json!("Local"));
    local().spec("web", "nodeName", json!("n2")).shows("orders", ServiceTrafficPolicyMismatch, Indicated);
    local().spec("store", "nodeName", json!("n2")).is_well();
}

#[test]
fn an_alias_of_a_cluster_name_must_name_a_service() {
    let alias = |name| {
        let service = json!({"spec": {"type": "ExternalName", "externalName": name}});
        shop().add("Service", "billing", service).env("web", &[("BILLING_URL", "http://billing:81")])
    };
    for name in ["gone.shop.svc.cluster.local", "10.0.0.1", "billing.shop.svc.cluster.local"] {
        alias(name).shows("billing", ServiceExternalNameUnresolvable, Indicated);
    }
    for name in ["orders.shop.svc.cluster.local", "billing.other.svc.cluster.local", "billing.example.com"] {
        alias(name).is_well();
    }
}

#[test]
fn an_extra_service_that_leads_nowhere_is_a_hint_unless_it_is_dialled() {
    let spec = json!({"spec": {"selector": {"app": "orders"}, "ports": [{"port": 9100, "targetPort": 9100}]}});
    let extra = shop().add("Service", "orders-stats", spec);
    extra.shows("orders", ServicePortMappingMismatch, Hinted);
    extra.env("web", &[("ORDERS_ADDR", "orders-stats:9100")]).shows("orders", ServicePortMappingMismatch, Indicated);
}
