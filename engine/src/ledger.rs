//! One context's tool calls, and what they found.

use std::{collections::HashMap, mem, sync::Arc};

use sentinel_domain::{
    CallId, ContextId, Digest, EvidenceId, Failure, FailureKind, Redacted, Time,
    context::Assessment,
    event::Event,
    evidence::{Evidence, EvidenceGap, GapReason, Source},
    finding::{FindingType, found},
    model::Opinion,
    text,
    tool::{FailedCall, Outcome, Scope, ToolCall, ToolResult},
};

use crate::{Effect, counsel::Counsel};

/// What one collection has found, and what it could not see.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Findings {
    pub evidence: Vec<Evidence>,
    pub gaps: Vec<EvidenceGap>,
    pub failed_calls: Vec<FailedCall>,
    /// They are only ever shown.
    pub opinions: Vec<Opinion>,
}

/// How much [`Findings`] held at some moment. After Triage they only grow.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Extent {
    evidence: usize,
    gaps: usize,
    failed_calls: usize,
}

impl Findings {
    pub fn extent(&self) -> Extent {
        Extent { evidence: self.evidence.len(), gaps: self.gaps.len(), failed_calls: self.failed_calls.len() }
    }

    pub fn all<'a, F: FindingType + 'a>(&'a self) -> impl Iterator<Item = &'a F> {
        found(&self.evidence).map(|(_, finding)| finding)
    }

    /// The first Finding of a type that one call made.
    pub fn of<'a, F: FindingType + 'a>(&'a self, answer: &Answer) -> Option<(&'a Evidence, &'a F)> {
        found(self.evidence.iter().filter(|evidence| answer.evidence.contains(&evidence.id))).next()
    }

    /// The Evidence that a model cites, or why its citations do not hold.
    pub fn cited(&self, citations: &[EvidenceId]) -> Result<Vec<&Evidence>, Redacted> {
        if citations.is_empty() {
            return Err("it cites no Evidence".into());
        }
        let find = |id: &EvidenceId| {
            self.evidence.iter().find(|it| it.id == *id).ok_or_else(|| text!("there is no Evidence {id}"))
        };
        citations.iter().map(find).collect()
    }

    pub fn lacks(&self, source: Source) -> bool {
        self.gaps.iter().any(|gap| gap.source == source && gap.reason == GapReason::NotConfigured)
    }

    fn add(&mut self, evidence: &[Evidence], gaps: &[EvidenceGap]) {
        for item in evidence {
            match self.evidence.iter_mut().find(|held| held.id == item.id) {
                None => self.evidence.push(item.clone()),
                // Two sources can show the same thing. Which of them is named must not depend on which was quicker.
                Some(held) if held.source < item.source => held.clone_from(item),
                Some(_) => {}
            }
        }
        for gap in gaps {
            let repeats = gap.reason == GapReason::NotConfigured && self.lacks(gap.source);
            let covers = |held: &EvidenceGap| {
                held.service.is_none()
                    && (held.source, held.reason, &held.detail) == (gap.source, gap.reason, &gap.detail)
            };
            // What our permissions hide is hidden from every question, so it is said once.
            let is_known = gap.reason == GapReason::Failed(FailureKind::Authorization) && self.gaps.iter().any(covers);
            if !repeats && !is_known && !self.gaps.contains(gap) {
                self.gaps.push(gap.clone());
            }
        }
    }
}

/// How a call ended. The default is that of a call which was not worth making.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Answer {
    pub call_id: Option<CallId>,
    pub evidence: Vec<EvidenceId>,
    pub gaps: Vec<EvidenceGap>,
    pub assessment: Option<Assessment>,
    pub failure: Option<Failure>,
}

#[derive(Debug, Clone, PartialEq)]
struct Pending {
    call: ToolCall,
    /// Made for an earlier collection. Its result is audited, but is no Evidence for this one.
    stale: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Ledger {
    pub context_id: ContextId,
    /// The same question is asked once in a step, and afresh in the next.
    pub step: u32,
    pub findings: Findings,
    /// The fingerprints of this collection's calls.
    pub asked: Vec<Digest>,
    pub counsel: Counsel,
    pending: Vec<Pending>,
    answers: HashMap<CallId, Arc<Answer>>,
}

impl Ledger {
    pub fn new(context_id: ContextId, findings: Findings) -> Self {
        let (asked, counsel, pending, answers) = Default::default();
        Self { context_id, step: 0, findings, asked, counsel, pending, answers }
    }

    pub fn apply_to_counsel(&mut self, event: &Event) {
        self.counsel.apply(event);
        if let Event::ModelOpined(opinion) = event {
            self.findings.opinions.push(opinion.clone());
        }
    }

