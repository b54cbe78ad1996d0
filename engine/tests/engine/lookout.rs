//! What other people do to the blamed workload.

use chrono::TimeDelta;
use sentinel_domain::{
    Digest, FailureKind,
    approval::{Closure, Decision, Principal, Refusal},
    command::Command,
    finding::{Progress, Recovery, WorkloadState},
    lifecycle::Status,
    remediation::RemediationOutcome::*,
    tool::{
        ToolCall, ToolResult,
        inputs::{InspectWorkload, RollbackDeployment},
    },
};
use sentinel_engine::RequestState;

use crate::simulation::*;

pub const GOOD: &str = "v2.14.0";
pub const BAD: &str = "v2.15.0";

/// Lets some looks happen, with a crash before each.
fn look(simulation: &mut Simulation, times: usize, mut tamper: impl FnMut(&ToolCall, &mut ToolResult)) {
    for _ in 0..times {
        if simulation.has_timer() {
            simulation.crash();
            simulation.wake();
            simulation.run_with(&mut tamper);
        }
    }
}

#[test]
fn a_manual_undo_revokes_the_request_and_is_verified_as_outside_mitigation() {
    let mut simulation = Simulation::watching();
    look(&mut simulation, 1, |_, _| {});
    look(&mut simulation, 1, |_, result| fail(result, FailureKind::Timeout));
    look(&mut simulation, 1, |_, result| alter::<WorkloadState>(result, |scaled| scaled.generation += 1));
    assert_eq!(simulation.view().status, Status::WaitingForApproval);

    simulation.deploy(GOOD);
    look(&mut simulation, 1, |_, _| {});
    assert_eq!(simulation.command(simulation.decision(Decision::Approve)), Err(Refusal::Revoked));
    let view = simulation.view();
    assert!(matches!(view.rollback_request().cloned().unwrap().state, RequestState::Closed(Closure::Revoked { .. })));
    assert_eq!(
        (view.status, view.outside_mitigation.unwrap().outcome, view.remediation_result),
        (Status::Completed, Mitigated, None)
    );
    assert!(
        view.post_mortem
            .unwrap()
            .mitigation
            .summary
            .contains("Outside mitigation: Someone else changed shop/payment-service to v2.14.0")
    );
    assert_eq!((simulation.patches(), simulation.releases.len(), simulation.has_timer()), (0, 1, true));

    simulation.deploy(BAD);
    look(&mut simulation, 1, |_, _| {});
    let undone = simulation.view().outside_mitigation.unwrap();
    assert!(undone.outcome == NotMitigated && undone.summary.contains("that was undone"), "{undone:?}");
}

#[test]
fn an_outside_change_that_does_not_help_is_not_mitigation_and_the_lookout_goes_on() {
    let tampers: [fn(&ToolCall, &mut ToolResult); 2] = [
        |_, result| alter::<Recovery>(result, |it| it.recovered = false),
        |_, result| alter::<WorkloadState>(result, |it| it.progress = Progress::Stuck),
    ];
    for tamper in tampers {
        let mut simulation = Simulation::watching();
        simulation.command(simulation.decision(Decision::Reject)).unwrap();
        simulation.deploy(GOOD);
        look(&mut simulation, 1, tamper);
        let view = simulation.view();
        assert_eq!((view.outside_mitigation.unwrap().outcome, view.watching_until.is_some()), (NotMitigated, true));
    }
}

#[test]
fn a_fix_that_gets_in_just_before_the_approval_is_still_noticed() {
    let simulation = Simulation::watching();
    simulation.deploy(GOOD);
    let mut simulation = simulation.approved();
    simulation.run();
    look(&mut simulation, 1, |_, _| {});
    let view = simulation.view();
    assert_eq!(
        (view.remediation_result.unwrap().outcome, view.outside_mitigation.unwrap().outcome, simulation.patches()),
        (Refused, Mitigated, 0)
    );
}

