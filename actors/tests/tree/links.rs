//! Incidents with one cause, and the card of one that fails.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use sentinel_domain::{
    Digest, InvestigationId,
    approval::Decision,
    command::{Command, Verdict},
    event::Event,
    lifecycle::Status,
    remediation::RemediationOutcome,
    tool::inputs::{RequestApproval, ShowCard},
    trigger::IncidentChange,
};

use crate::rig::*;

/// The marker of each card, and the id of each request, that any of them has posted.
async fn posted(node: &Node, ids: &[InvestigationId]) -> (BTreeSet<String>, BTreeSet<String>) {
    let (mut cards, mut requests) = (BTreeSet::new(), BTreeSet::new());
    for id in ids {
        for record in node.runtime.store().history(id).await.unwrap() {
            let Event::ToolCalled(call) = record.event else { continue };
            if call.request.is::<ShowCard>() {
                cards.insert(call.request.input["card"]["marker"].to_string());
            } else if call.request.is::<RequestApproval>() {
                requests.insert(call.request.input["request"]["id"].to_string());
            }
        }
    }
    (cards, requests)
}

#[test]
fn a_storm_is_rolled_back_once_and_an_incident_that_comes_afterwards_is_only_linked() {
    run(async {
        let rig = Rig::new("golden_path");
        let node = rig.node(None).await;
        let mut ids = join_all(["Q1", "Q2", "Q3", "Q4"].map(|incident| node.admit(incident))).await;
        let waiting = join_all(ids.iter().map(|id| node.settled(id))).await;
        let lead = waiting[0].link.clone().unwrap().lead;
        let asking = waiting.iter().find(|it| it.id == lead).unwrap();
        assert!(waiting.iter().all(|it| it.rollback_request().cloned() == asking.rollback_request().cloned()));
        assert!(waiting.iter().all(|it| it.recommendation == asking.recommendation));
        assert_eq!(node.decide(asking, Decision::Approve).await, Verdict::Accepted);
        for id in &ids {
            assert_eq!(node.finished(id).await.remediation_result.unwrap().outcome, RemediationOutcome::Mitigated);
        }

        drop(node);
        let node = rig.node(None).await;
        ids.push(node.admit("Q5").await);
        let late = node.settled(&ids[4]).await;
        let link = late.link.clone().unwrap();
        assert_eq!(
            (late.status, late.rollback_request().cloned(), link.lead, link.incidents),
            (Status::Completed, None, lead, 5)
        );
        let (cards, requests) = posted(&node, &ids).await;
        assert_eq!((cards.len(), requests.len()), (1, 1));
    });
}

#[test]
fn when_the_leads_incident_resolves_another_takes_over_its_card_and_asks_in_its_thread() {
    run(async {
        let rig = Rig::new("golden_path");
        let node = rig.node(None).await;
        let first = node.settled(&node.admit("Q1").await).await;
        let second = node.settled(&node.admit("Q2").await).await.id;
        let resolved = Command::IncidentChanged { change: IncidentChange::Resolved, at: chrono::Utc::now() };
        node.runtime.tell(&first.id, resolved, Digest::of(&1)).await.unwrap();

        while node.count(&second, |event| matches!(event, Event::ApprovalRequested { .. })).await == 0 {
            several_sweeps().await;
        }
        let link = node.settled(&second).await.link.unwrap();
        assert_eq!((&link.lead, link.thread), (&second, first.link.unwrap().thread));
        assert_eq!(posted(&node, std::slice::from_ref(&second)).await.0, posted(&node, &[first.id]).await.0);
    });
}

#[test]
fn the_card_of_an_investigation_that_fails_says_so() {
    run(async {
        let rig = Rig::new("golden_path");
        let node = rig.node(Some(&Trap::panicking(Reader::Parent, usize::MAX))).await;
        let id = node.finished(&node.admit("Q1").await).await.id;
        node.tree_when(|tree| tree.investigations.is_empty()).await;
        let tells = |event: &Event| matches!(event, Event::ToolCalled(it) if it.request.input.to_string().contains("has failed"));
        assert_eq!((node.count(&id, tells).await, node.settled(&id).await.status), (1, Status::Failed));
    });
}
