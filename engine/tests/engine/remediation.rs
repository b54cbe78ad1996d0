//! From the approval to a true result.

use chrono::TimeDelta;
use sentinel_domain::{
    Digest, FailureKind,
    command::Command,
    event::Event,
    finding::{Progress, Recovery, WorkloadState},
    lifecycle::{Mode, Status},
    remediation::RemediationOutcome::{self, *},
    tool::{Outcome, ToolCall, ToolResult, inputs::*},
    trigger::IncidentChange,
};
use sentinel_engine::Input;

use crate::simulation::*;

/// The outcome, and how many patches took effect.
fn ending(simulation: &Simulation) -> (RemediationOutcome, usize) {
    let view = simulation.view();
    assert_eq!((view.status, view.post_mortem.is_some(), simulation.releases.len()), (Status::Completed, true, 1));
    (view.remediation_result.unwrap().outcome, simulation.patches())
}

fn end_with(tamper: impl FnMut(&ToolCall, &mut ToolResult)) -> (RemediationOutcome, usize) {
    let mut simulation = Simulation::waiting().approved();
    simulation.run_through_waits(tamper);
    ending(&simulation)
}

fn intents(simulation: &Simulation) -> usize {
    simulation.events().filter(|event| matches!(event, Event::IntentRecorded(_))).count()
}

#[test]
fn a_workload_that_has_changed_since_the_request_is_left_alone() {
    let changes: [fn(&mut WorkloadState); 5] = [
        |state| state.manager = Some(sentinel_domain::finding::Manager::ArgoCd),
        |state| state.workload.uid = "recreated".into(),
        |state| state.current.template_hash = Digest::of_bytes("a new deploy"),
        |state| state.current.number += 2,
        |state| state.paused = true,
    ];
    for change in changes {
        assert_eq!(end_with(|_, result| alter(result, change)), (Refused, 0));
    }
    assert_eq!(end_with(|_, result| fail(result, FailureKind::Timeout)), (Refused, 0));
}

#[test]
fn what_happens_between_the_approval_and_the_intent_still_stops_it() {
    let events: [fn(&mut Simulation) -> Option<Input>; 3] = [
        |it| Some(Input::Command(Box::new(Command::IncidentChanged { change: IncidentChange::Resolved, at: it.now }))),
        |it| {
            it.now += TimeDelta::minutes(15);
            None
        },
        |it| {
            it.policy.mode = Mode::ReadOnly;
            None
        },
    ];
    for event in events {
        let mut simulation = Simulation::waiting().approved();
        let last_check = simulation.run_to::<InspectWorkload>();
        let inputs = [simulation.perform(&last_check)].into_iter().chain(event(&mut simulation)).collect();
        simulation.feed(inputs);
        simulation.run();
        assert_eq!((ending(&simulation), intents(&simulation)), ((Refused, 0), 0));
    }
}

#[test]
fn a_generation_that_moves_before_the_patch_gets_a_new_intent_up_to_a_limit() {
    for (stale_reads, expected) in [(1, ((Mitigated, 1), 2)), (9, ((Failed, 0), 3))] {
        let (mut simulation, mut stale) = (Simulation::waiting().approved(), 0..stale_reads);
        simulation.run_with(|call, result| {
            if call.request.is::<InspectWorkload>() && stale.next().is_some() {
                alter::<WorkloadState>(result, |state| state.generation -= 1);
            }
        });
        assert_eq!((ending(&simulation), intents(&simulation)), expected);
    }
}

#[test]
fn after_a_send_with_an_unknown_outcome_a_moved_generation_is_inconclusive() {
    let mut simulation = Simulation::waiting().approved();
    let inspection = simulation.run_to::<InspectWorkload>();
    let Input::ToolFinished(mut result) = simulation.perform(&inspection) else { unreachable!() };
    alter::<WorkloadState>(&mut result, |state| state.generation -= 1);
    simulation.feed(vec![Input::ToolFinished(result)]);
    simulation.crash();
    simulation.run_through_waits(|_, _| {});
    assert_eq!((ending(&simulation), intents(&simulation)), ((Inconclusive, 0), 1));
}

#[test]
fn a_lost_reply_is_settled_by_reading_and_endless_ones_are_inconclusive() {
    for (lost, outcome) in [(1, Mitigated), (99, Inconclusive)] {
        let mut losses = 0..lost;
        let lose = |call: &ToolCall, result: &mut ToolResult| {
            if call.request.is::<RollbackDeployment>() && losses.next().is_some() {
                fail(result, FailureKind::Timeout);
            }
        };
        assert_eq!(end_with(lose), (outcome, 1));
    }
}

#[test]
fn a_rollback_that_did_not_help_or_cannot_be_judged_says_so_and_nothing_more_is_changed() {
    assert_eq!(end_with(|_, result| alter::<Recovery>(result, |it| it.recovered = false)), (NotMitigated, 1));
    let no_data = |call: &ToolCall, result: &mut ToolResult| {
        if call.request.is::<VerifyRecovery>() {
            result.outcome = Outcome::Succeeded { evidence: Vec::new() };
        }
    };
    assert_eq!(end_with(no_data), (Inconclusive, 1));
    assert_eq!(end_with(|_, result| alter::<WorkloadState>(result, |it| it.available_replicas = 0)), (Inconclusive, 1));
    for (progress, outcome) in [(Progress::Stuck, NotMitigated), (Progress::Underway, Inconclusive)] {
        assert_eq!(end_with(|_, result| alter::<WorkloadState>(result, |it| it.progress = progress)), (outcome, 1));
    }
}

#[test]
fn the_signal_that_alerted_decides() {
    let only = |service: &'static str| {
        end_with(move |_, result| {
            alter::<Recovery>(result, |it| {
                it.recovered = it.service.as_str() == service && it.metric.as_str() == "latency_p95"
            });
        })
    };
    assert_eq!((only("checkout-service").0, only("payment-service").0), (Mitigated, NotMitigated));
}

#[test]
fn a_later_collection_does_not_forget_the_rollback() {
    let mut simulation = Simulation::waiting().approved();
    simulation.run();
    let before = simulation.view();
    simulation.incident(IncidentChange::Reopened);
    simulation.run_through_waits(|_, _| {});

    let (after, result) = (simulation.view(), before.remediation_result.unwrap());
    assert!(after.audit.collections > 1 && after.remediation_result.as_ref() == Some(&result));
    assert!(result.citations.iter().all(|id| after.evidence.iter().any(|evidence| evidence.id == *id)));
    assert_eq!(after.post_mortem.unwrap().mitigation, before.post_mortem.unwrap().mitigation);
}
