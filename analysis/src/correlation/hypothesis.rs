//! One possible cause, as a rule puts it forward.

use sentinel_domain::{
    EvidenceId, Redacted, ServiceName, Time,
    conclusion::{CauseKind, Cited, Subject},
    evidence::Source,
    finding::Proof,
};

use super::links::Link;
use crate::{
    advice::advice,
    facts::{Fact, Profile},
};

#[derive(Debug, Clone)]
pub struct Hypothesis<'a> {
    pub subject: Subject,
    pub kind: CauseKind,
    pub proof: Proof,
    /// From 0 to 1. It orders hypotheses that are equally well proved.
    pub strength: f64,
    pub onset: Option<Time>,
    /// The services that suffer from it directly.
    pub services: Vec<&'a ServiceName>,
    /// The sources that could confirm or refute it, so that a gap in one of them matters.
    pub rests_on: Vec<Source>,
    /// The deploy that brought it.
    pub link: Option<Link<'a>>,
    /// The most telling first.
    pub citations: Vec<&'a EvidenceId>,
    pub story: Story,
}

/// The words of a Diagnosis.
#[derive(Debug, Clone, Default)]
pub struct Story {
    pub summary: String,
    pub inferences: Vec<Cited>,
    pub factors: Vec<Cited>,
    pub immediate_step: String,
    pub correction: String,
}

impl Story {
    /// Adds a sentence to the summary.
    pub fn go_on(&mut self, sentence: &str) {
        self.summary = format!("{}. {sentence}", self.summary.trim_end_matches('.'));
    }
}

impl<'a> Hypothesis<'a> {
    /// A fault at full strength, with no onset and no service that suffers yet.
    pub fn about(subject: Subject, kind: CauseKind, proof: Proof, rests_on: &[Source]) -> Self {
        Self {
            subject,
            kind,
            proof,
            strength: 1.0,
            onset: None,
            services: Vec::new(),
            rests_on: rests_on.to_vec(),
            link: None,
            citations: Vec::new(),
            story: Story::default(),
        }
    }

    /// A fault within a service, as strong and as old as its symptom.
    pub fn within(profile: &Profile<'a>, kind: CauseKind, proof: Proof, rests_on: &[Source]) -> Self {
        Self {
            strength: profile.symptom().map_or(0.0, |symptom| profile.strength(&symptom)),
            onset: profile.onset(),
            services: vec![profile.service],
            ..Self::about(Subject::Service(profile.service.clone()), kind, proof, rests_on)
        }
    }

    pub fn service(&self) -> Option<&ServiceName> {
        match &self.subject {
            Subject::Service(service) => Some(service),
            Subject::Node(_) | Subject::Namespace(_) | Subject::Dataset(_) => None,
        }
    }

    pub fn cite(&mut self, ids: impl IntoIterator<Item = &'a EvidenceId>) {
        for id in ids {
            if !self.citations.contains(&id) {
                self.citations.push(id);
            }
        }
    }

    /// Records a step of the reasoning, and cites what it rests on.
    pub fn infer(&mut self, summary: String, ids: impl IntoIterator<Item = &'a EvidenceId> + Clone) {
        self.story.inferences.push(cited(summary, ids.clone()));
        self.cite(ids);
    }

    pub fn blame(&mut self, link: Link<'a>) {
        self.infer(link.reason.clone(), link.citations.clone());
        self.link = Some(link);
    }

    /// Tells it with the usual advice for its kind.
    pub fn sum_up(self, summary: String) -> Self {
        let advice = advice(self.kind, &self.subject);
        self.tell(summary, advice.fix, advice.prevention)
    }

    pub fn tell(mut self, summary: String, immediate_step: String, correction: String) -> Self {
        self.story = Story { summary, immediate_step, correction, ..self.story };
        self
    }
}

pub fn cited<'a>(summary: String, ids: impl IntoIterator<Item = &'a EvidenceId>) -> Cited {
    Cited { summary: Redacted::new(summary), citations: owned(ids) }
}

/// The ids in order, each once.
pub fn owned<'a>(ids: impl IntoIterator<Item = &'a EvidenceId>) -> Vec<EvidenceId> {
    let mut seen = std::collections::BTreeSet::new();
    ids.into_iter().filter(|id| seen.insert(*id)).cloned().collect()
}

pub fn id<F>(fact: Option<Fact<'_, F>>) -> Option<&EvidenceId> {
    fact.map(|fact| fact.id)
}
