use sentinel_domain::{
    conclusion::CauseKind::*,
    finding::Proof::*,
    observation::{Observation, Observed},
};
use serde_json::json;

use super::*;

fn calling(address: &str) -> Shop {
    shop().env("web", &[("ORDERS_URL", address)])
}

#[test]
fn an_address_must_name_a_service_its_namespace_its_domain_and_its_port() {
    for wrong in [
        "order:80",
        "http://orders:8080/api",
        "10.96.0.2:81",
        "orders.shopp:80",
        "orders.shops.svc.cluster.local:80",
        "orders.svc.cluster.local:80",
        "orders.shop.cluster.local:80",
        "orders.shop.svc.cluster.locl:80",
        "orders:80,orderss:80",
    ] {
        calling(wrong).shows("web", ServiceEnvVarAddressMismatch, Indicated);
    }
    for right in [
        "http://orders/api",
        "orders.shop:80",
        "orders.shop.svc:80",
        "orders.shop.svc.cluster.local.:80",
        "orders.shop.svc.corp.example:81",
        "https://orders.example.com",
        "ledger.bank.svc.cluster.local:81",
        "localhost:81",
    ] {
        calling(right).is_well();
    }
    assert_eq!(
        calling("order:80").faults()[0].fix.as_deref(),
        Some("In Deployment web, change the host of ORDERS_URL to orders.")
    );
}

#[test]
fn an_address_that_may_be_meant_is_only_a_hint() {
    for odd in ["assistant:80", "orders.other.svc.cluster.local:80", "https://orders"] {
        calling(odd).shows("web", ServiceEnvVarAddressMismatch, Hinted);
    }
    shop()
        .env("web", &[("LOGIN", "admin:1234"), ("OTEL_ENDPOINT", "http://order:80"), ("NO_PROXY", "orders:81")])
        .is_well();
    calling("order:80").set("Deployment", "web", "spec/replicas", json!(0)).is_well();
}

#[test]
fn a_host_and_a_port_are_read_together_from_wherever_they_come() {
    let pair = |port| shop().env("web", &[("ORDERS_HOST", "orders"), ("ORDERS_PORT", port), ("PORT", "3000")]);
    assert!(pair("81").shows("web", ServiceEnvVarAddressMismatch, Indicated).ends_with("port of ORDERS_PORT to 80."));
    pair("80").is_well();
    shop().env("web", &[("H", "orders"), ("URL", "http://$(H):81")]).shows(
        "web",
        ServiceEnvVarAddressMismatch,
        Indicated,
    );
    shop().env("web", &[("URL", "http://$(UNSEEN):81")]).is_well();

    let from_map = sharing(shop().env("web", &[]), &["web"]);
    assert!(from_map.shows("web", ServiceEnvVarAddressMismatch, Indicated).starts_with("In ConfigMap common"));
    from_map.env("web", &[("ORDERS_ADDR", "orders:80")]).is_well();
}

fn sharing(shop: Shop, readers: &[&str]) -> Shop {
    let shop = shop.add("ConfigMap", "common", json!({"data": {"ORDERS_ADDR": "order:80"}}));
    readers
        .iter()
        .fold(shop, |shop, it| shop.spec(it, "containers/0/envFrom", json!([{"configMapRef": {"name": "common"}}])))
}

#[test]
fn a_config_map_that_misleads_many_is_the_namespaces_fault() {
    let faults = sharing(shop().env("web", &[]).app("jobs", 81, 81), &["web", "jobs", "store"]).faults();
    assert!(faults.len() == 3 && faults.iter().all(|it| it.subject == Subject::Namespace("shop".into())), "{faults:?}");
}

#[test]
fn arguments_and_mounted_files_hold_addresses_too() {
    let with = |args| shop().spec("web", "containers/0/args", args);
    with(json!(["--orders-addr=order:80"])).shows("web", ConfigAddressMismatch, Indicated);
    with(json!(["--orders-host", "orders", "--orders-port", "81"])).shows("web", ConfigAddressMismatch, Indicated);
    with(json!(["--listen-addr=orders:81"])).is_well();
    shop().mounting("web", "orders:\n  url: http://orders:81/v1").shows("web", ConfigAddressMismatch, Indicated);
    shop().mounting("web", "# url: http://orders:81\nurl: ${URL:http://orders:81}").is_well();
    shop().mounting("web", "url: http://orders:81").spec("web", "containers/0/volumeMounts", json!([])).is_well();
}

#[test]
fn a_proxys_route_must_lead_to_a_services_port() {
    for route in [
        "location /api { proxy_pass http://TARGET; }",
        "upstream back {\n  server TARGET weight=2;\n}\nlocation / {\n  proxy_pass http://back;\n}",
        "backend orders\n  server one TARGET check",
        "routes:\n- id: orders\n  uri: http://TARGET\n  predicates:\n  - Path=/api/**",
    ] {
        let proxy = |target| shop().mounting("web", &route.replace("TARGET", target));
        for wrong in ["orders:8080", "order:80", "nowhere:80"] {
            proxy(wrong).shows("web", ProxyRouteMismatch, Indicated);
        }
        proxy("orders:80").is_well();
    }
    let envoy = |port| shop().mounting("web", &format!("socket_address:\n  address: orders\n  port_value: {port}"));
    envoy(81).shows("web", ProxyRouteMismatch, Indicated);
    envoy(80).is_well();
    shop()
        .mounting("web", "proxy_pass http://$target;\nserver spare:80 backup;\nuri: lb://unlisted # predicates")
        .is_well();
}

#[test]
fn a_capture_keeps_the_addresses_that_the_rules_read_and_nothing_beside_them() {
    for broken in [
        calling("http://u:hunter2@orders.shops.svc.cluster.local:80/hunter2"),
        shop().env("orders", &[("DB_HOST", "store"), ("DB_PORT", "3307"), ("DB_PASSWORD", "hunter2")]),
        shop().mounting("web", "set $key hunter2;\nproxy_pass http://orders:81/hunter2;\nurl: http://hunter2:80"),
        shop().spec("web", "containers/0/args", json!(["--orders-addr=order:80", "--key=hunter2"])),
        sharing(shop().env("web", &[]), &["web"]),
    ] {
        let mut all = broken.objects.iter().cloned().map(KubeObject).map(Observation::of).collect();
        sentinel_analysis::export::redact(&mut [&mut all]);
        let objects: Vec<_> = all.iter().filter_map(KubeObject::within).map(|it| it.0.clone()).collect();
        assert!(!format!("{objects:?}").contains("hunter2"));
        assert_eq!((broken.faults().len(), Shop { objects, hidden: None }.faults()), (1, broken.faults()));
    }
}
