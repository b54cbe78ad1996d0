//! Deploys, configuration and flags as rival suspects. Every symptom begins at minute -5.

use sentinel_domain::{
    FailureKind,
    conclusion::{
        CauseKind::{self, *},
        Conclusion,
        Confidence::{self, *},
        Subject,
    },
    evidence::{GapReason, Source},
    finding::{ChangeMade, DiffOrigin, DiffSummary, OldPods, Proof, Regression, UnhealthyWorkload, VersionComparison},
    observation::{ChangeKind, LogLine, Setting, Start, Uptake},
};

use crate::support::{Incident, at, deploy, focus};

const ERROR: &str = "no tax rate for region";

fn slow_api() -> Incident {
    Incident::new(&[("web", "api"), ("web", "auth")]).slow("web").slow("api")
}

fn setting(service: &str, kind: ChangeKind, name: &str, minute: f64, uptake: Uptake) -> ChangeMade {
    let keys = if kind == ChangeKind::Config { vec!["POOL_SIZE".into()] } else { Vec::new() };
    let setting = Some(Setting { name: name.into(), keys, uptake });
    ChangeMade { kind, time: at(minute), version: None, previous_version: None, setting, ..deploy(service, "", 0) }
}

fn read_at(minute: i32, is_release: bool) -> Uptake {
    Uptake::AtStart { first_start: Some(Start { time: at(minute), is_release }) }
}

trait Changes {
    fn flagged(self, service: &str, name: &str, minute: f64) -> Self;
    fn edited(self, minute: f64, uptake: Uptake) -> Self;
    fn released(self, service: &str, version: &str, minute: i32, is_worse: bool, old_pods: Option<OldPods>) -> Self;
    fn complains(self, service: &str, message: &str) -> Self;
    fn adding(self, message: &str, file: &str) -> Self;
    /// Checks the confidence, the first suspect's kind and the version that a rollback would be proposed for.
    fn blames(&self, confidence: Confidence, kind: CauseKind, version: Option<&str>) -> Conclusion;
}

impl Changes for Incident {
    fn flagged(self, service: &str, name: &str, minute: f64) -> Self {
        self.with(Source::Changes, setting(service, ChangeKind::Flag, name, minute, Uptake::Unstated))
    }

    fn edited(self, minute: f64, uptake: Uptake) -> Self {
        self.with(Source::Changes, setting("api", ChangeKind::Config, "api", minute, uptake))
    }

    fn released(self, service: &str, version: &str, minute: i32, is_worse: bool, old_pods: Option<OldPods>) -> Self {
        let regression =
            is_worse.then(|| Regression { metric: "latency_p95".into(), old: 0.05.into(), new: 2.0.into() });
        let comparison = VersionComparison { service: service.into(), version: version.into(), regression, old_pods };
        self.deployed(service, version, minute).with(Source::Metrics, comparison)
    }

    fn complains(self, service: &str, message: &str) -> Self {
        let line = |second: i32| LogLine {
            service: service.into(),
            instance: None,
            time: Some(at(f64::from(second) / 60.0)),
            message: if second < -300 { "INFO served".to_owned() } else { format!("ERROR {message}") },
            trace_id: None,
            span_id: None,
            previous: false,
            unread_since: None,
        };
        let scan = sentinel_analysis::logs::scan(&(-3000..0).step_by(10).map(line).collect(), &focus());
        scan.patterns.into_iter().fold(self, |it, pattern| it.with(Source::Logs, pattern))
    }

    fn adding(self, message: &str, file: &str) -> Self {
        let diff = DiffSummary {
            service: "api".into(),
            version: "v2".into(),
            origin: DiffOrigin::PullRequest(7),
            files: vec![file.into()],
            added_statements: Vec::new(),
            added_messages: vec![message.into()],
            migrations: Vec::new(),
        };
        self.with(Source::Code, diff)
    }

    #[track_caller]
    fn blames(&self, confidence: Confidence, kind: CauseKind, version: Option<&str>) -> Conclusion {
        let it = self.conclude();
        let implicated = it.implicated_deploy.as_ref().map(|it| it.version.as_str());
        assert_eq!((it.confidence, it.suspects[0].kind, implicated), (confidence, kind, version), "{it:#?}");
        assert_eq!(it.suspects[0].subject, Subject::Service("api".into()));
        it
    }
}

