use sentinel_analysis::database::{check_index, connections, locks, slow_statements};
use sentinel_domain::{
    evidence::GapReason,
    finding::{ConnectionCount, ConnectionHolder, TableFilter},
    observation::{ConnectionUse, EarlierCalls, Index, Listing, LockWait, StatementSample, StatementStats, Table},
    tool::{
        inputs::{CheckDbIndexes, CheckDbLocks, CheckDbSlowQueries},
        outputs::StatementScan,
    },
};

use crate::support::{at, hours, reasons};

fn stats(text: &str, minutes: std::ops::RangeInclusive<i32>, seconds: impl Fn(i32) -> f64) -> StatementStats {
    let samples = minutes.map(|minute| StatementSample { time: at(minute), calls: 10, mean_seconds: seconds(minute) });
    StatementStats { service: "api".into(), text: text.to_owned(), samples: samples.collect(), earlier: None }
}

fn scan<const N: usize>(stats: [StatementStats; N]) -> StatementScan {
    let input = CheckDbSlowQueries { service: "api".into(), window: hours(1), onset: Some(at(-5)), statements: vec![] };
    slow_statements(&stats.into_iter().collect(), &input)
}

fn slowed(sql: &str) -> StatementScan {
    scan([stats(sql, -60..=0, |minute| if minute < -5 { 0.004 } else { 2.0 })])
}

#[test]
fn a_new_statement_is_compared_with_the_one_that_it_replaced() {
    let found = scan([
        stats("SELECT * FROM items WHERE id = $1", -60..=-6, |_| 0.004),
        stats("SELECT count(*) FROM items", -60..=0, |_| 0.9),
        stats("SELECT * FROM items WHERE owner = $1", -5..=0, |_| 2.3),
    ]);
    let claims: Vec<_> = found.slow.iter().map(ToString::to_string).collect();
    assert_eq!(
        claims,
        ["the new statement SELECT * FROM items WHERE owner = ? takes 2.3 s over 60 calls, against 4 ms before"]
    );
}

#[test]
fn without_an_onset_the_statistics_give_their_own() {
    let input = CheckDbSlowQueries { service: "api".into(), window: hours(1), onset: None, statements: vec![] };
    let always_slow = || stats("SELECT count(*) FROM items", -60..=0, |_| 3.0);
    let slowed = stats("SELECT a FROM items", -60..=0, |minute| if minute < -20 { 0.004 } else { 2.0 });
    for other in [slowed, stats("SELECT a FROM items", -20..=0, |_| 2.0)] {
        let other = StatementStats { text: "SELECT a FROM parts".into(), ..other };
        let found = slow_statements(&[always_slow(), other].into_iter().collect(), &input);
        assert_eq!((found.slow.len(), found.slow[0].since, found.steady), (1, Some(at(-20)), None));
    }
    assert!(slow_statements(&[always_slow()].into_iter().collect(), &input).steady.is_some());
}

#[test]
fn a_statement_that_was_always_slow_is_steady() {
    assert_eq!(scan([stats("SELECT count(*) FROM items", -60..=0, |_| 3.0)]).steady.unwrap().statements, 1);
}

#[test]
fn every_spelling_of_a_statement_is_the_same_and_holds_no_data() {
    for value in [
        "'s3cret'",
        "'it''s s3cret'",
        "E's3cret'",
        "\"s3cret\"",
        "$$s3cret$$",
        "$a$s3cret$a$",
        "-12.5e-3",
        "0xDEAD",
        "TRUE",
        "$1",
        ":owner",
        "%s",
        "%(owner)s",
        "@p1",
        "?",
        "${owner}",
        "'s3cret",
        r"'a\' s3cret'",
        "7 -- s3cret",
        "/* s3cret */ 7;",
    ] {
        let found = slowed(&format!("select  a,b\nfrom \"items\" where owner={value}"));
        assert_eq!(found.slow[0].statement.to_string(), "SELECT a, b FROM items WHERE owner = ?", "{value}");
    }
    let list = slowed("DELETE FROM items WHERE id IN (1, \"two\", 'three')");
    assert_eq!(list.slow[0].statement.to_string(), "DELETE FROM items WHERE id IN (?)");
}

#[test]
fn filters_are_traced_to_their_tables() {
    for (sql, expected) in [
        ("SELECT * FROM shop.items WHERE made > 1 AND owner = 2 ORDER BY id LIMIT 5", "items.owner and items.made"),
        (
            "SELECT * FROM items i JOIN users u ON u.id = i.owner WHERE u.mail = 'x' AND i.kind IN (1, 2)",
            "items.kind; users.mail",
        ),
        ("SELECT * FROM items WHERE owner = 1 OR maker = 1", "items.owner; items.maker"),
        ("UPDATE items SET kind = 1 WHERE owner = ANY($1)", "items.owner"),
        ("DELETE FROM items WHERE made BETWEEN 1 AND 2", "items.made"),
        ("WITH mine AS (SELECT * FROM items WHERE owner = 1) SELECT * FROM mine WHERE kind = 2", "items.owner"),
        ("SELECT * FROM items, users WHERE mail = 'x'", ""),
    ] {
        let found = slowed(sql);
        let filters: Vec<_> = found.slow[0].filters.iter().map(ToString::to_string).collect();
        assert_eq!((filters.join("; ").as_str(), found.shortfalls), (expected, vec![]), "{sql}");
    }
}

