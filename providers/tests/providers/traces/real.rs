//! Extended tests against a real Jaeger.

use std::time::Duration;

use chrono::{SubsecRound, Utc};
use sentinel_domain::{ServiceName, Window, observation::Dependency};
use sentinel_providers::source::Question;

use super::*;
use crate::support::{items, one};

/// A reply as it would be saved.
fn get(url: String) -> String {
    let (host, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut stream = std::net::TcpStream::connect(host).unwrap();
    std::io::Write::write_all(&mut stream, format!("GET /{path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
    std::io::read_to_string(stream).unwrap().split_once("\r\n\r\n").unwrap().1.to_owned()
}

/// Returns once every span can be found.
async fn holding(spans: &[Sent]) -> sentinel_services::Jaeger {
    let jaeger = sentinel_services::Jaeger::start();
    spans.chunks(1000).for_each(|batch| jaeger.receive(&batch.iter().map(Sent::zipkin).collect()));
    for _ in 0..300 {
        let stored = get(format!("{}/api/traces?service=web&limit=100000", jaeger.url));
        // Its `/api/v3` is a gateway that may connect to the server later than the server starts.
        let has_v3 = get(format!("{}/api/v3/services", jaeger.url)).contains("\"web\"");
        if has_v3 && stored.matches("\"operationName\"").count() == spans.len() {
            return jaeger;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    panic!("Jaeger did not store the spans");
}

fn last_hour(service: Option<&str>, end: Time) -> Question {
    Question { service: service.map(ServiceName::new), window: Window::new(end - TimeDelta::hours(1), end) }
}

#[tokio::test]
#[ignore = "needs a real Jaeger"]
async fn real_jaeger_gives_back_what_it_was_sent() {
    let now = Utc::now().trunc_subsecs(0);
    let start = now - TimeDelta::minutes(5);
    let mut shared = request(3, start, 300);
    (shared[2].id, shared[2].parent, shared[3].parent) = (2, Some(1), Some(2));
    let sent = [with_resource(request(1, start, 300), "env", "prod"), request(2, start, 2_000_000), shared];
    let jaeger = holding(&sent.concat()).await;
    let source = Vendor::Legacy.connect(&jaeger.url);

    assert_eq!(source.prove().await.unwrap().to_string(), "listed 2 services with traces");
    let reading = source.spans(&last_hour(Some("api"), now)).await.unwrap();
    assert!(!reading.truncated && reading.gaps.is_empty(), "{:?}", reading.gaps);
    let mut spans = items(reading);
    let mut halves = spans.split_off(8);
    assert_eq!(spans, [expected(1, start, 300), expected(2, start, 2_000_000)].concat());
    halves.sort_by_key(|span| span.start);
    assert!(halves.len() == 4 && halves.windows(2).all(|it| it[1].parent_id.as_ref() == Some(&it[0].span_id)));

    let labelled = json!({"labels": {"env": "prod"}});
    let labelled = Vendor::Legacy.connect_with(&jaeger.url, labelled, Catalogue::default(), &WatchedGate::default());
    assert_eq!(trace_ids(&labelled.spans(&last_hour(None, now)).await.unwrap()), [1]);
    for source in [&source, &labelled] {
        let calls = items(source.dependencies(None).await.unwrap());
        assert_eq!(calls, [Dependency { caller: "web".into(), callee: "api".into() }]);
    }
    for name in hostile_names() {
        assert_eq!(source.spans(&last_hour(Some(name), now)).await.unwrap().items.len(), 0);
    }
    for route in ["api/traces/2", "api/v3/traces/2"] {
        let saved = one("traces.json", get(format!("{}/{route}", jaeger.url)));
        assert_eq!(items(saved.replay().spans(&last_hour(None, now)).await), expected(2, start, 2_000_000), "{route}");
    }
}

#[tokio::test]
#[ignore = "needs a real Jaeger"]
async fn a_sample_of_real_jaeger_holds_the_first_and_the_last_of_four_busy_minutes() {
    let now = Utc::now();
    let jaeger = holding(&traffic(now, 235, 15)).await;
    for service in [None, Some("api")] {
        let reading = Vendor::Legacy.connect(&jaeger.url).spans(&last_hour(service, now)).await.unwrap();
        let (early, late) = (statements(&reading, now, -235, -180), statements(&reading, now, -59, 0));
        assert!(early >= 25 && late >= 50 && reading.truncated && reading.gaps.is_empty(), "{early} and {late}");
    }
}
