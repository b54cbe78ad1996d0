use sentinel_analysis::metrics::{compare_versions, recovery, scan, traffic};
use sentinel_domain::{
    Window,
    evidence::GapReason,
    finding::{ChangeMade, Regression, Shape},
    observation::{Reading, Sample, Series},
    tool::inputs::{CompareVersions, Focus, MeasureTraffic, VerifyRecovery},
};

use crate::support::{at, deploy, focus, hours, reasons};

/// One sample every 30 s over the minutes `from..=to`, with 3% of noise.
pub fn series(metric: &str, from: i32, to: i32, level: impl Fn(f64) -> f64) -> Series {
    let mut noise = fastrand::Rng::with_seed(u64::from(from.unsigned_abs()));
    let sample = |half: i32| {
        let minute = f64::from(half) / 2.0;
        Sample { time: at(minute), value: level(minute) * (0.97 + 0.06 * noise.f64()) }
    };
    Series {
        service: "api".into(),
        instance: None,
        metric: metric.into(),
        samples: (2 * from..=2 * to).map(sample).collect(),
    }
}

pub fn pod(name: &str, series: Series) -> Series {
    Series { instance: Some(name.into()), ..series }
}

pub fn step(minute: f64, before: f64, after: f64) -> impl Fn(f64) -> f64 {
    move |now| if now < minute { before } else { after }
}

pub fn read<const N: usize>(series: [Series; N]) -> Reading<Series> {
    series.into_iter().collect()
}

fn climb(since: f64) -> impl Fn(f64) -> f64 {
    move |now| 3e8 + 4e6 * (now - since).max(0.0)
}

#[test]
fn a_step_has_its_onset_and_both_levels_however_long_it_has_lasted() {
    for onset in [-1.0, -7.0, -45.0] {
        let found = scan(&read([series("latency_p95", -60, 0, step(onset, 0.05, 2.0))]), &focus());
        let [anomaly] = &found.anomalies[..] else { panic!("{found:?}") };
        assert_eq!((anomaly.onset, anomaly.shape, anomaly.ended), (at(onset), Shape::Step, None));
        assert!((anomaly.usual.get() - 0.05).abs() < 0.002 && (anomaly.during.get() - 2.0).abs() < 0.06);
        assert!(found.steady.is_empty() && found.shortfalls.is_empty());
    }
}

#[test]
fn a_blip_an_old_episode_a_tiny_move_and_a_regular_spike_are_steady() {
    let levels: [&dyn Fn(f64) -> f64; 4] = [
        &|now| if now == -1.0 { 3.0 } else { 0.05 },
        &|now| if (-30.0..-20.0).contains(&now) { 3.0 } else { 0.05 },
        &step(-5.0, 0.001, 0.003),
        &|now| if now.rem_euclid(6.0) >= 5.0 { 0.3 } else { 0.05 },
    ];
    for level in levels {
        let found = scan(&read([series("latency_p95", -60, 0, level)]), &focus());
        assert_eq!((found.anomalies, found.steady.len()), (vec![], 1));
    }
}

#[test]
fn cpu_that_reaches_its_limit_counts_though_it_has_before() {
    let found = scan(
        &read([series("cpu_ratio", -60, 0, |now| if now.rem_euclid(15.0) >= 11.0 { 0.95 } else { 0.3 })]),
        &focus(),
    );
    assert_eq!(found.anomalies[0].onset, at(-4));
}

#[test]
fn a_new_pod_is_held_to_the_pods_that_it_replaced() {
    let pods = read([
        pod("old", series("error_ratio", -60, -6, |_| 0.001)),
        pod("new", series("error_ratio", -5, 0, |_| 0.3)),
    ]);
    let anomaly = &scan(&pods, &focus()).anomalies[0];
    assert_eq!((anomaly.instance.as_deref(), anomaly.onset), (Some("new"), at(-5)));
}