#[test]
fn a_statement_that_does_not_parse_is_still_slow_and_leaves_a_gap() {
    let deep = format!("SELECT * FROM items WHERE {}a = 1", "(".repeat(100_000));
    let long = format!("SELECT * FROM items WHERE {}", "a + ".repeat(100_000));
    for sql in ["SELECT * FROM WHERE )", r"SELECT * FROM items WHERE a = 'b\'' AND id = 1", &deep, &long] {
        let found = slowed(sql);
        assert_eq!((found.slow.len(), reasons(&found.shortfalls)), (1, vec![GapReason::Unreadable]));
    }
}

#[test]
fn an_index_serves_a_filter_only_by_its_leading_column() {
    let filter = TableFilter { schema: None, table: "items".into(), columns: vec!["owner".into()] };
    let input = CheckDbIndexes { service: "api".into(), filter, window: hours(1) };
    let served = |columns: [&str; 2]| {
        let indexes = vec![Index { name: "both".into(), columns: columns.map(Into::into).to_vec(), is_partial: false }];
        let table =
            Table { name: "items".into(), rows: 9, indexes, listing: Listing::Complete, sequential_scans: None };
        check_index(Some(&table), &input).check.unwrap().index.is_some()
    };
    assert_eq!([served(["OWNER", "made"]), served(["made", "owner"])], [true, false]);
    assert_eq!(check_index(None, &input).check, None, "an unknown table lacks no index");
}

#[test]
fn an_index_that_was_not_seen_is_missing_only_if_a_plan_scans_for_its_column() {
    let filter = TableFilter { schema: None, table: "items".into(), columns: vec!["owner".into()] };
    let input = CheckDbIndexes { service: "api".into(), filter, window: hours(1) };
    let scanned_by = |column: &str| {
        let listing = Listing::FromPlans { scanned_by: vec![vec![column.into()]] };
        let table = Table { name: "items".into(), rows: 9, indexes: Vec::new(), listing, sequential_scans: Some(5) };
        check_index(Some(&table), &input)
    };
    assert_eq!(scanned_by("Owner").check.unwrap().index, None);
    let unknown = scanned_by("made");
    assert_eq!((unknown.check, reasons(&unknown.shortfalls)), (None, vec![GapReason::Unreadable]));
}

#[test]
fn a_lock_holders_statement_loses_its_data() {
    let wait = LockWait {
        service: "api".into(),
        table: "items".into(),
        waiting_sessions: 3,
        since: at(-6),
        holder: "job".into(),
        holder_statement: "update items set owner = 'ana'".into(),
    };
    let found = locks(&[wait].into_iter().collect(), &CheckDbLocks { service: "api".into(), window: hours(1) });
    assert_eq!(found.locks[0].holder_statement.as_ref().unwrap().to_string(), "UPDATE items SET owner = ?");
}

const BY_ID: &str = "SELECT a FROM items WHERE id = $1";
const BY_OWNER: &str = "SELECT a FROM items WHERE owner = $1";

fn second(second: i64) -> sentinel_domain::Time {
    at(0) + chrono::TimeDelta::seconds(second)
}

/// Sampled every five seconds.
fn briefly(text: &str, seconds: std::ops::RangeInclusive<i64>, mean_seconds: f64) -> StatementStats {
    let samples = seconds.step_by(5).map(|it| StatementSample { time: second(it), calls: 50, mean_seconds });
    StatementStats { service: "api".into(), text: text.to_owned(), samples: samples.collect(), earlier: None }
}

/// Totals that began `age` seconds ago, and one sample if it still runs.
fn totalled(text: &str, age: Option<i64>, mean_seconds: f64, now: Option<f64>) -> StatementStats {
    let earlier = Some(EarlierCalls { from: age.map(|age| second(-age)), until: at(0), calls: 400, mean_seconds });
    let samples = Vec::from_iter(now.map(|mean_seconds| StatementSample { time: at(0), calls: 40, mean_seconds }));
    StatementStats { service: "api".into(), text: text.to_owned(), samples, earlier }
}

fn scan_from(onset: Option<i64>, stats: &[StatementStats]) -> StatementScan {
    let (window, onset) = (hours(1), onset.map(second));
    let input = CheckDbSlowQueries { service: "api".into(), window, onset, statements: vec![] };
    slow_statements(&stats.iter().cloned().collect(), &input)
}

