//! Which side a logged failure is traced to.

use sentinel_domain::{
    conclusion::{
        CauseKind::{self, *},
        Confidence::{self, *},
    },
    evidence::Source,
    finding::{
        Course, DependencyFailure, FailureKind as Kind, LogPattern, LogSign, Novelty, Peer, Proof, UnhealthyWorkload,
        WorkloadsHealthy,
    },
};
use serde_json::json;

use crate::support::{Incident, at};

/// `api` and `auth` both use `db`.
fn shop() -> Incident {
    Incident::new(&[("web", "api"), ("web", "auth"), ("api", "db"), ("auth", "db")])
}

fn failure(kind: Kind, host: &str) -> DependencyFailure {
    let host = Some(host).filter(|it| !it.is_empty()).map(Into::into);
    DependencyFailure { host, peer: Some(Peer::Database), ..DependencyFailure::new(kind) }
}

pub fn pattern(service: &str, failure: Option<DependencyFailure>) -> LogPattern {
    LogPattern {
        service: service.into(),
        template: "it failed".into(),
        novelty: Novelty::New,
        is_error: true,
        lines: 20,
        first_seen: Some(at(-5)),
        sign: Some(LogSign::CallFailed),
        frame: None,
        failure,
    }
}

trait Steps: Sized {
    fn tells(self, service: &str, failure: DependencyFailure) -> Self;
    fn fails(self, service: &str, kind: Kind, host: &str) -> Self;
    fn dies(self, service: &str, kind: Kind, host: &str) -> Self;
    fn down(self, service: &str, kind: CauseKind, proof: Proof) -> Self;
    fn ready(self, services: &[&str]) -> Self;
    fn is(&self, confidence: Confidence, subject: &str, kind: CauseKind);
    fn is_not(&self, kind: CauseKind);
}

impl Steps for Incident {
    /// As a tail tells it, with nothing earlier to compare.
    fn tells(self, service: &str, failure: DependencyFailure) -> Self {
        self.with(Source::Logs, LogPattern { novelty: Novelty::Unknown, ..pattern(service, Some(failure)) })
    }

    fn fails(self, service: &str, kind: Kind, host: &str) -> Self {
        self.rose(service, "error_ratio", 0.0, 0.5).with(Source::Logs, pattern(service, Some(failure(kind, host))))
    }

    fn dies(self, service: &str, kind: Kind, host: &str) -> Self {
        let last = DependencyFailure { is_last_words: true, course: Course::Undated, ..failure(kind, host) };
        self.down(service, CrashLoop, Proof::Indicated).tells(service, last)
    }

    fn down(self, service: &str, kind: CauseKind, proof: Proof) -> Self {
        let subject = json!({"type": "service", "name": service});
        let fault = json!({"service": service, "subject": subject, "kind": kind, "detail": "down", "proof": proof});
        self.with(Source::Cluster, serde_json::from_value::<UnhealthyWorkload>(fault).expect("the fixture is sound"))
    }

    fn ready(self, services: &[&str]) -> Self {
        let workloads = services.iter().map(|it| (*it).into()).collect();
        self.with(Source::Cluster, WorkloadsHealthy { service: None, workloads })
    }

    #[track_caller]
    fn is(&self, confidence: Confidence, subject: &str, kind: CauseKind) {
        let it = self.conclude();
        let first = serde_json::to_value(&it.suspects[0]).expect("the fixture is sound");
        assert_eq!((it.confidence, first["name"].as_str(), it.suspects[0].kind), (confidence, Some(subject), kind));
    }

    #[track_caller]
    fn is_not(&self, kind: CauseKind) {
        let it = self.conclude();
        assert!(it.suspects.iter().all(|suspect| suspect.kind != kind), "{:?}", it.suspects);
    }
}

#[test]
fn rejected_credentials_are_the_clients_while_others_are_served_and_the_servers_if_none_is() {
    let one = || shop().dies("api", Kind::BadCredentials, "");
    one().ready(&["auth", "db"]).is(High, "api", DatabaseCredentialsMismatch);
    one().is(Medium, "api", DatabaseCredentialsMismatch);
    one().dies("auth", Kind::BadCredentials, "").ready(&["db"]).is(Medium, "db", ServerRejectsClients);
}

#[test]
fn a_missing_grant_and_an_unknown_database_have_their_own_kinds() {
    for (kind, cause) in [(Kind::NotPermitted, ClientPermissionMissing), (Kind::UnknownDatabase, DatabaseNameMismatch)]
    {
        shop().fails("api", kind, "").ready(&["auth"]).is(High, "api", cause);
        shop().fails("api", kind, "").fails("auth", kind, "").is_not(cause);
    }
}