    pub fn answer(&self, id: &CallId) -> Option<&Arc<Answer>> {
        self.answers.get(id)
    }

    pub fn is_pending(&self, id: &CallId) -> bool {
        self.pending().any(|call| call.call_id == *id)
    }

    pub fn pending(&self) -> impl Iterator<Item = &ToolCall> {
        self.pending.iter().map(|pending| &pending.call)
    }

    pub fn effects(&self, scope: &Scope, at: Time) -> Vec<Effect> {
        // Whatever the Parent may do, a call that a model chose can only read.
        let is_narrowed = |call: &ToolCall| scope.service().is_none() && self.counsel.look_of(&call.call_id).is_some();
        let scope = |call| if is_narrowed(call) { Scope::Observer } else { scope.clone() };
        self.pending().map(|call| Effect::Call { call: call.clone(), scope: scope(call), at }).collect()
    }

    /// Starts afresh, and returns what the last collection found.
    pub fn start_collection(&mut self) -> Findings {
        self.ask_afresh();
        self.asked.clear();
        self.counsel.start_collection();
        mem::take(&mut self.findings)
    }

    /// Forgets what was found since, and what is still on its way.
    pub fn go_back_to(&mut self, Extent { evidence, gaps, failed_calls }: Extent) {
        self.ask_afresh();
        self.findings.evidence.truncate(evidence);
        self.findings.gaps.truncate(gaps);
        self.findings.failed_calls.truncate(failed_calls);
    }

    fn ask_afresh(&mut self) {
        self.step += 1;
        self.pending.iter_mut().for_each(|pending| pending.stale = true);
    }

    /// Forgets what one call found.
    pub fn supersede(&mut self, id: &CallId) {
        let Some(answer) = self.answers.get(id) else { return };
        self.findings.evidence.retain(|evidence| evidence.provenance.call_id != *id);
        self.findings.gaps.retain(|gap| !answer.gaps.contains(gap));
    }

    pub fn called(&mut self, call: &ToolCall) {
        self.asked.push(call.request.fingerprint());
        self.pending.push(Pending { call: call.clone(), stale: false });
    }

    /// Records a result, and returns it if it counts for the present collection.
    pub fn finished(&mut self, result: &ToolResult) -> Option<Arc<Answer>> {
        let at = self.pending.iter().position(|pending| pending.call.call_id == result.call_id)?;
        let counts = !self.pending.remove(at).stale;
        let mut discarded = Findings::default();
        let findings = if counts { &mut self.findings } else { &mut discarded };

        let mut answer =
            Answer { call_id: Some(result.call_id.clone()), gaps: result.gaps.clone(), ..Answer::default() };
        // A model's look that finds nothing leaves no gap, or it could lower confidence by asking for what is not there.
        let look = self.counsel.look_of(&result.call_id).cloned();
        let is_news = |found: &Evidence| findings.evidence.iter().all(|held| held.id != found.id);
        let is_fruitful = matches!(&result.outcome, Outcome::Succeeded { evidence } if evidence.iter().any(is_news));
        if look.is_none() || is_fruitful {
            findings.add(&[], &result.gaps);
            look.into_iter().for_each(|look| self.counsel.bore_fruit(look));
        }
        match &result.outcome {
            Outcome::Succeeded { evidence } => {
                findings.add(evidence, &[]);
                answer.evidence = evidence.iter().map(|evidence| evidence.id.clone()).collect();
            }
            Outcome::Reported { report } => {
                findings.add(&report.evidence, &report.gaps);
                findings.failed_calls.extend_from_slice(&report.failed_calls);
                // A second look that found nothing new leaves the first one's reading as it was.
                let has_news = report.consulted.is_none() || !report.evidence.is_empty();
                answer.assessment = has_news.then(|| report.assessment.clone());
                if let Some(consulted) = &report.consulted {
                    findings.opinions.extend_from_slice(&consulted.opinions);
                    self.counsel.add_spend(consulted.spend);
                    consulted.fruitful.iter().for_each(|look| self.counsel.bore_fruit(look.clone()));
                }
            }
            Outcome::Failed { failure } => {
                findings.failed_calls.push(FailedCall {
                    call_id: result.call_id.clone(),
                    context_id: self.context_id.clone(),
                    tool: result.tool.clone(),
                    failure: failure.kind,
                    message: failure.message.clone(),
                });
                answer.failure = Some(failure.clone());
            }
        }
        let answer = Arc::new(answer);
        self.answers.insert(result.call_id.clone(), Arc::clone(&answer));
        counts.then_some(answer)
    }
}
