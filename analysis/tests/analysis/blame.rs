//! Whom metrics put the blame on: along the call graph, on traffic, on the network, on a node, or on nobody.

use sentinel_domain::{
    FailureKind,
    conclusion::{
        CauseKind::{self, *},
        Confidence::{self, *},
    },
    evidence::{GapReason, Source},
    finding::{MetricAnomaly, MetricsSteady, PlacedPod, Placement, Toll, WaitsOnCallee},
    metric::Meaning,
};

use crate::support::{Incident, anomaly, at, wait};

fn fan(callees: &[&str]) -> Incident {
    Incident::new(&callees.iter().map(|callee| ("web", *callee)).collect::<Vec<_>>())
}

fn verdict(incident: &Incident) -> (Confidence, String, CauseKind) {
    let it = incident.conclude();
    (it.confidence, it.suspects[0].subject.to_string(), it.suspects[0].kind)
}

#[track_caller]
fn expect(incident: Incident, confidence: Confidence, subject: &str, kind: CauseKind) {
    assert_eq!(verdict(&incident), (confidence, subject.to_owned(), kind));
}

impl Incident {
    fn costs(self, service: &str, meaning: Meaning, request_rate: f64, added: f64) -> Self {
        let (service, request_rate, added) = (service.into(), request_rate.into(), added.into());
        self.with(Source::Metrics, Toll { service, meaning, request_rate, added })
    }

    fn holds(self, service: &str, metrics: &[&str]) -> Self {
        let metrics = metrics.iter().map(|it| (*it).into()).collect();
        self.with(Source::Metrics, MetricsSteady { service: service.into(), metrics })
    }

    fn moved(self, anomaly: MetricAnomaly) -> Self {
        self.with(Source::Metrics, anomaly)
    }

    fn placed(self, service: &str, nodes: &[&str], node_share: f64) -> Self {
        let pod = |node: &&str| PlacedPod {
            name: format!("{service}-{node}").into(),
            node: (*node).into(),
            node_share: node_share.into(),
        };
        self.with(Source::Cluster, Placement { service: service.into(), pods: nodes.iter().map(pod).collect() })
    }

    fn slow_on(self, service: &str, node: &str) -> Self {
        let instance = Some(format!("{service}-{node}").into());
        self.moved(MetricAnomaly { instance, ..anomaly(service, "latency_p95", 0.05, 2.0) })
    }
}

fn wild(service: &str, metric: &str) -> MetricAnomaly {
    MetricAnomaly { score: 900.0.into(), ..anomaly(service, metric, 0.01, 0.9) }
}

#[test]
fn the_callee_that_costs_the_most_is_blamed_over_one_that_stands_out_more() {
    let with_rate = |rate| {
        let both = fan(&["api", "export"]).slow("web").slow("api").moved(wild("export", "latency_p95"));
        let known = both.costs("web", Meaning::Latency, 50.0, 0.5).costs("api", Meaning::Latency, 50.0, 0.4);
        verdict(&known.costs("export", Meaning::Latency, rate, 0.5)).1
    };
    assert_eq!([with_rate(1.0), with_rate(50.0)], ["api", "export"]);
}

#[test]
fn a_callee_that_is_seldom_called_does_not_excuse_its_caller() {
    let with_rate = |rate| {
        let chain = Incident::new(&[("web", "api"), ("api", "mail")]).slow("web").slow("api").slow("mail");
        verdict(&chain.costs("api", Meaning::Latency, 50.0, 0.5).costs("mail", Meaning::Latency, rate, 0.5)).1
    };
    assert_eq!([with_rate(1.0), with_rate(50.0)], ["api", "mail"]);
}

#[test]
fn the_callee_with_the_alerts_kind_of_symptom_is_blamed() {
    let alerted_on = |signal: &str| {
        let mut incident = fan(&["api", "auth"]).slow("web").rose("web", "error_ratio", 0.0, 0.1);
        incident.alert.signal = Some(signal.into());
        verdict(&incident.rose("api", "latency_p95", 0.05, 0.6).rose("auth", "error_ratio", 0.0, 0.1)).1
    };
    assert_eq!([alerted_on("latency_p95"), alerted_on("error_ratio")], ["api", "auth"]);
}

