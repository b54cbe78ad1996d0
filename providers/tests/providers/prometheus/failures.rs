//! Tenants, addresses, refusals and partial replies, on a stand-in, and the replies of a real server as recorded.

use sentinel_domain::{FailureKind::*, evidence::GapReason};
use sentinel_stand_ins::{Request, Response, StandIn, contract::Recorded};

use super::*;
use crate::watched_gate::WatchedGate;

const SURVEY: &str = "count by (__name__";
const INTERVAL: &str = "idelta";
const QUANTILE: &str = "histogram_quantile";

fn asks(request: &Request, words: &str) -> bool {
    request.parameter("query").unwrap().contains(words)
}

/// Has one service, and answers 15 to every query.
fn serve() -> StandIn {
    StandIn::start(|request| {
        let labels = match asks(request, SURVEY) {
            true => json!({"metric": format!("{OTEL}_count"), "job": "web"}),
            false => json!({"sentinel_service": "web"}),
        };
        let result = json!([{"metric": labels, "values": [[at(0).timestamp(), "15"]]}]);
        Response::json(200, &json!({"status": "success", "data": {"resultType": "matrix", "result": result}}))
    })
}

async fn try_read(prometheus: &Prometheus) -> Answer<Reading<Series>> {
    prometheus.series(&all(-600, 0), &Metrics::All, Freshness::Shared).await
}

#[tokio::test]
async fn every_request_has_the_tenant_in_its_servers_header() {
    for (table, headers) in [
        (json!({}), [None, None]),
        (json!({"tenant": "a|b"}), [Some("a|b"), None]),
        (json!({"tenant": "a", "tenant_header": "THANOS-TENANT"}), [None, Some("a")]),
    ] {
        let server = serve();
        let prometheus = connect_with(&server.url(), table, Catalogue::default());
        assert_eq!(read(&prometheus, None).await.items.len(), 4);
        prometheus.dependencies(None).await.unwrap();
        for request in server.requests() {
            assert_eq!(["x-scope-orgid", "thanos-tenant"].map(|name| request.header(name)), headers);
        }
    }
}

#[tokio::test]
async fn a_base_url_may_have_a_path() {
    for path in ["/prometheus", "/prometheus/"] {
        let server = serve();
        assert_eq!(read(&connect(&(server.url() + path)), None).await.items.len(), 4);
        assert!(server.requests().iter().all(|it| it.path == "/prometheus/api/v1/query_range"));
    }
}

#[tokio::test]
async fn each_failure_has_its_kind_and_the_servers_words() {
    let plain = |status, words| Response::text(status, "text/plain", words);
    let error =
        |status, kind, words| Response::json(status, &json!({"status": "error", "errorType": kind, "error": words}));
    for (reply, kind, words, fix) in [
        (plain(401, "no org id"), Authorization, "no org id", "PROMETHEUS_TOKEN"),
        (error(403, "", "bad scope"), Authorization, "403: bad scope", "PROMETHEUS_TOKEN"),
        (plain(404, "page not found"), Permanent, "not found", "/prometheus"),
        (plain(429, "too many outstanding requests"), RateLimit, "outstanding", "overloaded"),
        (plain(502, "no upstream"), Retryable, "no upstream", "reached"),
        (error(503, "timeout", "query timed out"), Timeout, "timed out", "overloaded"),
        (error(200, "execution", "no store"), Permanent, "no store", "/api/v1"),
        (plain(200, "{\"status\": \"succ"), MalformedOutput, "not JSON", "/api/v1"),
        (Response::json(200, &json!({})), MalformedOutput, "missing field", "/api/v1"),
        (plain(200, &" ".repeat(17 << 20)), MalformedOutput, "over 16 MiB; narrow it with `labels`", "`labels`"),
        (error(422, "execution", "would load too many samples"), Permanent, "samples; narrow it with", "`labels`"),
    ] {
        for spares_the_survey in [false, true] {
            let (server, reply) = (serve(), reply.clone());
            let is_spared = move |it: &Request| spares_the_survey && (asks(it, SURVEY) || asks(it, INTERVAL));
            server.intercept(move |it, usual| if is_spared(it) { usual(it) } else { reply.clone() });
            let failure = try_read(&connect(&server.url())).await.unwrap_err();
            assert!(failure.kind == kind && failure.message.contains(words), "{failure}");
            if !spares_the_survey {
                assert!(connect(&server.url()).prove().await.unwrap_err().fix.contains(fix), "{failure}");
            }
        }
    }
}