#[test]
fn a_leak_asks_for_a_wider_window_until_its_start_is_in_it() {
    let narrow = scan(&read([series("memory_bytes", -60, 0, climb(-180.0))]), &focus());
    assert_eq!(reasons(&narrow.shortfalls), [GapReason::WindowTooShort]);

    let wide = Focus { window: hours(6), ..focus() };
    let found = scan(&read([series("memory_bytes", -360, 0, climb(-180.0))]), &wide);
    assert_eq!((found.anomalies[0].shape, found.shortfalls), (Shape::Ramp, vec![]));
    assert!((found.anomalies[0].onset - at(-180)).num_minutes().abs() <= 3);

    let data_begins_inside = scan(&read([series("memory_bytes", -100, 0, climb(-180.0))]), &wide);
    assert_eq!(data_begins_inside.shortfalls, []);
}

#[test]
fn a_leak_is_followed_through_restarts_but_a_collectors_cycle_is_no_leak() {
    let wide = Focus { window: hours(6), ..focus() };
    let teeth = |since: f64| move |now: f64| 3e8 + 8e6 * ((now - since).max(0.0) % 70.0);
    let leak = scan(&read([series("memory_bytes", -360, 0, teeth(-180.0))]), &wide);
    assert!((leak.anomalies[0].onset - at(-180)).num_minutes().abs() <= 5, "{leak:?}");
    assert_eq!(scan(&read([series("memory_bytes", -360, 0, teeth(-400.0))]), &wide).anomalies, []);
}

#[test]
fn a_lagging_or_empty_source_is_no_sign_of_health() {
    let late = scan(&read([series("latency_p95", -60, -3, |_| 0.05)]), &focus());
    assert_eq!((reasons(&late.shortfalls), late.steady), (vec![GapReason::Lagging], vec![]));
    assert_eq!(reasons(&scan(&read([]), &focus()).shortfalls), [GapReason::Empty]);
}

#[test]
fn a_scan_is_bounded_keeps_to_its_focus_and_ignores_order() {
    let named = |n| Series { service: format!("s{n}").into(), ..series("latency_p95", -60, 0, step(-5.0, 0.05, 1.0)) };
    let all = scan(&(0..100).map(named).collect(), &focus());
    assert_eq!(all.anomalies.len(), 40);
    assert_eq!(scan(&(0..100).rev().map(named).collect(), &focus()), all);
    let one = scan(&(0..100).map(named).collect(), &Focus { service: Some("s77".into()), ..focus() });
    assert_eq!(one.anomalies.iter().map(|it| it.service.as_str()).collect::<Vec<_>>(), ["s77"]);
}

#[test]
fn extreme_values_and_lengths_are_survived() {
    let mut random = fastrand::Rng::with_seed(1);
    let values = [0.0, -1.0, 1.0, f64::MAX, f64::MIN, f64::MIN_POSITIVE];
    for round in 0..600 {
        let mut wild = series(["memory_bytes", "latency_p95", "other"][round % 3], -random.i32(0..30), 0, |_| 0.0);
        wild.samples.iter_mut().for_each(|sample| sample.value = values[random.usize(..2 + round % 5)]);
        let reading = read([wild]);
        for anomaly in scan(&reading, &focus()).anomalies {
            assert!(focus().window.contains(anomaly.onset) && anomaly.usual != anomaly.during, "{anomaly:?}");
        }
        compare_versions(
            &reading,
            &CompareVersions { deploy: deploy("api", "v2", -5), replaced_at: None, window: hours(1) },
        );
    }
}

fn regression(reading: &Reading<Series>, deploy: ChangeMade) -> Option<Regression> {
    let input = CompareVersions { deploy, replaced_at: None, window: hours(6) };
    compare_versions(reading, &input).comparison.expect("both versions have samples").regression
}