#[test]
fn a_refusal_is_the_callees_if_it_is_down_and_the_callers_if_it_serves_others() {
    for host in ["db", "db.shop.svc.cluster.local", "db-0.db-headless", "db-headless.shop"] {
        let refused = || shop().dies("api", Kind::Refused, host);
        refused().down("db", CrashLoop, Proof::Indicated).is(Medium, "db", CrashLoop);
        refused().ready(&["db", "auth"]).is(High, "api", DatabasePortMismatch);
    }
    shop().dies("api", Kind::Refused, "db.vendor.com").ready(&["db", "auth"]).is(Medium, "api", DependencyUnreachable);
    shop().dies("api", Kind::Refused, "localhost").ready(&["db", "auth"]).is(Medium, "api", DatabaseHostMismatch);
    shop().dies("api", Kind::Refused, "db").dies("auth", Kind::Refused, "db").is(Medium, "db", ServerUnavailable);
}

#[test]
fn an_unknown_host_is_an_address_a_service_or_dns_by_who_fails_on_what() {
    let lost = |host| shop().dies("api", Kind::UnknownHost, host);
    lost("bd").ready(&["db", "auth"]).is(Medium, "api", DatabaseHostMismatch);
    lost("db").ready(&["db", "auth"]).is(Medium, "api", PodDnsMisconfigured);
    lost("db").dies("auth", Kind::UnknownHost, "db").ready(&["db"]).is(Medium, "db", MissingService);
    lost("db").dies("web", Kind::UnknownHost, "auth").ready(&["db", "auth"]).is(
        Medium,
        "kube-system",
        ClusterDnsUnavailable,
    );
}

#[test]
fn an_exhausted_pool_is_the_clients_unless_its_database_is_slow() {
    let waiting = || shop().fails("api", Kind::PoolExhausted, "");
    waiting().steady("db").is(High, "api", ConnectionPoolExhausted);
    waiting().is(Medium, "api", ConnectionPoolExhausted);
    waiting().slow("db").is_not(ConnectionPoolExhausted);
}

#[test]
fn a_servers_limit_is_the_servers_if_it_is_known_and_is_otherwise_told_of_its_client() {
    for (kind, cause) in [
        (Kind::TooManyConnections, DatabaseConnections),
        (Kind::ReadOnly, DatabaseReadOnly),
        (Kind::DiskFull, DiskFull),
        (Kind::CertificateExpired, CertificateExpired),
    ] {
        shop().fails("api", kind, "db").is(High, "db", cause);
        shop().fails("api", kind, "").is(Medium, "db", cause);
        let outside = shop().fails("api", kind, "main.vendor.com");
        outside.is(High, "api", cause);
        assert!(
            outside.conclude().diagnosis.unwrap().summary.contains("not in api but in the database at main.vendor.com")
        );
    }
    shop().fails("api", Kind::ReadOnly, "db-ro").is(Medium, "api", DatabaseHostMismatch);
}

#[test]
fn an_untrusted_certificate_is_the_clients_only_if_others_are_served() {
    for (kind, cause) in
        [(Kind::CertificateUntrusted, CertificateUntrusted), (Kind::CertificateWrongName, CertificateNameMismatch)]
    {
        shop().fails("api", kind, "db").steady("auth").is(High, "api", cause);
        shop().fails("api", kind, "db").fails("auth", kind, "db").is(Medium, "db", ServerCertificateInvalid);
    }
}

#[test]
fn a_rate_limit_counts_only_if_the_client_does_not_do_well() {
    shop().fails("api", Kind::RateLimited, "pay.vendor.com").is(Medium, "api", ClientRateLimited);
    shop().tells("api", failure(Kind::RateLimited, "pay.vendor.com")).steady("api").is_not(ClientRateLimited);
}

#[test]
fn a_full_local_disk_is_the_services_own_if_it_does_harm() {
    let full = || shop().with(Source::Logs, LogPattern { sign: Some(LogSign::DiskFull), ..pattern("api", None) });
    full().down("api", CrashLoop, Proof::Indicated).is(High, "api", DiskFull);
    assert!(full().steady("api").conclude().confidence < Medium);
}

#[test]
fn a_crash_loop_takes_its_mechanism_only_from_last_words() {
    let old = DependencyFailure { course: Course::Standing, ..failure(Kind::BadCredentials, "") };
    let crashing = || shop().down("api", CrashLoop, Proof::Indicated).ready(&["auth"]);
    crashing().tells("api", old.clone()).is(Medium, "api", CrashLoop);
    let last = DependencyFailure { is_last_words: true, ..old };
    crashing().tells("api", last.clone()).is(High, "api", DatabaseCredentialsMismatch);
    shop().ready(&["api", "auth"]).tells("api", last).is_not(DatabaseCredentialsMismatch);
}

