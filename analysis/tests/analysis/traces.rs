use sentinel_analysis::traces::scan;
use sentinel_domain::{
    observation::Span,
    tool::{inputs::Focus, outputs::TraceScan},
};

use crate::support::{at, focus};

/// The service, operation, index of the parent, milliseconds and whether it failed.
type Step<'a> = (&'a str, &'a str, Option<usize>, u64, bool);

/// One trace a minute, shaped by whether the fault has begun.
fn spans<'a>(trace: impl Fn(bool) -> Vec<Step<'a>>) -> Vec<Span> {
    let spans = (-30..=0).flat_map(|minute| {
        trace(minute >= -5).into_iter().enumerate().map(move |(id, (service, operation, parent, ms, failed))| Span {
            trace_id: minute.to_string().into(),
            span_id: id.to_string().into(),
            parent_id: parent.map(|parent| parent.to_string().into()),
            service: service.into(),
            instance: None,
            operation: operation.into(),
            start: at(minute),
            duration_us: ms.saturating_mul(1000),
            error: Some(failed),
        })
    });
    spans.collect()
}

fn scanned<'a>(trace: impl Fn(bool) -> Vec<Step<'a>>) -> TraceScan {
    let spans = spans(trace);
    let found = scan(&spans.iter().cloned().collect(), &focus());
    assert_eq!(scan(&spans.iter().chain(&spans).rev().cloned().collect(), &focus()), found);
    found
}

fn slow_query(during: bool) -> Vec<Step<'static>> {
    let ms = if during { 2000 } else { 4 };
    vec![
        ("web", "GET /items/4711?token=x", None, ms + 10, false),
        ("api", "GET /items", Some(0), ms + 5, false),
        ("api", "select * from items where owner = 'ana'", Some(1), ms, false),
    ]
}

#[test]
fn time_belongs_to_the_span_that_spends_it_and_its_callers_only_wait() {
    let found = scanned(slow_query);
    let [slow] = &found.slow[..] else { panic!("{found:?}") };
    assert_eq!(slow.to_string(), "api spends 2 s in SELECT * FROM items WHERE owner = ?, usually 4 ms");
    assert_eq!(slow.statement.as_ref().map(|it| &it.0), Some(&slow.operation));
    assert_eq!(found.waits[0].to_string(), "web waits 2 s on api, usually 9 ms");
    assert_eq!(found.graph.unwrap().to_string(), "calls: web → api");
    assert_eq!(found.steady.iter().map(|it| it.service.as_str()).collect::<Vec<_>>(), ["web"]);
}

#[test]
fn a_scan_of_one_service_says_nothing_about_its_neighbours() {
    let found = scan(&spans(slow_query).into_iter().collect(), &Focus { service: Some("web".into()), ..focus() });
    assert_eq!((found.slow.len(), found.waits.len()), (0, 1));
}

#[test]
fn children_that_run_at_once_do_not_hide_their_parents_time() {
    let found = scanned(|during| {
        let child = ("api", "GET /a", Some(0), 300, false);
        vec![("web", "GET /items/4711?token=x", None, if during { 600 } else { 310 }, false), child, child]
    });
    assert_eq!(found.slow[0].to_string(), "web spends 300 ms in GET /items/{id}, usually 10 ms");
}

#[test]
fn time_between_client_and_server_is_neithers() {
    let found = scanned(|during| {
        let ms = if during { 500 } else { 6 };
        vec![
            ("web", "GET /", None, ms + 1, false),
            ("web", "call", Some(0), ms, false),
            ("api", "GET /", Some(1), 5, false),
        ]
    });
    assert!(found.slow.is_empty() && found.waits[0].in_transit, "{found:?}");
}

#[test]
fn errors_begin_at_the_deepest_failed_span_unless_it_always_failed() {
    let found = scanned(|during| {
        vec![("web", "GET /", None, 9, during), ("api", "GET /", Some(0), 5, during), ("ads", "GET /", None, 5, true)]
    });
    assert_eq!(
        found.errors.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["errors begin in api at GET /: 6 of 6 spans"]
    );
}

#[test]
fn cycles_orphans_and_endless_spans_are_survived() {
    let found = scanned(|_| {
        vec![
            ("a", "x", Some(1), u64::MAX, false),
            ("b", "x", Some(0), u64::MAX, false),
            ("c", "x", Some(2), 1, false),
            ("d", "x", Some(9), 1, false),
        ]
    });
    assert_eq!((found.slow.len(), found.steady.len()), (0, 4));
}

#[test]
fn without_an_onset_a_fault_that_is_some_minutes_old_is_still_found() {
    let new_query = |during| if during { slow_query(true) } else { vec![("api", "GET /items", None, 5, false)] };
    let found = scan(&spans(new_query).into_iter().collect(), &Focus { onset: None, ..focus() });
    assert_eq!(found.slow[0].to_string(), "api spends 2 s in SELECT * FROM items WHERE owner = ?, which is new");
}

#[test]
fn a_statement_that_replaces_a_faster_one_is_slow_long_before_a_quarter_of_a_second() {
    let replaced_by = |ms| {
        scanned(move |during| {
            let (sql, ms) =
                if during { ("select a from t where c = 1", ms) } else { ("select a from t where b = 1", 1) };
            vec![("api", "GET /items", None, ms + 1, false), ("api", sql, Some(0), ms, false)]
        })
    };
    let found = replaced_by(60);
    let [slow] = &found.slow[..] else { panic!("{found:?}") };
    assert_eq!((slow.operation.as_str(), slow.usual_seconds), ("SELECT a FROM t WHERE c = ?", None));
    assert!(found.steady.is_empty());
    let found = replaced_by(5);
    assert_eq!((found.slow.len(), found.steady.len()), (0, 1));
}
