use sentinel_analysis::triage::{affected, blast_radius, onset};
use sentinel_domain::{
    ContextId,
    evidence::{GapReason, Shortfall, Source},
    finding::{MetricAnomaly, MetricsSteady},
};

use crate::support::{Incident, anomaly, at, leak};

fn names(incident: &Incident) -> Vec<String> {
    affected(incident.case()).iter().map(|it| it.service.to_string()).collect()
}

#[test]
fn the_onset_is_that_of_the_fault_behind_the_alert() {
    let early =
        |service, minute: i32| MetricAnomaly { onset: at(minute), ..anomaly(service, "latency_p95", 0.05, 2.0) };
    let incident =
        Incident::new(&[("web", "api"), ("batch", "api")]).slow("web").with(Source::Metrics, early("batch", -9));
    assert_eq!(onset(incident.case()), Some(at(-5)));
    let incident = incident.with(Source::Metrics, early("api", -6));
    assert_eq!(onset(incident.case()), Some(at(-6)));
    assert_eq!(onset(incident.with(Source::Metrics, leak("api")).case()), Some(at(-178)));
    assert_eq!(onset(Incident::new(&[]).steady("web").case()), None);
}

#[test]
fn causes_come_before_victims_and_the_alerting_service_is_kept() {
    let incident = Incident::new(&[("web", "api")]).slow("web").slow("api");
    assert_eq!(names(&incident), ["api", "web"]);
    let crowd = names(&(0..30).fold(incident, |incident, n| incident.slow(&format!("s{n}"))));
    assert!(crowd.len() == 12 && crowd.contains(&"web".to_owned()));
    assert_eq!(names(&Incident::new(&[])), ["web"]);
    assert_eq!(names(&Incident::new(&[]).steady("web")), [""; 0]);
}

#[test]
fn the_blast_radius_is_clear_only_when_every_caller_is_seen() {
    let radius = |incident: &Incident| blast_radius(incident.case(), &affected(incident.case()), ContextId::parent());
    let unseen = Incident::new(&[("edge", "web")]).slow("web");
    assert_eq!((radius(&unseen).clear, radius(&unseen).at_risk), (false, vec!["edge".into()]));
    let seen = unseen.steady("edge");
    assert!(radius(&seen).clear);
    assert!(!radius(&seen.gap(Source::Metrics, None, GapReason::Truncated)).clear);
    assert!(!radius(&Incident::new(&[]).slow("web")).clear, "its callers are not known");
}

#[test]
fn steady_errors_do_not_clear_an_alert_where_latency_is_missing() {
    let errors = MetricsSteady { service: "web".into(), metrics: vec!["error_ratio".into()] };
    let incident = Incident::new(&[]).with(Source::Metrics, errors);
    for (about, is_kept) in [(Some("web"), true), (None, true), (Some("api"), false)] {
        let mut incident = incident.clone().gap(Source::Metrics, about, GapReason::Empty);
        assert_eq!(names(&incident), [""; 0], "another empty answer says nothing of latency");
        incident.gaps[0].detail = Shortfall::no_latency(None, "not kept").detail;
        assert_eq!(names(&incident) == ["web"], is_kept);
        assert_eq!(names(&incident.steady("web")), [""; 0]);
    }
}

#[test]
fn a_service_that_is_seen_only_in_its_log_is_affected_by_a_failure_that_is_new() {
    use sentinel_domain::finding::{DependencyFailure, FailureKind, LogPattern, LogSign, Novelty};
    let logged = |novelty| {
        let log = LogPattern {
            service: "api".into(),
            template: "connection refused".into(),
            novelty,
            is_error: true,
            lines: 9,
            first_seen: Some(at(-5)),
            sign: Some(LogSign::CallFailed),
            frame: None,
            failure: Some(DependencyFailure::new(FailureKind::Refused)),
        };
        names(&Incident::new(&[]).steady("web").with(Source::Logs, log))
    };
    assert_eq!((logged(Novelty::New), logged(Novelty::Unknown)), (vec!["api".to_owned()], vec![]));
}
