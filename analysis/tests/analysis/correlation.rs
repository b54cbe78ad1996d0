use sentinel_analysis::assess_service;
use sentinel_domain::{
    ContextId, FailureKind,
    conclusion::{
        CauseKind::{self, *},
        Conclusion,
        Confidence::{self, *},
        Role, Subject,
    },
    evidence::{GapReason, Source},
    finding::{
        ChangeMade, DiffSummary, ErrorOrigin, IndexCheck, LockContention, LogPattern, LogSign, Novelty, Proof,
        PullRequestMerged, Statement, TableFilter, UnhealthyWorkload, WaitsOnCallee,
    },
    observation::ChangeKind,
};

use crate::support::{Incident, at, deploy, leak, wait};

const SQL: &str = "SELECT * FROM items WHERE owner = ?";
const TIMEOUT: GapReason = GapReason::Failed(FailureKind::Timeout);

/// `web` is slow because `api` is.
fn slow_api() -> Incident {
    Incident::new(&[("web", "api"), ("web", "auth")]).slow("web").slow("api")
}

fn throttled_api() -> Incident {
    slow_api().rose("api", "cpu_throttled_ratio", 0.0, 0.6)
}

fn slow_statement(sql: &str, seconds: f64) -> sentinel_domain::finding::SlowStatement {
    sentinel_domain::finding::SlowStatement {
        service: "api".into(),
        statement: Statement(sql.into()),
        filters: Vec::new(),
        is_new: false,
        usual_seconds: Some(0.004.into()),
        during_seconds: seconds.into(),
        calls: 500,
        since: None,
    }
}

impl Incident {
    fn shipped(self, number: u64, statements: &[&str], messages: &[&str]) -> Self {
        let merged = PullRequestMerged {
            service: "api".into(),
            version: "v2".into(),
            repository: "api".into(),
            number,
            title: "change".into(),
            author: format!("dev{number}").into(),
            merged_at: None,
            url: None,
            commits: Vec::new(),
        };
        let diff = DiffSummary {
            service: "api".into(),
            version: "v2".into(),
            origin: sentinel_domain::finding::DiffOrigin::PullRequest(number),
            files: vec![format!("src/file{number}.go").into()],
            added_statements: statements.iter().map(|sql| Statement((*sql).into())).collect(),
            migrations: Vec::new(),
            added_messages: messages.iter().map(|message| (*message).into()).collect(),
        };
        self.with(Source::Code, merged).with(Source::Code, diff)
    }

    fn runs_slowly(self, sql: &str, seconds: f64) -> Self {
        self.with(Source::Database, slow_statement(sql, seconds))
    }

    fn scans(self, is_new: bool, rows: u64) -> Self {
        self.scans_in(2.3, is_new, rows)
    }

    fn scans_in(self, seconds: f64, is_new: bool, rows: u64) -> Self {
        let filter = TableFilter { schema: None, table: "items".into(), columns: vec!["owner".into()] };
        let slow = sentinel_domain::finding::SlowStatement {
            filters: vec![filter.clone()],
            is_new,
            ..slow_statement(SQL, seconds)
        };
        let check = IndexCheck { service: "api".into(), filter, index: None, rows, sequential_scans: None };
        self.with(Source::Database, slow).with(Source::Database, check)
    }

    fn locked(self, minute: i32) -> Self {
        let lock = LockContention {
            service: "api".into(),
            table: "items".into(),
            waiting_sessions: 9,
            since: at(minute),
            holder: "backfill".into(),
            holder_statement: None,
        };
        self.with(Source::Database, lock)
    }

    fn logs(self, service: &str, template: &str, sign: Option<LogSign>) -> Self {
        let (service, template, first_seen) = (service.into(), template.into(), Some(at(-5)));
        self.with(
            Source::Logs,
            LogPattern {
                service,
                template,
                novelty: Novelty::New,
                is_error: true,
                lines: 20,
                first_seen,
                sign,
                frame: None,
                failure: None,
            },
        )
    }

    fn broken(self, service: &str, kind: CauseKind, proof: Proof) -> Self {
        let fault = UnhealthyWorkload {
            fix: None,
            needs: Vec::new(),
            is_covered: false,
            calls: None,
            service: Some(service.into()),
            subject: Subject::Service(service.into()),
            kind,
            detail: "its pod is down".into(),
            since: Some(at(-5)),
            proof,
            version: Some("v2".into()),
        };
        self.with(Source::Cluster, fault)
    }

