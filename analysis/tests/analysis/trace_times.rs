//! Slowness that a median over the whole period would hide, or put in the wrong place.

use chrono::TimeDelta;
use sentinel_analysis::traces::scan;
use sentinel_domain::{
    observation::Span,
    tool::{inputs::Focus, outputs::TraceScan},
};

use crate::support::{at, focus};

/// The service, the operation, the index of the parent, and milliseconds.
type Step = (&'static str, &'static str, Option<usize>, u64);

/// A trace every two seconds for half an hour, served by four pods in turn. The onset is at -150.
fn scanned(focus: Focus, trace: impl Fn(i64) -> Vec<Step>) -> TraceScan {
    let spans = (-900..0).flat_map(|number: i64| {
        trace(number).into_iter().enumerate().map(move |(id, (service, operation, parent, ms))| Span {
            trace_id: number.to_string().into(),
            span_id: id.to_string().into(),
            parent_id: parent.map(|parent| parent.to_string().into()),
            service: service.into(),
            instance: Some(format!("{service}-{}", number.rem_euclid(4)).as_str().into()),
            operation: operation.into(),
            start: at(0) + TimeDelta::seconds(2 * number),
            duration_us: ms * 1000,
            error: None,
        })
    });
    scan(&spans.collect(), &focus)
}

fn slow_when(focus: Focus, is_slow: impl Fn(i64) -> bool) -> Vec<String> {
    let found = scanned(focus, |number| vec![("api", "GET /", None, if is_slow(number) { 900 } else { 10 })]);
    found.slow.iter().map(ToString::to_string).collect()
}

#[test]
fn a_tail_or_a_pod_that_turns_slow_is_found_and_a_tail_that_always_was_is_not() {
    let tail = slow_when(focus(), |number| number >= -150 && number % 3 == 0);
    assert_eq!(tail, ["api spends 900 ms in GET /, usually 10 ms (50 of 150 spans)"]);
    let pod = slow_when(focus(), |number| number >= -148 && number % 4 == 0);
    assert_eq!(pod, ["api spends 900 ms in GET /, usually 10 ms (37 of 148 spans, on api-0)"]);
    assert_eq!(slow_when(focus(), |number| number % 15 == 0), [""; 0]);
    assert_eq!(slow_when(focus(), |number| (-100..-95).contains(&number)), [""; 0], "one short stall");
}

#[test]
fn a_fault_is_found_though_the_onset_is_too_early_or_after_the_alert() {
    for onset in [at(-20), at(3)] {
        let found = slow_when(Focus { onset: Some(onset), ..focus() }, |number| number >= -40);
        assert_eq!(found, ["api spends 900 ms in GET /, usually 10 ms"]);
    }
}

#[test]
fn a_rare_call_shows_a_long_delay_but_not_a_short_one() {
    let delayed_by = |ms: u64| {
        scanned(focus(), |number| {
            let call =
                |ms| vec![("web", "GET /", None, ms + 7), ("web", "call", Some(0), ms + 6), ("api", "a", Some(1), 5)];
            match number {
                -800 => call(0),
                -90 | -50 | -10 => call(ms),
                _ => vec![("web", "GET /health", None, 1)],
            }
        })
    };
    assert!(delayed_by(2000).waits[0].in_transit);
    assert_eq!(delayed_by(40).waits, []);
}

#[test]
fn a_call_that_is_never_answered_is_a_wait_and_other_childless_spans_are_work() {
    let hangs_in = |operation| {
        scanned(focus(), move |number| match number < -150 {
            true => vec![
                ("web", "GET /", None, 9),
                ("web", "call", Some(0), 6),
                ("api", "a", Some(1), 5),
                ("web", "render", Some(0), 1),
            ],
            false => vec![("web", "GET /", None, 3003), ("web", operation, Some(0), 3000)],
        })
    };
    let found = hangs_in("call");
    assert_eq!((found.slow.len(), found.waits[0].to_string()), (0, "web waits 3 s on api, usually 6 ms".into()));
    let found = hangs_in("render");
    assert_eq!((found.slow.len(), found.waits.len()), (1, 0));
}

#[test]
fn a_handler_that_only_awaits_its_sibling_call_spends_no_time_of_its_own() {
    let slow_in_web = |handler_ms: u64| {
        let found = scanned(focus(), |number| {
            let (handler, ms) = if number < -150 { (10, 10) } else { (handler_ms, 900) };
            let (root, call) = (("web", "GET /", None, handler + 1), ("web", "call", Some(0), ms));
            vec![root, ("web", "handle", Some(0), handler), call, ("api", "a", Some(2), ms - 1)]
        });
        found.slow.iter().filter(|it| it.service.as_str() == "web").count()
    };
    assert_eq!((slow_in_web(901), slow_in_web(2000)), (0, 1));
}