#[test]
fn a_rollback_that_is_undone_is_reported_and_not_made_again() {
    let mut simulation = Simulation::watching().approved();
    simulation.run();
    look(&mut simulation, 2, |_, _| {});
    let result = simulation.view().remediation_result.unwrap();
    let receipt = result.receipt.unwrap();
    assert_eq!((result.outcome, result.undone, receipt.observed_generation), (Mitigated, false, receipt.generation));
    assert_eq!(receipt.current.template_hash, simulation.request().snapshot.target.template_hash);

    look(&mut simulation, 1, |_, result| {
        alter::<WorkloadState>(result, |it| it.current.template_hash = Digest::of_bytes("restarted"))
    });
    simulation.deploy(BAD);
    look(&mut simulation, 3, |_, _| {});
    let view = simulation.view();
    let result = view.remediation_result.unwrap();
    assert_eq!(
        (result.outcome, result.undone, view.outside_mitigation, simulation.patches()),
        (NotMitigated, true, None, 1)
    );
    assert!(view.post_mortem.unwrap().mitigation.summary.contains("that was undone"));
    assert!(
        simulation.calls().any(|call| call.request.input["headline"].as_str().is_some_and(|it| it.contains("undone")))
    );
}

#[test]
fn the_lookout_ends_by_itself_after_a_bounded_number_of_looks() {
    let mut simulation = Simulation::watching().approved();
    simulation.run();
    let (start, calls) = (simulation.now, simulation.calls().count());
    while simulation.has_timer() {
        simulation.wake();
        simulation.run();
    }
    assert_eq!((simulation.now - start, simulation.view().watching_until), (TimeDelta::hours(2), None));
    assert!(simulation.calls().count() - calls <= 30);
}

#[test]
fn only_an_approver_renews_and_only_after_expiry_and_the_old_request_stays_dead() {
    let (mut simulation, renew) = (Simulation::waiting(), |by| Command::Renew { by });
    let old_approval = simulation.decision(Decision::Approve);
    assert!(matches!(simulation.command(renew(person(ON_CALL))), Err(Refusal::WrongState { .. })));
    simulation.wake();
    assert_eq!(simulation.command(renew(Principal::Operator)), Err(Refusal::NoApproverCredential));
    assert_eq!(simulation.command(renew(person("POSCAR1"))), Err(Refusal::NotOnCall));

    let mut fixed_meanwhile = simulation.fork();
    fixed_meanwhile.deploy(GOOD);
    fixed_meanwhile.command(renew(person(ON_CALL))).unwrap();
    fixed_meanwhile.run();
    assert_eq!(fixed_meanwhile.view().rollback_request().cloned(), None);

    simulation.command(renew(person(ON_CALL))).unwrap();
    simulation.run();
    assert_eq!(simulation.command(old_approval), Err(Refusal::Expired));
    let mut simulation = simulation.approved();
    simulation.run();
    assert_eq!((simulation.view().remediation_result.unwrap().outcome, simulation.patches()), (Mitigated, 1));
}

#[test]
fn a_change_while_our_rollback_is_being_verified_is_not_credited_to_it() {
    let mut simulation = Simulation::watching().approved();
    let rollback = simulation.run_to::<RollbackDeployment>();
    simulation.feed(vec![simulation.perform(&rollback)]);
    let rollout = simulation.run_to::<InspectWorkload>();
    simulation.feed(vec![simulation.perform(&rollout)]);
    simulation.deploy(BAD);
    simulation.run();
    assert_eq!(simulation.view().remediation_result.unwrap().outcome, Inconclusive);
    look(&mut simulation, 1, |_, _| {});
    assert!(simulation.view().remediation_result.unwrap().undone);
}

#[test]
fn one_that_awaited_the_rollback_also_learns_that_it_was_undone() {
    let mut holder = Simulation::waiting().approved();
    holder.run();
    let mut simulation = Simulation::new("golden_path").with_lookout();
    simulation.holder = Some(holder.request());
    let mut simulation = simulation.started();
    simulation.command(Command::WorkloadReleased(holder.releases[0].clone())).unwrap();
    simulation.run();
    look(&mut simulation, 1, |_, _| {});
    assert!(simulation.view().remediation_result.unwrap().undone);
}

#[test]
fn a_request_that_was_revoked_by_a_pause_can_be_renewed_and_one_that_was_rejected_cannot() {
    let mut simulation = Simulation::watching();
    look(&mut simulation, 1, |_, result| alter::<WorkloadState>(result, |it| it.paused = true));
    assert!(simulation.view().renewable);
    simulation.command(Command::Renew { by: person(ON_CALL) }).unwrap();
    simulation.run();
    simulation.command(simulation.decision(Decision::Reject)).unwrap();
    assert!(simulation.command(Command::Renew { by: person(ON_CALL) }).is_err());
}