#[test]
fn only_a_release_that_starts_out_worse_and_stays_so_is_a_regression() {
    let broke = read([series("latency_p95", -90, 0, step(-5.0, 0.05, 2.0))]);
    assert_eq!(regression(&broke, deploy("api", "v2", -6)).unwrap().metric.as_str(), "latency_p95");
    assert_eq!(regression(&broke, deploy("api", "v2", -30)), None, "it ran well for 25 minutes");
    assert_eq!(regression(&broke, deploy("api", "v2", -2)), None, "the fault came first");
    let warm_up = read([series("latency_p95", -90, 0, |now| if (-20.0..-18.0).contains(&now) { 1.0 } else { 0.05 })]);
    assert_eq!(regression(&warm_up, deploy("api", "v2", -20)), None);
}

#[test]
fn a_fault_that_the_old_pods_share_is_not_the_releases() {
    let canary = ChangeMade { instances: vec!["new".into()], ..deploy("api", "v2", -6) };
    let pods = |old_after| {
        let old = series("latency_p95", -60, 0, step(-5.0, 0.05, old_after));
        read([pod("old", old), pod("new", series("latency_p95", -5, 0, |_| 2.0))])
    };
    assert!(regression(&pods(0.05), canary.clone()).is_some());
    assert_eq!(regression(&pods(2.0), canary), None);
}

#[test]
fn a_leak_belongs_to_the_release_that_it_began_with() {
    let reading = read([series("memory_bytes", -360, 0, climb(-180.0)), series("error_ratio", -360, 0, |_| 0.001)]);
    assert_eq!(regression(&reading, deploy("api", "v2", -180)).unwrap().metric.as_str(), "memory_bytes");
    assert_eq!(regression(&reading, deploy("api", "v3", -20)), None);
}

#[test]
fn recovery_needs_samples_that_are_back_near_the_old_level() {
    let input = VerifyRecovery {
        service: "api".into(),
        metric: "latency_p95".into(),
        window: Window::new(at(-60), at(6)),
        onset: at(-5),
        mitigated_at: at(0),
        settled_at: at(1),
    };
    let check = |after: f64, until| {
        let level = |now| if now > 0.5 { after } else { step(-5.0, 0.05, 2.0)(now) };
        recovery(&read([series("latency_p95", -60, until, level)]), &input)
    };
    assert_eq!([0.05, 1.0, 2.0].map(|after| check(after, 6).recovery.unwrap().recovered), [true, false, false]);
    let early = check(0.05, 1);
    assert_eq!((early.recovery, reasons(&early.shortfalls)), (None, vec![GapReason::Lagging]));
}

#[test]
fn traffic_adds_up_the_pods_and_their_failures() {
    let rate = |name| pod(name, series("request_rate", -10, 0, |_| 5.0));
    let reading = read([rate("a"), rate("b"), series("error_ratio", -10, 0, |_| 0.2)]);
    let input = MeasureTraffic { service: "api".into(), window: Window::new(at(-9.75), at(0)) };
    let found = traffic(&reading, &input).traffic.unwrap();
    assert!(found.requests.abs_diff(6000) < 100 && found.failed_requests.unwrap().abs_diff(1200) < 40, "{found}");
}

#[test]
fn an_anomaly_has_a_bounded_curve_that_keeps_its_step_and_its_gaps() {
    let mut long = series("latency_p95", -300, 0, step(-30.0, 0.1, 2.0));
    long.samples.retain(|sample| !(at(-200)..at(-180)).contains(&sample.time));
    let steady = series("cpu_cores", -300, 0, |_| 1.0);
    let [curve] = &scan(&read([long, steady]), &Focus { window: hours(5), ..focus() }).curves[..] else { panic!() };

    assert_eq!((&*curve.metric, curve.values.len()), ("latency_p95", sentinel_domain::curve::MOST_POINTS));
    assert_eq!(curve.window, Window::new(at(-300), at(0)));
    let near = |minute: i32| curve.points().min_by_key(|(time, _)| (*time - at(minute)).abs()).unwrap().1;
    let fifths = [-250, -190, -35, -25, 0].map(|minute| near(minute).map(|value| (value.get() * 5.0).ceil() as u8));
    assert!(matches!(fifths, [Some(1), None, Some(1), Some(10..=11), Some(10..=11)]), "{fifths:?}");
}
