//! What is checked before anyone is asked.

use sentinel_domain::{
    FailureKind,
    finding::{DiffOrigin, DiffSummary, Migration, PullRequestMerged, RollbackTrial, Trial, found},
    lifecycle::Status,
    remediation::RecommendedAction,
    tool::{ToolCall, ToolResult, inputs::DryRunRollback},
};
use sentinel_engine::{Input, StatusView};

use crate::simulation::*;

fn proposal(mut tamper: impl FnMut(&ToolCall, &mut ToolResult)) -> StatusView {
    let mut simulation = Simulation::new("golden_path");
    simulation.feed(vec![Input::Resumed]);
    simulation.run_with(&mut tamper);
    assert_eq!(simulation.patches(), 0);
    simulation.view()
}

fn with_migration(hazard: Option<&str>) -> StatusView {
    let migration = Migration { file: "migrations/7.sql".into(), hazard: hazard.map(Into::into) };
    proposal(|_, result| {
        alter::<DiffSummary>(result, |diff| {
            diff.migrations = Vec::from_iter((diff.origin == DiffOrigin::PullRequest(844)).then(|| migration.clone()))
        })
    })
}

#[test]
fn a_hazardous_migration_anywhere_in_the_release_gives_the_commit_to_revert_instead() {
    let view = with_migration(Some("drops a column"));
    let (_, blamed) = found::<PullRequestMerged>(&view.evidence).find(|(_, it)| it.number == 847).unwrap();
    let recommendation = view.recommendation.clone().unwrap();
    assert_eq!(
        (view.status, &view.rollback_request().cloned(), recommendation.action),
        (Status::Completed, &None, RecommendedAction::Manual)
    );
    assert!(recommendation.withheld_because.unwrap().contains("migration migrations/7.sql, which drops a column"));
    let commits: Vec<_> = blamed.commits.iter().map(|commit| commit.as_str()).collect();
    assert_eq!(recommendation.command.unwrap().as_str(), format!("git revert -m 1 {}", commits.join(" ")));
    assert!(!commits.is_empty());
}

#[test]
fn a_migration_that_only_adds_is_named_under_risk() {
    assert!(with_migration(None).rollback_request().cloned().unwrap().request.risk.contains("migrations/7.sql"));
}

#[test]
fn nobody_is_asked_without_permission_or_when_the_dry_run_is_refused() {
    let forbidden =
        proposal(|_, result| alter::<RollbackTrial>(result, |it| it.passed = it.trial != Trial::Permission));
    let refused = proposal(|call, result| {
        if call.request.is::<DryRunRollback>() {
            fail(result, FailureKind::Permanent);
        }
    });
    for (view, why) in [(forbidden, "no permission"), (refused, "the dry run")] {
        let recommendation = view.recommendation.clone().unwrap();
        assert_eq!(
            (view.status, view.rollback_request().cloned(), recommendation.executable),
            (Status::Completed, None, false)
        );
        assert!(
            recommendation.withheld_because.unwrap().contains(why)
                && recommendation.command.unwrap().starts_with("kubectl")
        );
    }
}

#[test]
fn a_dry_run_that_times_out_is_tried_again_in_the_next_collection() {
    let mut outages = 0..1;
    let view = proposal(|call, result| {
        if call.request.is::<DryRunRollback>() && outages.next().is_some() {
            fail(result, FailureKind::Timeout);
        }
    });
    assert_eq!((view.status, view.audit.collections), (Status::WaitingForApproval, 2));
}
