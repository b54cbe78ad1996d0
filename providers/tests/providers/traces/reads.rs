//! What is read, how a busy service is sampled, and what it costs.

use chrono::Utc;
use sentinel_domain::{Window, catalogue::Entry, evidence::GapReason, observation::Dependency};
use sentinel_providers::source::Question;
use sentinel_stand_ins::{Request, Response, Story};

use super::*;
use crate::support::{about, all, items};

#[tokio::test]
async fn a_quiet_service_is_read_whole() {
    for vendor in VENDORS {
        let server = vendor.serve(&[two_requests(), request(3, at(-4000), 300)].concat());
        for question in [about("api", -3600, 0), all(-3600, 0)] {
            let reading = vendor.connect(&server.url()).spans(&question).await.unwrap();
            assert!(!reading.truncated && reading.gaps.is_empty(), "{vendor:?}: {:?}", reading.gaps);
            assert_eq!(reading.newest, question.service.is_none().then(|| two_expected()[7].start));
            assert_eq!(items(reading), two_expected(), "{vendor:?}");
        }
    }
}

#[tokio::test]
async fn a_scenario_is_served_by_tempo_with_its_statements() {
    let story = Story::built_in("golden_path");
    let server = tempo::Tempo::start(&story).server;
    let window = Window::new(story.alert_at() - TimeDelta::hours(1), story.alert_at());
    let reading = Vendor::Tempo.connect(&server.url()).spans(&Question { service: None, window }).await.unwrap();
    let sent = Sent::all_of(&story);
    let statement = sent.iter().find_map(|span| span.statement.as_deref()).unwrap();
    assert!(reading.iter().any(|span| &*span.operation == statement));
}

#[tokio::test]
async fn a_sample_holds_the_earliest_traces_and_the_latest_in_whole() {
    for (vendor, (seconds, rate)) in VENDORS.into_iter().flat_map(|it| [(235, 15), (3600, 1)].map(|load| (it, load))) {
        let server = vendor.serve(&traffic(at(0), seconds, rate));
        let reading = vendor.connect(&server.url()).spans(&about("api", -3600, 0)).await.unwrap();
        let (early, late) =
            (statements(&reading, at(0), -seconds, -seconds * 3 / 4), statements(&reading, at(0), -59, 0));
        assert!(early >= 8 && late >= 16, "{vendor:?} over {seconds} s: {early} and {late}");
        assert_eq!(reading.items.len(), 4 * trace_ids(&reading).len());
        assert!(reading.truncated && reading.gaps.is_empty());
        assert!(server.requests().iter().filter(|it| it.query.len() > 2).count() <= 12);
    }
}

#[tokio::test]
async fn what_was_read_for_all_services_is_not_fetched_again_for_one() {
    for vendor in VENDORS {
        let server = vendor.serve(&traffic(at(0), 240, 2));
        let source = vendor.connect(&server.url());
        let fleet = source.spans(&all(-3600, 0)).await.unwrap();
        let asked = server.requests().len();
        for service in ["web", "api"] {
            assert_eq!(trace_ids(&source.spans(&about(service, -3600, 0)).await.unwrap()), trace_ids(&fleet));
        }
        assert_eq!(server.requests().len(), asked, "{vendor:?}");
    }
}

#[tokio::test]
async fn a_large_fleet_costs_a_bounded_number_of_requests_and_what_is_left_out_is_said() {
    let spans = (0..60 * 60).map(|nth: u64| Sent {
        service: format!("s{:02}", nth % 60),
        ..request(nth + 1, at(-(nth as i64) - 1), 300).remove(0)
    });
    let spans: Vec<_> = spans.collect();
    for (vendor, most, words) in
        [(Vendor::Legacy, 61, "56 services"), (Vendor::V3, 62, "56 services"), (Vendor::Tempo, 100, "quiet")]
    {
        let server = vendor.serve(&spans);
        let catalogue = Catalogue::new("prod".into(), vec![Entry::named("s59")]).unwrap();
        let source = vendor.connect_with(&server.url(), json!({}), catalogue, &WatchedGate::default());
        let fleet = source.spans(&all(-3600, 0)).await.unwrap();
        assert!(server.requests().len() <= most, "{vendor:?}: {}", server.requests().len());
        assert!(fleet.truncated && fleet.newest.is_none() && fleet.gaps[0].detail.contains(words), "{:?}", fleet.gaps);
        assert!(vendor == Vendor::Tempo || fleet.iter().any(|span| span.service.as_str() == "s59"));
        let own = source.spans(&about("s40", -3600, 0)).await.unwrap();
        assert!(own.items.len() > 20 && own.gaps.is_empty(), "{vendor:?}");
    }
}

#[tokio::test]
async fn a_trace_whose_spans_are_still_arriving_is_left_out() {
    let now = Utc::now();
    // Its start lies ahead, so that it is young however long the test takes.
    let (young, old) = (now + TimeDelta::minutes(10), now - TimeDelta::minutes(10));
    let spans = [
        &request(1, young, 300)[..],
        &request(2, young, 300)[..2],
        &request(3, young, 300)[2..],
        &request(4, old, 300)[..2],
    ];
    let server = Vendor::V3.serve(&spans.concat());
    let question = Question { service: None, window: Window::new(old, young + TimeDelta::seconds(1)) };
    assert_eq!(trace_ids(&Vendor::V3.connect(&server.url()).spans(&question).await.unwrap()), [1, 4]);
}

