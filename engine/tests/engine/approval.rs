//! Who may decide a request, and how one ends.

use chrono::TimeDelta;
use sentinel_domain::{
    FailureKind,
    approval::{ApprovalCommand, Closure, Decision, Principal, Refusal},
    command::{Command, Release},
    event::Event,
    finding::OnCall,
    lifecycle::Status,
    remediation::RemediationOutcome,
    tool::{Outcome, inputs::GetOnCall},
    trigger::IncidentChange,
};
use sentinel_engine::{Input, RequestState};

use crate::simulation::*;

fn assert_refused(simulation: &mut Simulation, command: Command, refusal: &Refusal) {
    assert_eq!(simulation.command(command).as_ref(), Err(refusal));
    assert!(
        simulation
            .events()
            .any(|it| matches!(it, Event::CommandRefused { refusal: audited, .. } if audited == refusal))
    );
    simulation.run();
}

#[test]
fn a_decision_without_the_right_credential_or_request_is_refused_and_audited() {
    let mut simulation = Simulation::waiting();
    let id = simulation.request().id;
    assert_eq!(simulation.view().authorized_approvers, [ON_CALL.into(), "PBOBBY2".into()]);
    let cases = [
        (Principal::Operator, id.as_str(), ON_CALL, Refusal::NoApproverCredential),
        (Principal::Person { name: ON_CALL.into(), approver: None }, &id, ON_CALL, Refusal::NoApproverCredential),
        (person("PBOBBY2"), &id, ON_CALL, Refusal::AnotherApprover),
        (person("POSCAR1"), &id, "POSCAR1", Refusal::NotOnCall),
        (person(ON_CALL), "req-other", ON_CALL, Refusal::UnknownRequest),
    ];
    for (by, request, approver, refusal) in cases {
        for decision in [Decision::Approve, Decision::Reject] {
            let command = ApprovalCommand { request_id: request.into(), approver_id: approver.into(), decision };
            assert_refused(&mut simulation, Command::Decide { by: by.clone(), command }, &refusal);
        }
    }
    let malformed = Command::MalformedDecision { by: person(ON_CALL), detail: "yes".into() };
    assert_refused(&mut simulation, malformed, &Refusal::Malformed { detail: "yes".into() });
    assert_eq!((simulation.view().status, simulation.patches()), (Status::WaitingForApproval, 0));
}

#[test]
fn a_request_that_is_rejected_revoked_or_left_ends_in_a_post_mortem_and_takes_no_approval() {
    type End = fn(&mut Simulation);
    let cases: [(End, Closure, Refusal); 3] = [
        (
            |it| it.command(it.decision(Decision::Reject)).unwrap(),
            Closure::Rejected { approver: ON_CALL.into() },
            Refusal::Duplicate,
        ),
        (
            |it| it.incident(IncidentChange::Resolved),
            Closure::Revoked { reason: "the Incident was resolved".into() },
            Refusal::Revoked,
        ),
        (|it| assert_eq!(it.wake(), TimeDelta::minutes(15)), Closure::Expired, Refusal::Expired),
    ];
    for (end, closure, refusal) in cases {
        let mut simulation = Simulation::waiting();
        end(&mut simulation);
        let approval = simulation.decision(Decision::Approve);
        assert_refused(&mut simulation, approval, &refusal);

        let view = simulation.view();
        assert_eq!((view.status, view.remediation_result, simulation.patches()), (Status::Completed, None, 0));
        let recommendation = view.recommendation.unwrap();
        assert_eq!((recommendation.executable, recommendation.command.is_some()), (false, closure == Closure::Expired));
        assert!(view.post_mortem.unwrap().mitigation.summary.contains(&closure.to_string()));
        assert_eq!(
            simulation.releases,
            [Release { request_id: simulation.request().id, closure: Some(closure), result: None }]
        );
    }
}

#[test]
fn an_approval_after_the_expiry_is_refused_although_the_timer_has_not_fired() {
    let mut simulation = Simulation::waiting();
    simulation.now += TimeDelta::minutes(15);
    let approval = simulation.decision(Decision::Approve);
    assert_refused(&mut simulation, approval, &Refusal::Expired);
}

#[test]
fn a_second_approval_is_a_duplicate_and_one_rollback_follows() {
    let mut simulation = Simulation::waiting().approved();
    for decision in [Decision::Approve, Decision::Reject, Decision::Approve] {
        let command = simulation.decision(decision);
        assert_refused(&mut simulation, command, &Refusal::Duplicate);
    }
    assert_eq!(simulation.patches(), 1);
}

