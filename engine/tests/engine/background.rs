//! Background sources: whom they are asked about, and what their Findings may change.

#[path = "../../../tools/tests/every_tool/background.rs"]
mod sources;

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use sentinel_domain::{
    Name, ServiceName, Time,
    conclusion::{Conclusion, Confidence},
    event::Event,
    evidence::{GapReason, Shortfall, Source},
    finding::{DiffSummary, found},
    observation::*,
    remediation::Workload,
    tool::{ToolInput, inputs::*},
};
use sentinel_providers::source::{Answer, ClusterSource, CodeSource, LogSource, Provider, Question, Sources};
use serde_json::{Value, json};
use sources::Background;

use crate::simulation::*;

/// The commit of the golden path's pull request 847, and its release commit, which has none.
const CULPRIT: &str = "0ad93057acd0422c73f12a48c189c440cd484878";
const RELEASE: &str = "6033c9badba9a4ad9ebf401e86dc1db4e5457a25";

fn run(
    scenario: &str,
    background: Background,
    amend: impl Fn(Sources) -> Sources + Send + Sync + 'static,
) -> Simulation {
    let mut simulation = Simulation::new(scenario);
    simulation.policy.background = [Source::Monitors, Source::Repository].into();
    simulation.amend = Arc::new(move |sources| background.clone().beside(amend(sources)));
    simulation.started()
}

fn conclusion(simulation: &Simulation) -> Conclusion {
    let conclusions = simulation.events().filter_map(|it| if let Event::Concluded(it) = it { Some(it) } else { None });
    Conclusion::clone(conclusions.last().unwrap())
}

fn file(path: &str, added: &str) -> FileDiff {
    FileDiff { path: path.into(), patch: format!("@@ -0,0 +1 @@\n+{added}") }
}

fn commit(sha: &str) -> Commit {
    Commit {
        repository: "shop/pay".into(),
        sha: sha.into(),
        time: Time::default(),
        author: "carol".into(),
        message: "Score".into(),
    }
}

fn troubled() -> Background {
    let failed = BuildRun { name: "unit".into(), result: BuildResult::Failed, finished_at: None, failures: Vec::new() };
    let (from, to) = (Some("4.1".into()), Some("5.0".into()));
    Background {
        rules: vec![AlertRule {
            name: "Disk".into(),
            query: String::new(),
            state: RuleState::Alerting,
            changed_at: None,
            muted: false,
        }],
        objectives: vec![Objective { name: "Up".into(), target: 0.999, attained: Some(0.5) }],
        commits: vec![commit(CULPRIT), commit(RELEASE)],
        diffs: vec![(RELEASE, file("VERSION", "2.15.0"))],
        dependencies: vec![DependencyChange {
            name: "pgx".into(),
            manifest: "go.mod".into(),
            from,
            to,
            vulnerabilities: 0,
        }],
        notes: Some(ReleaseNotes { origin: "v2.15.0".into(), text: "- BREAKING: new token format".into() }),
        pipelines: vec![failed.clone()],
        checks: vec![failed],
        ..Background::default()
    }
}

#[test]
fn background_changes_no_ranking_and_no_confidence() {
    for scenario in
        ["golden_path", "innocent_deploy", "shared_upstream", "conflicting_reports", "slow_burn", "tool_degraded"]
    {
        let verdict = |simulation: &Simulation| {
            let Conclusion { confidence, suspects, implicated_deploy, ruled_out, .. } = conclusion(simulation);
            (confidence, suspects, implicated_deploy, ruled_out)
        };
        assert_eq!(
            verdict(&run(scenario, troubled(), |it| it)),
            verdict(&Simulation::new(scenario).started()),
            "{scenario}"
        );
    }
}

#[test]
fn monitors_are_asked_about_the_alerting_service_and_the_code_host_about_the_blamed_release() {
    let view = run("golden_path", troubled(), |it| it).view();
    let asked = |source| -> BTreeSet<_> {
        let answers =
            view.evidence.iter().filter(|it| it.source == source).map(|it| (&it.provenance.tool, &*it.service));
        let gaps = view
            .evidence_gaps
            .iter()
            .filter(|it| it.source == source)
            .map(|it| (&it.tool, it.service.as_deref().unwrap()));
        answers.chain(gaps).collect()
    };
    for (source, tools, service) in
        [(Source::Monitors, 6, "checkout-service"), (Source::Repository, 6, "payment-service")]
    {
        assert_eq!(
            asked(source).iter().map(|it| it.1).collect::<Vec<_>>(),
            vec![service; tools],
            "{:?}",
            asked(source)
        );
    }
    let innocent = run("innocent_deploy", troubled(), |it| it).view();
    assert!(innocent.evidence.iter().all(|it| it.provenance.tool.as_str() != FetchTestResults::NAME));
    let without = Simulation::waiting().view();
    assert!(without.evidence_gaps.iter().all(|gap| !matches!(gap.source, Source::Monitors | Source::Repository)));
}

