//! What each mode may do, and what a receipt is needed for.

use sentinel_domain::{
    approval::{Closure, Decision, Refusal},
    command::Command,
    event::Event,
    evidence::Evidence,
    lifecycle::{Mode, Status},
    receipt::{Reached, Receipt},
    remediation::RemediationOutcome,
    tool::{Outcome, ToolInput, inputs::*},
};
use sentinel_engine::{Input, Pace, RequestState};

use crate::simulation::*;

const ALERTING: &str = "checkout-service";
const BLAMED: &str = "payment-service";

fn in_mode(installation: Mode, services: &[(&str, Mode)]) -> Simulation {
    let mut simulation = Simulation::new("golden_path");
    simulation.policy.switched.installation = Some(installation);
    simulation.policy.switched.services = services.iter().map(|(name, mode)| ((*name).into(), *mode)).collect();
    simulation
}

fn withheld(simulation: &Simulation) -> String {
    let view = simulation.view();
    assert_eq!((view.status, view.rollback_request().cloned()), (Status::Completed, None));
    assert!(!simulation.events().any(|event| matches!(event, Event::ApprovalDrafted { .. })));
    view.recommendation.unwrap().withheld_because.unwrap().to_string()
}

#[test]
fn dry_run_records_every_message_and_the_request_and_writes_nothing() {
    let simulation = in_mode(Mode::DryRun, &[(BLAMED, Mode::Live)]).started();
    assert_eq!(withheld(&simulation), "it is in dry_run mode for checkout-service");
    assert_eq!((simulation.writes(), simulation.inputs::<DryRunRollback>().len()), (0, 0));
    assert_eq!(simulation.inputs::<RequestApproval>()[0].request.authorized_approvers[0].as_str(), ON_CALL);
    let view = simulation.view();
    for tool in [ShowCard::NAME, PostToSlack::NAME, RequestApproval::NAME, AddIncidentNote::NAME] {
        let receipts: Vec<_> = view.evidence.iter().filter(|it| it.provenance.tool.as_str() == tool).collect();
        assert!(!receipts.is_empty() && receipts.iter().all(|it| it.provenance.has_receipt(Reached::DryRun)), "{tool}");
    }
}

#[test]
fn what_was_written_in_dry_run_is_not_sent_after_a_switch() {
    let mut simulation = in_mode(Mode::DryRun, &[]);
    simulation.feed(vec![Input::Resumed]);
    let held = simulation.run_to::<RequestApproval>();
    simulation.policy.switched.installation = Some(Mode::Live);
    simulation.crash();
    assert!(simulation.effects().contains(&held));
    simulation.perform(&held);
    assert_eq!(simulation.writes(), 0);
}

#[test]
fn one_that_ended_in_dry_run_stays_silent_when_its_incident_resolves_in_live() {
    let mut simulation = in_mode(Mode::DryRun, &[]).started();
    simulation.policy.switched.installation = Some(Mode::Live);
    simulation.incident(sentinel_domain::trigger::IncidentChange::Resolved);
    simulation.run();
    assert!(simulation.writes() == 0 && simulation.view().post_mortem.unwrap().times.to_resolve_seconds.is_some());
}

#[test]
fn advise_posts_and_asks_for_no_approval() {
    let simulation = in_mode(Mode::Advise, &[]).started();
    assert_eq!(withheld(&simulation), "it is in advise mode for checkout-service");
    assert!(simulation.writes() > 0 && simulation.inputs::<RequestApproval>().is_empty());
    assert_eq!((simulation.view().mode, simulation.patches()), (Some(Mode::Advise), 0));
}

#[test]
fn a_rollback_needs_live_mode_for_both_the_alerting_service_and_the_blamed_one() {
    assert_eq!(
        withheld(&in_mode(Mode::Live, &[(BLAMED, Mode::DryRun)]).started()),
        "it is in dry_run mode for payment-service"
    );
    assert!(withheld(&in_mode(Mode::Live, &[(ALERTING, Mode::Advise)]).started()).contains("advise"));
    let both = in_mode(Mode::DryRun, &[(ALERTING, Mode::Live), (BLAMED, Mode::Live)]).started();
    assert_eq!(both.view().status, Status::WaitingForApproval);
}

#[test]
fn a_switch_revokes_an_open_request() {
    let mut simulation = Simulation::waiting();
    simulation.policy.switched.services.insert(BLAMED.into(), Mode::Advise);
    simulation.command(Command::ModeSwitched).unwrap();
    let revoked = Closure::Revoked { reason: "the mode changed".into() };
    assert_eq!(simulation.view().rollback_request().cloned().unwrap().state, RequestState::Closed(revoked));
    simulation.policy.switched.services.clear();
    assert_eq!(simulation.command(simulation.decision(Decision::Approve)), Err(Refusal::Revoked));
}

#[test]
fn a_switch_stops_a_patch_that_has_not_been_sent() {
    for mode in [Mode::DryRun, Mode::Advise] {
        let mut simulation = Simulation::waiting().approved();
        simulation.run_to::<RollbackDeployment>();
        simulation.policy.switched.installation = Some(mode);
        simulation.run();
        let result = simulation.view().remediation_result.unwrap();
        assert!(result.summary.ends_with("the mode changed."), "{}", result.summary);
        assert_eq!((result.outcome, simulation.patches()), (RemediationOutcome::Failed, 0));
    }
}

/// Runs at a live pace, with every answer passed off as live but that of `without`.
fn live_but_for(without: &str) -> Simulation {
    let mut simulation = Simulation::new("golden_path");
    simulation.policy.pace = Pace::Live;
    let mut stamp = |call: &sentinel_domain::tool::ToolCall, result: &mut sentinel_domain::tool::ToolResult| {
        if let Outcome::Succeeded { evidence } = &mut result.outcome
            && call.request.tool.as_str() != without
        {
            let live =
                |it: &mut Evidence| it.provenance.receipt = Some(Receipt::new(Reached::Live, &it.provenance.tool));
            evidence.iter_mut().for_each(live);
        }
    };
    simulation.feed(vec![Input::Resumed]);
    simulation.run_through_waits(&mut stamp);
    if simulation.command(simulation.decision(Decision::Approve)).is_ok() {
        simulation.run_through_waits(&mut stamp);
    }
    simulation
}

#[test]
fn only_a_live_receipt_counts_as_notification_rollback_or_verification() {
    let outcome = |without| live_but_for(without).view().remediation_result.map(|result| result.outcome);
    assert_eq!(outcome("nothing"), Some(RemediationOutcome::Mitigated));
    assert_eq!(outcome(RequestApproval::NAME), None);
    assert_eq!(outcome(RollbackDeployment::NAME), Some(RemediationOutcome::Inconclusive));
    assert_eq!(outcome(VerifyRecovery::NAME), Some(RemediationOutcome::Inconclusive));
}