#[test]
fn trouble_that_began_long_before_the_alerts_own_yields() {
    let since = |minute| {
        let older = MetricAnomaly { onset: at(minute), ..wild("auth", "latency_p95") };
        verdict(&fan(&["api", "auth"]).slow("web").slow("api").moved(older)).1
    };
    assert_eq!([since(-40), since(-6)], ["api", "auth"]);
}

#[test]
fn a_fast_callee_that_stalls_accounts_for_errors_only_if_its_caller_waits_for_it() {
    let with_toll = |added| {
        let mut incident = Incident::new(&[("web", "api"), ("api", "cache")]).rose("web", "error_ratio", 0.0, 0.1);
        incident.alert.signal = Some("error_ratio".into());
        let failing = incident.rose("api", "error_ratio", 0.0, 0.1).rose("api", "latency_p95", 0.05, 0.3);
        let stalled = failing.rose("cache", "latency_p95", 0.002, 0.25).costs("api", Meaning::Latency, 50.0, 0.1);
        verdict(&stalled.costs("cache", Meaning::Latency, 50.0, added)).1
    };
    assert_eq!([with_toll(0.1), with_toll(0.005)], ["cache", "api"]);
}

#[test]
fn a_surge_is_the_cause_unless_each_request_takes_more_work() {
    let busy = |cpu| {
        let surging = fan(&["api"]).slow("web").slow("api").rose("web", "request_rate", 10.0, 40.0);
        surging.rose("api", "request_rate", 10.0, 40.0).rose("api", "cpu_ratio", cpu, 0.95)
    };
    expect(busy(0.25), High, "api", TrafficSurge);
    expect(busy(0.05), High, "api", CpuSaturation);
}

#[test]
fn a_caller_that_multiplies_its_calls_is_blamed_but_not_for_retrying_one_that_fails() {
    let hammered = || fan(&["api"]).holds("web", &["request_rate"]).rose("api", "request_rate", 10.0, 40.0);
    expect(hammered().slow("web").slow("api").rose("api", "cpu_ratio", 0.25, 0.95), High, "api", TrafficSurge);
    let first = MetricAnomaly { onset: at(-7), ..anomaly("api", "request_rate", 10.0, 40.0) };
    let led = fan(&["api"]).holds("web", &["request_rate"]).moved(first).slow("web").slow("api");
    expect(led.clone().rose("api", "cpu_ratio", 0.25, 0.95), High, "web", ExcessiveCalls);
    expect(led, Medium, "web", ExcessiveCalls);
    let failing = hammered().rose("web", "error_ratio", 0.0, 0.2).rose("api", "error_ratio", 0.0, 0.7);
    expect(failing, Low, "api", Unexplained);
}

#[test]
fn a_service_that_stops_calling_on_while_requests_fail_gives_up_early() {
    let failing = || {
        let chain = Incident::new(&[("web", "orders"), ("orders", "billing")]);
        chain.rose("web", "error_ratio", 0.0, 0.05).costs("web", Meaning::Errors, 20.0, 0.05)
    };
    let idle = |usual, minute| MetricAnomaly { onset: at(minute), ..anomaly("billing", "request_rate", usual, 0.0) };
    let steady = || failing().holds("orders", &["request_rate"]);
    expect(steady().moved(idle(1.0, -5)), Low, "orders", ApplicationError);
    assert_eq!(verdict(&steady().moved(idle(1.0, -12))).1, "web", "the calls stopped at another time");
    assert_eq!(verdict(&steady().moved(idle(0.1, -5))).1, "web", "too few to be the failed requests");
    let starved = failing().rose("orders", "request_rate", 1.0, 0.0).moved(idle(1.0, -5));
    assert_eq!(verdict(&starved).1, "web", "orders is not called either");
}

