use super::*;

fn at(second: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::days(1) + TimeDelta::seconds(second)
}

fn key(id: i64) -> Key {
    Key { login: Login { role: "api".into(), database: "shop".into() }, id, is_top_level: true }
}

/// An entry is its id, calls, seconds and epoch.
fn read(history: &mut History, second: i64, entries: &[(i64, u64, f64, i64)]) {
    let entries = entries.iter().map(|&(id, calls, seconds, epoch)| Entry {
        key: key(id),
        totals: Totals { calls, seconds },
        counted_from: Some(at(epoch)),
        epoch: Some(at(epoch)),
    });
    let counters = Counters { time: at(second), statements: Ok(entries.collect()), scans: HashMap::new() };
    history.record(counters, TimeDelta::seconds(120));
}

fn samples(history: &History, id: i64) -> Vec<(u64, f64)> {
    let samples = history.statements[&key(id)].samples(Window::new(at(0), at(3600)), false);
    samples.iter().map(|sample| (sample.calls, sample.mean_seconds)).collect()
}

#[test]
fn totals_that_start_again_count_from_nothing() {
    for (case, between, last) in [
        ("fewer calls", vec![(1, 100, 100.0, 0)], (1, 10, 20.0, 0)),
        ("less time", vec![(1, 100, 100.0, 0)], (1, 200, 50.0, 0)),
        ("a reset that has been overtaken", vec![(1, 100, 100.0, 0)], (1, 400, 800.0, 40)),
        ("evicted and added again", vec![], (1, 400, 800.0, 0)),
    ] {
        let mut history = History::default();
        read(&mut history, 0, &[(1, 100, 100.0, 0)]);
        read(&mut history, 30, &between);
        read(&mut history, 60, &[last]);
        assert_eq!(samples(&history, 1), [(last.1, last.2 / last.1 as f64)], "{case}");
        let earlier = history.statements[&key(1)].earlier(Window::new(at(0), at(60)), false);
        assert_eq!(earlier.unwrap().calls, 100, "{case}: it must not look new");
    }
}

#[test]
fn what_was_gained_while_nobody_read_is_not_put_at_the_end() {
    let mut history = History::default();
    read(&mut history, 0, &[(1, 100, 1.0, 0)]);
    read(&mut history, 1000, &[(1, 900, 9.0, 0), (2, 50, 5.0, 0)]);
    read(&mut history, 1030, &[(1, 904, 17.0, 0), (2, 50, 5.0, 0)]);
    assert_eq!((samples(&history, 1), samples(&history, 2)), (vec![(4, 2.0)], vec![]));
    assert_eq!(history.unbroken_since, Some(at(1000)));
}

#[test]
fn an_age_is_reckoned_only_from_a_pace_that_several_calls_show() {
    let mut history = History::default();
    read(&mut history, 0, &[(1, 400, 40.0, -9000), (2, 20, 40.0, -9000), (3, 9_000_000, 40.0, -9000)]);
    read(&mut history, 4, &[(1, 440, 44.0, -9000), (2, 21, 42.0, -9000), (3, 9_000_040, 41.0, -9000)]);
    let from = |id| history.statements[&key(id)].earlier(Window::new(at(-3600), at(0)), true).unwrap().from;
    assert_eq!([1, 2, 3].map(from), [Some(at(-30)), Some(at(-9000)), Some(at(-9000))]);
}

#[test]
fn statements_that_the_server_forgot_make_way_for_those_that_it_has() {
    let mut history = History::default();
    for round in 0..3 {
        let entries: Vec<_> = (0..5000).map(|id| (round * 5000 + id, 1, 1.0, 0)).collect();
        read(&mut history, round * 30, &entries);
    }
    assert_eq!(history.statements.len(), MOST_REMEMBERED);
    assert!((5000..15_000).all(|id| history.statements.contains_key(&key(id))));
}
