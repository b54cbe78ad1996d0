//! Button presses. The chat system has proved who pressed; only those found for an approver count.

use sentinel_domain::{
    Digest, RequestId,
    approval::{ApprovalCommand, Decision, Principal, Refusal},
    command::Verdict,
    digest::to_json,
    event::Event,
    message::{Button, Press},
    text,
};

use super::{Stage, Turn, messages::Post};

impl Turn<'_> {
    pub(super) fn take_press(&mut self, press: &Press) -> Verdict {
        let approver = self.state.chat_approvers.iter().find(|it| it.chat_user == press.user).map(|it| it.user.clone());
        let by = Principal::Person { name: format!("Slack user {}", press.user).into(), approver: approver.clone() };
        let decision = match press.button {
            Button::Approve => Some(Decision::Approve),
            Button::Reject => Some(Decision::Reject),
            Button::Renew => None,
        };
        let command = (approver.clone().zip(decision)).map(|(approver_id, decision)| ApprovalCommand {
            request_id: press.request_id.clone(),
            approver_id,
            decision,
        });
        let outcome = match &command {
            _ if approver.is_none() => Err(Refusal::NotAnApprover),
            Some(command) => self.take_decision(command, &by),
            None => self.renew_from(&press.request_id, &by),
        };
        let Err(refusal) = outcome else { return Verdict::Accepted };
        self.emit(Event::CommandRefused { by, decision: command, refusal: refusal.clone() });
        self.explain(press, &refusal);
        Verdict::Refused { refusal }
    }

    /// An old message keeps its button, which must not undo what has happened since.
    fn renew_from(&mut self, request_id: &RequestId, by: &Principal) -> Result<(), Refusal> {
        if self.state.response.as_ref().is_none_or(|response| response.request.id != *request_id) {
            return Err(Refusal::WrongState {
                detail: "that request has been asked again already; see the card".into(),
            });
        }
        self.renew(by)
    }

    /// Each person is told each reason once for a request, however often they press.
    fn explain(&mut self, press: &Press, refusal: &Refusal) {
        let response = self.state.response.as_ref();
        let pending = response.filter(|it| it.stage == Stage::Open || (it.has_lapsed() && !self.state.resolved));
        let who = pending.map(|response| {
            let approvers = response.request.approvers_in_words();
            match response.stage {
                Stage::Open => text!("Who can approve: {approvers}."),
                _ => text!("Who can request it again, from the card, and then approve: {approvers}."),
            }
        });
        let post = Post {
            headline: text!("That press did not count: {refusal}."),
            lines: who.into_iter().collect(),
            mentions: vec![press.user.clone()],
            ..Post::default()
        };
        let gist = Digest::of(&(&press.user, &press.request_id, &to_json(refusal)["reason"]));
        self.post(&format!("refused-{}", gist.short(12)), "tell the person why their press did not count", post);
    }
}
