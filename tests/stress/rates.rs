//! Whether the nodes together kept to each rate limit, by the vendors' own records.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use crate::fleet::Fleet;

/// Requests a second, which is also the burst, as the docs state them. Each is for a part of the vendor's API.
const LIMITS: [(&str, f64); 4] = [("pagerduty", 50.0), ("datadog", 50.0), ("github", 14.0), ("slack", 30.0)];
/// A request arrives some time after its turn, and on a busy machine not always the same time.
const JITTER: Duration = Duration::from_millis(500);
/// How long after a loss its effect can last: the burst that Redis forgot takes this long to earn.
const AFTERMATH: Duration = Duration::from_secs(1);

/// Checks every span between two requests. Within one, each loss of Redis allows one more burst.
pub fn assert_held(fleet: &Fleet, losses: &[(Instant, Instant)]) {
    let mut was_reached = false;
    for ((name, vendor), (limited, rate)) in fleet.vendors().into_iter().zip(LIMITS) {
        assert_eq!(name, limited);
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for arrival in vendor.arrivals() {
            parts.entry(part(name, &arrival.request.path)).or_default().push(arrival.at);
        }
        for (part, times) in parts {
            let (excess, busiest) = (most_excess(&times, rate, losses), most_within(&times, Duration::from_secs(10)));
            println!(
                "{name} {part}: {} requests, {busiest} in the busiest 10 s, {excess:+.1} past the limit",
                times.len()
            );
            assert!(excess <= 0.0);
            was_reached |= busiest as f64 >= rate * 10.0 * 0.8;
        }
    }
    assert!(was_reached, "no limit was under strain, so this shows nothing");
}

/// Datadog's parts are its routes, and Slack's its methods.
fn part(vendor: &str, path: &str) -> String {
    match vendor {
        "datadog" | "slack" => path.split('/').take(4).collect::<Vec<_>>().join("/"),
        "pagerduty" if path.ends_with("/oncalls") => "oncalls".into(),
        "github" if path.ends_with("/graphql") => "graphql".into(),
        _ => "rest".into(),
    }
}

fn most_excess(times: &[Instant], rate: f64, losses: &[(Instant, Instant)]) -> f64 {
    let excess = |first: usize, last: usize| {
        let (from, to) = (times[first], times[last]);
        let lost = losses.iter().filter(|(start, end)| *start <= to && from <= *end + AFTERMATH).count();
        (last - first + 1) as f64 - rate * ((to - from + JITTER).as_secs_f64() + 1.0 + lost as f64)
    };
    let spans = (0..times.len()).flat_map(|first| (first..times.len()).map(move |last| (first, last)));
    spans.map(|(first, last)| excess(first, last)).fold(f64::MIN, f64::max)
}

fn most_within(times: &[Instant], span: Duration) -> usize {
    let from = |(first, at): (usize, &Instant)| times.partition_point(|later| *later < *at + span) - first;
    times.iter().enumerate().map(from).max().unwrap_or_default()
}

#[test]
fn a_second_burst_is_past_the_limit_unless_redis_was_lost() {
    let start = Instant::now();
    let steady = |rate: u32| (0..10 * rate).map(|it| start + Duration::from_secs(1) * it / rate).collect::<Vec<_>>();
    let after_bursts = |bursts: usize| [vec![start; 10 * bursts], steady(10)].concat();
    assert!(most_excess(&after_bursts(1), 10.0, &[]) <= 0.0);
    assert!(most_excess(&after_bursts(2), 10.0, &[]) > 0.0);
    assert!(most_excess(&after_bursts(2), 10.0, &[(start, start)]) <= 0.0);
    assert!(most_excess(&steady(13), 10.0, &[(start, start)]) > 0.0);
}
