//! What becomes of a Watch's Evidence when an Incident takes it over, and when its alert clears.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use sentinel_domain::{
    FailureKind,
    command::Command,
    conclusion::Confidence,
    evidence::Source,
    finding::{RollbackTarget, found},
    lifecycle::{Phase, Status},
    remediation::RemediationOutcome,
    tool::{
        ToolCall, ToolResult,
        inputs::{AddIncidentNote, AssessRollbackReadiness, FindPastIncidents, QueryMetricsRange, ShowCard},
    },
    trigger::Alert,
};
use sentinel_engine::{Input, Pace};

use crate::simulation::*;

fn raise(simulation: &mut Simulation, minutes_later: i64) {
    simulation.now += TimeDelta::minutes(minutes_later);
    let alert = Alert { title: "Paged".into(), at: simulation.now, service: None, namespace: None, signal: None };
    simulation.command(Command::IncidentRaised { incident: incident(), alert }).unwrap();
    simulation.crash();
}

fn collecting_calls(simulation: &Simulation) -> usize {
    simulation.calls().filter(|call| call.phase <= Phase::Correlation).count()
}

fn without_changes_or_traces(call: &ToolCall, result: &mut ToolResult) {
    if matches!(call.source, Some(Source::Changes | Source::Traces | Source::Logs)) {
        fail(result, FailureKind::Retryable);
    }
}

/// A Watch with less than `high` confidence, which waits to collect again.
fn unsure() -> Simulation {
    let mut simulation = Simulation::new("watch");
    simulation.policy.pace = Pace::Live;
    simulation.feed(vec![Input::Resumed]);
    simulation.run_with(without_changes_or_traces);
    let view = simulation.view();
    assert!(view.confidence < Some(Confidence::High) && view.next_collection_at.is_some());
    simulation
}

#[test]
fn fresh_confident_evidence_is_reused_and_only_readiness_is_read_again() {
    let mut simulation = Simulation::new("watch");
    simulation.policy.background = BTreeSet::from([Source::Catalogue]);
    let mut simulation = simulation.started();
    let (before, calls) = (simulation.view(), collecting_calls(&simulation));
    raise(&mut simulation, 10);
    simulation.run();

    let after = simulation.view();
    assert_eq!((after.status, after.audit.collections), (Status::WaitingForApproval, 1));
    assert_eq!((collecting_calls(&simulation), &after.diagnosis), (calls, &before.diagnosis));
    assert_eq!(after.alert, Alert { title: "Paged".into(), ..before.alert });
    let readers = [&before.rollback_readiness, &after.rollback_readiness].map(|it| &it.as_ref().unwrap().context_id);
    assert_ne!(readers[0], readers[1]);
    let targets = found::<RollbackTarget>(&after.evidence).map(|(it, _)| &it.provenance.context_id);
    assert_eq!(targets.collect::<Vec<_>>(), [readers[1]]);
    assert!(simulation.request().citations.iter().all(|id| after.evidence.iter().any(|it| it.id == *id)));
    assert_eq!((simulation.inputs::<AddIncidentNote>().len(), simulation.inputs::<FindPastIncidents>().len()), (1, 1));
    assert!(!simulation.inputs::<ShowCard>().is_empty() && after.failed_tool_calls.is_empty());

    let mut simulation = simulation.approved();
    simulation.run();
    assert_eq!(simulation.view().remediation_result.unwrap().outcome, RemediationOutcome::Mitigated);
}

#[test]
fn a_target_that_the_watch_found_is_not_offered_unless_it_is_found_again() {
    let mut finished = Simulation::new("watch").started();
    raise(&mut finished, 1);

    let mut still_reading = Simulation::new("watch");
    still_reading.feed(vec![Input::Resumed]);
    let reading = still_reading.run_to::<AssessRollbackReadiness>();
    let late = still_reading.perform(&reading);
    raise(&mut still_reading, 1);
    still_reading.feed(vec![late]);

    for mut simulation in [finished, still_reading] {
        simulation.policy.collect_again_after.clear();
        simulation.run_with(|call, result| {
            if call.request.is::<AssessRollbackReadiness>() {
                fail(result, FailureKind::Timeout);
            }
        });
        let view = simulation.view();
        assert_eq!((view.rollback_request().cloned(), view.audit.collections), (None, 1));
        assert_eq!(found::<RollbackTarget>(&view.evidence).count(), 0);
    }
}

#[test]
fn a_collection_under_way_goes_on_unless_it_began_long_ago() {
    for (minutes_later, collections) in [(1, 1), (11, 2)] {
        let mut simulation = Simulation::new("watch");
        simulation.feed(vec![Input::Resumed]);
        raise(&mut simulation, minutes_later);
        simulation.run();
        let view = simulation.view();
        assert_eq!((view.status, view.audit.collections), (Status::WaitingForApproval, collections));
        let scans = simulation.inputs::<QueryMetricsRange>().into_iter().filter(|it| it.focus.service.is_none());
        assert_eq!(scans.count(), collections as usize);
    }
}

#[test]
fn evidence_that_is_old_or_weak_is_collected_again() {
    let confident = Simulation::new("watch").started();
    for (mut simulation, minutes_later) in [(confident.fork(), 11), (confident, 59), (unsure(), 1)] {
        let alert = simulation.view().alert;
        raise(&mut simulation, minutes_later);
        assert!(simulation.is_collecting());
        simulation.run();
        let view = simulation.view();
        assert_eq!((view.audit.collections, view.confidence), (2, Some(Confidence::High)));
        assert_eq!((view.alert.at, view.alert.signal, view.incident_resolved), (alert.at, alert.signal, false));
    }
}

#[test]
fn an_incidents_time_and_signal_replace_those_of_an_alert_that_has_cleared_or_is_old() {
    let confident = Simulation::new("watch").started();
    let mut cleared = confident.fork();
    cleared.command(Command::AlertCleared).unwrap();
    let mut just_delivered = Simulation::new("watch");
    just_delivered.now += TimeDelta::days(9);
    just_delivered.feed(vec![Input::Resumed]);
    for (mut simulation, minutes_later) in [(cleared, 1), (confident, 121), (just_delivered, 1)] {
        let before = simulation.view().alert;
        assert!(before.signal.is_some());
        raise(&mut simulation, minutes_later);
        assert!(simulation.is_collecting());
        let view = simulation.view();
        assert_eq!(view.alert, Alert { title: "Paged".into(), at: simulation.now, signal: None, ..before });
        assert_eq!((view.audit.collections, view.incident_resolved), (2, false));
    }
}

#[test]
fn a_cleared_alert_ends_a_watchs_collecting_and_proves_nothing() {
    let mut simulation = unsure();
    let before = simulation.view();
    simulation.command(Command::AlertCleared).unwrap();
    let after = simulation.view();
    assert!(after.status.is_finished() && !simulation.has_timer());
    assert_eq!((after.confidence, after.evidence), (before.confidence, before.evidence));
    assert_eq!((after.remediation_result, after.outside_mitigation, after.incident_resolved), (None, None, false));
}

#[test]
fn a_cleared_alert_neither_revokes_an_incidents_request_nor_ends_its_collecting() {
    let mut asking = Simulation::new("watch").started();
    raise(&mut asking, 1);
    asking.run();
    asking.command(Command::AlertCleared).unwrap();
    assert_eq!(asking.view().status, Status::WaitingForApproval);

    let mut collecting = unsure();
    raise(&mut collecting, 1);
    collecting.command(Command::AlertCleared).unwrap();
    collecting.run_with(without_changes_or_traces);
    assert!(collecting.view().next_collection_at.is_some());
}