#[test]
fn memory_at_its_limit_is_a_cause_only_if_it_came_first() {
    let full = |minute, level| {
        let memory = MetricAnomaly { onset: at(minute), ..anomaly("api", "memory_ratio", 0.3, level) };
        verdict(&fan(&["api"]).slow("web").slow("api").moved(memory)).2
    };
    assert_eq!([full(-6, 0.97), full(-3, 0.97), full(-6, 0.6)], [PodMemoryOverload, Unexplained, Unexplained]);
}

#[test]
fn a_service_without_cpu_is_shown_by_its_callers_wait_and_is_only_a_hint_if_nobody_waits() {
    let starved = || fan(&["api"]).slow("web").rose("api", "cpu_ratio", 0.1, 0.95);
    let queued = WaitsOnCallee { in_transit: true, ..wait("web", "api") };
    expect(starved().with(Source::Metrics, queued), High, "api", CpuSaturation);
    assert!(starved().conclude().confidence <= Low);
}

#[test]
fn slowness_without_work_points_at_the_network_unless_there_is_another_lead() {
    let idle = || fan(&["api"]).slow("web").slow("api").holds("api", &["cpu_cores"]);
    expect(idle(), Low, "api", PodNetworkDelay);
    let unread = idle().gap(Source::Database, Some("api"), GapReason::Failed(FailureKind::Timeout));
    for other in [idle().deployed("api", "v2", -6), unread, fan(&["api"]).slow("web").slow("api")] {
        expect(other, Low, "api", Unexplained);
    }
}

#[test]
fn a_caller_is_blamed_when_nearly_all_that_it_calls_slow_at_once() {
    let with_callees = |all: &[&str]| {
        let idle = |incident: Incident, it: &&str| incident.slow(it).holds(it, &["cpu_cores"]);
        let incident = ["web", "a", "b", "c"].iter().fold(fan(all), idle);
        verdict(&all[3..].iter().fold(incident, |incident, it| incident.steady(it))).1
    };
    assert_eq!(with_callees(&["a", "b", "c", "d"]), "web");
    assert_ne!(with_callees(&["a", "b", "c", "d", "e"]), "web");
}

#[test]
fn a_node_is_blamed_when_the_pods_that_suffer_share_it() {
    let spread = |worst: [&str; 3], share| {
        let sick = |incident: Incident, (service, node): (&str, &str)| {
            incident
                .slow_on(service, node)
                .placed(service, &["n1", "n2", "n3"], share)
                .holds(service, &["node_cpu_ratio"])
        };
        ["a", "b", "c"].into_iter().zip(worst).fold(fan(&["a", "b", "c"]).slow("web"), sick)
    };
    expect(spread(["n2"; 3], 0.2), Medium, "node n2", NodeNetworkDelay);
    expect(spread(["n2"; 3], 0.5), Low, "node n2", NodeNetworkDelay);
    assert!(!verdict(&spread(["n1", "n2", "n3"], 0.2)).1.starts_with("node"));

    let hot = |pod: &str| MetricAnomaly { instance: Some(pod.into()), ..anomaly("a", "node_cpu_ratio", 0.3, 0.98) };
    expect(spread(["n2"; 3], 0.2).moved(hot("a-n2")), High, "node n2", NodeCpuSaturation);
    assert_ne!(verdict(&spread(["n2"; 3], 0.2).moved(hot("a-n1"))).2, NodeCpuSaturation);
}

#[test]
fn a_caller_on_its_slow_callees_node_is_no_second_witness() {
    let pair = fan(&["api"]).rose("web", "latency_p95", 0.05, 9.0).slow("api");
    assert_eq!(verdict(&pair.placed("web", &["n1"], 0.05).placed("api", &["n1"], 0.05)).1, "api");
}

