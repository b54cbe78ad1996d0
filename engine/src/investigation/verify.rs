//! After the patch: did the rollout finish, and did it help?

use sentinel_domain::{
    Metric, ServiceName, Time, Window,
    conclusion::Cited,
    event::Event,
    finding::{MetricAnomaly, Progress, Recovery, RollbackReceipt, WorkloadState, found},
    lifecycle::TimerKind,
    metric::Meaning,
    remediation::{
        Intent,
        RemediationOutcome::{self, *},
    },
    text,
    tool::inputs::VerifyRecovery,
};

use super::{
    Response, Turn,
    remediate::{backoff, inspection},
};

/// With the backoff, a little over the ten minutes of a Deployment's default progress deadline.
pub(super) const MOST_ROLLOUT_CHECKS: u32 = 48;

/// How often to look for data that is newer than the rollout.
const MOST_VERIFICATIONS: u32 = 3;

const MOST_SIGNALS: usize = 3;

/// A change to the blamed workload whose rollout has finished.
pub(super) struct Remedy<'a> {
    /// Differs for each try, so that each reads afresh.
    pub key: String,
    /// What was done, as the start of a sentence.
    pub done: String,
    pub service: &'a ServiceName,
    pub began_at: Time,
    pub settled_at: Time,
    /// This one included.
    pub tries: u32,
}

pub(super) enum Judgement {
    NoDataYet,
    Reached(RemediationOutcome, Cited),
}

impl Turn<'_> {
    pub(super) fn follow_rollout(&mut self, response: &Response, intent: &Intent) -> Option<()> {
        let answer = self.ask(inspection(&intent.service, &intent.workload), "see whether the rollout has finished")?;
        let state = self.proof::<WorkloadState>(&answer);
        let (outcome, problem) = match state {
            Some(state) if !runs_target(state, intent) => {
                (Inconclusive, "someone changed it again before the rollout finished")
            }
            Some(state) if state.progress == Progress::Complete && state.available_replicas == 0 => {
                (Inconclusive, "it is scaled to nothing, so no pod runs the target")
            }
            Some(state) if state.progress == Progress::Complete => {
                self.emit(Event::RolloutFinished { receipt: Box::new(state.clone()) });
                self.wait(TimerKind::Verify, self.policy.verify_after);
                return Some(());
            }
            Some(state) if state.progress == Progress::Stuck => (NotMitigated, "the rollout is stuck"),
            _ if response.waits < MOST_ROLLOUT_CHECKS => {
                self.wait(TimerKind::CheckRollout, backoff(response.waits));
                return Some(());
            }
            _ => (Inconclusive, "the rollout was not seen to finish"),
        };
        let summary = text!("{} was rolled back, but {problem}.", intent.workload);
        self.end_remediation(response, outcome, summary, answer.evidence.clone());
        Some(())
    }

    pub(super) fn verify(&mut self, response: &Response, intent: &Intent, settled_at: Time) -> Option<()> {
        let answer =
            self.ask(inspection(&intent.service, &intent.workload), "see that it is still our rollback that runs")?;
        if self.findings().of::<WorkloadState>(&answer).is_some_and(|(_, state)| !runs_target(state, intent)) {
            let summary =
                text!("{} was rolled back, but someone changed it again before that was verified.", intent.workload);
            self.end_remediation(response, Inconclusive, summary, answer.evidence.clone());
            return Some(());
        }
        let remedy = Remedy {
            key: format!("step {}", self.state.ledger.step),
            done: format!("{} was rolled back to {}", intent.service, response.request.snapshot.target),
            service: &intent.service,
            began_at: intent.recorded_at,
            settled_at,
            tries: response.waits,
        };
        let Judgement::Reached(outcome, Cited { summary, citations }) = self.judge(&remedy)? else {
            self.wait(TimerKind::Verify, self.policy.verify_after);
            return Some(());
        };
        let evidence = &self.findings().evidence;
        let patched = found::<RollbackReceipt>(evidence).map(|(evidence, _)| evidence);
        let finished =
            found::<WorkloadState>(evidence).filter(|(_, state)| Some(*state) == response.receipt.as_deref());
        let receipts = patched.chain(finished.map(|(evidence, _)| evidence)).map(|evidence| evidence.id.clone());
        self.end_remediation(response, outcome, summary, receipts.chain(citations).collect());
        Some(())
    }

    /// Whether a remedy helped, whoever made it. The first signal decides, and no data is never taken for recovery.
    pub(super) fn judge(&mut self, remedy: &Remedy<'_>) -> Option<Judgement> {
        let Remedy { key, done, began_at: mitigated_at, settled_at, .. } = remedy;
        let window = Window::new(self.state.collection.window.start, self.source_time());
        let mut answers = Vec::new();
        for (service, metric, onset) in self.signals(remedy.service) {
            let (key, reason) =
                (format!("{key} {service} {metric}"), format!("see whether {service} {metric} came back"));
            let input =
                VerifyRecovery { service, metric, window, onset, mitigated_at: *mitigated_at, settled_at: *settled_at };
            answers.push(self.ask_once(&key, reason, |_| input));
        }
        let answers: Vec<_> = answers.into_iter().collect::<Option<_>>()?;

        let (outcome, summary) = match answers.first().and_then(|answer| self.proof::<Recovery>(answer)) {
            Some(recovery) if recovery.recovered => (Mitigated, text!("{done}, and it helped: {recovery}.")),
            Some(recovery) => (NotMitigated, text!("{done}, but it did not help: {recovery}.")),
            None if answers.is_empty() => {
                (Inconclusive, text!("{done}, but no metric showed the fault, so none can show its end."))
            }
            None if remedy.tries < MOST_VERIFICATIONS => return Some(Judgement::NoDataYet),
            None => (Inconclusive, text!("{done}, but there is no live data from after the rollout.")),
        };
        let citations = answers.iter().flat_map(|answer| answer.evidence.clone()).collect();
        Some(Judgement::Reached(outcome, Cited { summary, citations }))
    }

    /// The signals that showed the fault, each with its onset: the one that alerted, then other symptoms where it
    /// alerted, then the suspect's own.
    fn signals(&self, suspect: &ServiceName) -> Vec<(ServiceName, Metric, Time)> {
        let alert = &self.state.alert;
        let alerted = |anomaly: &MetricAnomaly| alert.service.as_ref() == Some(&anomaly.service);
        let mut anomalies: Vec<_> =
            self.findings().all::<MetricAnomaly>().filter(|it| alerted(it) || it.service == *suspect).collect();
        anomalies.sort_by_key(|anomaly| {
            let is_the_signal = alerted(anomaly) && alert.signal.as_ref() == Some(&anomaly.metric);
            let is_symptom = matches!(anomaly.metric.meaning(), Meaning::Latency | Meaning::Errors);
            let rank = (!is_the_signal, !is_symptom, !alerted(anomaly), std::cmp::Reverse(anomaly.score));
            (rank, anomaly.metric.clone(), anomaly.onset)
        });
        let mut signals: Vec<(ServiceName, Metric, Time)> = Vec::new();
        for MetricAnomaly { service, metric, onset, .. } in anomalies {
            if !signals.iter().any(|(held, known, _)| held == service && known.meaning() == metric.meaning()) {
                signals.push((service.clone(), metric.clone(), *onset));
            }
        }
        signals.truncate(MOST_SIGNALS);
        signals
    }
}

fn runs_target(state: &WorkloadState, intent: &Intent) -> bool {
    state.workload == intent.workload && state.current.template_hash == intent.target_template
}
