//! Commands from outside. Each gets a verdict, and each refusal of a person's command is audited.

use sentinel_domain::{
    Redacted, Time,
    approval::{Principal, Refusal},
    command::{Command, Verdict},
    event::Event,
    lifecycle::{Phase, Status, TimerKind},
    question::Question,
    text,
    trigger::IncidentChange,
};

use super::{Turn, messages::Post};

impl Turn<'_> {
    pub(super) fn obey(&mut self, command: Command) -> Verdict {
        let (sender, decision) = match &command {
            Command::Pressed(press) if self.state.finished != Some(Status::Failed) => return self.take_press(press),
            Command::Decide { by, command } => (Some(by.clone()), Some(command.clone())),
            Command::MalformedDecision { by, .. }
            | Command::Promote { by, .. }
            | Command::CollectAgain { by }
            | Command::Renew { by }
            | Command::RenewOnCall { by }
            | Command::AcceptActionItem { by, .. }
            | Command::CompleteActionItem { by, .. }
            | Command::Ask(Question { by, .. })
            | Command::Rate { by, .. } => (Some(by.clone()), None),
            Command::IncidentChanged { .. }
            | Command::IncidentRaised { .. }
            | Command::AlertCleared
            | Command::WorkloadReleased(_)
            | Command::Pressed(_)
            | Command::RequestOpened(_)
            | Command::IncidentLinked
            | Command::LeadTaken
            | Command::ModeSwitched => (None, None),
        };
        let in_chat = match &command {
            Command::Ask(Question { in_chat, .. }) | Command::Rate { in_chat, .. } => in_chat.clone(),
            _ => None,
        };
        let Err(refusal) = self.carry_out(command) else { return Verdict::Accepted };
        if let Some(user) = in_chat.filter(|_| self.state.failure.is_none()) {
            let topic = format!("refused-{user}-{}", self.now.timestamp_millis());
            let post =
                Post { headline: text!("That was not taken: {refusal}."), mentions: vec![user], ..Post::default() };
            self.post(&topic, "tell someone that what they said was refused", post);
        }
        if let Some(by) = sender {
            self.emit(Event::CommandRefused { by, decision, refusal: refusal.clone() });
        }
        Verdict::Refused { refusal }
    }

    fn carry_out(&mut self, command: Command) -> Result<(), Refusal> {
        if self.state.finished == Some(Status::Failed) {
            return Err(wrong_state("this Investigation has failed"));
        }
        match command {
            Command::IncidentChanged { change, at } => self.follow_incident(change, at),
            Command::IncidentRaised { incident, alert } => self.promote(None, Some(incident), Some(alert))?,
            Command::AlertCleared => self.emit(Event::AlertCleared),
            Command::Promote { by: Principal::Operator, .. } => return Err(Refusal::NeedsPerson),
            Command::Promote { by, incident } => self.promote(Some(by), incident, None)?,
            Command::Decide { by, command } => self.take_decision(&command, &by)?,
            Command::MalformedDecision { detail, .. } => return Err(Refusal::Malformed { detail }),
            Command::CollectAgain { by } => self.collect_again(&by)?,
            Command::Renew { by } => self.renew(&by, false)?,
            Command::RenewOnCall { by } => self.renew(&by, true)?,
            Command::AcceptActionItem { by, item, owner } => self.accept_action_item(by, item, owner)?,
            Command::CompleteActionItem { by, item } => self.complete_action_item(by, item)?,
            Command::Ask(question) => self.take_question(question)?,
            Command::Rate { by, rating, .. } => self.rate(by, rating)?,
            Command::WorkloadReleased(release) => self.workload_released(release),
            Command::RequestOpened(request) => self.awaited_request_opened(request),
            Command::IncidentLinked => self.incident_linked(),
            Command::LeadTaken => self.lead_taken(),
            // A press was taken above, and every decision looks the mode up for itself.
            Command::Pressed(_) | Command::ModeSwitched => {}
        }
        Ok(())
    }

    fn follow_incident(&mut self, change: IncidentChange, occurred_at: Time) {
        let changes_state = matches!(change, IncidentChange::Resolved | IncidentChange::Reopened);
        if changes_state && self.state.incident_changed_at.is_some_and(|latest| occurred_at < latest) {
            return;
        }
        let is_over = self.state.finished.is_some() || self.state.phase == Phase::PostMortem;
        self.emit(Event::IncidentChanged { change, occurred_at });
        if change == IncidentChange::Reopened && is_over {
            self.start_collection("the Incident was reopened");
        }
    }

    fn collect_again(&mut self, by: &Principal) -> Result<(), Refusal> {
        let between_collections = self.state.timer.is_some_and(|timer| timer.kind == TimerKind::CollectAgain);
        if self.state.finished.is_none() && !between_collections {
            return Err(wrong_state(match self.state.status() {
                Status::WaitingForApproval => "an Approval Request is open; decide it first",
                _ => "the Investigation is still running",
            }));
        }
        self.start_collection(format!("{by} asked for it"));
        Ok(())
    }
}

pub(super) fn wrong_state(detail: impl AsRef<str>) -> Refusal {
    Refusal::WrongState { detail: Redacted::new(detail) }
}
