//! The card and its thread, and when a press of a button counts.

use chrono::TimeDelta;
use sentinel_domain::{
    FailureKind,
    approval::{ApprovalCommand, Closure, Decision, Refusal},
    command::Command,
    event::Event,
    lifecycle::Status,
    message::{Button, Message, Offer, Press},
    tool::{Outcome, inputs::*},
    trigger::IncidentChange,
};
use sentinel_engine::{Effect, Input, Pace, RequestState};

use crate::simulation::*;

fn card(simulation: &Simulation) -> Message {
    simulation.inputs::<ShowCard>().pop().unwrap().card
}

fn words(message: &Message) -> String {
    serde_json::to_string(message).unwrap()
}

fn press(simulation: &mut Simulation, user: &str, button: Button) -> Result<(), Refusal> {
    let request_id = simulation.request().id;
    let seen = simulation.records.len();
    simulation.command(Command::Pressed(Press { user: user.into(), request_id, button })).ok();
    simulation.run();
    let refusal =
        |event: &Event| if let Event::CommandRefused { refusal, .. } = event { Some(refusal.clone()) } else { None };
    simulation.events().skip(seen).find_map(refusal).map_or(Ok(()), Err)
}

#[test]
fn the_card_is_the_first_call_and_follows_the_investigation_to_its_end() {
    let mut simulation = Simulation::waiting();
    assert!(simulation.calls().next().unwrap().request.is::<ShowCard>());
    let waiting = card(&simulation);
    assert!(words(&waiting).contains("orders.user_id") && words(&waiting).contains(simulation.request().id.as_str()));
    assert!(matches!(waiting.buttons.unwrap().offer, Offer::Decision { .. }));
    let findings = &simulation.inputs::<PostToSlack>()[0];
    assert_eq!(findings.place.thread, Some(waiting.marker.clone()));
    assert_eq!(findings.sections[0].title.as_deref(), Some("Evidence"));
    assert_eq!(simulation.inputs::<AddIncidentNote>()[0].headline, findings.headline);

    press(&mut simulation, ON_CALL, Button::Approve).unwrap();
    let last = card(&simulation);
    assert!(last.marker == waiting.marker && last.buttons.is_none() && words(&last).contains("ended as mitigated"));
    assert_eq!(simulation.inputs::<CloseApprovalRequest>()[0].closure, Closure::Approved { approver: ON_CALL.into() });
    assert_eq!(simulation.patches(), 1);
}

#[test]
fn a_slow_source_is_shown_as_pending_beside_what_was_found() {
    let mut simulation = Simulation::new("golden_path");
    simulation.policy.pace = Pace::Live;
    simulation.feed(vec![Input::Resumed]);
    let is_quick =
        |effect: &Effect| !matches!(effect, Effect::Call { call, .. } if call.request.is::<FetchServiceLogs>());
    while let Some(effect) = simulation.effects().into_iter().find(is_quick) {
        simulation.feed(vec![simulation.perform(&effect)]);
    }
    assert_eq!(simulation.wake(), TimeDelta::seconds(10));
    let interim = card(&simulation);
    let section = |title| interim.sections.iter().find(|it| it.title.as_deref() == Some(title)).unwrap();
    assert_eq!(section("Pending").lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>(), ["logs"]);
    assert!(section("So far").lines[0].text.starts_with("payment-service stands out most"));

    simulation.crash();
    simulation.run();
    assert!(!words(&card(&simulation)).contains("Pending"));
}

#[test]
fn no_decision_counts_until_the_card_is_confirmed_and_expiry_runs_from_then() {
    let mut simulation = Simulation::new("golden_path");
    simulation.feed(vec![Input::Resumed]);
    simulation.run_with(|call, result| {
        if call.request.is::<RequestApproval>() {
            fail(result, FailureKind::Timeout);
        }
    });
    assert_eq!((simulation.view().status, simulation.view().rollback_request().cloned()), (Status::Running, None));
    let request_id = simulation.inputs::<RequestApproval>()[0].request.id.clone();
    let command = ApprovalCommand { request_id, approver_id: ON_CALL.into(), decision: Decision::Approve };
    let approval = Command::Decide { by: person(ON_CALL), command };
    assert_eq!(simulation.command(approval.clone()), Err(Refusal::NotPresented));

    simulation.now += TimeDelta::minutes(10);
    simulation.wake();
    simulation.run();
    let posted = simulation.inputs::<RequestApproval>();
    assert_eq!((posted.len(), &posted[0]), (2, &posted[1]));
    assert_eq!(simulation.request().expires_at, simulation.now + TimeDelta::minutes(15));
    assert_eq!((simulation.view().undelivered_messages, simulation.command(approval)), (vec![], Ok(())));
}