#[test]
fn a_tail_alone_indicates_a_cause_but_is_no_rival_to_a_fault_of_the_cluster() {
    let tail = || shop().tells("api", failure(Kind::BadCredentials, ""));
    tail().is(Medium, "api", DatabaseCredentialsMismatch);
    tail().down("auth", OomKilled, Proof::Shown).is(High, "auth", OomKilled);
    tail().down("auth", CrashLoop, Proof::Indicated).is(Medium, "auth", CrashLoop);
}

#[test]
fn an_error_that_is_passed_up_is_not_a_second_clients() {
    let relayed = shop().fails("api", Kind::BadCredentials, "").tells("web", failure(Kind::BadCredentials, ""));
    relayed.ready(&["auth"]).is(High, "api", DatabaseCredentialsMismatch);
}

fn failed_rollout(incident: Incident, minute: i32) -> Incident {
    let subject = json!({"type": "service", "name": "auth"});
    let fault = json!({"service": "auth", "subject": subject, "kind": IncorrectImageReference, "detail": "no image",
        "proof": Proof::Shown, "since": at(minute), "is_covered": true});
    incident.with(Source::Cluster, serde_json::from_value::<UnhealthyWorkload>(fault).expect("a workload fault"))
}

#[test]
fn an_old_failed_rollout_yields_to_a_servers_refusal_and_a_fresh_one_does_not() {
    let refused = || shop().tells("api", failure(Kind::TooManyConnections, "db"));
    failed_rollout(refused(), -130).is(Medium, "db", DatabaseConnections);
    failed_rollout(refused(), -5).is(High, "auth", IncorrectImageReference);
    failed_rollout(shop(), -130).is(High, "auth", IncorrectImageReference);
}

#[test]
fn several_clients_that_fail_alike_outweigh_a_ready_one_but_not_one_that_does_well() {
    let both = |kind| {
        let calls = [("web", "api"), ("web", "auth"), ("api", "db"), ("auth", "db"), ("mail", "db")];
        Incident::new(&calls).dies("api", kind, "db").dies("auth", kind, "db").ready(&["db", "mail"])
    };
    both(Kind::BadCredentials).is(Medium, "db", ServerRejectsClients);
    both(Kind::Refused).is(Medium, "db", ServerUnavailable);
    both(Kind::BadCredentials).steady("mail").is_not(ServerRejectsClients);
}

#[test]
fn a_workload_at_zero_is_missed_by_a_call_to_its_pod_or_by_several_callers() {
    let parked = || shop().down("db", WorkloadScaledToZero, Proof::Hinted);
    parked().tells("web", failure(Kind::UnknownHost, "db-0.db-headless")).is(High, "db", WorkloadScaledToZero);
    let one = || parked().tells("api", failure(Kind::Refused, ""));
    one().is(Medium, "db", WorkloadScaledToZero);
    one().tells("auth", failure(Kind::Refused, "")).is(High, "db", WorkloadScaledToZero);
    let outside = DependencyFailure { peer: None, ..failure(Kind::Refused, "db.vendor.com") };
    assert!(parked().tells("api", outside).conclude().confidence < Medium);
}

#[test]
fn an_outside_host_that_may_never_have_answered_is_a_hint() {
    let lost = DependencyFailure { peer: None, ..failure(Kind::UnknownHost, "smtp.vendor.com") };
    assert!(shop().tells("api", lost.clone()).conclude().confidence < Medium);
    shop().with(Source::Logs, pattern("api", Some(lost))).is(Medium, "api", DependencyAddressMismatch);
}

#[test]
fn a_registry_name_that_no_workload_has_is_the_clients_mistake() {
    let asking = |name| {
        let empty = DependencyFailure { peer: None, ..failure(Kind::Unreachable, name) };
        shop().ready(&["web", "api"]).with(Source::Logs, LogPattern { sign: None, ..pattern("web", Some(empty)) })
    };
    asking("apis").is(Medium, "web", DependencyAddressMismatch);
    asking("api").is_not(DependencyAddressMismatch);
}

#[test]
fn credentials_that_something_other_than_a_database_rejects_have_their_own_kind() {
    let rejected = DependencyFailure { peer: Some(Peer::Cache), ..failure(Kind::BadCredentials, "") };
    shop().tells("api", rejected).is(Medium, "api", ClientCredentialsRejected);
    shop().tells("api", failure(Kind::BadCredentials, "")).is_not(ClientCredentialsRejected);
}

#[test]
fn a_stuck_rollout_says_more_than_an_unready_pod_and_less_than_a_failing_probe() {
    let first = |kind| {
        shop().down("api", RolloutStuck, Proof::Hinted).down("api", kind, Proof::Hinted).conclude().suspects[0].kind
    };
    assert_eq!([first(Unexplained), first(ProbeFailure)], [RolloutStuck, ProbeFailure]);
}
