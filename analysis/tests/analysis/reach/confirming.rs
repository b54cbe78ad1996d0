use sentinel_domain::{
    conclusion::{
        CauseKind::*,
        Confidence::{self, *},
    },
    evidence::Source,
    finding::{
        DependencyFailure,
        FailureKind::{self, *},
        LogPattern, LogSign, Novelty,
    },
};

use super::*;
use crate::support::Incident;

fn incident(shop: &Shop) -> Incident {
    let mut incident = Incident::new(&[("web", "orders")]);
    incident.alert.service = None;
    shop.faults().into_iter().fold(incident, |incident, fault| incident.with(Source::Cluster, fault))
}

fn logs(incident: Incident, service: &str, kind: FailureKind, host: Option<&str>) -> Incident {
    let pattern = LogPattern {
        service: service.into(),
        template: "the call failed".into(),
        novelty: Novelty::Unknown,
        is_error: true,
        lines: 9,
        first_seen: Some(at(-2)),
        sign: Some(LogSign::CallFailed),
        frame: None,
        failure: Some(DependencyFailure { host: host.map(Into::into), ..DependencyFailure::new(kind) }),
    };
    incident.with(Source::Logs, pattern)
}

fn broken(incident: Incident, service: &str, kind: CauseKind, proof: Proof) -> Incident {
    let fault = json!({"service": service, "subject": Subject::Service(service.into()), "kind": kind, "detail": "down", "since": at(-4), "proof": proof});
    incident.with(Source::Cluster, serde_json::from_value::<UnhealthyWorkload>(fault).expect("the fixture is sound"))
}

#[track_caller]
fn concludes(incident: &Incident, service: &str, kind: CauseKind, confidence: Confidence) {
    let it = incident.conclude();
    let first = it.suspects.first().map(|it| (it.subject.clone(), it.kind));
    assert_eq!((first, it.confidence), (Some((Subject::Service(service.into()), kind)), confidence), "{it:#?}");
}

fn misspelt() -> Shop {
    shop().env("web", &[("ORDERS_ADDR", "order:80")])
}

#[test]
fn a_failing_call_confirms_only_the_address_that_it_names_and_the_way_in_which_it_would_fail() {
    let odd = || incident(&misspelt());
    concludes(&odd(), "web", ServiceEnvVarAddressMismatch, Medium);
    concludes(
        &logs(odd(), "web", UnknownHost, Some("order.shop.svc.cluster.local")),
        "web",
        ServiceEnvVarAddressMismatch,
        High,
    );
    for (service, kind, host) in
        [("web", UnknownHost, Some("mail.example")), ("web", RateLimited, None), ("store", UnknownHost, None)]
    {
        let it = logs(odd(), service, kind, host).conclude();
        assert!(it.confidence < High || it.suspects[0].kind != ServiceEnvVarAddressMismatch, "{it:#?}");
    }
}

#[test]
fn a_failing_call_chooses_between_two_oddities() {
    let both = || incident(&misspelt().service("store", "ports/0/targetPort", json!(3307)));
    assert_eq!(both().conclude().confidence, Insufficient);
    concludes(&logs(both(), "orders", Refused, Some("10.96.0.3")), "store", ServicePortMappingMismatch, High);
    concludes(&logs(both(), "web", UnknownHost, Some("order")), "web", ServiceEnvVarAddressMismatch, High);
}

#[test]
fn an_old_oddity_gives_way_to_a_real_fault_and_a_recent_one_is_its_rival() {
    let beside = |shop: &Shop| broken(incident(shop), "store", IncorrectImageReference, Proof::Shown);
    concludes(&beside(&misspelt()), "store", IncorrectImageReference, High);
    concludes(&beside(&shop().service("web", "selector/app", json!("x"))), "store", IncorrectImageReference, High);
    concludes(&beside(&misspelt().edited("Deployment", "web")), "store", IncorrectImageReference, Medium);
    concludes(&logs(beside(&misspelt()), "web", Unreachable, None), "store", IncorrectImageReference, High);
}

#[test]
fn an_address_of_nothing_is_no_suspect_until_a_lookup_of_it_fails() {
    let absent = || incident(&shop().env("web", &[("ASSISTANT_ADDR", "assistant:80")]));
    assert_eq!(absent().conclude().suspects, []);
    concludes(&logs(absent(), "web", UnknownHost, Some("assistant")), "web", ServiceEnvVarAddressMismatch, High);
}

#[test]
fn a_wrong_setting_explains_a_crash_loop_and_a_service_does_not_explain_its_own_pods() {
    let wrong_port = shop().env("orders", &[("URL", "jdbc:mysql://store:3307/a")]);
    let crashing = || broken(incident(&wrong_port), "orders", CrashLoop, Proof::Indicated);
    concludes(&crashing(), "orders", DatabasePortMismatch, Medium);
    concludes(&logs(crashing(), "orders", Unreachable, None), "orders", DatabasePortMismatch, High);

    let odd_service = incident(&shop().service("orders", "ports/0/targetPort", json!(8081)));
    let down = logs(broken(odd_service, "orders", CrashLoop, Proof::Indicated), "web", Refused, Some("orders"));
    assert_eq!(down.conclude().suspects[0].kind, CrashLoop);
}

#[test]
fn a_refused_login_confirms_credentials_that_differ() {
    let server = shop().env("store", &[("MYSQL_ROOT_PASSWORD", "a")]);
    let wrong =
        || incident(&server.clone().env("orders", &[("DB_HOST", "store"), ("DB_USER", "root"), ("DB_PASSWORD", "b")]));
    concludes(&logs(wrong(), "orders", BadCredentials, None), "orders", DatabaseCredentialsMismatch, High);
    assert!(logs(wrong(), "orders", TimedOut, None).conclude().confidence < High);
}

#[test]
fn an_old_oddity_gives_way_to_a_servers_refusal_but_not_to_a_timeout() {
    let beside = |kind| logs(incident(&misspelt()), "orders", kind, Some("main.vendor.com"));
    concludes(&beside(ReadOnly), "orders", DatabaseReadOnly, Medium);
    concludes(&beside(TimedOut), "web", ServiceEnvVarAddressMismatch, Medium);
}

#[test]
fn a_client_that_knows_only_the_replicas_is_at_fault_once_a_write_is_refused() {
    let using = |variables| incident(&shop().app("store-ro", 3306, 3306).env("orders", variables));
    let reader = || using(&[("DB_HOST", "store-ro")]);
    assert_eq!(reader().conclude().suspects, []);
    concludes(&logs(reader(), "orders", ReadOnly, None), "orders", DatabaseHostMismatch, High);
    let both = using(&[("DB_HOST", "store"), ("READ_DB_HOST", "store-ro")]);
    concludes(&logs(both, "orders", ReadOnly, None), "orders", DatabaseReadOnly, Medium);
}
