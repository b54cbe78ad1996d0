//! What a scan of metrics says beyond one series' anomaly, and the series that are hard to score.

use sentinel_analysis::metrics::scan;
use sentinel_domain::{
    Metric,
    metric::{Meaning, Peer},
    observation::Series,
    tool::inputs::Focus,
};

use crate::{
    metrics::{pod, read, series, step},
    support::{at, focus},
};

fn of(service: &str, metric: &str, level: impl Fn(f64) -> f64) -> Series {
    Series { service: service.into(), ..series(metric, -60, 0, level) }
}

#[test]
fn a_latency_may_name_the_other_end_of_its_calls() {
    let read = |name| {
        let metric = Metric::new(name);
        (metric.meaning(), metric.peer().map(|peer| format!("{peer:?}")))
    };
    assert_eq!(read("client_latency_p50_to_a_b"), (Meaning::ClientLatency, Some(format!("{:?}", Peer::Callee("a_b")))));
    assert_eq!(read("latency_avg_from_web"), (Meaning::Latency, Some(format!("{:?}", Peer::Caller("web")))));
    for other in ["latency_p50_to_web", "latency_p999", "latency_p9é", "latency_", "queue_latency_p50"] {
        assert_eq!(read(other), (Meaning::Unknown, None));
    }
}

#[test]
fn time_that_the_caller_sees_and_the_callee_does_not_is_lost_between_them() {
    let waits = |served: &str, after| {
        let called = of("web", "client_latency_p50_to_API", step(-5.0, 0.01, 0.5));
        let found = scan(&read([called, of("api", served, step(-5.0, 0.008, after))]), &focus());
        found.waits.iter().map(|it| (it.callee.to_string(), it.in_transit)).collect::<Vec<_>>()
    };
    for served in ["latency_p50_from_web", "latency_p99"] {
        assert_eq!(waits(served, 0.008), [("api".to_owned(), true)]);
        assert_eq!(waits(served, 0.49), [("api".to_owned(), false)]);
    }
    assert_eq!(waits("latency_p50_from_batch", 0.008), [], "another caller's requests say nothing of these");
    assert_eq!(waits("latency_avg", 0.008), [], "nor does the mean of all callers");
}

#[test]
fn a_toll_is_the_rate_of_all_pods_and_the_rise_of_the_mean() {
    let rate = |name| pod(name, series("request_rate", -60, 0, |_| 5.0));
    let tail = || series("latency_p99", -60, 0, step(-5.0, 0.1, 1.1));
    let toll = |found: sentinel_domain::tool::outputs::MetricScan| {
        found.tolls.first().map(|it| (it.request_rate.get().round(), (it.added.get() * 100.0).round()))
    };
    let mean = series("latency_avg", -60, 0, step(-5.0, 0.02, 0.07));
    assert_eq!(toll(scan(&read([rate("a"), rate("b"), tail(), mean]), &focus())), Some((10.0, 5.0)));
    assert_eq!(toll(scan(&read([rate("a"), tail()]), &focus())), Some((5.0, 2.0)), "a slow hundredth costs little");
    assert_eq!(toll(scan(&read([tail()]), &focus())), None);
}

#[test]
fn thin_traffic_that_stops_counts_once_enough_requests_are_missing_unless_it_often_pauses() {
    let stops = |level: &dyn Fn(f64) -> f64| scan(&read([series("request_rate", -60, 0, level)]), &focus()).anomalies;
    assert_eq!(stops(&step(-3.0, 0.3, 0.0))[0].onset, at(-3));
    assert_eq!(stops(&step(-3.0, 0.03, 0.0)), []);
    assert_eq!(stops(&|now| if now >= -3.0 || now.rem_euclid(12.0) < 3.0 { 0.0 } else { 0.3 }), []);
}

#[test]
fn a_rise_in_two_stages_is_not_hidden_by_its_own_foot() {
    let level = |now| match now {
        ..-10.0 => 0.004,
        ..-7.0 => 0.05,
        _ => 0.19,
    };
    assert_eq!(scan(&read([series("cpu_cores", -15, 0, level)]), &focus()).anomalies[0].onset, at(-10));
}

#[test]
fn a_long_latency_that_rises_by_a_third_is_felt_and_a_short_one_is_not() {
    let moved = |usual: f64| scan(&read([series("latency_avg", -60, 0, step(-5.0, usual, usual * 1.35))]), &focus());
    assert_eq!((moved(0.2).anomalies.len(), moved(0.02).anomalies.len()), (1, 0));
}

#[test]
fn a_step_is_found_alike_under_an_early_or_late_alert_across_gaps_and_from_a_flat_zero() {
    let mut errors = series("error_ratio", -60, 2, step(-1.0, 0.0, 0.2));
    errors.samples.retain(|sample| !(at(-30)..at(-4)).contains(&sample.time) && sample.time != at(0.5));
    for alert in [-2, 0, 2] {
        let found = scan(&read([errors.clone()]), &Focus { alert_at: at(alert), ..focus() });
        assert_eq!(found.anomalies.iter().map(|it| it.onset).collect::<Vec<_>>(), [at(-1)]);
    }
}