    /// Checks the confidence, the first suspect and the implicated version.
    #[track_caller]
    fn gives(&self, confidence: Confidence, subject: &str, kind: CauseKind, version: Option<&str>) -> Conclusion {
        let it = self.conclude();
        let (first, implicated) = (&it.suspects[0], it.implicated_deploy.as_ref().map(|it| it.version.as_str()));
        assert_eq!(
            (it.confidence, first.subject.to_string().as_str(), first.kind, implicated),
            (confidence, subject, kind, version)
        );
        it
    }
}

fn ruled_out(conclusion: &Conclusion) -> Vec<String> {
    conclusion.ruled_out.iter().map(|it| it.subject.to_string()).collect()
}

#[test]
fn a_missing_index_is_traced_to_the_pull_request_that_added_the_statement() {
    let incident = slow_api().waits("web", "api").scans(true, 5_000_000).deployed("api", "v2", -6);
    let it = incident.shipped(7, &[SQL], &[]).shipped(8, &["SELECT a FROM b"], &[]).gives(
        High,
        "api",
        MissingIndex,
        Some("v2"),
    );
    assert_eq!(ruled_out(&it), ["web"]);
    let diagnosis = it.diagnosis.unwrap();
    assert_eq!(
        diagnosis.summary.as_str(),
        "api v2 (pull request #7 by dev7) added SELECT * FROM items WHERE owner = ?, and no index serves items.owner \
         (5,000,000 rows). It takes 2.3 s, against 4 ms before. web suffers as a result."
    );
    assert!(diagnosis.long_term_correction.contains("CREATE INDEX CONCURRENTLY ON items (owner)"));
}

#[test]
fn a_missing_index_is_not_the_cause_if_it_costs_little_or_indexed_statements_slowed_too() {
    for seconds in [0.04, 1.0] {
        let incident = slow_api().scans_in(seconds, false, 12_000).runs_slowly("SELECT a FROM parts WHERE id = ?", 0.9);
        incident.gives(Medium, "api", SlowStatement, None);
    }
    assert!(slow_api().scans_in(0.04, false, 12_000).conclude().confidence < Medium);
}

#[test]
fn a_statement_that_is_in_no_diff_is_not_said_to_have_been_added() {
    let incident = slow_api().scans(true, 5_000_000).deployed("api", "v2", -6).shipped(7, &[], &[]);
    let it = incident.compared("api", "v2", Some("latency_p95")).gives(High, "api", MissingIndex, Some("v2"));
    assert!(it.diagnosis.unwrap().summary.starts_with("Since v2, api runs SELECT"));
}

#[test]
fn an_old_lock_that_no_slow_statement_needs_is_no_cause_and_no_rival() {
    assert!(slow_api().locked(-660).conclude().confidence < Medium);
    throttled_api().locked(-660).gives(High, "api", CpuThrottling, None);
    slow_api().locked(-660).runs_slowly(SQL, 2.0).gives(High, "api", DatabaseLock, None);
}

#[test]
fn faring_worse_is_no_link_beside_a_surge_or_an_error_that_others_share() {
    let worse =
        |minute| slow_api().deployed("api", "v2", minute).compared("api", "v2", Some("latency_p95")).spends("api");
    let refused = "cache: connection refused";
    let surge = worse(-6).rose("api", "request_rate", 10.0, 150.0);
    let shared =
        worse(-6).logs("api", refused, Some(LogSign::CallFailed)).logs("auth", refused, Some(LogSign::CallFailed));
    for (incident, kind, mention) in [(surge, TrafficSurge, "150/s"), (shared, SlowOperation, refused)] {
        let it = incident.gives(Medium, "api", kind, None);
        assert!(it.diagnosis.unwrap().summary.contains(mention));
    }
    let passed_up = worse(-6).logs("api", "no tax rate", None).logs("web", "no tax rate", None);
    passed_up.gives(High, "api", BadDeploy, Some("v2"));
    worse(-12).gives(Medium, "api", BadDeploy, Some("v2"));
}

#[test]
fn a_small_table_needs_no_index() {
    slow_api().scans(false, 50).gives(Medium, "api", SlowStatement, None);
}

