//! Workflow runs, checks and statuses.

use sentinel_domain::{
    FailureKind::*,
    observation::{BuildResult, BuildRun},
};
use sentinel_providers::source::RepositorySource;

use super::*;

fn shown(run: &BuildRun) -> String {
    format!("{} {:?} {:?}", run.name, run.result, run.failures)
}

#[tokio::test]
async fn only_the_latest_run_of_a_workflow_counts_and_a_failed_one_names_its_steps() {
    let rig = Rig::new();
    let run = |id: u64, workflow: u64, conclusion: Option<&str>| json!({"id": id, "workflow_id": workflow, "name": format!("w{workflow}"), "conclusion": conclusion, "updated_at": rig.now});
    let runs = ok(
        json!({"workflow_runs": [run(5, 1, Some("failure")), run(4, 1, Some("success")), run(6, 2, None), run(7, 3, Some("cancelled"))]}),
    );
    let steps = json!([{"name": "build", "conclusion": "success"}, {"name": "test", "conclusion": "failure"}]);
    let jobs =
        json!([{"name": "linux", "conclusion": "failure", "steps": steps}, {"name": "mac", "conclusion": "timed_out"}]);
    rig.reply([("/runs", runs.clone()), ("/runs/5/jobs", ok(json!({"jobs": jobs})))]);
    let found = rig.github().pipelines(&web(), &"v1.1.0".into()).await.unwrap();
    assert_eq!(each(&found, shown), [r#"w1 Failed ["linux: test", "mac"]"#, "w2 Running []", "w3 NoVerdict []"]);
    assert_eq!(each(&found, |run| run.finished_at), [Some(rig.now), None, Some(rig.now)]);

    rig.reply([("/runs", runs), ("/jobs", refusal(502, "down"))]);
    let found = rig.github().pipelines(&web(), &"v1.1.0".into()).await.unwrap();
    assert!(found.items[0].result == BuildResult::Failed && has_gap(&found, "the jobs of w1"));
}

#[tokio::test]
async fn a_commit_without_statuses_is_not_pending() {
    let rig = Rig::new();
    let found = rig.github().checks(&web(), &"v1.1.0".into()).await.unwrap();
    assert_eq!(each(&found, shown), ["unit tests Passed []", "lint Passed []"]);
}

#[tokio::test]
async fn checks_that_are_hidden_leave_the_statuses_and_a_gap() {
    let rig = Rig::new();
    let statuses = json!({"statuses": [
        {"context": "ci/a", "state": "error", "description": "3 tests failed"},
        {"context": "ci/b", "state": "pending", "description": "Queued"},
    ]});
    let hidden = refusal(403, "Resource not accessible by integration");
    rig.reply([("/check-runs", hidden.clone()), ("/status", ok(statuses))]);
    let found = rig.github().checks(&web(), &"v1.1.0".into()).await.unwrap();
    assert_eq!(each(&found, shown), [r#"ci/a Failed ["3 tests failed"]"#, "ci/b Running []"]);
    assert!(has_gap(&found, "its check runs: HTTP 403"));

    rig.reply([("/check-runs", hidden.clone()), ("/status", hidden)]);
    fails(rig.github().checks(&web(), &"v1.1.0".into()).await, Authorization, "not accessible");
}
