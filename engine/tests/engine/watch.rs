//! A Watch investigates, and has an Incident's powers only once it is promoted.

use sentinel_domain::{
    approval::{ApprovalCommand, Decision, Principal, Refusal},
    command::Command,
    lifecycle::Status,
    remediation::RemediationOutcome,
    trigger::Kind,
};

use crate::simulation::*;

#[test]
fn a_watch_diagnoses_but_cannot_speak_ask_or_be_approved() {
    let mut simulation = Simulation::new("watch").started();
    let command =
        ApprovalCommand { request_id: "any".into(), approver_id: ON_CALL.into(), decision: Decision::Approve };
    assert_eq!(simulation.command(Command::Decide { by: person(ON_CALL), command }), Err(Refusal::Watch));
    assert_eq!(
        simulation.command(Command::Promote { by: Principal::Operator, incident: None }),
        Err(Refusal::NeedsPerson)
    );

    let view = simulation.view();
    assert_eq!(
        (view.kind, view.status, view.rollback_request().cloned(), view.post_mortem),
        (Kind::Watch, Status::Completed, None, None)
    );
    assert!(view.diagnosis.is_some() && !view.recommendation.unwrap().executable);
    assert!(!simulation.calls().any(|call| call.request.tool.starts_with("comms.")));
}

#[test]
fn a_persons_promotion_brings_no_approver_until_there_is_an_incident() {
    let mut simulation = Simulation::new("watch").started();
    simulation.command(Command::Promote { by: person(ON_CALL), incident: None }).unwrap();
    simulation.run();
    let view = simulation.view();
    assert_eq!(
        (view.kind, view.status, view.authorized_approvers),
        (Kind::Incident, Status::InsufficientConfidence, vec![])
    );

    simulation.command(Command::IncidentRaised { incident: incident(), alert: view.alert }).unwrap();
    simulation.run();
    let mut simulation = simulation.approved();
    simulation.run();
    let view = simulation.view();
    assert_eq!((view.id.as_str(), view.external_id.as_str()), ("inv", "Q1"));
    assert_eq!((view.remediation_result.unwrap().outcome, simulation.patches()), (RemediationOutcome::Mitigated, 1));
}
