//! Steps that vanish from a request's path, from spans and lines to the Conclusion.

use chrono::TimeDelta;
use sentinel_analysis::{
    traces::{self, paths::scan},
    triage,
};
use sentinel_domain::{
    Time,
    conclusion::{CauseKind, Confidence},
    evidence::Source,
    finding::{PathChange, PathDeparture, PathLink},
    observation::{LogLine, Reading, Span},
    tool::{inputs::Focus, outputs::TraceScan},
};

use crate::support::{Incident, at, focus};

/// A trace is written as words: `web(` opens a span of that service and `)` closes it. `web.call(` names the span,
/// `api*9(` takes nine times as long, and `api!(` fails. Any other word is a log line, with `_` for a space.
struct World {
    spans: Vec<Span>,
    lines: Vec<LogLine>,
}

impl World {
    /// A trace every ten seconds for half an hour. The fault has the last four minutes.
    fn new(usual: &str, faulty: &str) -> Self {
        Self::by(|number| if number >= -24 { faulty } else { usual })
    }

    fn by<'a>(script: impl Fn(i32) -> &'a str) -> Self {
        let mut world = Self { spans: Vec::new(), lines: Vec::new() };
        (-180..0).for_each(|number| world.add(number, at(f64::from(number) / 6.0), script(number)));
        world
    }

    fn add(&mut self, number: i32, start: Time, script: &str) {
        let (trace_id, mut open): (std::sync::Arc<str>, Vec<Span>) = (format!("t{number}").into(), Vec::new());
        for (id, word) in script.split_whitespace().enumerate() {
            let time = start + TimeDelta::milliseconds(id as i64);
            if word == ")" {
                self.spans.extend(open.pop());
            } else if let Some(name) = word.strip_suffix('(') {
                let (name, times) = name
                    .split_once('*')
                    .map_or((name, 1), |(name, it)| (name, it.parse().expect("the fixture is sound")));
                let (service, operation) = name.split_once('.').unwrap_or((name.trim_end_matches('!'), "GET /"));
                open.push(Span {
                    trace_id: trace_id.clone(),
                    span_id: id.to_string().into(),
                    parent_id: open.last().map(|it| it.span_id.clone()),
                    service: service.into(),
                    instance: None,
                    operation: operation.into(),
                    start: time,
                    duration_us: 50_000 * times,
                    error: Some(name.ends_with('!')),
                });
            } else {
                let span = open.last().expect("the fixture is sound");
                self.lines.push(LogLine {
                    service: span.service.clone(),
                    instance: None,
                    time: Some(time),
                    message: format!("{} id={number}", word.replace('_', " ")),
                    trace_id: Some(trace_id.clone()),
                    span_id: Some(span.span_id.clone()),
                    previous: false,
                    unread_since: None,
                });
            }
        }
    }

    fn departures(&self) -> Vec<PathDeparture> {
        let focus = Focus { onset: None, ..focus() };
        let found = scan(&self.spans.iter().cloned().collect(), &self.lines.iter().cloned().collect(), &focus);
        let spans: Reading<Span> = self.spans.iter().chain(&self.spans).rev().cloned().collect();
        assert_eq!(scan(&spans, &self.lines.iter().rev().cloned().collect(), &focus), found);
        found
    }

    fn incident(&self) -> Incident {
        let incident = Incident::new(&[("web", "api"), ("web", "mail"), ("web", "cart"), ("cart", "api")]);
        self.departures().into_iter().fold(incident, |incident, it| incident.with(Source::Traces, it))
    }

    fn verdict(&self) -> (String, CauseKind, Confidence) {
        verdict(&self.incident())
    }
}

fn verdict(incident: &Incident) -> (String, CauseKind, Confidence) {
    let conclusion = incident.conclude();
    (conclusion.suspects[0].subject.to_string(), conclusion.suspects[0].kind, conclusion.confidence)
}

const USUAL: &str = "web( take_the_order web.call( api( find_the_price api.query( ) price_was_found ) ) \
                     order_is_priced web.call( mail( send_a_receipt ) ) )";