#[test]
fn a_recent_deploy_alone_is_no_link_and_is_not_cleared_without_a_reason() {
    let it = slow_api().deployed("api", "v2", -6).gives(Low, "api", Unexplained, None);
    assert_eq!(ruled_out(&it), ["web"]);
    assert!(it.next_evidence.iter().any(|it| it.contains("deploy of api")));
}

#[test]
fn a_regression_needs_an_independent_signal_to_be_high() {
    let regressed = slow_api().deployed("api", "v2", -6).compared("api", "v2", Some("latency_p95"));
    regressed.gives(Medium, "api", BadDeploy, Some("v2"));
    let blind = regressed.clone().gap(Source::Traces, None, TIMEOUT).gives(Medium, "api", BadDeploy, Some("v2"));
    assert!(blind.next_evidence[0].starts_with("Traces through api"));
    let repeated = regressed.clone().rose("api", "latency_p99", 0.1, 3.0).rose("api", "latency_p95", 0.05, 2.1);
    repeated.gives(Medium, "api", BadDeploy, Some("v2"));
    let traced = regressed.spends("api");
    traced.gives(High, "api", BadDeploy, Some("v2"));
    let flag = ChangeMade { kind: ChangeKind::Flag, ..deploy("api", "on", -6) };
    assert_eq!(traced.with(Source::Changes, flag).gives(Insufficient, "api", BadDeploy, None).conflicts.len(), 1);
}

#[test]
fn a_new_error_in_the_diff_links_a_deploy_that_came_before_it() {
    let failing = |template, minute| {
        Incident::new(&[("web", "api")])
            .rose("web", "error_ratio", 0.0, 0.3)
            .rose("api", "error_ratio", 0.0, 0.3)
            .with(
                Source::Traces,
                ErrorOrigin { service: "api".into(), operation: "GET /".into(), failed: 9, spans: 30 },
            )
            .logs("api", template, None)
            .deployed("api", "v2", minute)
            .shipped(7, &[], &["no tax rate for %s"])
    };
    failing("ERROR no tax rate for <*>", -6).gives(High, "api", BadDeploy, Some("v2"));
    failing("panic at file7.go:<*>", -6).gives(High, "api", BadDeploy, Some("v2"));
    failing("ERROR no tax rate for <*>", -600).gives(Medium, "api", BadDeploy, Some("v2"));
    failing("ERROR disk is full", -6).gives(Medium, "api", ApplicationError, None);
    let later = failing("ERROR no tax rate for <*>", -2).gives(Medium, "api", ApplicationError, None);
    assert!(later.ruled_out.iter().any(|it| it.reason.contains("came after the fault began")));
}

#[test]
fn a_victims_deploy_is_ruled_out_though_it_fares_worse() {
    let incident =
        throttled_api().waits("web", "api").deployed("web", "v2", -6).compared("web", "v2", Some("latency_p95"));
    assert_eq!(ruled_out(&incident.gives(High, "api", CpuThrottling, None)), ["web", "web"]);
}

#[test]
fn a_slight_wait_does_not_excuse_a_service() {
    let slight = WaitsOnCallee { during_seconds: 0.05.into(), ..wait("api", "cache") };
    throttled_api().with(Source::Traces, slight).gives(High, "api", CpuThrottling, None);
}

#[test]
fn a_lock_explains_a_slow_statement_unless_it_came_later() {
    let incident = slow_api().scans(false, 5_000_000).deployed("api", "v2", -30).compared("api", "v2", None);
    let it = incident.clone().locked(-6).gives(High, "api", DatabaseLock, None);
    assert!(it.ruled_out[1].reason.contains("started out no worse"));
    incident.locked(-1).gives(High, "api", MissingIndex, None);
}

#[test]
fn a_lock_and_a_linked_release_in_one_service_conflict() {
    let incident = slow_api().locked(-6).scans(true, 5_000_000).deployed("api", "v2", -6).shipped(7, &[SQL], &[]);
    assert_eq!(incident.gives(Insufficient, "api", DatabaseLock, None).conflicts.len(), 1);
}