#[track_caller]
fn assert_clears(conclusion: &Conclusion, change: &str, reason: &str) {
    let is_it = conclusion.ruled_out.iter().any(|it| it.reason.contains(change) && it.reason.contains(reason));
    assert!(is_it, "{:#?}", conclusion.ruled_out);
}

#[track_caller]
fn assert_blames_no_setting(incident: &Incident) -> Conclusion {
    let it = incident.conclude();
    assert!(it.suspects.iter().all(|it| ![BadFlagChange, BadConfigChange].contains(&it.kind)), "{it:#?}");
    it
}

fn summary(conclusion: &Conclusion) -> &str {
    &conclusion.diagnosis.as_ref().expect("the fixture is sound").summary
}

#[test]
fn a_flags_proof_grows_with_each_sign_beyond_timing() {
    let timely = slow_api().flagged("api", "new-tax", -5.5);
    timely.blames(Low, BadFlagChange, None);
    timely.clone().spends("api").blames(Medium, BadFlagChange, None);
    let it = timely.spends("api").complains("api", ERROR).blames(High, BadFlagChange, None);
    assert!(summary(&it).contains("(new-tax)") && summary(&it).contains("A rollback would not undo"));
    assert!(it.diagnosis.unwrap().immediate_step.starts_with("Undo the flag change (new-tax)"));

    let earlier = slow_api().flagged("api", "new-tax", -12.0);
    assert_blames_no_setting(&earlier);
    earlier.spends("api").complains("api", ERROR).blames(Medium, BadFlagChange, None);
}

#[test]
fn an_error_shows_a_setting_by_naming_it_but_not_by_sharing_a_plain_word() {
    let logging = |name, message| slow_api().flagged("api", name, -9.0).complains("api", message);
    logging("new-tax", "no variant of features.newTax applies").blames(High, BadFlagChange, None);
    logging("new-tax", "no variant of renew-tax applies").blames(Medium, BadFlagChange, None);
    logging("region", "flag region has no variant").blames(High, BadFlagChange, None);
    logging("region", ERROR).blames(Medium, BadFlagChange, None);
    let edited = |message| slow_api().edited(-9.0, Uptake::Unstated).complains("api", message);
    edited("pool.size must be positive").blames(High, BadConfigChange, None);
    edited("setting api state went wrong").blames(Medium, BadConfigChange, None);
}

#[test]
fn a_setting_long_before_or_after_the_onset_or_elsewhere_is_not_blamed() {
    let failing = || slow_api().steady("auth").spends("api").complains("api", "flag new-tax has no variant");
    assert_blames_no_setting(&failing().flagged("api", "new-tax", -40.0));
    for (service, minute, reason) in
        [("api", -4.0, "came after the fault began"), ("web", -5.5, "suffers from api"), ("auth", -5.5, "as usual")]
    {
        assert_clears(&assert_blames_no_setting(&failing().flagged(service, "new-tax", minute)), "new-tax", reason);
    }
}

#[test]
fn a_setting_is_not_blamed_for_a_surge_or_for_an_error_that_an_unchanged_service_shares() {
    let flagged = || slow_api().spends("api").flagged("api", "new-tax", -5.5);
    assert_blames_no_setting(&flagged().rose("api", "request_rate", 10.0, 150.0));
    let shared = flagged().slow("auth").complains("api", ERROR).complains("auth", ERROR);
    assert_blames_no_setting(&shared);
    assert!(shared.flagged("auth", "new-tax", -5.5).blames(High, BadFlagChange, None).conflicts.is_empty());
}

#[test]
fn two_settings_at_once_are_told_apart_only_by_name() {
    let both = || slow_api().spends("api").flagged("api", "new-tax", -6.0).flagged("api", "dark-mode", -5.5);
    assert!(summary(&both().complains("api", ERROR).blames(Medium, BadFlagChange, None)).contains("may instead be"));
    let it = both().complains("api", "new_tax has no rate").blames(High, BadFlagChange, None);
    assert!(summary(&it).contains("(new-tax)") && !summary(&it).contains("dark-mode"));
}

