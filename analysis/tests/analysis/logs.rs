use sentinel_analysis::logs::scan;
use sentinel_domain::{
    conclusion::CauseKind,
    evidence::GapReason,
    finding::{LogSign, Novelty},
    observation::{LogLine, Reading},
    tool::outputs::LogScan,
};

use crate::support::{at, focus, reasons};

fn line(minute: i32, message: impl Into<String>) -> LogLine {
    let (service, time, message) = ("api".into(), Some(at(minute)), message.into());
    LogLine {
        service,
        instance: None,
        time,
        message,
        trace_id: None,
        span_id: None,
        previous: false,
        unread_since: None,
    }
}

/// Scans the lines among an hour of ordinary ones, in both directions.
fn among_noise(lines: impl IntoIterator<Item = LogLine>) -> LogScan {
    let noise = (-60..=0).flat_map(|at| [line(at, format!("INFO served {at} items")), line(at, "ERROR cache is cold")]);
    let lines: Vec<LogLine> = noise.chain(lines).collect();
    let found = scan(&lines.iter().cloned().collect(), &focus());
    assert_eq!(scan(&lines.into_iter().rev().collect(), &focus()), found);
    found
}

#[test]
fn an_error_that_was_always_there_is_quiet() {
    let found = among_noise([]);
    assert_eq!((found.patterns, found.quiet.len()), (vec![], 1));
}

#[test]
fn a_new_error_is_one_template_without_its_data() {
    let users = ["ana", "bo", "cy"].into_iter().zip(-4..);
    let found =
        among_noise(users.map(|(user, n)| line(n, format!("ERROR no tax rate for {user} in 'Rue Verte' (cart {n})"))));
    let [pattern] = &found.patterns[..] else { panic!("{found:?}") };
    assert_eq!(pattern.template.as_str(), "ERROR no tax rate for <*> in <*> (cart <*>)");
    assert_eq!(
        (pattern.novelty, pattern.is_error, pattern.lines, pattern.first_seen),
        (Novelty::New, true, 3, Some(at(-4)))
    );
}

#[test]
fn an_old_error_that_comes_far_more_often_is_surging() {
    let found = among_noise((0..60).map(|_| line(-1, "ERROR cache is cold")));
    assert_eq!(found.patterns[0].novelty, Novelty::Surging);
}

#[test]
fn a_json_line_is_read_by_its_level_and_message() {
    let json = r#"{"level":"error","msg":"charge","error":"connection refused password=swordfish","user":"ana"}"#;
    let pattern = &among_noise([line(-1, json)]).patterns[0];
    assert_eq!(pattern.template.as_str(), "charge: connection refused password=[redacted]");
    assert_eq!((pattern.is_error, &pattern.sign), (true, &Some(LogSign::CallFailed)));
}

#[test]
fn without_earlier_lines_an_error_is_not_called_new() {
    let found = scan(&[line(-1, "ERROR cache is cold")].into_iter().collect(), &focus());
    assert_eq!(found.patterns[0].novelty, Novelty::Unknown);
}

#[test]
fn a_dead_system_unit_names_its_node() {
    let unit = |node: &str, state| LogLine {
        service: "kube-proxy".into(),
        instance: Some(node.into()),
        time: None,
        ..line(0, state)
    };
    let found = among_noise([unit("n1", "Active: active (running)"), unit("n2", "   Active: inactive (dead)")]);
    let signs: Vec<_> = found.patterns.into_iter().map(|pattern| pattern.sign).collect();
    assert_eq!(signs, [Some(LogSign::UnitDown { node: "n2".into(), kind: CauseKind::KubeProxyUnavailable })]);
}

#[test]
fn many_distinct_and_very_long_lines_give_a_bounded_result() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut word = || (0..6).map(|_| random.lowercase()).collect::<String>();
    let lines = (0..3000).map(|_| line(-1, format!("ERROR {} {}", word(), word())));
    let found = among_noise(lines.chain([line(-1, format!("ERROR {}", "é".repeat(100_000)))]));
    assert_eq!(found.patterns.len(), 3);
    assert!(found.patterns.iter().all(|pattern| pattern.template.chars().count() <= 300));
}

#[test]
fn lagging_logs_are_not_quiet() {
    let lines: Reading<LogLine> = (-60..-3).map(|minute| line(minute, "INFO served")).collect();
    let found = scan(&Reading { newest: Some(at(-4)), ..lines }, &focus());
    assert_eq!((found.quiet, reasons(&found.shortfalls)), (vec![], vec![GapReason::Lagging]));
}

#[test]
fn an_error_is_new_or_surging_only_if_its_like_was_read_whole_before_the_fault() {
    for (message, whole) in [("ERROR no route", Novelty::New), ("ERROR cache is cold", Novelty::Surging)] {
        for (unread_since, novelty) in [(-57, Novelty::Unknown), (-4, whole)] {
            let sampled = LogLine { unread_since: Some(at(unread_since)), ..line(-1, message) };
            assert_eq!(among_noise(vec![sampled; 60]).patterns[0].novelty, novelty);
        }
    }
}

#[test]
fn no_service_is_quiet_in_an_answer_that_was_cut() {
    let whole: Reading<LogLine> = (-60..=0).map(|minute| line(minute, "INFO served")).collect();
    assert_eq!(scan(&whole, &focus()).quiet.len(), 1);
    assert_eq!(scan(&Reading { truncated: true, ..whole }, &focus()).quiet, []);
}