#[test]
fn a_leak_implicates_the_release_that_it_began_with_and_never_a_later_one() {
    let later = slow_api().spends("api").with(Source::Metrics, leak("api")).deployed("api", "v3", -7);
    let later = later.compared("api", "v3", Some("latency_p95"));
    later.gives(High, "api", MemoryLeak, None);
    later.deployed("api", "v2", -180).compared("api", "v2", Some("memory_ratio")).gives(
        High,
        "api",
        MemoryLeak,
        Some("v2"),
    );
}

#[test]
fn two_causes_conflict_until_spans_choose_between_them() {
    let both = throttled_api().slow("auth").deployed("auth", "v2", -6).compared("auth", "v2", Some("latency_p95"));
    let open = both.gives(Insufficient, "api", CpuThrottling, None);
    assert_eq!(open.conflicts[0].between, ["api", "auth"].map(|name| Subject::Service(name.into())));
    assert!(open.next_evidence[0].starts_with("Traces of web"));
    let settled = both.clone().waits("web", "api").gives(High, "api", CpuThrottling, None);
    assert!(ruled_out(&settled).contains(&"auth".to_owned()));
    both.waits("web", "auth").gives(Medium, "auth", BadDeploy, Some("v2"));
}

#[test]
fn only_a_gap_that_matters_to_the_leader_lowers_confidence() {
    let shown = slow_api().spends("api").deployed("api", "v2", -6).compared("api", "v2", Some("latency_p95"));
    for (source, service, reason, confidence) in [
        (Source::Database, Some("api"), TIMEOUT, Medium),
        (Source::Logs, None, GapReason::Lagging, Medium),
        (Source::Logs, Some("api"), GapReason::Empty, Medium),
        (Source::Logs, None, GapReason::Truncated, Medium),
        (Source::Database, Some("auth"), TIMEOUT, High),
        (Source::Database, None, GapReason::NotConfigured, High),
        (Source::Paging, None, TIMEOUT, High),
    ] {
        shown.clone().gap(source, service, reason).gives(confidence, "api", BadDeploy, Some("v2"));
    }
}

#[test]
fn noise_and_silence_give_no_diagnosis() {
    assert_eq!(Incident::new(&[]).gap(Source::Metrics, None, TIMEOUT).conclude().suspects, []);
    Incident::new(&[("web", "api")]).steady("web").slow("api").gives(Insufficient, "api", Unexplained, None);
}

#[test]
fn a_real_fault_that_the_alert_does_not_depend_on_is_not_the_answer() {
    let elsewhere = |incident: Incident| incident.broken("reports", OomKilled, Proof::Shown);
    assert!(
        ruled_out(&elsewhere(throttled_api()).gives(High, "api", CpuThrottling, None)).contains(&"reports".to_owned())
    );
    assert!(elsewhere(slow_api()).conclude().confidence <= Low);
}

#[test]
fn failing_pods_implicate_their_release_only_if_a_rollback_could_mend_them() {
    let deployed = |kind| Incident::new(&[]).broken("web", kind, Proof::Shown).deployed("web", "v2", -6);
    deployed(IncorrectImageReference).gives(High, "web", IncorrectImageReference, Some("v2"));
    deployed(NodeCordonMismatch).gives(High, "web", NodeCordonMismatch, None);
}

#[test]
fn logs_name_the_mechanism_behind_a_workloads_state() {
    let crashing = Incident::new(&[]).broken("web", CrashLoop, Proof::Indicated);
    crashing.gives(Medium, "web", CrashLoop, None);
    crashing.logs("web", "open: denied", Some(LogSign::FileAccessDenied)).gives(
        High,
        "web",
        VolumeMountPermissionDenied,
        None,
    );
    let down = LogSign::UnitDown { node: "n1".into(), kind: KubeSchedulerUnavailable };
    let pending =
        Incident::new(&[]).broken("web", Unschedulable, Proof::Hinted).logs("kube-scheduler", "inactive", Some(down));
    pending.gives(High, "node n1", KubeSchedulerUnavailable, None);
}

#[test]
fn delay_between_services_is_put_on_the_one_that_every_delayed_path_shares() {
    let lost = |caller, callee| WaitsOnCallee { in_transit: true, ..wait(caller, callee) };
    let incident = slow_api().with(Source::Traces, lost("web", "api")).with(Source::Traces, lost("api", "cache"));
    incident.gives(Medium, "api", PodNetworkDelay, None);
}

