//! What an Investigation does and says as one of several with the same cause.

use chrono::TimeDelta;
use sentinel_domain::{
    FailureKind,
    approval::{ApprovalRequest, Closure, Principal},
    command::{Command, Release},
    event::Event,
    lifecycle::{Mode, Status},
    link::{Link, LinkQuery, LinkReply, LinkedIncident, SettledRequest},
    tool::inputs::*,
};
use sentinel_engine::{Input, RequestState};

use crate::simulation::*;

fn link(lead: &str, thread: &str, incidents: u64) -> Link {
    let other =
        LinkedIncident { investigation_id: "other".into(), external_id: "Q2".into(), title: "Slow".into(), url: None };
    Link { cause: "cause".into(), lead: lead.into(), thread: thread.into(), incidents, others: vec![other] }
}

fn joined(link: Link) -> LinkReply {
    LinkReply::Joined { link, awaited: None, settled: None }
}

fn follows(awaited: Option<ApprovalRequest>, settled: Option<SettledRequest>) -> LinkReply {
    let (awaited, settled) = (awaited.map(Box::new), settled.map(Box::new));
    LinkReply::Joined { link: link("theirs", "theirs/card", 2), awaited, settled }
}

fn theirs() -> ApprovalRequest {
    ApprovalRequest { id: "req-theirs".into(), investigation_id: "theirs".into(), ..Simulation::waiting().request() }
}

fn rejection() -> SettledRequest {
    let closure = Some(Closure::Rejected { approver: ON_CALL.into() });
    SettledRequest { request: theirs(), release: Release { request_id: theirs().id, closure, result: None } }
}

/// One that was refused the opening card, and then gets these replies.
fn in_a_storm(replies: impl IntoIterator<Item = LinkReply>) -> Simulation {
    let mut simulation = Simulation::new("golden_path").with_lookout();
    simulation.link_replies = [LinkReply::Opening { granted: false }].into_iter().chain(replies).collect();
    simulation.started()
}

fn slack_writes(simulation: &Simulation) -> usize {
    simulation.inputs::<ShowCard>().len()
        + simulation.inputs::<PostToSlack>().len()
        + simulation.inputs::<RequestApproval>().len()
}

fn card(simulation: &Simulation) -> String {
    serde_json::to_string(&simulation.inputs::<ShowCard>().pop().unwrap().card).unwrap()
}

#[test]
fn a_follower_says_nothing_in_slack_and_repeats_none_of_the_leads_checks() {
    let mut simulation = in_a_storm([follows(Some(theirs()), None)]);
    simulation.crash();
    assert_eq!((simulation.view().status, simulation.request()), (Status::WaitingForApproval, theirs()));
    assert!(simulation.inputs::<GetOnCall>().is_empty() && simulation.inputs::<DryRunRollback>().is_empty());
    let note = simulation.inputs::<AddIncidentNote>().remove(0);
    assert!(note.lines.iter().any(|line| line.contains("Linked to Investigation theirs")));

    simulation.command(Command::WorkloadReleased(rejection().release)).unwrap();
    simulation.run();
    assert_eq!(
        (simulation.view().status, slack_writes(&simulation), simulation.has_timer()),
        (Status::Completed, 0, false)
    );
}

#[test]
fn one_that_is_put_off_comes_back_five_times_and_then_goes_ahead() {
    let mut simulation = in_a_storm(vec![LinkReply::NotYet; 5]);
    assert_eq!((simulation.view().status, slack_writes(&simulation)), (Status::Running, 0));
    assert_eq!((0..5).map(|_| simulation.wake()).sum::<TimeDelta>(), TimeDelta::milliseconds(15_500));
    let may_wait = |event: &Event| match event {
        Event::LinkSought { query: LinkQuery::Join(joining) } => Some(joining.may_wait),
        _ => None,
    };
    assert_eq!(simulation.events().filter_map(may_wait).collect::<Vec<_>>(), [true, true, true, true, true, false]);
    simulation.run();
    let asked = simulation.inputs::<RequestApproval>().remove(0);
    assert_eq!(asked.card.map(|card| card.marker), Some(asked.place.thread.unwrap()));
}

