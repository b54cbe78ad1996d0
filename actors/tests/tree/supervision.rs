//! Panics and restarts.

use sentinel_domain::{
    FailureKind,
    approval::{Decision, Principal},
    command::{Command, Verdict},
    conclusion::Confidence,
    event::Event,
    evidence::{GapReason, Source},
    lifecycle::Status,
    tool::inputs::QueryMetricsRange,
};

use crate::rig::*;

const SUSPECT: Reader = Reader::Investigator("payment-service");

#[test]
fn a_child_that_panics_is_restarted_from_the_store_and_comes_to_the_same_answer() {
    for reader in [Reader::Parent, SUSPECT] {
        run(async {
            let rig = Rig::new("golden_path");
            let node = rig.node(Some(&Trap::panicking(reader, 3))).await;
            let id = node.admit("Q1").await;
            let status = node.settled(&id).await;

            assert_eq!((status.status, status.confidence), (Status::WaitingForApproval, Some(Confidence::High)));
            assert_eq!((status.service_reports.len(), status.failed_tool_calls.len()), (2, 0));
            assert_eq!(node.runtime.tree().await.own.restarts, 3);
            let scans = node
                .count(&id, |it| matches!(it, Event::ToolCalled(call) if call.request.is::<QueryMetricsRange>()))
                .await;
            let contexts = node.count(&id, |it| matches!(it, Event::ContextOpened { .. })).await;
            assert_eq!((scans, contexts), (1, 4), "nothing that was stored is done again");
        });
    }
}

#[test]
fn an_investigator_that_keeps_panicking_becomes_an_evidence_gap() {
    run(async {
        let (rig, trap) = (Rig::new("golden_path"), Trap::panicking(SUSPECT, usize::MAX));
        let node = rig.node(Some(&trap)).await;
        let status = node.settled(&node.admit("Q1").await).await;

        let gap = status.evidence_gaps.iter().find(|gap| gap.source == Source::Investigator).unwrap();
        assert_eq!(
            (gap.service.as_deref(), gap.reason),
            (Some("payment-service"), GapReason::Failed(FailureKind::Permanent))
        );
        assert!(gap.detail.contains("crashed 4 times: asked to panic"), "{gap}");
        assert_eq!((*trap.caught.borrow(), status.service_reports.len()), (4, 1));
        assert!(status.diagnosis.is_some());
    });
}

#[test]
fn a_parent_that_keeps_panicking_fails_and_the_node_carries_on() {
    run(async {
        let rig = Rig::new("golden_path");
        let node = rig.node(Some(&Trap::panicking(Reader::Parent, 4))).await;
        let failed = node.settled(&node.admit("Q1").await).await;
        assert_eq!(
            (failed.status, failed.failure.unwrap().as_str()),
            (Status::Failed, "it crashed 4 times: asked to panic")
        );
        let again = node.runtime.ask(&failed.id, Command::CollectAgain { by: Principal::Operator }).await.unwrap();
        assert!(matches!(again, Verdict::Refused { .. }));

        assert_eq!(node.settled(&node.admit("Q2").await).await.status, Status::WaitingForApproval);
        assert_eq!(node.runtime.status(&failed.id).await.unwrap().status, Status::Failed);
    });
}

#[test]
fn a_new_node_resumes_a_running_investigation_by_itself_and_the_old_one_cannot_write() {
    run(async {
        let (rig, trap) = (Rig::new("golden_path"), Trap::stalling(Reader::AnyInvestigator));
        let paused = rig.node(Some(&trap)).await;
        let id = paused.admit("Q1").await;
        trap.catches(2).await;

        let node = rig.node(None).await;
        let waiting = node.settled(&id).await;
        assert_eq!(node.decide(&waiting, Decision::Approve).await, Verdict::Accepted);
        let finished = node.finished(&id).await;

        trap.stalled.send_replace(false);
        paused.tree_when(|tree| tree.investigations.is_empty()).await;
        assert_eq!(node.runtime.status(&id).await.unwrap(), finished);
        assert_eq!(node.count(&id, |event| matches!(event, Event::RollbackApplied { .. })).await, 1);
    });
}

#[test]
fn a_parked_investigation_has_no_actor_and_its_timer_wakes_it() {
    run(async {
        let mut rig = Rig::new("golden_path");
        rig.policy.approval_lifetime = chrono::TimeDelta::seconds(2);
        let node = rig.node(None).await;
        let id = node.admit("Q1").await;
        node.settled(&id).await;
        node.tree_when(|tree| tree.investigations.is_empty()).await;
        drop(node);

        let ended = rig.node(None).await.finished(&id).await;
        assert!(ended.post_mortem.unwrap().mitigation.summary.contains("left to expire"));
    });
}
