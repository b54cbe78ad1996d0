use sentinel_domain::{conclusion::CauseKind::*, finding::Proof::*};
use serde_json::json;

use super::*;

#[test]
fn the_nodes_resolver_does_not_find_a_service() {
    let default = || shop().spec("web", "dnsPolicy", json!("Default"));
    default().shows("web", PodDnsMisconfigured, Shown);
    default().env("web", &[]).shows("web", PodDnsMisconfigured, Indicated);
    default().env("web", &[]).set("Deployment", "web", "kind", json!("DaemonSet")).is_well();

    let on_host = shop().spec("web", "hostNetwork", json!(true));
    assert!(on_host.shows("web", PodDnsMisconfigured, Shown).ends_with("to ClusterFirstWithHostNet."));
    on_host.spec("web", "dnsPolicy", json!("ClusterFirstWithHostNet")).is_well();
}

#[test]
fn a_resolver_of_its_own_needs_the_clusters_server_and_search_path() {
    let config = |server, search| json!({"nameservers": [server], "searches": [search]});
    let own = |server, search| {
        shop().spec("web", "dnsPolicy", json!("None")).spec("web", "dnsConfig", config(server, search))
    };
    own("192.0.2.1", "shop.svc.cluster.local").shows("web", PodDnsMisconfigured, Shown);
    own("10.96.0.10", "example.com").shows("web", PodDnsMisconfigured, Shown);
    own("10.96.0.10", "shop.svc.cluster.local").is_well();
    shop().spec("web", "dnsConfig", config("192.0.2.1", "example.com")).is_well();
}

#[test]
fn a_host_alias_must_not_lead_a_services_name_elsewhere() {
    let alias = |host, ip| shop().spec("web", "hostAliases", json!([{"ip": ip, "hostnames": [host]}]));
    alias("orders", "10.9.9.9").shows("web", PodDnsMisconfigured, Indicated);
    alias("orders", "10.96.0.2").is_well();
    alias("legacy", "10.9.9.9").env("web", &[("LEGACY_URL", "http://legacy")]).is_well();
}

#[test]
fn a_cluster_dns_without_a_ready_pod_is_to_blame_for_those_that_need_it() {
    let labels = json!({"k8s-app": "kube-dns", "app": "coredns"});
    let mut up = shop().app("coredns", 53, 53).set("Deployment", "coredns", "spec/template/metadata/labels", labels);
    for kind in ["Deployment", "Pod", "Service"] {
        up = up.set(kind, "coredns", "metadata/namespace", json!("kube-system"));
    }
    up.is_well();
    let faults = up.without("Pod", "coredns").faults();
    assert!(
        faults.iter().all(|it| it.kind == ClusterDnsUnavailable && it.subject == Subject::Service("coredns".into()))
    );
    assert!(faults.iter().any(|it| it.service == Some("web".into())));
}
