//! The Parent's dealings with a model, once the planned collection is over.

use std::sync::Arc;

use sentinel_domain::{
    Time,
    conclusion::{Conclusion, Confidence, Role, Subject},
    context::Mission,
    event::Event,
    model::{Allowance, Asking, Reply, Stop},
    tool::inputs::SpawnServiceInvestigator,
};

use super::{Investigation, Turn};
use crate::{
    Effect, ModelPolicy, Policy,
    counsel::{Briefing, Outlook, reading_of},
};

const MOST_INVESTIGATORS: usize = 3;

impl Turn<'_> {
    /// Gives `Some` once Correlation may begin.
    pub(super) fn consult(&mut self) -> Option<()> {
        if self.state.ledger.counsel.current.is_none() {
            let Some(model) = &self.policy.model else { return Some(()) };
            let conclusion = self.state.conclude();
            if !model.is_wanted_at(conclusion.confidence) {
                return Some(());
            }
            self.begin_loop(model, &conclusion);
        }
        let outlook = self.state.outlook();
        self.see_looks_through(&outlook)?;
        self.consult_investigators(&outlook)?;
        self.deliberate(&outlook, |state| {
            let conclusion = state.conclude();
            (conclusion.confidence, reading_of(&conclusion))
        })
    }

    fn begin_loop(&mut self, model: &ModelPolicy, conclusion: &Conclusion) {
        // A quarter is kept for people's questions.
        let (spent, left) = (self.state.ledger.counsel.spend, |cap: u64, spent| (cap - cap / 4).saturating_sub(spent));
        let allowance = Allowance {
            steps: model.steps,
            tokens: left(model.tokens, spent.tokens()),
            micro_dollars: left(model.micro_dollars, spent.micro_dollars),
            until: self.now + model.time,
        };
        let reports = self.state.collection.reports.iter();
        let mut unsure: Vec<_> =
            reports.filter(|it| it.role != Role::Healthy && it.confidence < Confidence::High).collect();
        let rank = |subject: Subject| conclusion.suspects.iter().position(|it| it.subject == subject);
        unsure.sort_by_key(|it| rank(Subject::Service(it.service.clone())).unwrap_or(usize::MAX));
        unsure.truncate(MOST_INVESTIGATORS.min(self.policy.investigators_at_once.get()));
        let outlook = self.state.outlook();
        let investigators =
            unsure.into_iter().filter(|_| outlook.hindrance.is_none()).map(|it| it.service.clone()).collect();
        self.emit(Event::ModelLoopBegan { allowance, investigators });
        for look in self.state.ledger.counsel.fruitful.clone() {
            self.take_look(&look, &outlook, "a model found Evidence there in an earlier collection");
        }
    }

    /// They share the allowance evenly with the Parent, and leave it half of the time.
    fn consult_investigators(&mut self, outlook: &Outlook) -> Option<()> {
        let current = self.state.ledger.counsel.current.as_ref()?;
        let (whole, services) = (current.allowance, current.investigators.clone());
        let parts = services.len() as u64 + 1;
        let allowance = Allowance {
            steps: whole.steps.div_ceil(2),
            tokens: whole.tokens / parts,
            micro_dollars: whole.micro_dollars / parts,
            until: self.now + (whole.until - self.now) / 2,
        };
        let mut done = true;
        for service in services {
            let reason = format!("code is unsure of {service}: let a model look further");
            let mission = Mission::Service { service };
            let input = |brief| SpawnServiceInvestigator { brief };
            done &= self.spawn_with(Some(allowance), mission, outlook.onset, reason, input).is_some();
        }
        done.then_some(())
    }

    pub(super) fn take_reply(&mut self, reply: Reply) -> Option<()> {
        match self.state.ledger.counsel.asking(&reply.turn)?.question.clone() {
            Some(question) => self.take_answer(&question, &reply),
            None => self.take_step(reply, &self.state.outlook()),
        }
    }
}

impl Investigation {
    fn outlook(&self) -> Outlook {
        let (window, onset) = (self.collection.window, self.collection.onset());
        // In a storm, a loop would hold a place for which an Incident that code can answer is waiting.
        let hindrance = self.is_moot().then_some(Stop::Moot).or(self.collection.is_storm.then_some(Stop::Storm));
        Outlook { alert: self.alert.clone(), window, onset, own: None, made_elsewhere: Vec::new(), hindrance }
    }

    pub(super) fn briefing<'a>(
        &'a self,
        policy: &'a Policy,
        question: Option<&sentinel_domain::Name>,
    ) -> Option<Briefing<'a>> {
        let question = question.and_then(|id| self.exchanges.iter().find(|it| it.question.id == *id));
        Some(Briefing {
            policy,
            model: policy.model.as_ref()?,
            alert: &self.alert,
            ledger: &self.ledger,
            findings: if question.is_some() { self.on_show().1 } else { &self.ledger.findings },
            own: None,
            question: question.map(|it| &it.question.question),
        })
    }

    pub(super) fn thoughts(&self, now: Time, policy: &Policy) -> Vec<Effect> {
        let counsel = &self.ledger.counsel;
        let thought = |asking: &Asking| {
            let prompt = Arc::new(self.briefing(policy, asking.question.as_ref())?.recall(asking));
            let until = match asking.question {
                Some(_) => now + super::questions::ANSWER_WITHIN,
                None => counsel.current.as_ref()?.allowance.until,
            };
            Some(Effect::Think { turn: asking.turn.clone(), prompt, until })
        };
        counsel.under_way.iter().filter_map(thought).collect()
    }
}
