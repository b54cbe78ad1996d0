use sentinel_domain::{conclusion::CauseKind::*, finding::Proof::*};
use serde_json::json;

use super::*;

#[test]
fn an_ingress_must_name_a_service_and_one_of_its_ports() {
    let ingress = |name, port| {
        let path = json!({"backend": {"service": {"name": name, "port": port}}});
        shop().add("Ingress", "edge", json!({"spec": {"rules": [{"http": {"paths": [path]}}]}}))
    };
    let fix = ingress("orders", json!({"number": 81})).shows("orders", IngressBackendMismatch, Shown);
    assert_eq!(fix, "In Ingress edge, change the port of backend orders to 80.");
    ingress("orders", json!({"name": "http"})).shows("orders", IngressBackendMismatch, Shown);
    ingress("order", json!({"number": 80})).shows("orders", IngressBackendMismatch, Shown);
    ingress("retired", json!({"number": 80})).shows("edge", IngressBackendMismatch, Indicated);
    ingress("web", json!({"number": 3000})).without("Service", "web").shows("web", MissingService, Shown);
    ingress("orders", json!({"number": 80})).is_well();
    ingress("redirect", json!({"name": "use-annotation"})).is_well();
}

#[test]
fn an_http_route_is_judged_only_by_the_services_that_it_uses() {
    let route = |backend| shop().add("HTTPRoute", "edge", json!({"spec": {"rules": [{"backendRefs": [backend]}]}}));
    route(json!({"name": "orders", "port": 81})).shows("orders", GatewayRouteMismatch, Shown);
    route(json!({"name": "orders", "port": 80})).is_well();
    route(json!({"name": "orders", "port": 81, "weight": 0})).is_well();
    route(json!({"name": "orders", "port": 81, "namespace": "unread"})).is_well();
    route(json!({"name": "bucket", "kind": "Backend"})).is_well();
}

#[test]
fn a_mesh_route_needs_its_host_its_port_and_a_subset_with_pods() {
    let route = |destination| {
        let subsets = json!([{"name": "v1", "labels": {"app": "orders"}}, {"name": "v2", "labels": {"version": "2"}}]);
        let rule = json!({"spec": {"host": "orders.shop.svc.cluster.local", "subsets": subsets}});
        let route = json!({"spec": {"http": [{"route": [{"destination": destination}]}]}});
        shop().add("DestinationRule", "orders", rule).add("VirtualService", "orders", route)
    };
    for wrong in [
        json!({"host": "order"}),
        json!({"host": "orders", "port": {"number": 81}}),
        json!({"host": "orders", "subset": "v2"}),
        json!({"host": "orders", "subset": "v3"}),
    ] {
        route(wrong).shows("orders", MeshRouteMismatch, Shown);
    }
    route(json!({"host": "orders", "subset": "v1"})).is_well();
    route(json!({"host": "api.example.com", "subset": "v3"})).is_well();
    route(json!({"host": "orders", "subset": "v3"})).hiding("DestinationRule").is_well();
}
