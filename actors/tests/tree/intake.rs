//! Deliveries that come twice or out of order.

use chrono::{TimeDelta, Utc};
use sentinel_actors::IncidentNews;
use sentinel_domain::{
    Digest, InvestigationId,
    event::Event,
    lifecycle::Status,
    trigger::{Incident, IncidentChange, Kind, Trigger},
};

use crate::rig::*;

async fn deliver(node: &Node, change: Option<IncidentChange>, minutes_ago: i64) -> Option<InvestigationId> {
    let news = IncidentNews {
        incident: Incident { id: "Q1".into(), url: None },
        alert: node.alert.clone(),
        service: node.alert.service.clone(),
        change: change.map(|change| (change, Digest::of(&minutes_ago))),
        at: Utc::now() - TimeDelta::minutes(minutes_ago),
    };
    node.runtime.follow_incident(news).await.unwrap()
}

#[test]
fn a_resolve_that_overtakes_its_trigger_starts_nothing_and_is_not_lost() {
    run(async {
        let rig = Rig::new("golden_path");
        let node = rig.node(None).await;
        assert_eq!(deliver(&node, Some(IncidentChange::Resolved), 2).await, None);
        let id = deliver(&node, None, 3).await.unwrap();
        let status = node.finished(&id).await;
        assert!(status.incident_resolved && status.rollback_request().is_none() && status.diagnosis.is_some());

        for _ in 0..2 {
            assert_eq!(deliver(&node, Some(IncidentChange::Reopened), 1).await.as_ref(), Some(&id));
            deliver(&node, None, 3).await;
        }
        node.runtime.reaches(&id, |status| status == Status::WaitingForApproval).await.unwrap();
        assert_eq!(node.count(&id, |event| matches!(event, Event::IncidentChanged { .. })).await, 2);
    });
}

#[test]
fn an_incident_on_a_watched_service_promotes_the_watch_under_the_same_id() {
    run(async {
        let rig = Rig::new("watch");
        let node = rig.node(None).await;
        let watch =
            node.runtime.admit(Trigger::Watch { id: "W1".into() }, node.alert.clone(), node.alert.service.clone());
        let id = watch.await.unwrap().id;
        assert_eq!(node.finished(&id).await.kind, Kind::Watch);

        assert_eq!(deliver(&node, None, 0).await.as_ref(), Some(&id));
        let status = node.runtime.reaches(&id, |status| status == Status::WaitingForApproval).await.unwrap();
        assert_eq!((status.kind, status.external_id.as_str()), (Kind::Incident, "Q1"));
    });
}

#[test]
fn a_watch_that_waits_on_a_source_is_promoted_at_once_and_goes_on() {
    run(async {
        let (rig, trap) = (Rig::new("watch"), Trap::stalling(Reader::Parent));
        let node = rig.node(Some(&trap)).await;
        let watch =
            node.runtime.admit(Trigger::Watch { id: "W1".into() }, node.alert.clone(), node.alert.service.clone());
        let id = watch.await.unwrap().id;
        trap.catches(1).await;

        deliver(&node, None, 0).await;
        while node.runtime.status(&id).await.unwrap().kind == Kind::Watch {
            several_sweeps().await;
        }
        trap.stalled.send_replace(false);
        let status = node.settled(&id).await;
        assert_eq!((status.status, status.audit.collections), (Status::WaitingForApproval, 1));
        assert_eq!(status.failed_tool_calls, []);
    });
}

#[test]
fn a_watch_promoted_onto_an_incident_that_is_over_asks_for_nothing() {
    run(async {
        let rig = Rig::new("watch");
        let node = rig.node(None).await;
        deliver(&node, Some(IncidentChange::Resolved), 1).await;
        let id = node.runtime.admit(Trigger::Watch { id: "W1".into() }, node.alert.clone(), None).await.unwrap().id;
        let by = sentinel_domain::approval::Principal::Person { name: "someone".into(), approver: None };
        node.runtime.promote(&id, by, Some(Incident { id: "Q1".into(), url: None })).await.unwrap();
        let status = node.finished(&id).await;
        assert!(status.incident_resolved && !status.recommendation.unwrap().executable);
    });
}
