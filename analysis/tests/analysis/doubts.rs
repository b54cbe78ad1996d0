//! What keeps a release from being blamed or cleared too readily, and what the Conclusion then says.

use sentinel_domain::{
    conclusion::{
        CauseKind::{self, *},
        Conclusion,
        Confidence::{self, *},
    },
    evidence::Source,
    finding::{
        ChangeMade, DependencyFailure, ErrorOrigin, FailureKind, LogPattern, LogSign, Novelty, PathChange,
        PathDeparture,
    },
    observation::ChangeKind,
};

use crate::support::{Incident, at, deploy};

fn shop() -> Incident {
    Incident::new(&[("web", "api"), ("web", "auth"), ("api", "stock")])
}

fn failing(incident: Incident) -> Incident {
    let origin = ErrorOrigin { service: "api".into(), operation: "GET /".into(), failed: 20, spans: 40 };
    incident.rose("web", "error_ratio", 0.0, 0.4).rose("api", "error_ratio", 0.0, 0.4).with(Source::Traces, origin)
}

fn failing_release() -> Incident {
    failing(shop()).deployed("api", "v2", -8).compared("api", "v2", Some("error_ratio"))
}

/// The calls of `api` take this long, usually 50 ms. Its operation gained 1.9 s.
fn slow_api(calls: f64) -> Incident {
    shop().slow("web").slow("api").spends("api").steady("stock").rose("api", "client_latency_p95", 0.05, calls)
}

fn error(service: &str, template: &str, lines: u64) -> LogPattern {
    LogPattern {
        service: service.into(),
        template: template.into(),
        novelty: Novelty::New,
        is_error: true,
        lines,
        first_seen: Some(at(-5)),
        sign: None,
        frame: None,
        failure: None,
    }
}

fn departure(change: PathChange, uncalled: &[&str]) -> PathDeparture {
    PathDeparture {
        service: "api".into(),
        operation: Some("GET /".into()),
        change,
        since: at(-5),
        after: "its start".into(),
        after_callee: None,
        vanished: vec!["a step".into()],
        appeared: Vec::new(),
        uncalled: uncalled.iter().map(|it| (*it).into()).collect(),
        departed_before: 0,
        requests_before: 60,
        departed: 34,
        requests: 37,
        surprise: 18.0.into(),
        lead: None,
    }
}

#[track_caller]
fn expect(incident: Incident, confidence: Confidence, kind: CauseKind) -> Conclusion {
    let it = incident.conclude();
    let first = &it.suspects[0];
    assert_eq!((it.confidence, first.subject.to_string(), first.kind), (confidence, "api".into(), kind), "{it:#?}");
    it
}

fn says(conclusion: &Conclusion, words: &str) -> bool {
    conclusion.diagnosis.as_ref().expect("a Diagnosis").summary.contains(words)
}

fn rules_out(conclusion: &Conclusion, words: &str) -> bool {
    conclusion.ruled_out.iter().any(|it| it.reason.contains(words))
}

#[test]
fn a_failing_dependency_keeps_a_release_that_only_fared_worse_from_being_shown() {
    let logging = |kind, lines| {
        let (sign, failure) = (Some(LogSign::CallFailed), Some(DependencyFailure::new(kind)));
        failing_release().with(Source::Logs, LogPattern { sign, failure, ..error("api", "ERROR dial failed", lines) })
    };
    let it = expect(logging(FailureKind::Refused, 16), Medium, BadDeploy);
    assert!(says(&it, "ERROR dial failed"));
    assert!(it.diagnosis.unwrap().immediate_step.starts_with("Check what api calls"));

    expect(logging(FailureKind::Refused, 2), High, BadDeploy);
    expect(logging(FailureKind::Refused, 16).with(Source::Logs, error("api", "ERROR no rate", 400)), High, BadDeploy);
    expect(logging(FailureKind::BadCredentials, 16), High, BadDeploy);
}

#[test]
fn time_that_slow_calls_account_for_does_not_show_a_release() {
    let released = |calls| slow_api(calls).deployed("api", "v2", -7).compared("api", "v2", Some("latency_p95"));
    assert!(says(&expect(released(2.0), Medium, BadDeploy), "Its calls slowed too"));
    expect(released(0.2), High, BadDeploy);
}

#[test]
fn time_that_slow_calls_account_for_is_no_sign_against_a_flag() {
    let flag = ChangeMade { kind: ChangeKind::Flag, version: None, previous_version: None, ..deploy("api", "", -6) };
    expect(slow_api(2.0).with(Source::Changes, flag.clone()), Low, BadFlagChange);
    expect(slow_api(0.2).with(Source::Changes, flag), Medium, BadFlagChange);
}

#[test]
fn a_service_whose_calls_slowed_as_much_is_not_slow_from_within_and_clears_no_callee() {
    let it = expect(slow_api(2.0), Low, Unexplained);
    assert!(says(&it, "Its calls slowed too") && !rules_out(&it, "calls stock"));
    assert!(rules_out(&expect(slow_api(0.2), Medium, SlowOperation), "calls stock"));
}

#[test]
fn a_stray_line_elsewhere_does_not_excuse_a_release() {
    let shared = |lines| {
        let own = failing_release().with(Source::Logs, error("api", "ERROR request failed", 20));
        own.with(Source::Logs, error("auth", "ERROR request failed", lines))
    };
    expect(shared(2), High, BadDeploy);
    assert_eq!(shared(3).conclude().implicated_deploy, None);
}

#[test]
fn a_release_that_silently_drops_a_call_is_neither_harmless_nor_cleared() {
    let released = |departure| shop().steady("api").deployed("api", "v2", -5).with(Source::Traces, departure);
    let it = expect(released(departure(PathChange::SkipsWork, &["stock"])), Medium, RequestStepSkipped);
    assert!(!rules_out(&it, "The deploy of api"));
    assert_eq!(released(departure(PathChange::SkipsWork, &[])).conclude().confidence, Insufficient);

    let reworded = released(departure(PathChange::Differs, &[])).slow("web").slow("auth").conclude();
    assert!(rules_out(&reworded, "(v2) is not it: the service answers as usual"));
}

#[test]
fn a_request_that_stops_and_fails_is_an_error_and_not_an_abort() {
    let stopping = || shop().with(Source::Traces, departure(PathChange::GivesUp, &[]));
    expect(failing(stopping()), Medium, ApplicationError);
    expect(stopping(), High, RequestAborted);
}

#[test]
fn the_diagnosis_quotes_the_message_that_came_with_a_departure() {
    let quotes = |lines, minute| {
        let warning = error("api", "WARN using the default ← NullPointerException", lines);
        let warning = LogPattern { is_error: false, first_seen: Some(at(minute)), ..warning };
        let incident = shop().with(Source::Traces, departure(PathChange::GivesUp, &[])).with(Source::Logs, warning);
        says(&incident.conclude(), "NullPointerException")
    };
    assert_eq!([quotes(34, -5), quotes(3, -5), quotes(34, -30)], [true, false, false]);
}

#[test]
fn the_alerting_service_is_not_asked_whether_it_waits_on_itself() {
    let asked = |other| {
        let both = shop().slow("web").slow("api").spends("api").slow(other).spends(other);
        both.conclude().next_evidence[0].to_string()
    };
    assert!(asked("web").ends_with("whether the trouble is its own or comes from api."), "{}", asked("web"));
    assert!(asked("auth").contains("whether it waits on "), "{}", asked("auth"));
}