/// A replayed source, with a test's change to its answers.
struct Changed<S: ?Sized, C>(Arc<S>, C);

impl<S: Provider + ?Sized, C: Send + Sync> Provider for Changed<S, C> {
    fn name(&self) -> &'static str {
        self.0.name()
    }
}

/// The cause logs this as the fault ends.
#[async_trait]
impl LogSource for Changed<dyn LogSource, &'static str> {
    async fn lines(&self, question: &Question) -> Answer<Reading<LogLine>> {
        let mut lines = self.0.lines(question).await?;
        let last = lines.iter().filter(|line| line.service.as_str() == "payment-service").max_by_key(|line| line.time);
        let added = last.map(|last| Arc::new(LogLine { message: self.1.into(), ..last.clone() }));
        lines.items.extend(added);
        Ok(lines)
    }
}

#[test]
fn failed_tests_a_new_dependency_and_a_blamed_line_are_cited_factors() {
    let background = Background { lines: vec![("internal/x/y.go", 41, commit(CULPRIT))], ..troubled() };
    let simulation = run("golden_path", background, |it| Sources {
        logs: Some(Arc::new(Changed(it.logs.clone().unwrap(), "ERROR gave up at /app/internal/x/y.go:41"))),
        ..it
    });
    let (view, factors) = (simulation.view(), conclusion(&simulation).diagnosis.unwrap().contributing_factors);
    for (words, tool) in [
        ("“unit” failed on the commit that shipped as payment-service v2.15.0", FetchTestResults::NAME),
        ("pgx 4.1 → 5.0", CheckDependencyChanges::NAME),
        ("names internal/x/y.go:41, which carol last changed in commit 0ad93057ac", BlameFileLine::NAME),
    ] {
        let factor =
            factors.iter().find(|it| it.summary.contains(words)).unwrap_or_else(|| panic!("{words}: {factors:#?}"));
        let cited = view.evidence.iter().find(|it| it.id == factor.citations[0]).unwrap();
        assert_eq!(cited.provenance.tool.as_str(), tool);
    }
    assert!(simulation.request().risk.contains("The notes of v2.15.0 warn of “BREAKING: new token format”."));
}

/// This commit was pushed directly.
#[async_trait]
impl CodeSource for Changed<dyn CodeSource, &'static str> {
    async fn commits(&self, service: &ServiceName, version: &Name, previous: Option<&Name>) -> Answer<Reading<Commit>> {
        self.0.commits(service, version, previous).await
    }

    async fn pull_request_of(&self, service: &ServiceName, commit: &Name) -> Answer<Option<PullRequest>> {
        Ok(self.0.pull_request_of(service, commit).await?.filter(|_| commit.as_str() != self.1))
    }

    async fn diff(&self, service: &ServiceName, pull_request: u64) -> Answer<Reading<FileDiff>> {
        self.0.diff(service, pull_request).await
    }
}

fn pushed_directly(release: Option<FileDiff>) -> Simulation {
    let sql = "SELECT id, total_cents, status FROM orders WHERE user_id = $1 ORDER BY created_at DESC LIMIT 20";
    let diffs = [(CULPRIT, file("score.go", &format!("rows := db.Query(`{sql}`)")))]
        .into_iter()
        .chain(release.map(|it| (RELEASE, it)));
    run("golden_path", Background { diffs: diffs.collect(), ..Background::default() }, |it| Sources {
        code: Some(Arc::new(Changed(it.code.clone().unwrap(), CULPRIT))),
        ..it
    })
}

#[test]
fn a_direct_commits_diff_links_the_symptom_and_lifts_the_risk_of_an_unread_diff() {
    let simulation = pushed_directly(Some(file("VERSION", "2.15.0")));
    let (view, concluded) = (simulation.view(), conclusion(&simulation));
    let link = concluded.implicated_deploy.unwrap().link;
    assert!(link.summary.starts_with("Commit 0ad93057ac adds the slow statement"), "{link:?}");
    assert!(found::<DiffSummary>(&view.evidence).any(|(evidence, _)| link.citations.contains(&evidence.id)));
    assert!(
        concluded.confidence == Confidence::High
            && concluded.diagnosis.unwrap().summary.contains("commit 0ad93057ac by carol")
    );
    assert!(view.evidence_gaps.iter().all(|gap| gap.counts_as() != Source::Code), "{:?}", view.evidence_gaps);
    assert!(!simulation.request().risk.contains("cannot be ruled out"));
    assert!(pushed_directly(None).request().risk.contains("Not every commit's diff was read"));
}