#[test]
fn nothing_is_wrong_only_if_the_alerting_service_is_seen_healthy_and_no_source_failed() {
    let calm = || fan(&["api"]).steady("web").steady("api");
    let it = calm().conclude();
    assert_eq!(it.confidence, Insufficient);
    assert!(it.all_clear.unwrap().summary.starts_with("Nothing is wrong with web"));
    assert!(calm().slow("elsewhere").conclude().all_clear.is_some());

    let mut on_a_queue = calm();
    on_a_queue.alert.signal = Some("queue_depth".into());
    for doubtful in [
        on_a_queue,
        fan(&["api"]).steady("api"),
        fan(&["api"]).steady("web").slow("api"),
        calm().moved(MetricAnomaly { score: 6.0.into(), ..anomaly("api", "error_ratio", 0.0, 0.01) }),
        calm().rose("web", "request_rate", 50.0, 1.0),
        calm().gap(Source::Logs, None, GapReason::Lagging),
        calm().gap(Source::Metrics, Some("api"), GapReason::Failed(FailureKind::Timeout)),
    ] {
        assert_eq!(doubtful.conclude().all_clear, None);
    }
}

#[test]
fn a_diagnosis_says_what_it_is_not_and_how_to_confirm_it() {
    let chain = Incident::new(&[("web", "api"), ("api", "cache"), ("api", "unseen")]).slow("web").slow("api");
    let it = chain.rose("api", "cpu_ratio", 0.1, 0.95).holds("api", &["request_rate"]).steady("cache").conclude();
    let reasons: Vec<_> = it.ruled_out.iter().skip(1).map(|it| it.reason.as_str()).collect();
    assert_eq!(reasons, ["api calls cache, which answers as usual."]);
    let diagnosis = it.diagnosis.unwrap();
    assert!(diagnosis.inferences.iter().any(|it| it.summary.starts_with("The traffic of api stayed as usual")));
    assert!(diagnosis.confirmation.unwrap().starts_with("A CPU profile of api"));
}

#[test]
fn cpu_that_recovered_while_the_symptom_goes_on_is_no_cause() {
    let until = |metric, usual, during, ended| MetricAnomaly { ended, ..anomaly("api", metric, usual, during) };
    let warmed = || fan(&["api"]).moved(until("cpu_throttled_ratio", 0.0, 0.4, Some(at(-4))));
    let passing = until("latency_p95", 0.05, 2.0, Some(at(-3.5)));
    expect(warmed().moved(passing.clone()), High, "api", CpuThrottling);
    assert!(warmed().slow("api").conclude().confidence <= Low);
    assert!(warmed().moved(passing).rose("web", "error_ratio", 0.0, 0.3).conclude().confidence <= Low);
}

#[test]
fn a_surge_that_overloads_several_services_is_one_cause_where_it_enters() {
    let loaded = |cpu| {
        let load = |incident: Incident, it| {
            incident.slow(it).rose(it, "request_rate", 10.0, 40.0).rose(it, "cpu_ratio", cpu, 0.95)
        };
        ["api", "auth"].into_iter().fold(fan(&["api", "auth"]).slow("web").waits("web", "api"), load)
    };
    expect(loaded(0.25).rose("web", "request_rate", 10.0, 40.0), High, "web", TrafficSurge);
    expect(loaded(0.25).holds("web", &["request_rate"]), High, "web", ExcessiveCalls);
    assert_eq!(verdict(&loaded(0.05).rose("web", "request_rate", 10.0, 40.0)).2, CpuSaturation);
}

#[test]
fn calls_that_stop_or_slowness_that_spreads_is_never_all_clear() {
    let calm = || Incident::new(&[("web", "api"), ("api", "ledger")]).steady("web");
    let stopped = |to| calm().holds("api", &["request_rate"]).rose("ledger", "request_rate", 12.0, to);
    assert_eq!((verdict(&stopped(0.0)).1.as_str(), stopped(0.0).conclude().all_clear), ("api", None));
    assert!(stopped(5.0).conclude().all_clear.is_some());
    let slight = |service| MetricAnomaly { score: 8.0.into(), ..anomaly(service, "latency_p95", 0.03, 0.08) };
    assert!(calm().moved(slight("ledger")).conclude().all_clear.is_some());
    assert_eq!(calm().moved(slight("ledger")).moved(slight("api")).conclude().all_clear, None);
}