#[test]
fn an_investigator_reports_the_role_that_its_evidence_shows() {
    let role = |incident: Incident| {
        let report = assess_service(incident.case(), &"api".into(), ContextId::new("c1"));
        (report.role, report.confidence, report.kind)
    };
    let alone = || Incident::new(&[("web", "api"), ("api", "cache")]);
    assert_eq!(role(alone().slow("api").locked(-6)), (Role::Cause, High, Some(DatabaseLock)));
    assert_eq!(role(alone().slow("api").waits("api", "cache")), (Role::Victim, High, None));
    assert_eq!(role(alone().steady("api")), (Role::Healthy, High, None));
    assert_eq!(role(alone().slow("api")), (Role::Unclear, Low, None));
    assert_eq!(role(alone().gap(Source::Metrics, None, TIMEOUT)), (Role::Unclear, Insufficient, None));
}

#[test]
fn a_reports_verdict_counts_for_nothing_beyond_its_evidence() {
    let mut incident = throttled_api();
    let mut report = assess_service(incident.case(), &"web".into(), ContextId::new("c1"));
    (report.role, report.confidence, report.kind) = (Role::Cause, High, Some(BadDeploy));
    let without = incident.conclude();
    incident.reports.push(report);
    assert_eq!(incident.conclude(), without);
}

#[test]
fn a_release_is_not_blamed_for_faring_worse_under_another_clients_lock() {
    let held_by = |holder: &str| {
        let holder_statement = Some(Statement("LOCK TABLE items".into()));
        let (service, table, holder) = ("api".into(), "items".into(), holder.into());
        let lock = LockContention { service, table, waiting_sessions: 9, since: at(-6), holder, holder_statement };
        let released = slow_api().deployed("api", "v2", -6).compared("api", "v2", Some("latency_p95"));
        released.logs("api", "statement timed out", None).with(Source::Database, lock)
    };
    let it = held_by("export").gives(High, "api", DatabaseLock, None);
    assert!(it.diagnosis.unwrap().summary.starts_with("export has held a lock on items"));
    held_by("api").gives(Insufficient, "api", DatabaseLock, None);
}

#[test]
fn a_full_database_is_the_cause_when_it_turns_the_service_away() {
    use sentinel_domain::finding::{ConnectionCount, ConnectionHolder, ConnectionShortage, DependencyFailure};
    let filled = |holder: &str, minute| {
        let holders = vec![ConnectionHolder { name: holder.into(), sessions: 90, idle: 90, since: Some(at(minute)) }];
        let count = Some(ConnectionCount { used: 97, limit: 97, holders });
        slow_api().with(Source::Database, ConnectionShortage { service: "api".into(), limited: "main".into(), count })
    };
    let refused = |holder| {
        let released = filled(holder, -6).deployed("api", "v2", -6).compared("api", "v2", Some("latency_p95"));
        let failure = Some(DependencyFailure::new(sentinel_domain::finding::FailureKind::TooManyConnections));
        released.with(Source::Logs, LogPattern { failure, ..crate::dependencies::pattern("api", None) })
    };
    let it = refused("job").gives(High, "api", CauseKind::DatabaseConnections, None);
    assert!(it.diagnosis.unwrap().summary.contains("job holds 90"));
    refused("api").gives(High, "api", CauseKind::DatabaseConnections, Some("v2"));
    filled("job", -6).gives(Medium, "api", CauseKind::DatabaseConnections, None);
    assert!(filled("job", -600).conclude().confidence < Medium, "it has been as full for hours");
}

#[test]
fn a_report_has_its_citations_gaps_and_conflicts_and_the_parent_keeps_the_conflicts() {
    let torn = slow_api().locked(-6).scans(true, 5_000_000).deployed("api", "v2", -6).shipped(7, &[SQL], &[]);
    let torn = torn.gap(Source::Logs, Some("api"), TIMEOUT);
    let report = assess_service(torn.case(), &"api".into(), ContextId::new("c1"));
    assert!(!report.citations.is_empty());
    assert_eq!((report.evidence_gaps.len(), report.conflicts.len()), (1, 1));

    let mut parent = throttled_api();
    parent.reports.push(report.clone());
    let conclusion = parent.conclude();
    assert!(conclusion.conflicts == report.conflicts && conclusion.confidence != High, "{conclusion:?}");
}