#[tokio::test]
async fn a_stalled_body_ends_at_the_gates_deadline() {
    let (server, gate) = (StandIn::start(|_| Response::stalled()), Arc::new(WatchedGate::default()));
    gate.lose_patience();
    let (url, keys, network) = (server.url().parse().unwrap(), Arc::new(Keys::default()), Network::default());
    let prometheus = Prometheus::connect(url, &Default::default(), keys, &network, Arc::default(), &|_| gate.clone());
    assert_eq!(try_read(&prometheus.unwrap()).await.unwrap_err().kind, Timeout);
}

#[tokio::test]
async fn one_failed_query_is_a_gap_beside_the_rest() {
    for (query, left, words) in [(QUANTILE, 3, "latency_p95: "), (INTERVAL, 4, "the scrape interval: ")] {
        let server = serve();
        server.intercept(
            move |it, usual| if asks(it, query) { Response::text(502, "text/plain", "") } else { usual(it) },
        );
        let prometheus = connect(&server.url());
        let reading = read(&prometheus, None).await;
        assert_eq!((reading.items.len(), reading.gaps[0].reason), (left, GapReason::Failed(Retryable)));
        assert!(gaps(&reading).starts_with(words), "{}", gaps(&reading));
        server.behave();
        assert_eq!(gaps(&read(&prometheus, None).await), "");
    }
}

#[tokio::test]
async fn a_success_that_may_be_incomplete_is_a_gap() {
    for (key, value, said) in [
        ("warnings", json!(["a store is down"]), "the reply may be incomplete: a store is down"),
        ("isPartial", json!(true), "the reply is partial"),
        ("warnings", json!(["PromQL info: metric might not be a counter"]), ""),
        ("warnings", json!(null), ""),
    ] {
        for query in [SURVEY, QUANTILE, "service_graph"] {
            let (server, value) = (serve(), value.clone());
            server.intercept(move |request, usual| {
                let mut body: Value = serde_json::from_str(&usual(request).body).unwrap();
                if asks(request, query) {
                    body[key] = value.clone();
                }
                Response::json(200, &body)
            });
            let prometheus = connect(&server.url());
            let (series, calls) = (read(&prometheus, None).await, prometheus.dependencies(None).await.unwrap());
            assert_eq!((series.items.len(), gaps(&series) + &gaps(&calls)), (4, said.to_owned()));
        }
    }
}

#[tokio::test]
#[ignore = "needs the contracts, in the folder that SENTINEL_SHARED names"]
async fn every_recorded_reply_gives_its_values_or_its_failure() {
    let recorded = Recorded::of("prometheus");
    let replay = async |name: &str| {
        let (mut file, server) = (recorded.file(name), serve());
        // A team's query must name a service, and the recorded ones name none.
        for row in file["body"].pointer_mut("/data/result").and_then(Value::as_array_mut).into_iter().flatten() {
            row["metric"]["service"] = row["metric"].get("http_response_status_code").cloned().unwrap_or(json!("all"));
        }
        let reply = Response::json(file["status"].as_u64().unwrap().try_into().unwrap(), &file["body"]);
        server.intercept(move |it, usual| if asks(it, "recorded") { reply.clone() } else { usual(it) });
        let prometheus = connect_with(&server.url(), json!({"queries": {"own": "recorded"}}), Catalogue::default());
        let end = 1_798_193_040 - at(0).timestamp();
        prometheus.series(&all(end - 1200, end), &Metrics::Named("own".into()), Freshness::Shared).await
    };
    let values = |series: &Series| Vec::from_iter(series.samples.iter().map(|it| it.value));

    let ratio = replay("range.error-ratio").await.unwrap();
    assert_eq!(values(&ratio.items[0]), [[0.0; 6].as_slice(), &[0.1; 5]].concat());
    assert_eq!(ratio.newest.unwrap().timestamp(), 1_798_193_040);
    let quantiles = replay("range.p99-with-nan").await.unwrap();
    assert_eq!((quantiles.items[0].samples.len(), values(&quantiles.items[1])), (11, vec![2.5; 5]));
    for name in ["range.empty", "range.milliseconds-by-mistake"] {
        let empty = replay(name).await.unwrap();
        assert_eq!((empty.items.len(), empty.newest), (0, None));
    }
    assert!(gaps(&replay("instant.warnings").await.unwrap()).contains("remote_read"));
    for (name, words) in [
        ("range.too-many-points", "11,000"),
        ("instant.parse-error", "unclosed"),
        ("instant.execution-error", "duplicate"),
    ] {
        let failure = replay(name).await.unwrap_err();
        assert!(failure.kind == Permanent && failure.message.contains(words), "{failure}");
    }
    let (instant, unused) = ("only range queries are sent", "its route is not used");
    recorded.assert_all_used(&[
        ("instant.scalar-inf", instant),
        ("instant.vector", instant),
        ("alerts", unused),
        ("rules", unused),
        ("label-values", unused),
    ]);
}
