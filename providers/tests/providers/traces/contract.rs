//! Extended tests against Jaeger's specification and the published examples of each format.

use sentinel_stand_ins::{
    Response,
    contract::{Recorded, Spec},
};

use super::*;
use crate::support::{about, all, everything, items, one};

fn examples(vendor: &str) -> Recorded {
    Recorded::in_folder(format!("{}/contracts/{vendor}/examples", std::env::var("SENTINEL_SHARED").unwrap()))
}

async fn read(text: Value) -> Vec<Span> {
    items(one("traces.json", text.to_string()).replay().spans(&everything()).await)
}

#[tokio::test]
#[ignore = "needs Jaeger's specification in SENTINEL_SHARED"]
async fn every_request_to_v3_fits_the_specification() {
    let (spec, server) = (Spec::load("jaeger/api-v3.openapi.json"), Vendor::V3.serve(&traffic(at(0), 100, 1)));
    Vendor::V3.connect(&server.url()).spans(&all(-3600, 0)).await.unwrap();
    let requests = Vec::from_iter(server.requests().into_iter().filter(|it| it.path.starts_with("/api/v3/")));
    requests.iter().for_each(|request| spec.check(request));
    assert_eq!(BTreeSet::from_iter(requests.iter().map(|it| &it.path)).len(), 2);
}

#[tokio::test]
#[ignore = "needs the examples in SENTINEL_SHARED"]
async fn the_examples_of_otlp_and_tempo_read_as_they_should() {
    let (otlp, tempo) = (examples("otlp"), examples("tempo"));
    let span = Span {
        trace_id: "5b8efff798038103d269b633813fc60c".into(),
        span_id: "eee19b7ec3c1b174".into(),
        parent_id: Some("eee19b7ec3c1b173".into()),
        service: "my.service".into(),
        instance: None,
        operation: "I'm a server span".into(),
        start: Time::from_timestamp(1_544_712_660, 0).unwrap(),
        duration_us: 1_000_000,
        error: Some(false),
    };
    let failed = [Span { error: Some(true), ..span.clone() }];
    assert_eq!(read(otlp.file("trace")).await, [span]);
    for name in ["metrics", "logs", "events"] {
        assert_eq!(read(otlp.file(name)).await, []);
    }
    for name in ["trace-v1.constructed", "trace-v2.constructed"] {
        let (search, trace) = (tempo.file("search.docs"), tempo.file(name));
        let server =
            StandIn::start(move |it| Response::json(200, if it.path == "/api/search" { &search } else { &trace }));
        assert_eq!(items(Vendor::Tempo.connect(&server.url()).spans(&all(-60, 0)).await.unwrap()), failed);
        assert_eq!(server.requests()[1].path, "/api/v2/traces/2f3e0cee77ae5dc9c17ade3689eb2e54");
    }
    otlp.assert_all_used(&[]);
    tempo.assert_all_used(&[]);
}

#[tokio::test]
#[ignore = "needs the examples in SENTINEL_SHARED"]
async fn the_examples_of_jaeger_read_as_they_should() {
    let jaeger = examples("jaeger");
    let spans = read(jaeger.file("legacy-trace")).await;
    let short = |id: &str| id.trim_start_matches('0').to_owned();
    let outline = spans.iter().map(|it| {
        let parent = short(it.parent_id.as_deref().unwrap_or_default());
        format!("{parent}>{} {} {} {}", short(&it.span_id), it.service, it.duration_us, it.error.unwrap())
    });
    assert_eq!(
        outline.collect::<Vec<_>>(),
        [
            ">2 service-x 5 true",
            ">2-1 service-x 5 false",
            "2>3 service-y 5 false",
            "2>4 service-y 5 false",
            "4>5 service-y 4 false"
        ]
    );

    let (services, traces) = (jaeger.file("v3.GetServices"), jaeger.file("v3.FindTraces"));
    let server = StandIn::start(move |it| match it.path.as_str() {
        "/api/v3/services" => Response::json(200, &services),
        "/api/v3/traces" => Response::json(200, &traces),
        _ => Response::text(404, "text/plain", ""),
    });
    let source = Vendor::V3.connect(&server.url());
    assert!(source.prove().await.unwrap().contains("1 service"));
    // The example's span has no times.
    let reading = source.spans(&about("foo", -60, 0)).await.unwrap();
    assert!(reading.gaps[0].detail.contains("\"startTimeUnixNano\" is missing"), "{:?}", reading.gaps);
    jaeger
        .assert_all_used(&["v3.GetOperations", "v3.GetTrace", "v3.FindTraceSummaries"].map(|it| (it, "not asked for")));
}