#[test]
fn a_hazardous_migration_in_a_direct_commit_blocks_the_rollback() {
    let view = pushed_directly(Some(file("migrations/9.sql", "ALTER TABLE orders DROP COLUMN note;"))).view();
    let recommendation = view.recommendation.clone().unwrap();
    let why = recommendation.withheld_because.unwrap();
    assert!(
        view.rollback_request().is_none() && why.contains("(commit 6033c9badb) carried the database migration"),
        "{why}"
    );
    assert!(recommendation.command.unwrap().ends_with(&format!("revert -m 1 {CULPRIT}")));
}

/// It changes what is read of a Deployment, and says what its namespace's quotas are.
#[async_trait]
impl ClusterSource for Changed<dyn ClusterSource, (fn(&mut Rollout), Reading<KubeObject>)> {
    async fn objects(&self, namespace: Option<&Name>) -> Answer<Reading<KubeObject>> {
        self.0.objects(namespace).await
    }

    async fn rollout(&self, service: &ServiceName, namespace: Option<&Name>) -> Answer<Option<Rollout>> {
        let mut found = self.0.rollout(service, namespace).await?;
        found.iter_mut().for_each(self.1.0);
        Ok(found)
    }

    async fn workload(&self, workload: &Workload) -> Answer<Option<Rollout>> {
        self.rollout(&workload.name.as_str().into(), Some(&workload.namespace)).await
    }

    async fn quotas(&self, _: &Workload) -> Answer<Reading<KubeObject>> {
        Ok(self.1.1.clone())
    }

    async fn may_patch(&self, workload: &Workload) -> Answer<bool> {
        self.0.may_patch(workload).await
    }

    async fn dry_run(&self, patch: &GuardedPatch) -> Answer<PatchReply> {
        self.0.dry_run(patch).await
    }

    async fn patch(&self, patch: &GuardedPatch) -> Answer<PatchReply> {
        self.0.patch(patch).await
    }
}

fn on_cluster(edit: fn(&mut Rollout), quotas: Reading<KubeObject>) -> Simulation {
    run("golden_path", Background::default(), move |it| Sources {
        cluster: Some(Arc::new(Changed(it.cluster.clone().unwrap(), (edit, quotas.clone())))),
        ..it
    })
}

#[test]
fn an_outage_a_full_quota_and_an_unread_one_are_risks_that_block_nothing() {
    let quotas = |quotas: &[Value]| -> Reading<_> { quotas.iter().cloned().map(KubeObject).collect() };
    let recreate =
        |it: &mut Rollout| Arc::make_mut(&mut it.deployment).0["spec"]["strategy"] = json!({"type": "Recreate"});
    let full = json!({"metadata": {"name": "team"}, "status": {"hard": {"pods": "6"}, "used": {"pods": "6"}}});
    let hidden = Reading { gaps: vec![Shortfall::new(GapReason::Unreadable, "hidden")], ..quotas(&[]) };
    let usual = Simulation::waiting().request().risk;
    for (simulation, words) in [
        (on_cluster(recreate, quotas(&[])), "Recreate strategy, so payment-service is down"),
        (on_cluster(|_| (), quotas(&[full])), "stall for lack of quota: team leaves 0 of pods where it takes 1."),
        (on_cluster(|_| (), hidden), "The namespace's quota could not be checked."),
    ] {
        let risk = simulation.request().risk;
        assert!(risk.contains(words) && !usual.contains(words), "{risk}");
    }
}

#[test]
fn without_a_target_the_configuration_and_the_history_are_shown() {
    let view = on_cluster(|it| it.replica_sets.retain(|set| set.revision() == Some(8)), Reading::from_iter([])).view();
    let claim = |tool| view.evidence.iter().find(|it| it.provenance.tool.as_str() == tool).map(|it| it.claim.as_str());
    assert!(claim(ReadRolloutHistory::NAME).unwrap().contains("keeps 1 revision; v2.15.0 (revision 8)"));
    assert!(claim(ReadDeploymentConfig::NAME).unwrap().contains("has 2 replicas"));
    assert_eq!((claim(CheckRolloutCapacity::NAME), &view.rollback_request().cloned()), (None, &None));
}
