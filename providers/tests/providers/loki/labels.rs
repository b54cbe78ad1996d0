//! Which streams are a service's.

use sentinel_domain::catalogue::Entry;
use sentinel_providers::loki::Settings;

use super::*;

#[tokio::test]
async fn the_labels_of_the_usual_collectors_are_found() {
    for (labels, table) in [
        (json!({"service_name": "api", "k8s_pod_name": "p", "job": "other"}), json!({})),
        (json!({"service_name": "unknown_service", "app": "api", "container": "main", "pod": "p"}), json!({})),
        (json!({"container": "api", "pod_name": "p"}), json!({})),
        (json!({"job": "shop/api", "instance": "p"}), json!({})),
        (
            json!({"app": "x", "unit": "api", "pod": "x", "box": "p"}),
            json!({"service_label": "unit", "pod_label": "box"}),
        ),
        (
            json!({"app": "x", "tier": "b1", "pod": "p"}),
            json!({"selectors": {"api": "{ tier =~ `b\\d`, app!=\"y\" }"}}),
        ),
    ] {
        let server = serve([labelled(labels.clone(), "ready")]);
        let loki = connect_with(&server.url(), table, Catalogue::default());
        for question in [about("api", 0, 9), all(0, 9)] {
            let reading = loki.lines(&question).await.unwrap();
            assert_eq!(said(&reading), ["api: ready"], "{labels}");
            assert_eq!(reading.items[0].instance.as_deref(), Some("p"), "{labels}");
        }
    }
}

#[tokio::test]
async fn a_service_that_no_label_names_is_a_gap_that_says_what_to_add() {
    let server = serve([line("front", 1, "ready")]);
    let reading = connect(&server).lines(&about("web", 0, 9)).await.unwrap();
    assert!(reading.items.is_empty() && gaps(&reading).contains("set `telemetry`"), "{reading:?}");

    let entry = Entry { telemetry: Some("front".into()), ..Entry::named("web") };
    let loki = connect_with(&server.url(), json!({}), Catalogue::new("prod".into(), vec![entry]).unwrap());
    for question in [about("web", 0, 9), all(0, 9)] {
        assert_eq!(said(&loki.lines(&question).await.unwrap()), ["web: ready"]);
    }
}

#[tokio::test]
async fn two_namespaces_are_never_blended_silently() {
    let layouts: [fn(&str) -> Value; 2] =
        [|it| json!({"app": "api", "namespace": it}), |it| json!({"job": format!("{it}/api")})];
    for labels in layouts {
        let server = serve(["live", "staging"].map(|it| labelled(labels(it), it)));
        let entry = Entry { namespace: Some("live".into()), ..Entry::named("api") };
        let listed = Catalogue::new("prod".into(), vec![entry]).unwrap();
        for question in [about("api", 0, 9), all(0, 9)] {
            let blended = connect(&server).lines(&question).await.unwrap();
            assert!(gaps(&blended).contains("namespaces live and staging"), "{blended:?}");
            for catalogue in [
                listed.clone(),
                listed.clone().within(vec!["staging".into()]),
                Catalogue::default().within(vec!["live".into()]),
            ] {
                let reading = connect_with(&server.url(), json!({}), catalogue).lines(&question).await.unwrap();
                assert_eq!((said(&reading), gaps(&reading)), (vec!["api: live".to_owned()], String::new()));
            }
        }
    }
}

#[tokio::test]
async fn a_hostile_name_selects_only_itself() {
    let names = [".*", "a\"} |= \"", "a|b", "a\\", "`a`", "a\", cluster=~\".+", "é(", "a", "b"];
    let lines = names.iter().flat_map(|it| [r#"e"u"#, "us"].map(|at| labelled(json!({"app": it, "cluster": at}), at)));
    let server = serve(lines);
    let loki = connect_with(&server.url(), json!({"labels": {"cluster": "e\"u"}}), Catalogue::default());
    for name in names {
        assert_eq!(said(&loki.lines(&about(name, 0, 9)).await.unwrap()), [format!("{name}: e\"u")]);
    }
}

#[test]
fn a_selector_that_is_more_or_less_than_one_is_refused() {
    for (selector, cause) in [
        (r#"app="a""#, "only matchers"),
        (r#"{app="a"} |= "x""#, "only matchers"),
        (r#"{app="a"} or {app="b"}"#, "only matchers"),
        ("{app=a}", "only matchers"),
        (r#"{a.b="a"}"#, "a label's name"),
        (r#"{app=~"("}"#, "not a regular expression"),
        (r#"{app=~".*"}"#, "absent label"),
        ("{}", "absent label"),
    ] {
        let error = serde_json::from_value::<Settings>(json!({"selectors": {"api": selector}})).unwrap_err();
        assert!(error.to_string().contains(cause), "{selector}: {error}");
    }
}
