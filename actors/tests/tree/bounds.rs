//! How much runs at once.

use std::num::NonZeroUsize;

use sentinel_domain::{
    approval::Decision,
    catalogue::Entry,
    command::Verdict,
    event::Event,
    lifecycle::Status,
    remediation::RemediationOutcome,
    trigger::{Incident, Trigger},
};

use crate::rig::*;

#[test]
fn no_more_investigators_run_at_once_than_the_cap() {
    run(async {
        let (mut rig, trap) = (Rig::new("shared_upstream"), Trap::stalling(Reader::AnyInvestigator));
        rig.policy.investigators_at_once = NonZeroUsize::new(3).unwrap();
        let node = rig.node(Some(&trap)).await;
        let id = node.admit("Q1").await;
        trap.catches(3).await;
        several_sweeps().await;

        let roles: Vec<_> =
            node.runtime.tree().await.own.investigations[0].children.iter().map(|child| child.role.clone()).collect();
        assert_eq!(roles, ["parent", "service_investigator", "service_investigator", "service_investigator"]);
        assert_eq!(*trap.caught.borrow(), 3);
        trap.stalled.send_replace(false);
        assert_eq!(node.settled(&id).await.service_reports.len(), 4);
    });
}

#[test]
fn investigations_beyond_the_limit_wait_in_the_store_and_an_approval_does_not() {
    run(async {
        let (mut rig, trap) = (Rig::new("golden_path"), Trap::panicking(Reader::Parent, 0));
        rig.limits.running = NonZeroUsize::new(2).unwrap();
        let node = rig.node(Some(&trap)).await;
        let waiting = node.settled(&node.admit("first").await).await;
        node.tree_when(|tree| tree.investigations.is_empty()).await;

        let readers_of_one = *trap.caught.borrow();
        trap.stalled.send_replace(true);
        let mut queued = Vec::new();
        for number in 0..5 {
            queued.push(node.admit(&format!("Q{number}")).await);
        }
        trap.catches((1 + 2) * readers_of_one).await;
        several_sweeps().await;
        assert_eq!(node.runtime.tree().await.own.investigations.len(), 2);
        assert_eq!(*trap.caught.borrow(), (1 + 2) * readers_of_one);

        assert_eq!(node.decide(&waiting, Decision::Approve).await, Verdict::Accepted);
        assert_eq!(node.finished(&waiting.id).await.remediation_result.unwrap().outcome, RemediationOutcome::Mitigated);

        trap.stalled.send_replace(false);
        for id in &queued {
            assert_eq!(
                node.settled(id).await.status,
                Status::Completed,
                "the bad release is gone, so there is nothing to ask"
            );
        }
    });
}

#[test]
fn those_that_wait_start_by_their_services_priority_and_then_as_they_came() {
    run(async {
        let (mut rig, trap) = (Rig::new("golden_path"), Trap::stalling(Reader::Parent));
        rig.limits.running = NonZeroUsize::MIN;
        let entry = |(name, priority)| Entry { priority: Some(priority), ..Entry::named(name) };
        rig.services = [("vital", 1), ("minor", 3)].map(entry).into();
        let node = rig.node(Some(&trap)).await;
        node.admit("running").await;
        trap.catches(1).await;

        let mut queued = Vec::new();
        for (incident, service) in [("4", "unlisted"), ("3", "minor"), ("1", "vital"), ("2", "vital")] {
            let trigger = Trigger::Incident(Incident { id: incident.into(), url: None });
            let admitted = node.runtime.admit(trigger, node.alert.clone(), Some(service.into())).await;
            queued.push((incident, admitted.unwrap().id));
        }
        trap.stalled.send_replace(false);
        let mut starts = Vec::new();
        for (incident, id) in &queued {
            node.settled(id).await;
            starts.push((node.runtime.store().history(id).await.unwrap()[1].at, *incident));
        }
        starts.sort();
        assert_eq!(Vec::from_iter(starts.into_iter().map(|(_, incident)| incident)), ["1", "2", "3", "4"]);
    });
}

#[test]
fn incidents_that_blame_one_workload_share_one_request_and_one_rollback() {
    run(async {
        let rig = Rig::new("golden_path");
        let node = rig.node(None).await;
        let ids = [node.admit("Q1").await, node.admit("Q2").await, node.admit("Q3").await];
        let mut requests = Vec::new();
        for id in &ids {
            requests.push(node.settled(id).await.rollback_request().cloned().unwrap().request);
        }
        assert!(requests.iter().all(|request| *request == requests[0]));

        node.decide(&node.settled(&requests[0].investigation_id).await, Decision::Approve).await;
        let mut rollbacks = 0;
        for id in &ids {
            assert_eq!(node.finished(id).await.remediation_result.unwrap().outcome, RemediationOutcome::Mitigated);
            rollbacks += node.count(id, |event| matches!(event, Event::IntentRecorded(_))).await;
        }
        assert_eq!(rollbacks, 1);
    });
}