#[test]
fn with_no_one_confirmed_on_call_it_asks_for_nothing_and_still_shows_its_findings() {
    let mut simulation = Simulation::new("golden_path");
    simulation.feed(vec![Input::Resumed]);
    simulation.run_to::<GetOnCall>();
    let mut failing = simulation.fork();

    simulation.run_with(|call, result| {
        if call.request.is::<GetOnCall>() {
            result.outcome = Outcome::Succeeded { evidence: Vec::new() };
        }
    });
    let view = simulation.view();
    assert_eq!((view.status, view.rollback_request().cloned()), (Status::InsufficientConfidence, None));
    assert!(
        view.diagnosis.is_some()
            && !view.recommendation.unwrap().executable
            && view.next_evidence[0].contains("on call")
    );

    let mut outages = 0..1;
    failing.run_with(|call, result| {
        if call.request.is::<GetOnCall>() && outages.next().is_some() {
            fail(result, FailureKind::Timeout);
        }
    });
    assert_eq!((failing.view().status, failing.view().audit.collections), (Status::WaitingForApproval, 2));
}

#[test]
fn an_approver_whose_shift_has_ended_no_longer_counts() {
    let mut simulation = Simulation::waiting().approved();
    simulation.run_with(|_, result| alter::<OnCall>(result, |on_call| on_call.users = vec!["PBOBBY2".into()]));
    assert_eq!(
        (simulation.view().remediation_result.unwrap().outcome, simulation.patches()),
        (RemediationOutcome::Refused, 0)
    );
}

fn follower() -> Simulation {
    let mut simulation = Simulation::new("golden_path");
    let mut held = Simulation::waiting().request();
    (held.id, held.investigation_id) = ("req-theirs".into(), "theirs".into());
    simulation.holder = Some(held);
    simulation.started()
}

#[test]
fn one_that_awaits_anothers_request_shows_it_and_takes_over_its_result() {
    let mut simulation = follower();
    let shown = simulation.view().rollback_request().cloned().unwrap();
    assert_eq!(
        (simulation.view().status, shown.request.id.as_str(), shown.state),
        (Status::WaitingForApproval, "req-theirs", RequestState::Open)
    );
    let approval = simulation.decision(Decision::Approve);
    assert_refused(&mut simulation, approval, &Refusal::AnotherInvestigation { investigation_id: "theirs".into() });

    let mut holder = Simulation::waiting().approved();
    holder.run();
    simulation.command(Command::WorkloadReleased(holder.releases[0].clone())).unwrap();
    assert_eq!(simulation.view().status, Status::WaitingForApproval, "that was another request");
    simulation
        .command(Command::WorkloadReleased(Release { request_id: "req-theirs".into(), ..holder.releases[0].clone() }))
        .unwrap();
    simulation.run();
    let view = simulation.view();
    assert_eq!(
        (view.status, view.remediation_result.unwrap().outcome, simulation.patches()),
        (Status::Completed, RemediationOutcome::Mitigated, 0)
    );
}

#[test]
fn one_that_awaits_a_draft_shows_no_request_until_it_opens() {
    let mut opened = Simulation::waiting().request();
    (opened.id, opened.investigation_id) = ("req-theirs".into(), "theirs".into());
    let mut simulation = Simulation::new("golden_path");
    simulation.holder = Some(sentinel_domain::approval::ApprovalRequest { is_draft: true, ..opened.clone() });
    let mut simulation = simulation.started();
    assert_eq!((simulation.view().status, simulation.view().rollback_request().cloned()), (Status::Running, None));
    simulation.command(Command::RequestOpened(Box::new(opened.clone()))).unwrap();
    assert_eq!((simulation.view().status, simulation.request()), (Status::WaitingForApproval, opened));
}

#[test]
fn one_whose_holder_leaves_without_an_answer_asks_for_itself() {
    let mut simulation = follower();
    simulation.holder = None;
    simulation
        .command(Command::WorkloadReleased(Release { request_id: "req-theirs".into(), closure: None, result: None }))
        .unwrap();
    simulation.run();
    assert_eq!(
        (simulation.view().status, simulation.request().investigation_id.as_str()),
        (Status::WaitingForApproval, "inv")
    );
}

#[test]
fn an_action_item_is_accepted_only_by_a_person_and_with_an_owner_and_outlives_a_redraft() {
    let mut simulation = Simulation::waiting();
    simulation.command(simulation.decision(Decision::Reject)).unwrap();
    simulation.run();
    let item = simulation.view().post_mortem.unwrap().proposed_action_items[0].id.clone();
    let accept = |by, item: &str, owner: &str| Command::AcceptActionItem { by, item: item.into(), owner: owner.into() };
    assert_eq!(simulation.command(accept(Principal::Operator, &item, "payments")), Err(Refusal::NeedsPerson));
    assert!(simulation.command(accept(person(ON_CALL), &item, " ")).is_err());
    assert!(simulation.command(accept(person(ON_CALL), "item-unknown", "payments")).is_err());
    simulation.command(accept(person(ON_CALL), &item, "payments")).unwrap();

    simulation.command(Command::CollectAgain { by: Principal::Operator }).unwrap();
    simulation.run();
    simulation.wake();
    simulation.run();
    let draft = simulation.view().post_mortem.unwrap();
    assert!(draft.mitigation.summary.contains("expire"));
    assert_eq!(
        (&draft.accepted_action_items[0].id, draft.accepted_action_items[0].owner.as_str()),
        (&item, "payments")
    );
    assert!(draft.proposed_action_items.iter().all(|proposed| proposed.id != item));
}