#[test]
fn a_request_whose_card_never_gets_through_is_revoked_and_can_be_renewed() {
    for (kind, tries) in [(FailureKind::Permanent, 1), (FailureKind::Retryable, 11)] {
        let mut simulation = Simulation::new("golden_path");
        simulation.feed(vec![Input::Resumed]);
        simulation.run_through_waits(|call, result| {
            if call.request.is::<RequestApproval>() {
                fail(result, kind);
            }
        });
        let view = simulation.view();
        let RequestState::Closed(Closure::Revoked { reason }) = view.rollback_request().cloned().unwrap().state else {
            panic!()
        };
        assert!(reason.starts_with("Slack did not confirm its card") && view.renewable);
        assert_eq!((simulation.inputs::<RequestApproval>().len(), simulation.releases.len()), (tries, 1));
        assert_eq!(simulation.command(simulation.decision(Decision::Approve)), Err(Refusal::Revoked));
    }
}

#[test]
fn without_a_chat_system_a_request_opens_at_once() {
    let mut simulation = Simulation::new("golden_path");
    simulation.has_chat = false;
    let mut simulation = simulation.started().approved();
    simulation.run();
    assert_eq!(simulation.patches(), 1);
}

#[test]
fn a_press_by_anyone_else_is_refused_once_in_words_that_say_who_can_approve() {
    let mut simulation = Simulation::waiting();
    for _ in 0..3 {
        assert_eq!(press(&mut simulation, "POSCAR1", Button::Approve), Err(Refusal::NotAnApprover));
    }
    let told: Vec<_> = simulation.inputs::<PostToSlack>().into_iter().filter(|it| !it.mentions.is_empty()).collect();
    assert_eq!((told.len(), told[0].mentions[0].as_str()), (1, "POSCAR1"));
    assert!(told[0].lines[0].starts_with("Who can approve") && told[0].lines[0].contains(ON_CALL));
    assert_eq!(simulation.events().filter(|it| matches!(it, Event::CommandRefused { .. })).count(), 3);
    assert_eq!((simulation.view().status, simulation.patches()), (Status::WaitingForApproval, 0));

    press(&mut simulation, "PBOBBY2", Button::Reject).unwrap();
    assert_eq!(press(&mut simulation, ON_CALL, Button::Approve), Err(Refusal::Duplicate));
    assert_eq!((card(&simulation).buttons, simulation.patches()), (None, 0));
}

#[test]
fn an_expired_card_offers_to_request_again_and_its_old_buttons_do_nothing() {
    let mut simulation = Simulation::waiting();
    let old = simulation.request().id;
    simulation.wake();
    simulation.run();
    assert_eq!(card(&simulation).buttons.unwrap().offer, Offer::Renewal);
    assert_eq!(press(&mut simulation, ON_CALL, Button::Approve), Err(Refusal::Expired));
    assert_eq!(press(&mut simulation, "POSCAR1", Button::Renew), Err(Refusal::NotAnApprover));

    press(&mut simulation, ON_CALL, Button::Renew).unwrap();
    assert!(simulation.request().id != old && simulation.view().status == Status::WaitingForApproval);
    for button in [Button::Approve, Button::Renew] {
        let late = Press { user: ON_CALL.into(), request_id: old.clone(), button };
        assert!(simulation.command(Command::Pressed(late)).is_err());
    }
    simulation.run();
    assert_eq!((simulation.view().status, simulation.patches()), (Status::WaitingForApproval, 0));
}

#[test]
fn a_message_that_fails_is_sent_again_after_a_restart_and_holds_nothing_up() {
    let mut simulation = Simulation::new("innocent_deploy");
    simulation.feed(vec![Input::Resumed]);
    simulation.run_with(|call, result| {
        if call.request.tool.starts_with("comms.") {
            fail(result, FailureKind::Retryable);
        }
    });
    let view = simulation.view();
    assert_eq!((view.status, view.undelivered_messages.len()), (Status::Completed, 4));

    simulation.crash();
    assert_eq!(simulation.wake(), TimeDelta::seconds(2));
    simulation.run();
    assert!(simulation.view().undelivered_messages.is_empty() && !simulation.has_timer());
    assert!(words(&card(&simulation)).contains("Diagnosis"), "the present card is sent, not the one that failed");
    let notes = simulation.inputs::<AddIncidentNote>();
    assert_eq!((notes.len(), &notes[0]), (2, &notes[1]));
}

#[test]
fn a_message_that_keeps_failing_is_given_up() {
    let mut simulation = Simulation::new("innocent_deploy");
    simulation.feed(vec![Input::Resumed]);
    loop {
        simulation.run_with(|call, result| {
            if call.request.is::<AddIncidentNote>() {
                fail(result, FailureKind::Retryable);
            }
        });
        if !simulation.has_timer() {
            break;
        }
        simulation.wake();
    }
    assert_eq!((simulation.inputs::<AddIncidentNote>().len(), simulation.view().undelivered_messages.len()), (7, 1));
}

