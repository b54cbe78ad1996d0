//! From objects to a Conclusion: which of several failing workloads is the cause.

use sentinel_analysis::logs;
use sentinel_domain::{
    conclusion::{
        CauseKind::*,
        Confidence::{self, *},
    },
    evidence::Source,
    observation::LogLine,
};

use super::{controllers, *};
use crate::support::Incident;

impl Cluster {
    fn since(self, minute: i32) -> Self {
        self.set("Pod", "status/conditions/0/lastTransitionTime", json!(at(minute)))
    }

    fn needing(self, address: &str) -> Self {
        self.app("env", json!([{"name": "STORE", "value": address}]))
    }

    fn incident(&self, calls: &[(&str, &str)]) -> Incident {
        let mut incident = Incident::new(calls);
        incident.alert.service = None;
        self.faults().into_iter().fold(incident, |incident, fault| incident.with(Source::Cluster, fault))
    }

    fn answer(&self) -> Answer {
        answer(&self.incident(&[]))
    }
}

type Answer = (Confidence, String, CauseKind);

fn answer(incident: &Incident) -> Answer {
    let it = incident.conclude();
    (it.confidence, it.suspects[0].subject.to_string(), it.suspects[0].kind)
}

fn logging(incident: Incident, service: &str, message: &str) -> Incident {
    let line = LogLine {
        service: service.into(),
        instance: None,
        time: Some(at(-1)),
        message: message.into(),
        trace_id: None,
        span_id: None,
        previous: false,
        unread_since: None,
    };
    let found = logs::scan(&vec![line; 5].into_iter().collect(), &focus());
    found.patterns.into_iter().fold(incident, |incident, pattern| incident.with(Source::Logs, pattern))
}

fn crashing() -> Cluster {
    healthy().crashing(1, 20.0).since(-5)
}

fn unpullable() -> Cluster {
    healthy().waiting("InvalidImageName").since(-6)
}

#[test]
fn a_crash_for_want_of_a_broken_service_is_no_rival() {
    let cause = |confidence| (confidence, "store".to_owned(), IncorrectImageReference);
    let wanting = || crashing().needing("jdbc:mysql://store:80/db");
    assert_eq!(wanting().beside("store", unpullable()).answer(), cause(High));
    assert_eq!(crashing().needing("restore:80").beside("store", unpullable()).answer(), cause(Medium));
    assert_eq!(wanting().beside("store", unpullable().with_sibling("r/old")).answer(), cause(Medium));
    assert_eq!(answer(&crashing().beside("store", unpullable()).incident(&[("ledger", "store")])), cause(High));
}

#[test]
fn a_need_is_read_from_arguments_and_config_maps_too() {
    let needs = |cluster: Cluster| cluster.beside("store", healthy()).faults().remove(0).needs;
    let map =
        |cluster: Cluster| cluster.add("ConfigMap", "c", json!({"data": {"db": "host: store-0.store", "x": "y"}}));
    let init = json!([{"name": "wait", "command": ["sh", "-c", "until nc -z store 80; do sleep 1; done"]}]);
    assert_eq!(needs(crashing().set("Pod", "spec/initContainers", init)), ["store".into()]);
    assert_eq!(needs(map(crashing().app("envFrom", json!([{"configMapRef": {"name": "c"}}])))), ["store".into()]);
    let other_key = json!([{"name": "X", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "x"}}}]);
    assert_eq!(needs(map(crashing().app("env", other_key))), []);
    assert_eq!(needs(crashing().needing("https://store.example.com")), []);
}

#[test]
fn of_a_chain_of_crashes_the_deepest_is_the_cause_however_many_follow() {
    let chain =
        crashing().needing("store:80").beside("store", crashing().needing("vault:80")).beside("vault", crashing());
    let crowd = (0..40).fold(chain, |all, at| all.beside(&format!("app{at}"), crashing().needing("vault:80")));
    assert_eq!(crowd.answer(), (Medium, "vault".into(), CrashLoop));
    let mutual = healthy().beside("a", crashing().needing("b:80")).beside("b", crashing().needing("a:80"));
    assert_eq!(mutual.answer().0, Insufficient);
}

#[test]
fn a_crowd_follows_the_one_outage_that_came_with_it() {
    let crowd =
        |minute| ["a", "b", "c"].iter().fold(unpullable(), |all, name| all.beside(name, crashing().since(minute)));
    assert_eq!(crowd(-5).incident(&[]).conclude().suspects.len(), 1);
    assert_eq!(crowd(-25).incident(&[]).conclude().suspects.len(), 4);
}

#[test]
fn old_breakage_yields_to_fresh() {
    let beside = |minute| crashing().beside("store", unpullable().since(minute)).answer();
    assert_eq!(beside(-200), (Medium, "ledger".into(), CrashLoop));
    assert_eq!(beside(-60).1, "store");
    assert_eq!(unpullable().since(-200).answer().0, High);
    assert_eq!(unpullable().since(-3000).answer().0, Medium);
}

#[test]
fn the_log_of_a_crash_names_its_mechanism() {
    for (line, kind) in [
        ("Error: listen tcp :80: bind: address already in use", ContainerPortConflict),
        ("exec /app: exec format error", ImageArchitectureMismatch),
    ] {
        assert_eq!(answer(&logging(crashing().incident(&[]), "ledger", line)), (High, "ledger".into(), kind));
        assert_ne!(answer(&logging(crashing().incident(&[]), "other", line)).2, kind);
    }
}

#[test]
fn a_parked_workload_is_the_cause_only_when_it_is_called_in_vain() {
    let parked = || controllers::at_zero().incident(&[]);
    assert_eq!(answer(&parked()).0, Insufficient);
    let refused = |host| logging(parked(), "web", &format!("Error: dial tcp {host}:80: connect: connection refused"));
    assert_eq!(answer(&refused("ledger")), (High, "ledger".into(), WorkloadScaledToZero));
    assert!(!matches!(answer(&refused("other")), (Medium | High, _, WorkloadScaledToZero)));
}

#[test]
fn an_autoscalers_limit_is_the_cause_only_under_load() {
    let slow = controllers::autoscaled("ScalingLimited", "True", "TooManyReplicas").incident(&[]).slow("ledger");
    assert!(answer(&slow).0 < Medium);
    assert_eq!(answer(&slow.rose("ledger", "request_rate", 10.0, 50.0)), (Medium, "ledger".into(), AutoscalerAtLimit));
}
