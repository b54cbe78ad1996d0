//! Button presses. The chat system has proved who pressed; only a press by someone on call counts.

use std::collections::VecDeque;

use sentinel_domain::{
    Digest,
    approval::{ApprovalCommand, Decision, Principal, Refusal},
    command::Verdict,
    event::Event,
    evidence::GapReason,
    finding::{ApproversInChat, OnCall},
    message::{Button, ChatApprover, Press},
    text,
    tool::inputs::{FindApproversInSlack, GetOnCall},
};

use super::{Response, Stage, Turn, commands::wrong_state, messages::Post};

/// Anyone in the channel can press, and each press that is held costs reads of two vendors.
const MOST_HELD_AT_ONCE: usize = 5;
const MOST_HELD_IN_ALL: u32 = 100;

/// Presses by people who were not found for an approver when the request was made. That look-up may have failed, or
/// the shift may have changed since.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct HeldPresses {
    waiting: VecDeque<Press>,
    resumed: u32,
}

impl HeldPresses {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::PressHeld(press) => self.waiting.push_back(press.clone()),
            Event::PressResumed => {
                self.waiting.pop_front();
                self.resumed += 1;
            }
            _ => {}
        }
    }
}

impl Turn<'_> {
    pub(super) fn take_press(&mut self, press: &Press) -> Verdict {
        let known = self.state.chat_approvers.iter().find(|it| it.chat_user == press.user).cloned();
        let held = &self.state.held_presses;
        let has_room = held.waiting.len() < MOST_HELD_AT_ONCE && held.resumed < MOST_HELD_IN_ALL;
        if known.is_none() && has_room && self.pressable().is_some_and(|it| it.request.id == press.request_id) {
            self.emit(Event::PressHeld(press.clone()));
            return Verdict::Accepted;
        }
        self.judge_press(press, known.ok_or(Refusal::NotAnApprover), false)
    }

    pub(super) fn keep_presses(&mut self) -> Option<()> {
        let press = self.state.held_presses.waiting.front()?.clone();
        let presser = if self.pressable().is_some() { self.look_up(&press)? } else { Err(too_late()) };
        self.emit(Event::PressResumed);
        self.judge_press(&press, presser, true);
        Some(())
    }

    /// The request whose buttons can do something now.
    fn pressable(&self) -> Option<&Response> {
        self.state.response.as_ref().filter(|it| it.stage == Stage::Open || self.state.is_renewable())
    }

    fn look_up(&mut self, press: &Press) -> Option<Result<ChatApprover, Refusal>> {
        let Some(incident) = self.state.incident.as_ref().map(|it| it.id.clone()) else {
            return Some(Err(Refusal::NotAnApprover));
        };
        let key = format!("press {}", self.state.held_presses.resumed);
        let reason = format!("see whether Slack user {} is on call", press.user);
        let roster = self.ask_once(&key, &reason, |_| GetOnCall { incident: incident.clone() })?;
        let approvers = self.findings().of::<OnCall>(&roster).map(|(_, it)| it.users.clone()).unwrap_or_default();
        let members = self.ask_once(&key, &reason, |_| FindApproversInSlack {
            incident,
            approvers: approvers.clone(),
            asking_at: None,
        })?;

        let found = self.findings().of::<ApproversInChat>(&members).map_or(&[][..], |(_, it)| &it.approvers);
        let has_failed = roster.gaps.iter().chain(&members.gaps).any(|gap| matches!(gap.reason, GapReason::Failed(_)));
        let is_presser = |it: &&ChatApprover| it.chat_user == press.user && approvers.contains(&it.user);
        Some(found.iter().find(is_presser).cloned().ok_or(match has_failed {
            true => wrong_state("who pressed could not be looked up; press again, or use `sentinel approve`"),
            false => Refusal::NotAnApprover,
        }))
    }

    fn judge_press(&mut self, press: &Press, presser: Result<ChatApprover, Refusal>, is_on_call_now: bool) -> Verdict {
        let approver = presser.as_ref().ok().map(|it| it.user.clone());
        let by = Principal::in_chat(&press.user, approver.clone());
        let decision = match press.button {
            Button::Approve => Some(Decision::Approve),
            Button::Reject => Some(Decision::Reject),
            Button::Renew => None,
        };
        let request_id = press.request_id.clone();
        let command =
            approver.zip(decision).map(|(approver_id, decision)| ApprovalCommand { request_id, approver_id, decision });
        let is_latest = self.state.response.as_ref().is_some_and(|it| it.request.id == press.request_id);
        let outcome = presser.and_then(|_| match &command {
            Some(command) => self.take_decision(command, &by).map_err(|refusal| match refusal {
                Refusal::NotOnCall if is_on_call_now => {
                    wrong_state("you came on call after this request was made; once it lapses you can request it again")
                }
                refusal => refusal,
            }),
            // An old message keeps its button, which must not undo what has happened since.
            None if !is_latest => Err(too_late()),
            None => self.renew(&by, is_on_call_now),
        });
        let Err(refusal) = outcome else { return Verdict::Accepted };
        self.emit(Event::CommandRefused { by, decision: command, refusal: refusal.clone() });
        self.explain(press, &refusal);
        Verdict::Refused { refusal }
    }

    /// Each person is told each reason once for a button, however often they press it.
    fn explain(&mut self, press: &Press, refusal: &Refusal) {
        let who = self.pressable().map(|response| match response.stage {
            Stage::Open => text!("Who can approve: {}.", response.request.approvers_in_words()),
            _ => "Whoever is on call for the Incident can request it again, from the card.".into(),
        });
        let post = Post {
            headline: text!("That press did not count: {refusal}."),
            lines: who.into_iter().collect(),
            mentions: vec![press.user.clone()],
            ..Post::default()
        };
        let gist = Digest::of(&(press, refusal));
        self.post(&format!("refused-{}", gist.short(12)), "tell the person why their press did not count", post);
    }
}

fn too_late() -> Refusal {
    wrong_state("things have moved on since that message; see the card")
}