#[test]
fn a_commit_may_not_have_been_applied_so_timing_does_not_show_it() {
    let edited = |uptake| slow_api().spends("api").complains("api", ERROR).edited(-6.0, uptake);
    edited(Uptake::Committed).blames(Medium, BadConfigChange, None);
    edited(Uptake::Mounted { first_start: None }).blames(High, BadConfigChange, None);
}

#[test]
fn a_deploy_and_a_flag_equally_near_conflict_unless_evidence_chooses() {
    let flagged = || slow_api().spends("api").flagged("api", "new-tax", -5.5);
    let both = |is_worse, old_pods| flagged().released("api", "v2", -6, is_worse, old_pods);
    for even in [both(true, None), flagged().deployed("api", "v2", -6)] {
        let it = even.blames(Insufficient, BadDeploy, None);
        assert!(it.conflicts.len() == 1 && it.ruled_out.iter().all(|it| it.subject.to_string() == "web"));
    }
    assert_clears(&both(false, Some(OldPods::Alike)).blames(High, BadFlagChange, None), "v2", "suffer alike");
    let named = both(true, None).complains("api", "new_tax has no rate");
    assert_clears(&named.blames(High, BadFlagChange, None), "v2", "names new-tax");

    let in_diff = both(true, None).complains("api", ERROR).adding(ERROR, "tax.go");
    for (chosen, reason) in [(both(true, Some(OldPods::Spared)), "old pods too"), (in_diff, "diff holds")] {
        let it = chosen.blames(High, BadDeploy, Some("v2"));
        assert_clears(&it, "new-tax", reason);
        assert!(summary(&it).contains("A rollback would not undo the flag change (new-tax)"));
    }
}

#[test]
fn the_deploy_that_shipped_dormant_code_is_not_blamed_for_its_flag() {
    let shipped = |minute| {
        slow_api()
            .spends("api")
            .complains("api", ERROR)
            .released("api", "v2", minute, true, None)
            .adding(ERROR, "tax.go")
    };
    assert_clears(&shipped(-12).flagged("api", "new-tax", -5.5).blames(High, BadFlagChange, None), "v2", "served for");
    assert_clears(
        &shipped(-6).flagged("api", "new-tax", -12.0).blames(High, BadDeploy, Some("v2")),
        "new-tax",
        "in force",
    );
    let it = shipped(-6).flagged("api", "new-tax", -90.0).blames(High, BadDeploy, Some("v2"));
    assert!(!summary(&it).contains("rollback"));
}

#[test]
fn an_old_edit_of_the_environment_surfaces_when_pods_next_start() {
    let failing = || slow_api().spends("api");
    let released = || failing().released("api", "v2", -6, true, Some(OldPods::Spared));
    let it = released().edited(-300.0, read_at(-6, false)).blames(Medium, BadConfigChange, None);
    assert_clears(&it, "v2", "only restarted");
    assert!(it.diagnosis.unwrap().immediate_step.contains("then restart the pods"));
    released().edited(-300.0, read_at(-6, true)).blames(Insufficient, BadDeploy, None);
    for uptake in [read_at(-6, true), Uptake::Unstated] {
        released().edited(-300.0, uptake).complains("api", "POOL_SIZE is no number").blames(
            High,
            BadConfigChange,
            None,
        );
    }
    for harmless in [read_at(-200, false), Uptake::Unstated] {
        released().edited(-300.0, harmless).blames(High, BadDeploy, Some("v2"));
    }
    for minute in [-300.0, -6.5] {
        let restarted = failing().released("api", "v1", -6, true, None).edited(minute, Uptake::Unstated);
        assert_clears(&restarted.blames(Medium, BadConfigChange, None), "v1", "only restarted");
    }
    let unread = failing().edited(-5.5, Uptake::AtStart { first_start: None });
    assert_clears(&assert_blames_no_setting(&unread), "configuration change", "not in effect");
}

