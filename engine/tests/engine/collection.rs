//! Triage, fan-out and collecting again.

use std::{num::NonZeroUsize, sync::Arc};

use chrono::TimeDelta;
use sentinel_domain::{
    FailureKind,
    approval::{Principal, Refusal},
    catalogue::{Catalogue, Entry},
    command::Command,
    conclusion::Confidence,
    context::Brief,
    event::Event,
    lifecycle::{Mode, Phase::*, Status},
    tool::inputs::*,
    trigger::IncidentChange,
};
use sentinel_engine::{Effect, FanOut, Input, Pace};

use crate::simulation::*;

fn briefs(simulation: &Simulation) -> Vec<Brief> {
    let spawns = simulation.calls().filter(|call| call.request.is::<SpawnServiceInvestigator>());
    spawns.map(|call| serde_json::from_value(call.request.input["brief"].clone()).unwrap()).collect()
}

#[test]
fn the_golden_path_goes_through_every_phase_in_order() {
    let mut simulation = Simulation::waiting().approved();
    simulation.run();
    let expected =
        [Triage, EvidenceCollection, ServiceInvestigation, Correlation, ResponseProposal, Remediation, PostMortem];
    assert_eq!(simulation.phases(), expected);
    assert!(simulation.calls().all(|call| !call.reason.is_empty()));
    assert_eq!(simulation.view().failed_tool_calls, []);
}

#[test]
fn independent_calls_go_out_together() {
    let mut simulation = Simulation::new("golden_path");
    simulation.feed(vec![Input::Resumed]);
    assert!(simulation.effects().len() >= 5);
}

#[test]
fn a_clear_incident_in_one_service_spawns_no_investigator() {
    let mut simulation = Simulation::new("watch");
    simulation.command(Command::Promote { by: person(ON_CALL), incident: Some(incident()) }).unwrap();
    simulation.run();
    let view = simulation.view();
    assert_eq!((view.status, view.triage.unwrap().affected.len()), (Status::WaitingForApproval, 1));
    assert_eq!(briefs(&simulation), []);
    assert!(!simulation.phases().contains(&ServiceInvestigation));
}

#[test]
fn an_unclear_blast_radius_spawns_an_investigator_even_for_one_service() {
    let mut simulation = Simulation::new("watch");
    simulation.feed(vec![Input::Resumed]);
    simulation.run_with(|call, result| {
        if call.request.is::<AssessBlastRadius>() {
            fail(result, FailureKind::Permanent);
        }
    });
    assert_eq!(simulation.view().service_reports.len(), 1);
}

#[test]
fn investigators_run_in_priority_order_within_both_caps() {
    let mut simulation = Simulation::new("shared_upstream");
    (simulation.policy.investigators_at_once, simulation.policy.investigators_in_all) =
        (NonZeroUsize::new(2).unwrap(), 3);
    simulation.feed(vec![Input::Resumed]);
    let mut most_at_once = 0;
    while let Some(last) = simulation.effects().last() {
        let is_spawn = |effect: &&Effect| matches!(effect, Effect::Call { call, .. } if call.request.is::<SpawnServiceInvestigator>());
        most_at_once = most_at_once.max(simulation.effects().iter().filter(is_spawn).count());
        simulation.feed(vec![simulation.perform(last)]);
    }
    let affected: Vec<_> = simulation.view().triage.unwrap().affected.into_iter().map(|it| it.service).collect();
    let investigated: Vec<_> =
        briefs(&simulation).iter().take(3).map(|it| it.mission.service().unwrap().clone()).collect();
    assert_eq!((most_at_once, affected.len(), simulation.view().service_reports.len()), (2, 4, 3));
    assert_eq!(investigated, affected[..3]);
}

#[test]
fn an_investigator_is_told_only_about_its_own_service() {
    let briefs = briefs(&Simulation::waiting());
    assert_ne!(briefs[0].context_id, briefs[1].context_id);
    for brief in briefs {
        let own = brief.mission.service().unwrap();
        assert!(brief.evidence.iter().any(|it| it.service == *own));
        assert!(brief.evidence.iter().all(|it| it.service == *own || it.service.as_str() == "*"));
    }
}

