//! Follow-up questions. They read no source, so they cannot disturb a Diagnosis or an open request.

use chrono::TimeDelta;
use sentinel_analysis::matching;
use sentinel_domain::{
    EvidenceId, Name, Redacted,
    approval::Refusal,
    event::Event,
    evidence::Evidence,
    message::Section,
    model::{Reply, Wish},
    post_mortem::Fact,
    question::{Answer, Question},
    text,
};

use super::{Investigation, Turn, commands::wrong_state, messages::Post};
use crate::counsel::reading_of;

const MOST_QUESTIONS: usize = 100;
const MOST_CITED: usize = 8;
/// Someone is waiting. After this the matching Evidence is the answer.
pub(super) const ANSWER_WITHIN: TimeDelta = TimeDelta::seconds(40);

impl Turn<'_> {
    pub(super) fn take_question(&mut self, question: Question) -> Result<(), Refusal> {
        if question.question.is_empty() {
            return Err(Refusal::Malformed { detail: "there is no question in it".into() });
        }
        if self.state.exchanges.len() >= MOST_QUESTIONS {
            return Err(wrong_state(format!("an Investigation takes {MOST_QUESTIONS} questions")));
        }
        self.emit(Event::QuestionAsked(question));
        Ok(())
    }

    /// One at a time, the oldest first.
    pub(super) fn keep_questions(&mut self) -> Option<()> {
        let Question { id, question, .. } =
            self.state.exchanges.iter().find(|it| it.answer.is_none())?.question.clone();
        let (state, policy) = (&self.state, self.policy);
        if let Some((model, briefing)) = policy.model.as_ref().zip(state.briefing(policy, Some(&id))) {
            if state.ledger.counsel.under_way.iter().any(|it| it.question.as_ref() == Some(&id)) {
                return None;
            }
            let (reading, grounds) = state.reading().unwrap_or_else(|| ("Nothing yet.".into(), Vec::new()));
            let (prompt, shown) =
                briefing.compose(&reading, &[state.matching_answer(&question).citations, grounds].concat());
            let cap = model.cap_broken_by(&prompt, state.ledger.counsel.committed(), model.tokens, model.micro_dollars);
            if cap.is_none() && !shown.is_empty() {
                self.ask_model(&model.for_questions, Some(id), reading, shown);
                return Some(());
            }
        }
        self.answer(&id, None)
    }

    pub(super) fn take_answer(&mut self, id: &Name, reply: &Reply) -> Option<()> {
        self.emit(Event::ModelReplied(reply.clone()));
        let mut answer = None;
        for wish in &reply.wishes {
            let taken = match wish {
                Wish::Answer(_) if answer.is_some() => Err("it has answered already".into()),
                Wish::Answer(it) => (self.state.on_show().1.cited(&it.citations))
                    .map(|cited| Answer { model: reply.author().cloned(), ..citing(it.summary.clone(), cited) }),
                Wish::Unusable { why, .. } => Err(why.clone()),
                Wish::Look(_) | Wish::Hypothesis(_) => {
                    Err("a question is answered from the Evidence that is there".into())
                }
            };
            match taken {
                Ok(taken) => answer = Some(taken),
                Err(why) => self.overrule(reply, wish, why),
            }
        }
        self.answer(id, answer)
    }

    fn answer(&mut self, id: &Name, by_model: Option<Answer>) -> Option<()> {
        let question =
            self.state.exchanges.iter().find(|it| it.question.id == *id && it.answer.is_none())?.question.clone();
        let answer = by_model.unwrap_or_else(|| self.state.matching_answer(&question.question));
        self.emit(Event::QuestionAnswered { id: id.clone(), answer: answer.clone() });
        let lines = answer.evidence.iter().map(|it| text!("{} ({}, {})", it.claim, it.source, it.evidence));
        let post = Post {
            headline: text!("You asked: {}", question.question),
            lines: vec![answer.in_words().into()],
            sections: vec![Section::plain(lines)],
            mentions: vec![question.in_chat?],
        };
        self.post(&format!("answer-{id}"), "answer a question in the thread", post);
        Some(())
    }
}

impl Investigation {
    /// What is known of the cause, with a person's word ahead of ours.
    fn reading(&self) -> Option<(Redacted, Vec<EvidenceId>)> {
        let (own, grounds) = reading_of(self.on_show().0.conclusion.as_ref()?);
        let review = self.review.as_ref().filter(|it| !it.is_right);
        Some((review.map_or_else(|| own.clone(), |it| text!("{it} SENTINEL's own answer: {own}")), grounds))
    }

    fn matching_answer(&self, question: &str) -> Answer {
        let (findings, (reading, grounds)) = (self.on_show().1, self.reading().unzip());
        let grounds = grounds.unwrap_or_default();
        let mut matching = matching::evidence_for(question, &findings.evidence, &grounds);
        if let Some(reading) = reading.filter(|_| matching::asks_why(question)) {
            let grounds = grounds.iter().filter_map(|id| findings.evidence.iter().find(|it| it.id == *id));
            let mut cited: Vec<_> = grounds.take(MOST_CITED / 2).collect();
            matching.retain(|it| !cited.contains(it));
            cited.extend(matching.into_iter().take(MOST_CITED / 2));
            return citing(reading, cited);
        }
        let summary = match matching.is_empty() {
            true => "No Evidence matches the question. Name a service, a signal or a source, such as its logs.",
            false => "This Evidence matches the question, the closest first.",
        };
        citing(summary.into(), matching)
    }
}

fn citing(summary: Redacted, cited: Vec<&Evidence>) -> Answer {
    let citations = cited.iter().map(|it| it.id.clone()).collect();
    Answer { summary, citations, evidence: cited.into_iter().map(Fact::of).collect(), model: None }
}