#[test]
fn a_replacement_is_new_and_slow_after_minutes_of_samples_or_with_only_totals() {
    for stats in [
        [briefly(BY_ID, -220..=-40, 0.0001), briefly(BY_OWNER, -35..=0, 0.06)],
        [totalled(BY_ID, Some(220), 0.0001, None), totalled(BY_OWNER, Some(30), 0.06, Some(0.06))],
        [totalled(BY_ID, None, 0.0001, None), totalled(BY_OWNER, Some(30), 0.06, Some(0.06))],
    ] {
        for onset in [Some(-60), Some(-40), Some(-10), None] {
            let found = scan_from(onset, &stats).slow;
            let found: Vec<_> =
                found.iter().map(|it| (it.is_new, it.usual_seconds, it.filters[0].to_string())).collect();
            assert_eq!(found, [(true, Some(0.0001.into()), "items.owner".to_owned())], "{onset:?} {stats:?}");
        }
    }
}

#[test]
fn totals_show_a_slowdown_but_show_health_only_if_they_are_mostly_from_before() {
    let judged = |age, mean| {
        let fast = totalled(BY_ID, Some(90_000), 0.0001, None);
        let found = scan_from(Some(-1200), &[fast, totalled(BY_OWNER, age, mean, Some(0.1))]);
        (found.slow.first().map(|it| it.is_new), found.steady.is_some(), reasons(&found.shortfalls))
    };
    assert_eq!(judged(Some(600), 0.02), (Some(false), false, vec![]));
    assert_eq!(judged(Some(90_000), 0.1), (None, true, vec![]));
    assert_eq!(judged(Some(2400), 0.1), (None, false, vec![GapReason::WindowTooShort]));
    assert_eq!(judged(None, 0.1), (None, false, vec![GapReason::WindowTooShort]));
}

#[test]
fn nothing_is_new_or_steady_just_after_the_statistics_were_reset() {
    let found =
        scan_from(Some(-60), &[totalled(BY_ID, Some(50), 0.0001, None), totalled(BY_OWNER, Some(40), 0.1, Some(0.1))]);
    assert_eq!((found.slow, found.steady, reasons(&found.shortfalls)), (vec![], None, vec![GapReason::WindowTooShort]));
}

#[test]
fn a_reserved_word_can_name_a_table_or_a_column() {
    for (sql, schema, expected) in [
        (r#"SELECT * FROM "order" WHERE owner = $1 ORDER BY id"#, None, "order.owner"),
        ("SELECT * FROM order WHERE owner = $1 ORDER BY id", None, "order.owner"),
        ("SELECT * FROM shop.order WHERE order.group = $1", Some("shop"), "order.group"),
        (
            r#"UPDATE "Shop"."user" SET a = 1 WHERE "user" = $1 AND "default" = $2"#,
            Some("Shop"),
            "user.user and user.default",
        ),
        ("SELECT * FROM items WHERE owner = 1 FOR UPDATE", None, "items.owner"),
    ] {
        let filters = slowed(sql).slow.remove(0).filters;
        assert_eq!(
            Vec::from_iter(filters.iter().map(|it| (it.schema.as_deref(), it.to_string()))),
            [(schema, expected.to_owned())],
            "{sql}"
        );
    }
}

#[test]
fn scans_decide_whether_a_partial_or_computed_index_serves() {
    let filter = TableFilter { schema: None, table: "items".into(), columns: vec!["owner".into()] };
    let input = CheckDbIndexes { service: "api".into(), filter, window: hours(1) };
    let is_served = |column: &str, is_partial, sequential_scans| {
        let indexes = vec![Index { name: "some".into(), columns: vec![column.into()], is_partial }];
        let table = Table { name: "items".into(), rows: 9, indexes, listing: Listing::Complete, sequential_scans };
        check_index(Some(&table), &input).check.map(|check| check.index.is_some())
    };
    let scans = [Some(0), Some(9), None];
    assert_eq!(scans.map(|scans| is_served("owner", true, scans)), [Some(true), None, None]);
    assert_eq!(scans.map(|scans| is_served("made", true, scans)), [None, Some(false), None]);
    assert_eq!(scans.map(|scans| is_served(Index::EXPRESSION, false, scans)), [None, Some(false), None]);
}

#[test]
fn only_a_limit_that_is_nearly_reached_is_reported() {
    let claim = |used| {
        let holders = vec![ConnectionHolder { name: "job".into(), sessions: 80, idle: 79, since: None }];
        let count = Some(ConnectionCount { used, limit: 100, holders });
        let reading = [ConnectionUse { service: "api".into(), limited: "main".into(), count }].into_iter().collect();
        let found = connections(&reading, &CheckDbLocks { service: "api".into(), window: hours(1) });
        found.connections.map(|it| it.to_string())
    };
    assert_eq!(claim(89), None);
    assert_eq!(claim(90).unwrap(), "main has 90 of 100 connections in use: job holds 80 (79 idle)");
}