const RETURNS: &str = "web( take_the_order web.call( api( find_the_price ) ) )";
const NO_LAST_LINE: &str = "web( take_the_order web.call( api( find_the_price api.query( ) ) ) \
                            order_is_priced web.call( mail( send_a_receipt ) ) )";

#[test]
fn a_silent_return_is_blamed_and_its_caller_is_a_victim() {
    let world = World::new(USUAL, RETURNS);
    let found = world.departures();
    assert_eq!(
        found.iter().find(|it| it.lead.is_none()).unwrap().to_string(),
        "api leaves its usual path in GET / in 24 of 24 requests since 23:56:00 UTC, against 0 of 156 before: \
         after the log line “find the price id”, it skips the span query"
    );
    assert_eq!(world.verdict(), ("api".into(), CauseKind::RequestStepSkipped, Confidence::High));
    let conclusion = world.incident().conclude();
    assert_eq!((conclusion.suspects.len(), conclusion.ruled_out[0].subject.to_string()), (1, "web".into()));
    let affected = triage::affected(world.incident().case());
    assert_eq!(affected.iter().map(|it| it.service.as_str()).collect::<Vec<_>>(), ["api", "web"]);
    assert_eq!(World::new(USUAL, USUAL).departures(), []);
}

#[test]
fn one_scan_for_times_and_paths_gives_what_each_does_alone() {
    let world = World::new(USUAL, RETURNS);
    let (spans, lines) = (world.spans.iter().cloned().collect(), world.lines.iter().cloned().collect());
    let focus = Focus { onset: None, ..focus() };
    let apart = TraceScan { departures: world.departures(), ..traces::scan(&spans, &focus) };
    assert!(!apart.departures.is_empty() && apart.graph.is_some());
    assert_eq!(traces::scan_with_paths(&spans, &lines, &focus), apart);
}

#[test]
fn either_spans_or_logs_alone_will_do() {
    for (spans, lines) in [(true, false), (false, true)] {
        let mut world = World::new(USUAL, RETURNS);
        world.spans.retain(|_| spans);
        world.lines.retain(|_| lines);
        assert_eq!(world.verdict(), ("api".into(), CauseKind::RequestStepSkipped, Confidence::High), "{spans}");
    }
}

#[test]
fn a_caller_that_departs_before_its_call_is_to_blame_for_what_the_callee_then_skips() {
    let usual = "web( web.auth( ) web.call( api( api.query( ) ) ) )";
    assert_eq!(World::new(usual, "web( web.call( api( ) ) )").verdict().0, "web");
}

#[test]
fn a_vanished_line_with_no_second_sign_is_only_indicated_and_after_a_release_is_nothing() {
    let world = World::new(USUAL, NO_LAST_LINE);
    assert_eq!(world.verdict(), ("api".into(), CauseKind::RequestStepSkipped, Confidence::Medium));
    assert_eq!(world.incident().deployed("api", "v2", -5).conclude().suspects, []);
}

#[test]
fn an_error_in_place_of_a_step_is_an_abort_and_a_reworded_line_is_not() {
    let with = |line| World::new(USUAL, &USUAL.replace("price_was_found", line));
    assert_eq!(with("ERROR_no_such_price").verdict(), ("api".into(), CauseKind::RequestAborted, Confidence::High));
    let reworded = with("found_a_price");
    assert_eq!(reworded.departures()[0].change, PathChange::Differs);
    assert_eq!(reworded.incident().conclude().confidence, Confidence::Insufficient);
}

#[test]
fn recovery_is_no_departure_for_the_worse() {
    let broken = "api( find_the_price api.fallback( ) ERROR_no_such_price )";
    assert_eq!(World::new(broken, "api( find_the_price )").departures(), []);
    assert_eq!(World::new("api( find_the_price )", broken).departures()[0].change, PathChange::Complains);
}

#[test]
fn one_request_in_three_is_a_departure_but_two_requests_are_not() {
    let found = World::by(|number| if number >= -24 && number % 3 == 0 { RETURNS } else { USUAL }).departures();
    assert_eq!((found[0].departed, found[0].requests), (8, 24));
    assert_eq!(World::by(|number| if number >= -2 { RETURNS } else { USUAL }).departures(), []);
}