#[test]
fn resolving_redrafts_the_post_mortem_with_what_people_did_and_how_long_it_took() {
    use sentinel_domain::{evidence::*, finding::*, observation::Deed};

    let mut simulation = Simulation::waiting().approved();
    simulation.incident(IncidentChange::Acknowledged);
    simulation.run();
    let before = simulation.view().post_mortem.unwrap().times;
    assert!(before.to_detect_seconds > Some(0) && before.to_mitigate_seconds >= before.to_detect_seconds);
    assert_eq!(before.to_resolve_seconds, None);

    simulation.incident(IncidentChange::Resolved);
    let (time, any) = (simulation.now, simulation.view().evidence.remove(0));
    let act = |deed, detail: Option<&str>| Act { time, deed, by: Some("Alice".into()), detail: detail.map(Into::into) };
    let acts = vec![act(Deed::Acknowledged, None), act(Deed::Noted, Some("looking now"))];
    let history = IncidentHistory { service: None, incident: "Q1".into(), acts };
    let evidence = vec![Evidence::new(history.into(), Source::Paging, any.window, any.provenance)];
    simulation.run_with(|call, result| {
        if call.request.is::<ReadIncidentLog>() {
            result.outcome = Outcome::Succeeded { evidence: evidence.clone() };
        }
    });
    let draft = simulation.view().post_mortem.unwrap();
    let about =
        |word| draft.timeline.iter().map(|it| it.what.as_str()).filter(|it| it.contains(word)).collect::<Vec<_>>();
    assert_eq!(about("acknowledged"), ["The Incident was acknowledged by Alice."]);
    assert_eq!(about("note"), ["A note was added by Alice: looking now"]);
    assert_eq!(draft.times.to_resolve_seconds, before.to_mitigate_seconds.map(|seconds| seconds + 300));
    assert_eq!((simulation.view().status, simulation.patches()), (Status::Completed, 1));
}

#[test]
fn a_rate_limit_is_waited_out_in_short_steps() {
    let mut simulation = Simulation::new("innocent_deploy");
    simulation.feed(vec![Input::Resumed]);
    for _ in 0..20 {
        simulation.run_with(|call, result| {
            if call.request.is::<ShowCard>() {
                fail(result, FailureKind::RateLimit);
            }
        });
        assert_eq!(simulation.wake(), TimeDelta::seconds(10));
    }
    simulation.run();
    assert!(simulation.view().undelivered_messages.is_empty());
}

#[test]
fn findings_that_slack_refused_are_sent_by_the_next_collection() {
    let mut simulation = Simulation::new("golden_path");
    simulation.feed(vec![Input::Resumed]);
    simulation.run_with(|call, result| {
        if call.request.is::<PostToSlack>() || call.request.is::<RequestApproval>() {
            fail(result, FailureKind::Permanent);
        }
    });
    simulation.command(Command::Renew { by: person(ON_CALL) }).unwrap();
    simulation.run();
    let findings = simulation.inputs::<PostToSlack>().into_iter().filter(|it| it.headline.starts_with("Diagnosis"));
    assert_eq!((findings.count(), simulation.inputs::<AddIncidentNote>().len()), (2, 1));
}

#[test]
fn an_approver_whom_slack_could_not_find_at_first_is_looked_up_when_they_press() {
    let mut simulation = Simulation::new("golden_path");
    simulation.feed(vec![Input::Resumed]);
    simulation.run_with(|call, result| {
        if call.request.is::<FindApproversInSlack>() {
            fail(result, FailureKind::Retryable);
        }
    });
    assert!(simulation.request().chat_approvers.is_empty());
    assert_eq!(press(&mut simulation, "POSCAR1", Button::Approve), Err(Refusal::NotAnApprover));

    let request_id = simulation.request().id;
    simulation.command(Command::Pressed(Press { user: ON_CALL.into(), request_id, button: Button::Approve })).unwrap();
    simulation.crash();
    simulation.run();
    assert_eq!(simulation.patches(), 1);
}

#[test]
fn a_failed_read_of_the_incidents_log_is_made_again_before_the_redraft_is_announced() {
    let mut simulation = Simulation::waiting();
    simulation.incident(IncidentChange::Resolved);
    simulation.run_with(|call, result| {
        if call.request.is::<ReadIncidentLog>() {
            fail(result, FailureKind::Retryable);
        }
    });
    let is_announced = |it: &Simulation| it.inputs::<PostToSlack>().iter().any(|it| it.headline.contains("redrafted"));
    assert!(!is_announced(&simulation) && simulation.view().undelivered_messages.is_empty());
    simulation.wake();
    simulation.run();
    assert!(is_announced(&simulation) && simulation.inputs::<ReadIncidentLog>().len() == 2);
}
