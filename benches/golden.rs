//! The golden incident, from its webhook to an open Approval Request, when every request takes 100 ms.

use std::{
    sync::{Arc, Mutex},
    thread::sleep,
    time::{Duration, Instant},
};

use sentinel_stand_ins::{
    Request, Response, StandIn, Story,
    datadog::Datadog,
    github::GitHub,
    pagerduty::{self, PagerDuty},
    slack::Slack,
};
use serde_json::{Value, json};

use crate::{
    fleet::{go_live, keys},
    report::Row,
    support::*,
};

const LATENCY: Duration = Duration::from_millis(100);
const LEEWAY: Duration = Duration::from_millis(300);
const RUNS: usize = 5;

/// The longest chain of requests in which each needs the reply to the one before: words that tell the request, and
/// what it needs.
const CHAIN: [(&[&str], &str); 11] = [
    (&["/query/timeseries", ".hits"], "the alert"),
    (&["/query/timeseries", "p95:"], "the operations that have hits"),
    (&["/spans/events/search"], "a window that holds the onset"),
    (&["payment-service/commits/tags/v2.15.0"], "which services are affected"),
    (&["payment-service/compare/", "6033c9ba"], "the release's sha"),
    (&["/commits/0ad93057", "/pulls"], "the commits that it shipped"),
    (&["/pulls/847/files"], "the pull request's number"),
    (&["/deployments", "metadata.name=payment-service"], "which deploy the diff blames"),
    (&["/replicasets", "app=payment-service"], "the Deployment's selector"),
    (&["PATCH", "dryRun"], "the template to return to"),
    (&["chat.postMessage", "Approve"], "that the cluster would accept the patch"),
];

struct Run {
    took: Duration,
    /// Each request until then, with the time from the webhook to its arrival.
    requests: Vec<(Duration, Request)>,
}

pub fn run() -> Vec<Row> {
    let mut runs: Vec<_> = (0..RUNS).map(|_| investigate(false)).collect();
    runs.sort_by_key(|run| run.took);
    let (median, one_by_one) = (&runs[RUNS / 2], investigate(true));
    if std::env::var_os("SENTINEL_BENCH_REQUESTS").is_some() {
        median.requests.iter().for_each(|(at, it)| println!("{:5} {:.230}", at.as_millis(), words(it)));
    }

    println!("| arrived, ms | request | needs |\n|---|---|---|");
    let mut answered = Duration::ZERO;
    for (marks, need) in CHAIN {
        let is_next =
            |(at, it): &&(Duration, Request)| *at >= answered && marks.iter().all(|mark| words(it).contains(mark));
        let (at, request) = median.requests.iter().find(is_next).unwrap_or_else(|| panic!("no request has {marks:?}"));
        println!("| {} | {} {} | {need} |", at.as_millis(), request.method, request.path);
        answered = *at + LATENCY;
    }
    let chain = LATENCY * CHAIN.len() as u32;
    let measured = format!(
        "{} ms (median of {RUNS}, {} to {}); its {} requests one by one take {} ms",
        median.took.as_millis(),
        runs[0].took.as_millis(),
        runs[RUNS - 1].took.as_millis(),
        one_by_one.requests.len(),
        one_by_one.took.as_millis(),
    );
    let goal = format!("within {} ms of the chain's {} ms", LEEWAY.as_millis(), chain.as_millis());
    vec![Row::new("golden incident, webhook to Approval Request", goal, measured, median.took <= chain + LEEWAY)]
}