#[test]
fn the_window_widens_until_it_holds_the_onset() {
    let view = Simulation::new("slow_burn").started().view();
    let triage = view.triage.unwrap();
    assert_eq!(triage.window.length(), TimeDelta::hours(6));
    assert!(view.alert.at - triage.onset.unwrap() > TimeDelta::hours(2));
}

fn undecided() -> Simulation {
    let mut simulation = Simulation::new("conflicting_reports");
    simulation.policy.pace = Pace::Live;
    simulation.started()
}

#[test]
fn below_high_it_collects_again_after_two_five_and_fifteen_minutes() {
    let mut simulation = undecided();
    let mut pauses = Vec::new();
    while simulation.has_timer() {
        assert_eq!(simulation.view().status, Status::Running);
        pauses.push(simulation.wake().num_minutes());
        assert_eq!(simulation.view().confidence, Some(Confidence::Insufficient), "the last answer stays on show");
        simulation.run();
    }
    let view = simulation.view();
    assert_eq!((pauses, view.status, view.audit.collections), (vec![2, 5, 15], Status::InsufficientConfidence, 4));
    assert_eq!(
        simulation.calls().filter(|call| call.request.is::<PostToSlack>()).count(),
        2,
        "the same answer is posted once, and then the close"
    );
}

#[test]
fn resolving_ends_the_collecting_and_reopening_starts_it_again() {
    let mut simulation = undecided();
    simulation.incident(IncidentChange::Resolved);
    simulation.run();
    let view = simulation.view();
    assert!(view.status == Status::InsufficientConfidence && view.post_mortem.is_some() && !simulation.has_timer());

    simulation.now += TimeDelta::minutes(1);
    simulation.incident(IncidentChange::Reopened);
    simulation.run();
    assert_eq!((simulation.view().audit.collections, simulation.wake().num_minutes()), (2, 2));
}

#[test]
fn a_resolve_that_arrives_after_the_reopen_which_followed_it_is_passed_over() {
    let mut simulation = Simulation::waiting();
    simulation.incident(IncidentChange::Reopened);
    let earlier = simulation.now - TimeDelta::seconds(1);
    simulation.command(Command::IncidentChanged { change: IncidentChange::Resolved, at: earlier }).unwrap();
    assert_eq!(simulation.view().status, Status::WaitingForApproval);
}

#[test]
fn it_collects_on_request_but_not_while_it_is_collecting() {
    let (mut simulation, again) = (undecided(), Command::CollectAgain { by: Principal::Operator });
    assert_eq!(simulation.command(again.clone()), Ok(()));
    assert!(matches!(simulation.command(again), Err(Refusal::WrongState { .. })));
    assert_eq!(simulation.view().audit.collections, 2);
}

#[test]
fn read_only_mode_says_nothing_and_asks_for_nothing() {
    let mut simulation = Simulation::new("golden_path");
    simulation.policy.mode = Mode::ReadOnly;
    let simulation = simulation.started();
    let recommendation = simulation.view().recommendation.unwrap();
    assert!(!recommendation.executable);
    assert_eq!(
        recommendation.command.unwrap().as_str(),
        "kubectl rollout undo deployment/payment-service --namespace=shop --to-revision=7"
    );
    assert!(!simulation.calls().any(|call| call.request.tool.starts_with("comms.")));
    assert!(!simulation.events().any(|event| matches!(event, Event::ApprovalDrafted { .. })));
}

#[test]
fn the_catalogues_priority_decides_which_service_is_investigated_first() {
    let first = |entries: Vec<Entry>| {
        let mut simulation = Simulation::new("shared_upstream");
        simulation.policy.catalogue = Arc::new(Catalogue::new("production".into(), entries).unwrap());
        briefs(&simulation.started())[0].mission.service().unwrap().to_string()
    };
    let urgent = Entry { priority: Some(1), ..Entry::named("calendar") };
    assert_eq!([first(Vec::new()), first(vec![urgent])], ["identity", "calendar"]);
}

#[test]
fn always_fanning_out_takes_the_affected_service_first_and_keeps_to_the_cap() {
    let mut simulation = Simulation::new("watch");
    (simulation.policy.fan_out, simulation.policy.investigators_in_all) = (FanOut::Always, 3);
    let briefs = briefs(&simulation.started());
    assert_eq!((briefs.len(), briefs[0].mission.service().unwrap().as_str()), (3, "playback"));
}
