//! Sites, base URLs, credentials, links and the preflight.

use sentinel_domain::{FailureKind, evidence::Source};
use sentinel_providers::datadog::Site;
use sentinel_stand_ins::{Request, Response};
use serde_json::json;

use super::*;

#[test]
fn a_site_is_read_as_people_paste_it() {
    for pasted in [
        "datadoghq.eu",
        " DatadogHQ.eu\n",
        "https://app.datadoghq.eu/",
        "api.datadoghq.eu",
        "app.datadoghq.eu/logs?q=1",
    ] {
        let site: Site = pasted.parse().unwrap();
        assert_eq!(
            [site.api(), site.app()].map(|it| it.to_string()),
            ["https://api.datadoghq.eu", "https://app.datadoghq.eu"]
        );
    }
    let regional: Site = "https://us3.datadoghq.com".parse().unwrap();
    assert_eq!((regional.api().host(), regional.app().host()), ("api.us3.datadoghq.com", "us3.datadoghq.com"));
    assert_eq!(Site::default().api().host(), "api.datadoghq.com");
    for other in [
        "",
        "eu",
        "datadoghq.eu.example.com",
        "example.com/datadoghq.eu",
        "datadoghq.eu@example.com",
        "us9.datadoghq.com",
    ] {
        assert!(other.parse::<Site>().unwrap_err().to_string().contains("datadoghq.eu, "), "{other}");
    }
}

#[tokio::test]
async fn the_last_day_is_asked_of_the_sites_host_in_whole_seconds() {
    let in_europe: Settings = serde_json::from_value(json!({"site": "datadoghq.eu"})).unwrap();
    assert_eq!(
        in_europe.api().join(&["api", "v1", "query"]).unwrap().as_str(),
        "https://api.datadoghq.eu/api/v1/query"
    );

    let stage = Stage::golden();
    let end = stage.window.end + TimeDelta::microseconds(123_456);
    let day = Window::new(end - TimeDelta::days(1), end);
    let overridden = Settings { site: in_europe.site, ..settings(&stage.server.url()) };
    let datadog = connect_with(&overridden, valid_keys(), Catalogue::default());
    datadog.panels(&"cart-service".into(), day).await.unwrap();
    datadog.objectives(&"cart-service".into(), day).await.unwrap();
    for (route, names) in [("/v1/query", ["from", "to"]), ("/history", ["from_ts", "to_ts"])] {
        let request = stage.server.requests().into_iter().find(|it| it.path.ends_with(route)).unwrap();
        let right = [end.timestamp() - 86_400, end.timestamp()].map(|it| it.to_string());
        assert_eq!(names.map(|name| request.parameter(name).unwrap()), right);
    }
}

#[tokio::test]
async fn a_base_url_keeps_its_path_for_every_route() {
    let stage = Stage::golden();
    stage.server.intercept(|request, usual| match request.path.strip_prefix("/datadog") {
        Some(path) => usual(&Request { path: path.to_owned(), ..request.clone() }),
        None => Response::text(500, "text/plain", "outside the path"),
    });
    for path in ["/datadog", "/datadog/"] {
        let settings = settings(&format!("{}{path}", stage.server.url()));
        let datadog = connect_with(&settings, valid_keys(), Catalogue::default());
        for (source, answer) in ask_all(&datadog, "payment-service", stage.window).await {
            assert_eq!(answer.unwrap() > 0, source != "lock_waits", "{source}");
        }
    }
}

#[tokio::test]
async fn only_database_samples_go_to_the_apps_host() {
    let (stage, app) = (Stage::golden(), StandIn::start(|_| Response::json(200, &json!({"result": {"events": []}}))));
    let settings = Settings { app_url: Some(app.url().parse().unwrap()), ..settings(&stage.server.url()) };
    let datadog = connect_with(&settings, valid_keys(), Catalogue::default());
    let reading = datadog.statements(&"payment-service".into(), stage.window).await.unwrap();
    assert!(reading.items.is_empty() && reading.gaps[0].detail.contains("no sample"));
    assert_eq!(app.requests().iter().map(|it| &*it.path).collect::<Vec<_>>(), ["/api/v1/logs-analytics/list"]);
}

#[test]
fn a_link_has_the_service_the_environment_and_the_window() {
    let settings =
        Settings { app_url: Some("https://app.example.com".parse().unwrap()), ..settings("http://127.0.0.1:9") };
    let datadog = connect_with(&settings, valid_keys(), Catalogue::default());
    let window = Window::new("1970-01-01T00:00:01Z".parse().unwrap(), "1970-01-01T00:00:02Z".parse().unwrap());
    let link = |source, service: &str| {
        Some(datadog.link(source, &service.into(), window)?.replace("https://app.example.com", ""))
    };
    assert_eq!(
        link(Source::Metrics, "api").unwrap(),
        "/apm/services/api?env=production&start=1000&end=2000&paused=true"
    );
    let logs = "/logs?query=env%3Aproduction+service%3Aapi&from_ts=1000&to_ts=2000&live=false";
    assert_eq!(link(Source::Logs, "api").unwrap(), logs);
    assert_eq!(
        link(Source::Traces, "*").unwrap(),
        "/apm/traces?query=env%3Aproduction&start=1000&end=2000&paused=true"
    );
    assert_eq!([link(Source::Cluster, "api"), link(Source::Logs, "a b")], [None, None]);
}

#[tokio::test]
async fn the_preflight_reads_with_keys_or_a_token_and_says_what_is_wrong() {
    let stage = Stage::golden();
    let prove = async |keys| connect_with(&settings(&stage.server.url()), keys, Catalogue::default()).prove().await;
    for keys in [valid_keys(), Keys::bearer(Vendor::TOKEN.into())] {
        assert_eq!(&*prove(keys).await.unwrap(), "read metrics for env:production: pods of 5 services");
    }
    let wrong_api_key = prove(keys("wrong".into(), Vendor::APP_KEY.into())).await.unwrap_err();
    assert!(wrong_api_key.failure.kind == FailureKind::Authorization && wrong_api_key.fix.contains("DD_SITE"));
    assert!(prove(keys(Vendor::API_KEY.into(), "wrong".into())).await.unwrap_err().fix.contains("Set DD_APP_KEY"));

    stage.server.intercept(|request, usual| match request.path.contains("/query/") {
        true => Response::json(403, &json!({"errors": [format!("{} is not allowed", Vendor::APP_KEY)]})),
        false => usual(request),
    });
    let unscoped = prove(valid_keys()).await.unwrap_err();
    assert!(unscoped.fix.contains("application key the scope timeseries_query"));
    assert!(!unscoped.failure.message.contains(Vendor::APP_KEY));
}

#[tokio::test]
async fn the_preflight_fails_for_an_environment_without_services_and_names_those_that_exist() {
    let stage = Stage::golden();
    let mistyped = Catalogue::new("prd".into(), Vec::new()).unwrap();
    let unready = connect_with(&settings(&stage.server.url()), valid_keys(), mistyped).prove().await.unwrap_err();
    assert!(unready.failure.kind == FailureKind::Permanent && unready.failure.message.contains("env:prd"));
    assert!(unready.fix.contains("`environment` or DD_ENV") && unready.fix.contains("metrics for production."));

    stage.server.intercept(|request, usual| {
        usual(&Request { body: request.body.replace("kubernetes.", "absent."), ..request.clone() })
    });
    assert_eq!(&*stage.datadog.prove().await.unwrap(), "read metrics for env:production: requests of 5 services");
}