#[test]
fn a_path_that_changed_long_before_the_alert_is_no_cause() {
    let world = World::by(|number| if number >= -120 { RETURNS } else { USUAL });
    assert_eq!(world.incident().conclude().confidence, Confidence::Insufficient);
}

#[test]
fn a_change_in_the_mix_of_requests_is_no_departure() {
    let (full, brief) = ("web.buy( api( api.query( ) ) )", "web.look( api( ) )");
    assert_eq!(World::by(|number| if number >= -24 || number % 4 == 0 { brief } else { full }).departures(), []);
    assert_eq!(World::new(full, brief).departures(), [], "a caller that is new");
    assert_eq!(World::new(full, "web.buy( api( ) )").departures().len(), 1);
}

#[test]
fn logs_that_end_early_or_are_sampled_or_lose_a_level_show_no_departure() {
    let mut cut = World::new(USUAL, USUAL);
    cut.lines.retain(|line| line.service.as_str() != "api" || line.time < Some(at(-4)));
    assert_eq!(cut.departures(), []);

    let mut sampled = World::new(USUAL, NO_LAST_LINE);
    sampled.lines.iter_mut().for_each(|line| line.unread_since = Some(at(-20)));
    assert_eq!(sampled.departures(), []);

    assert_eq!(World::new("api( WARN_cache_is_cold price_was_found )", "api( WARN_cache_is_cold )").departures(), []);
}

#[test]
fn spans_that_are_lost_or_cut_off_show_no_departure() {
    for script in [USUAL, "web( api( ) mail( ) )"] {
        let mut lost = World::new(script, script);
        lost.spans.retain(|span| span.service.as_str() != "mail" || span.start < at(-4));
        assert_eq!(lost.departures(), [], "{script}");
    }
    // These requests last beyond the end of the window, so their later spans were not read.
    assert_eq!(World::new("web( web.a( ) web.b( ) )", "web*6000( web.a( ) )").departures(), []);
    assert_eq!(World::new("web( web.a( ) web.b( ) )", "web( web.a( ) )").departures().len(), 1);
}

#[test]
fn a_callee_is_blamed_for_its_answer_only_if_several_callers_stop_on_it() {
    let world = |cart_stops: bool| {
        World::by(|number| match (number % 2 == 0, number >= -24) {
            (true, false) => "web( web.call( api( ) ) web.render( ) )",
            (true, true) => "web( web.call( api( ) ) )",
            (false, true) if cart_stops => "cart( cart.call( api( ) ) )",
            (false, _) => "cart( cart.call( api( ) ) cart.save( ) )",
        })
    };
    assert_eq!(world(true).verdict(), ("api".into(), CauseKind::ResponseIncorrect, Confidence::Medium));
    assert_eq!(world(false).verdict(), ("web".into(), CauseKind::RequestStepSkipped, Confidence::Medium));
}

#[test]
fn a_caller_follows_a_callee_that_fails_stalls_or_cannot_be_reached() {
    let link = |faulty| {
        let found = World::new("web( take_the_order web.call( api( ) ) web.render( ) )", faulty).departures();
        found[0].lead.as_ref().map(|lead| lead.link)
    };
    assert_eq!(link("web( take_the_order web.call( api!( ) ) )"), Some(PathLink::Failed));
    assert_eq!(link("web( take_the_order web.call( api*20( ) ) )"), Some(PathLink::Slow));
    assert_eq!(link("web( take_the_order ERROR_no_address_for_api )"), Some(PathLink::Unreachable));
    assert_eq!(link("web( take_the_order ERROR_order_is_rapid )"), None);
}

#[test]
fn a_shown_fault_outranks_a_departure_that_is_only_indicated() {
    let incident = World::new(USUAL, NO_LAST_LINE).incident().slow("cart").spends("cart");
    assert_eq!(verdict(&incident.rose("cart", "cpu_throttled_ratio", 0.01, 0.8)).0, "cart");
}