#[tokio::test]
async fn labels_and_namespaces_keep_staging_apart_or_a_gap_says_so() {
    let place = |trace, name| {
        let spans = with_resource(request(trace, at(-60), 300), "k8s.namespace.name", name);
        with_resource(spans, "deployment.environment", name)
    };
    let entry = Entry { telemetry: Some("api".into()), ..Entry::named("items") };
    let catalogue = Catalogue::new("prod".into(), vec![entry]).unwrap();
    for vendor in VENDORS {
        let server = vendor.serve(&[place(1, "prod"), place(2, "staging"), request(3, at(-60), 300)].concat());
        for (table, namespaces, traces) in [
            (json!({"labels": {"deployment.environment": "prod"}}), vec![], vec![1]),
            (json!({}), vec!["prod".into()], vec![1, 3]),
            (json!({}), vec![], vec![1, 2, 3]),
        ] {
            let catalogue = catalogue.clone().within(namespaces);
            let source = vendor.connect_with(&server.url(), table, catalogue, &WatchedGate::default());
            let reading = source.spans(&about("items", -3600, 0)).await.unwrap();
            assert_eq!(trace_ids(&reading), traces, "{vendor:?}");
            assert_eq!(reading.iter().filter(|it| it.service.as_str() == "items").count(), 2 * traces.len());
            assert_eq!(reading.gaps.iter().any(|gap| gap.detail.contains("prod and staging")), traces.len() == 3);
        }
    }
}

#[tokio::test]
async fn a_name_cannot_alter_a_search() {
    for (vendor, name) in VENDORS.into_iter().flat_map(|it| hostile_names().map(|name| (it, name))) {
        let own = Sent { service: name.into(), ..request(9, at(-60), 300).remove(0) };
        let server = vendor.serve(&[two_requests(), vec![own]].concat());
        let reading = vendor.connect(&server.url()).spans(&about(name, -3600, 0)).await.unwrap();
        assert_eq!(trace_ids(&reading), [9], "{vendor:?}: {name}");
    }
    let unquotable = json!({"labels": {"a = \"\" || b": "c"}});
    assert!(serde_json::from_value::<sentinel_providers::tempo::Settings>(unquotable).is_err());
}

#[tokio::test]
async fn no_match_is_a_gap() {
    for vendor in VENDORS {
        let server = vendor.serve(&two_requests());
        let reading = vendor.connect(&server.url()).spans(&about("other", -3600, 0)).await.unwrap();
        assert_eq!((reading.items.len(), reading.gaps[0].reason), (0, GapReason::Empty));
    }
}

#[tokio::test]
async fn dependencies_come_from_jaegers_map_or_else_from_traces() {
    let call = |caller: &str, callee: &str| vec![Dependency { caller: caller.into(), callee: callee.into() }];
    let spans = request(1, Utc::now() - TimeDelta::minutes(5), 300);
    for vendor in VENDORS {
        let server = vendor.serve(&spans);
        for service in [None, Some(&"api".into())] {
            assert_eq!(items(vendor.connect(&server.url()).dependencies(service).await.unwrap()), call("web", "api"));
        }
    }
    let server = Vendor::V3.serve(&spans);
    let map = json!({"data": [{"parent": "cron", "child": "api"}, {"parent": "api", "child": "api"}, {"parent": "a", "child": "b"}]});
    for (status, caller) in [(200, "cron"), (500, "web")] {
        let map = Response::json(status, &map);
        server.intercept(move |it, usual| if it.path == "/api/dependencies" { map.clone() } else { usual(it) });
        let calls = Vendor::V3.connect(&server.url()).dependencies(Some(&"api".into())).await.unwrap();
        assert_eq!(items(calls), call(caller, "api"));
    }
}

#[tokio::test]
async fn the_api_that_a_server_has_is_remembered() {
    for (vendor, route) in [(Vendor::V3, "/api/services"), (Vendor::Tempo, "/api/v2/")] {
        let server = vendor.serve(&two_requests());
        let gone = Response::text(404, "text/plain", "");
        server.intercept(move |it, usual| if it.path.starts_with(route) { gone.clone() } else { usual(it) });
        let source = vendor.connect(&server.url());
        source.spans(&about("web", -3600, 0)).await.unwrap();
        let before = server.requests().len();
        assert_eq!(items(source.spans(&about("api", -3600, 0)).await.unwrap()), two_expected());
        assert!(!server.requests()[before..].iter().any(|it| it.path.starts_with(route)));
    }
}

#[tokio::test]
async fn an_upgrade_that_removes_the_older_api_is_noticed() {
    for gone in [Response::text(404, "text/plain", ""), Response::text(200, "text/html", "<!doctype html>")] {
        let server = Vendor::V3.serve(&two_requests());
        let source = Vendor::V3.connect(&server.url());
        server.intercept(|_, _| Response::json(200, &json!({"data": ["api"]})));
        source.prove().await.unwrap();
        server.intercept(move |it, usual| if it.path.starts_with("/api/v3") { usual(it) } else { gone.clone() });
        assert_eq!(items(source.spans(&about("api", -3600, 0)).await.unwrap()), two_expected());
    }
}

#[tokio::test]
async fn every_request_keeps_the_base_path_and_names_the_tenant() {
    for (vendor, end) in VENDORS.into_iter().flat_map(|it| [(it, ""), (it, "/")]) {
        let server = vendor.serve(&two_requests());
        server.intercept(|it, usual| usual(&Request { path: it.path.replacen("/under", "", 1), ..it.clone() }));
        let (url, table) = (format!("{}/under{end}", server.url()), json!({"tenant": tempo::Tempo::TENANT}));
        let source = vendor.connect_with(&url, table, Catalogue::default(), &WatchedGate::default());
        assert_eq!(items(source.spans(&all(-3600, 0)).await.unwrap()), two_expected());
        let header = if vendor == Vendor::Tempo { "x-scope-orgid" } else { "x-tenant" };
        assert!(
            server.requests().iter().all(|it| it.path.starts_with("/under/api/") && it.header(header) == Some("shop"))
        );
    }
}