#[test]
fn a_rejection_is_taken_over_even_at_the_lock_until_someone_asks_for_another_look() {
    let rejected = follows(None, Some(rejection()));
    for (replies, releases) in [(vec![rejected.clone()], 0), (vec![follows(None, None), rejected.clone()], 1)] {
        let mut simulation = in_a_storm(replies);
        let view = simulation.view();
        assert!(matches!(
            view.rollback_request().cloned().unwrap().state,
            RequestState::Closed(Closure::Rejected { .. })
        ));
        assert_eq!(
            (view.status, slack_writes(&simulation), simulation.releases.len()),
            (Status::Completed, 0, releases)
        );

        simulation.link_replies.push_back(rejected.clone());
        simulation.command(Command::CollectAgain { by: Principal::Operator }).unwrap();
        simulation.run();
        assert_eq!(simulation.request().investigation_id.as_str(), "inv");
    }
}

#[test]
fn a_rejection_does_not_cover_a_later_deploy_or_another_workload() {
    let (mut redeployed, mut elsewhere) = (rejection(), rejection());
    redeployed.request.snapshot.current.number -= 1;
    elsewhere.request.snapshot.workload.cluster = "west".into();
    for settled in [redeployed, elsewhere] {
        assert_eq!(in_a_storm([follows(None, Some(settled))]).view().status, Status::WaitingForApproval);
    }
}

#[test]
fn the_lead_counts_incidents_in_batches_and_leaves_the_card_to_its_successor() {
    let mut simulation = Simulation::waiting();
    let before = slack_writes(&simulation);
    simulation.link_replies.push_back(joined(link("inv", "inv/card", 1000)));
    for _ in 0..3 {
        simulation.command(Command::IncidentLinked).unwrap();
    }
    assert_eq!(simulation.wake(), TimeDelta::seconds(2));
    simulation.run();
    assert!(card(&simulation).contains("999 more Incidents with this cause"), "{}", card(&simulation));
    assert_eq!(slack_writes(&simulation), before + 1);

    simulation.link_replies.push_back(joined(link("theirs", "inv/card", 1000)));
    simulation.command(Command::LeadTaken).unwrap();
    simulation.crash();
    simulation.wake();
    simulation.run();
    assert_eq!((simulation.view().status, slack_writes(&simulation)), (Status::Completed, before + 1));
    assert_eq!(simulation.inputs::<CloseApprovalRequest>()[0].closure, Closure::Expired);
}

#[test]
fn causes_differ_between_faults_and_a_rehearsal_has_none() {
    let cause = |scenario, mode| {
        let mut simulation = Simulation::new(scenario);
        (simulation.policy.mode, simulation.policy.collect_again_after) = (mode, Vec::new());
        simulation.started().view().link.map(|link| link.cause)
    };
    let golden = Simulation::waiting().view().link.unwrap().cause;
    assert_eq!(cause("golden_path", Mode::Advise).unwrap(), golden);
    assert_ne!(cause("innocent_deploy", Mode::Live).unwrap(), golden);
    assert_eq!(cause("golden_path", Mode::DryRun), None);
}

#[test]
fn a_request_outwaits_a_rate_limit_and_those_who_await_one_that_slack_never_took_finish() {
    let mut holder = Simulation::new("golden_path");
    let opened_at = holder.now;
    holder.feed(vec![Input::Resumed]);
    holder.run_through_waits(|call, result| {
        if call.request.is::<RequestApproval>() {
            fail(result, FailureKind::RateLimit);
        }
    });
    assert_eq!(((holder.now - opened_at).num_minutes(), holder.view().status), (15, Status::Completed));

    let mut follower = in_a_storm([follows(Some(theirs()), None)]);
    follower
        .command(Command::WorkloadReleased(Release { request_id: theirs().id, ..holder.releases.remove(0) }))
        .unwrap();
    follower.run();
    let view = follower.view();
    assert_eq!((view.status, view.audit.collections, view.renewable), (Status::Completed, 1, true));
}

#[test]
fn one_that_fails_says_so_on_its_card_and_takes_its_buttons_down() {
    let mut simulation = Simulation::watching();
    simulation.give_up();
    simulation.run();
    assert!(
        card(&simulation).contains("has failed")
            && simulation.inputs::<ShowCard>().pop().unwrap().card.buttons.is_none()
    );
    assert!(matches!(simulation.inputs::<CloseApprovalRequest>()[0].closure, Closure::Revoked { .. }));
    assert!(simulation.view().status == Status::Failed && !simulation.has_timer());
}