#[test]
fn pods_that_crash_on_a_restart_blame_the_edit_unless_their_template_is_at_fault() {
    let failing = |kind, proof| {
        let fault = serde_json::json!({
            "service": "api", "subject": Subject::Service("api".into()), "kind": kind, "detail": "its pod is down",
            "since": at(-5), "proof": proof, "version": "v2",
        });
        let fault: UnhealthyWorkload = serde_json::from_value(fault).unwrap();
        Incident::new(&[("web", "api")]).slow("web").with(Source::Cluster, fault).deployed("api", "v2", -6)
    };
    failing(CrashLoop, Proof::Indicated).blames(Medium, CrashLoop, Some("v2"));
    failing(CrashLoop, Proof::Indicated).edited(-300.0, read_at(-6, false)).blames(Medium, BadConfigChange, None);
    let image = failing(IncorrectImageReference, Proof::Shown).edited(-300.0, read_at(-6, true));
    image.blames(High, IncorrectImageReference, Some("v2"));
}

#[test]
fn a_mechanism_that_follows_a_flag_names_it_and_implicates_no_earlier_deploy() {
    let throttled = || slow_api().rose("api", "cpu_throttled_ratio", 0.0, 0.6).released("api", "v2", -12, true, None);
    throttled().blames(High, CpuThrottling, Some("v2"));
    let it = throttled().flagged("api", "new-tax", -5.5).blames(High, CpuThrottling, None);
    assert!(summary(&it).contains("followed the flag change (new-tax)"));
    assert!(it.ruled_out.iter().all(|it| !it.reason.contains("new-tax")));
}

#[test]
fn a_blamed_release_that_also_changes_a_configmap_says_what_a_rollback_leaves() {
    let warns = |file| {
        let incident = slow_api().spends("api").released("api", "v2", -6, true, None).adding("", file);
        let factors = incident.blames(High, BadDeploy, Some("v2")).diagnosis.unwrap().contributing_factors;
        factors.iter().any(|it| it.summary.contains("restores only the pod template"))
    };
    assert_eq!(["k8s/configmap.yaml", "src/flags.go", "config/app.yaml"].map(warns), [true, false, false]);
}

#[test]
fn of_concurrent_deploys_the_one_whose_new_pods_fare_worse_is_blamed() {
    let all = slow_api().steady("auth").released("auth", "v7", -6, false, None).released("web", "v5", -6, true, None);
    let all = all.released("api", "v2", -8, true, Some(OldPods::Spared)).released("api", "v3", -6, false, None);
    let it = all.blames(High, BadDeploy, Some("v2"));
    for (version, reason) in [("v7", "as usual"), ("v5", "suffers from api"), ("v3", "unlike v2")] {
        assert_clears(&it, version, reason);
    }
    let shared = slow_api().released("api", "v2", -6, false, Some(OldPods::Alike)).conclude();
    assert!(shared.implicated_deploy.is_none());
    assert_clears(&shared, "v2", "suffer alike");
}

#[test]
fn a_slow_callee_does_not_excuse_a_release_whose_old_pods_are_well() {
    let calling = |old_pods| {
        Incident::new(&[("web", "api"), ("api", "db")])
            .slow("web")
            .slow("api")
            .slow("db")
            .released("api", "v2", -6, true, old_pods)
    };
    calling(Some(OldPods::Spared)).blames(Medium, BadDeploy, Some("v2"));
    assert_clears(&calling(None).conclude(), "v2", "suffers from db");
}

#[test]
fn sampled_traces_take_nothing_from_a_release_that_logs_show_to_be_bad() {
    let shown = || slow_api().complains("api", ERROR).released("api", "v2", -6, true, None);
    shown().gap(Source::Traces, None, GapReason::Truncated).blames(High, BadDeploy, Some("v2"));
    shown().gap(Source::Traces, None, GapReason::Failed(FailureKind::Timeout)).blames(Medium, BadDeploy, Some("v2"));
}

#[test]
fn a_change_under_another_spelling_of_a_suffering_service_is_asked_about() {
    let asks = |name| slow_api().deployed(name, "v2", -6).conclude().next_evidence[0].contains("was not weighed");
    assert_eq!(["API_Service", "billing", "api"].map(asks), [true, false, false]);
}