/// Each run has a new node, which has read nothing yet.
fn investigate(is_one_by_one: bool) -> Run {
    let story = Story::built_in("golden_path");
    let objects = story.json("kubernetes.json");
    let cluster = StandIn::start(move |request| api_server(&objects, request));
    let (pagerduty, datadog) = (PagerDuty::start(&story), Datadog::start(&story));
    let (github, slack) = (GitHub::start(&story), Slack::start(&story));
    let kubeconfig = sentinel_services::kubernetes::kubeconfig(&json!({"server": cluster.url()}), &json!({}));
    let kubeconfig = ConfigFile::of(&kubeconfig.to_string());
    let config = ConfigFile::of(&format!(
        "[pagerduty]\nurl = '{}'\n[datadog]\nurl = '{}'\n[github]\nurl = '{}'\nowner = 'shop'\n[slack]\nurl = '{}'\n\
         [[clusters]]\nname = 'prod'\nkubeconfig = '{}'\nnamespaces = ['shop']",
        pagerduty.server.url(),
        datadog.server.url(),
        github.server.url(),
        slack.url(),
        kubeconfig.path(),
    ));
    let node = Server::start(&["--config", config.path()], &keys());
    go_live(&node);

    let servers = [&cluster, &pagerduty.server, &datadog.server, &github.server, &slack.server];
    let turn = Arc::new(Mutex::new(()));
    for (server, turn) in servers.map(|server| (server, Arc::clone(&turn))) {
        server.take(LATENCY);
        if is_one_by_one {
            server.intercept(move |request, usual| {
                let _turn = turn.lock().unwrap();
                sleep(LATENCY);
                usual(request)
            });
        }
    }

    let page = pagerduty.add_incident("QGOLDEN", pagerduty::SERVICE_ID, "checkout-service", "Checkout is slow");
    let start = Instant::now();
    let id = text(&node.deliver(&page).body["investigation_id"]).to_owned();
    let wait_until = |holds: &dyn Fn() -> bool| {
        while !holds() {
            assert!(start.elapsed() < Duration::from_secs(60), "{:#}", node.status(&id));
            sleep(Duration::from_millis(2));
        }
    };
    // Slack is watched first, since that costs the node nothing.
    wait_until(&|| slack.messages().iter().any(|message| message.buttons().contains(&"Approve")));
    sleep(LATENCY - Duration::from_millis(10));
    wait_until(&|| node.get("/investigations").body["investigations"][0]["status"] == "waiting_for_approval");
    let took = start.elapsed();

    let status = node.status(&id);
    assert_eq!(status["approval_request"]["state"], "open");
    let answer = (text(&status["confidence"]), text(&status["suspects"][0]["kind"]));
    assert_eq!((answer, text(&status["recommendation"]["service"])), (("high", "missing_index"), "payment-service"));
    let arrivals = servers.iter().flat_map(|server| server.arrivals());
    let mut requests: Vec<_> =
        arrivals.filter_map(|it| Some((it.at.checked_duration_since(start)?, it.request))).collect();
    requests.retain(|(at, _)| *at + LATENCY <= took);
    requests.sort_by_key(|(at, _)| *at);
    Run { took, requests }
}

fn words(request: &Request) -> String {
    let query: Vec<_> = request.query.iter().map(|(name, value)| format!("{name}={value}")).collect();
    format!("{} {} {} {}", request.method, request.path.replace("%2F", "/"), query.join("&"), request.body)
}

/// Serves the scenario's objects, which a real API server could not backdate, and allows the trials of a rollback.
fn api_server(objects: &Value, request: &Request) -> Response {
    if request.method == "POST" {
        return Response::json(201, &json!({"status": {"allowed": true}}));
    }
    let (all, plural) = (items(&objects["items"]), |it: &Value| format!("/{}s", text(&it["kind"]).to_lowercase()));
    let is_named = |it: &&Value| request.path.ends_with(&format!("{}/{}", plural(it), text(&it["metadata"]["name"])));
    let is_listed = |it: &&Value| {
        let has = |selector: &str, value_of: &dyn Fn(&str) -> Value| {
            let terms = request.parameter(selector).unwrap_or_default();
            terms.split(',').filter_map(|term| term.split_once('=')).all(|(key, value)| value_of(key) == value)
        };
        request.path.ends_with(&plural(it))
            && has("fieldSelector", &|_| it["metadata"]["name"].clone())
            && has("labelSelector", &|label| it["metadata"]["labels"][label].clone())
    };
    let list = || json!({"items": all.iter().filter(is_listed).collect::<Vec<_>>()});
    Response::json(200, &all.iter().find(is_named).cloned().unwrap_or_else(list))
}
