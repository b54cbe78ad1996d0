//! One step of the loop: ask the model, and judge what it wants.

use std::collections::BTreeSet;

use sentinel_domain::{
    CallId, Digest, EvidenceId, Name, Redacted, ServiceName, Time, Window,
    conclusion::{Confidence, Subject},
    event::Event,
    evidence::Evidence,
    finding::Finding,
    model::{Asking, Hypothesis, Opinion, Reply, Stop, Wish},
    text,
    trigger::Alert,
};

use super::{Briefing, Instructions};
use crate::{
    plan::{Inquiry, follow_leads},
    turn::{State, Turn},
};

pub(crate) const MOST_LOOKS_AT_ONCE: usize = 4;

/// What a loop is about.
pub(crate) struct Outlook {
    pub alert: Alert,
    pub window: Window,
    pub onset: Option<Time>,
    /// The one service that the context may read, if it is bound to one.
    pub own: Option<ServiceName>,
    pub made_elsewhere: Vec<Digest>,
    /// Why no further step is worth its cost.
    pub hindrance: Option<Stop>,
}

impl<S: State> Turn<'_, S> {
    /// Drives the loop that has begun, and gives `Some` once it is over. `read` gives code's confidence, its
    /// conclusion in words, and what that rests on.
    pub(crate) fn deliberate(
        &mut self,
        outlook: &Outlook,
        read: impl FnOnce(&S) -> (Confidence, (Redacted, Vec<EvidenceId>)),
    ) -> Option<()> {
        self.see_looks_through(outlook)?;
        let (policy, ledger) = (self.policy, self.state.ledger());
        let current = ledger.counsel.current.as_ref()?;
        if current.stop.is_some() {
            return Some(());
        }
        if ledger.counsel.under_way.iter().any(|it| it.question.is_none()) {
            return None;
        }
        let (Some(model), None) = (&policy.model, outlook.hindrance) else {
            self.emit(Event::ModelLoopEnded { stop: outlook.hindrance.unwrap_or(Stop::Unavailable) });
            return Some(());
        };
        let ((confidence, (reading, first)), allowance) = (read(&self.state), current.allowance);
        let (alert, findings, own) = (&outlook.alert, &ledger.findings, outlook.own.as_ref());
        let briefing = Briefing { policy, model, alert, ledger, findings, own, question: None };
        let (prompt, shown) = briefing.compose(&reading, &first);
        let stop = (!model.is_wanted_at(confidence)).then_some(Stop::CauseShown);
        let ends_at = self.now + current.pace;
        match stop.or_else(|| model.stop_before(&prompt, &allowance, current.steps, current.spend, ends_at)) {
            Some(stop) => self.emit(Event::ModelLoopEnded { stop }),
            None => self.ask_model(&model.for_inquiry, None, reading, shown),
        }
        self.state.ledger().counsel.current.as_ref()?.stop.map(drop)
    }

    /// Waits for the model's calls, and follows the leads in what they found as it would any others.
    pub(crate) fn see_looks_through(&mut self, outlook: &Outlook) -> Option<()> {
        let ledger = self.state.ledger();
        let mut services = BTreeSet::new();
        for (_, call_id) in ledger.counsel.current.iter().flat_map(|it| it.looks()) {
            let found = &ledger.answer(call_id)?.evidence;
            let is_a_lead = |it: &&Evidence| {
                matches!(it.finding, Finding::ChangeMade(_) | Finding::SlowStatement(_) | Finding::SlowOperation(_))
                    && it.provenance.call_id == *call_id
                    && found.contains(&it.id)
            };
            services.extend(ledger.findings.evidence.iter().filter(is_a_lead).map(|it| it.service.clone()));
        }
        let Outlook { alert, window, onset, made_elsewhere, .. } = outlook;
        let mut done = true;
        for service in services.iter().take(self.policy.investigators_in_all) {
            done &= follow_leads(self, &Inquiry { service, alert, window: *window, onset: *onset, made_elsewhere });
        }
        done.then_some(())
    }

    pub(crate) fn ask_model(
        &mut self,
        with: &Instructions,
        question: Option<Name>,
        reading: Redacted,
        shown: Vec<EvidenceId>,
    ) {
        let ledger = self.state.ledger();
        let turn = CallId::new(format!("turn-{}-{}", ledger.context_id, ledger.counsel.turns + 1));
        self.emit(Event::ModelAsked(Asking { turn, prompt: with.version.clone(), question, reading, shown }));
    }

    pub(crate) fn hear(&mut self, turn: CallId, text: Redacted) {
        if self.state.ledger().counsel.asking(&turn).is_some() {
            self.emit(Event::ModelSpoke { turn, text });
        }
    }

    /// Takes the reply to a step, unless it is a second copy.
    pub(crate) fn take_step(&mut self, reply: Reply, outlook: &Outlook) -> Option<()> {
        let counsel = &self.state.ledger().counsel;
        counsel.asking(&reply.turn)?;
        let current = counsel.current.as_ref()?;
        let (mut made, is_late) = (current.wishes.clone(), self.now >= current.allowance.until);
        self.emit(Event::ModelReplied(reply.clone()));
        let mut stop = match reply.author() {
            None => Some(if is_late { Stop::Time } else { Stop::Unavailable }),
            Some(_) => reply.wishes.is_empty().then_some(Stop::AskedNothing),
        };
        let mut looks = 0..MOST_LOOKS_AT_ONCE;
        for wish in &reply.wishes {
            let digest = Digest::of(wish);
            let objection = match wish {
                _ if made.contains(&digest) => {
                    stop = stop.or(Some(Stop::Repeated));
                    Some("it has made this call before".into())
                }
                Wish::Look(_) if looks.next().is_none() => Some(text!("a reply may take {MOST_LOOKS_AT_ONCE} looks")),
                Wish::Look(look) => {
                    self.take_look(look, outlook, "the model asked for it");
                    None
                }
                Wish::Hypothesis(hypothesis) => self.flaw_in(hypothesis, outlook).or_else(|| {
                    let (model, context_id) = (reply.author()?.clone(), self.state.ledger().context_id.clone());
                    self.emit(Event::ModelOpined(Opinion { model, context_id, hypothesis: hypothesis.clone() }));
                    stop = stop.or(Some(Stop::GaveOpinion));
                    None
                }),
                Wish::Answer(_) => Some("nobody asked a question".into()),
                Wish::Unusable { why, .. } => Some(why.clone()),
            };
            made.push(digest);
            objection.into_iter().for_each(|why| self.overrule(&reply, wish, why));
        }
        self.emit(Event::ModelLoopEnded { stop: stop? });
        Some(())
    }

    pub(crate) fn overrule(&mut self, reply: &Reply, wish: &Wish, why: Redacted) {
        self.emit(Event::ModelOverruled { turn: reply.turn.clone(), call: wish.in_words(), why });
    }

    fn flaw_in(&self, Hypothesis { subject, citations, .. }: &Hypothesis, outlook: &Outlook) -> Option<Redacted> {
        if let Some(own) = outlook.own.as_ref().filter(|own| own.as_str() != subject.as_str()) {
            return Some(text!("the Service Investigator of {own} may blame nothing else"));
        }
        let concerns = |it: &&Evidence| match &it.finding {
            _ if it.source.is_lore()
                || matches!(it.finding, Finding::MessagePosted(_) | Finding::MessageRecorded(_)) =>
            {
                false
            }
            Finding::UnhealthyWorkload(found)
                if let Subject::Node(name) | Subject::Namespace(name) = &found.subject =>
            {
                name == subject
            }
            Finding::WaitsOnCallee(wait) if wait.callee.as_str() == subject.as_str() => true,
            finding => finding.service().is_some_and(|it| it.as_str() == subject.as_str()),
        };
        match self.findings().cited(citations) {
            Err(flaw) => Some(flaw),
            Ok(cited) => (!cited.iter().any(concerns)).then(|| text!("none of its citations is about {subject} now")),
        }
    }
}
