//! Every step may be cut short, and every effect may run twice.

use std::collections::BTreeMap;

use sentinel_domain::{approval::Decision, event::Record, lifecycle::Status, remediation::RemediationOutcome};
use sentinel_engine::{Effect, Input};

use crate::simulation::*;

#[test]
fn a_crash_before_and_after_every_effect_changes_nothing() {
    let mut undisturbed = Simulation::waiting().approved();
    undisturbed.run();

    let mut simulation = Simulation::new("golden_path");
    simulation.feed(vec![Input::Resumed]);
    while !simulation.view().status.is_finished() {
        match simulation.effects().first() {
            Some(effect) => {
                // The effect happens, its result is lost, and a late copy of that result turns up afterwards.
                let lost = simulation.perform(effect);
                simulation.crash();
                if simulation.effects().is_empty() {
                    simulation.wake();
                }
                simulation.feed(vec![simulation.perform(&simulation.effects()[0])]);
                simulation.feed(vec![lost]);
            }
            None if simulation.view().status == Status::Running => drop(simulation.wake()),
            None => simulation.command(simulation.decision(Decision::Approve)).unwrap(),
        }
        simulation.crash();
        // A rollback that is interrupted every time would never be sent.
        if simulation.effects().is_empty() && simulation.view().status == Status::Running {
            simulation.wake();
        }
    }
    let (view, expected) = (simulation.view(), undisturbed.view());
    assert_eq!((view.remediation_result.unwrap().outcome, simulation.patches()), (RemediationOutcome::Mitigated, 1));
    assert_eq!(
        (view.diagnosis, view.suspects, view.ruled_out),
        (expected.diagnosis, expected.suspects, expected.ruled_out)
    );
}

#[test]
fn the_order_in_which_results_arrive_does_not_change_the_answer() {
    let expected = Simulation::waiting().view();
    for seed in 0..4 {
        let (mut simulation, mut random) = (Simulation::new("golden_path"), fastrand::Rng::with_seed(seed));
        simulation.feed(vec![Input::Resumed]);
        while let Some(effect) = random.choice(simulation.effects()) {
            simulation.feed(vec![simulation.perform(&effect)]);
        }
        let view = simulation.view();
        assert_eq!((&view.diagnosis, &view.suspects), (&expected.diagnosis, &expected.suspects), "seed {seed}");
        assert_eq!(view.rollback_request().cloned(), expected.rollback_request().cloned());
    }
}

#[test]
fn every_event_survives_the_stored_format() {
    for scenario in ["golden_path", "tool_degraded", "slow_burn"] {
        let mut simulation = Simulation::new(scenario).started();
        if simulation.view().status == Status::WaitingForApproval {
            simulation = simulation.approved();
            simulation.run();
        }
        let read: Vec<Record> = serde_json::from_str(&serde_json::to_string(&simulation.records).unwrap()).unwrap();
        assert!(read == simulation.records, "{scenario}");
    }
}

#[test]
fn nor_does_it_change_the_order_of_the_gaps_or_the_source_of_a_finding() {
    let outcome = |scenario, pick: fn(&[Effect]) -> Option<&Effect>| {
        let mut simulation = Simulation::new(scenario);
        simulation.policy.collect_again_after.clear();
        simulation.feed(vec![Input::Resumed]);
        while let Some(effect) = pick(&simulation.effects()) {
            simulation.feed(vec![simulation.perform(effect)]);
        }
        let view = simulation.view();
        (view.evidence_gaps, BTreeMap::from_iter(view.evidence.into_iter().map(|it| (it.id, it.source))))
    };
    for scenario in ["conflicting_reports", "golden_path"] {
        let in_order = outcome(scenario, <[Effect]>::first);
        assert!(!in_order.0.is_empty());
        assert_eq!(outcome(scenario, <[Effect]>::last), in_order);
    }
}
