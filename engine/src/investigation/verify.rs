//! After the patch: did the rollout finish, and did it help?

use sentinel_domain::{
    Metric, ServiceName, Time, Window,
    event::Event,
    finding::{MetricAnomaly, Progress, Recovery, RollbackReceipt, WorkloadState, found},
    lifecycle::TimerKind,
    metric::Meaning,
    remediation::{Intent, RemediationOutcome::*},
    text,
    tool::inputs::VerifyRecovery,
};

use super::{
    Response, Turn,
    remediate::{backoff, inspection},
};

/// With the backoff, a little over the ten minutes of a Deployment's default progress deadline.
const MOST_ROLLOUT_CHECKS: u32 = 48;

/// How often to look for data that is newer than the rollout.
const MOST_VERIFICATIONS: u32 = 3;

const MOST_SIGNALS: usize = 3;

impl Turn<'_> {
    pub(super) fn follow_rollout(&mut self, response: &Response, intent: &Intent) -> Option<()> {
        let answer = self.ask(inspection(response), "see whether the rollout has finished")?;
        let state = self.findings().of::<WorkloadState>(&answer).map(|(_, state)| state);
        let is_ours =
            |it: &WorkloadState| it.workload == intent.workload && it.current.template_hash == intent.target_template;
        let (outcome, problem) = match state.map(|state| (is_ours(state), state.progress)) {
            Some((true, Progress::Complete)) => {
                self.emit(Event::RolloutFinished);
                self.wait(TimerKind::Verify, self.policy.verify_after);
                return Some(());
            }
            Some((false, _)) => (Inconclusive, "someone changed it again before the rollout finished"),
            Some((true, Progress::Stuck)) => (NotMitigated, "the rollout is stuck"),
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

    /// The first signal decides. No data is never taken for recovery.
    pub(super) fn verify(&mut self, response: &Response, intent: &Intent, settled_at: Time) -> Option<()> {
        let window = Window::new(self.state.collection.window.start, self.source_time());
        let ask = |(service, metric, onset): (ServiceName, Metric, Time)| {
            let reason = format!("see whether {service} {metric} came back after the rollback");
            let input = VerifyRecovery { service, metric, window, onset, mitigated_at: intent.recorded_at, settled_at };
            (format!("{} {}", input.service, input.metric), reason, input)
        };
        let questions: Vec<_> = self.signals(&intent.service).into_iter().map(ask).collect();
        let answers: Vec<_> =
            questions.into_iter().map(|(key, why, input)| self.ask_by(&key, why, |_| input)).collect();
        let answers: Vec<_> = answers.into_iter().collect::<Option<_>>()?;

        let findings = self.findings();
        let deciding = answers.first().and_then(|answer| findings.of::<Recovery>(answer));
        let done = format!("{} was rolled back to {}", intent.service, response.request.snapshot.target);
        let (outcome, summary) = match deciding {
            Some((_, recovery)) if recovery.recovered => (Mitigated, text!("{done}, and it helped: {recovery}.")),
            Some((_, recovery)) => (NotMitigated, text!("{done}, but it did not help: {recovery}.")),
            None if answers.is_empty() => {
                (Inconclusive, text!("{done}, but no metric showed the fault, so none can show its end."))
            }
            None if response.waits < MOST_VERIFICATIONS => {
                self.wait(TimerKind::Verify, self.policy.verify_after);
                return Some(());
            }
            None => (Inconclusive, text!("{done}, but there is no data from after the rollout.")),
        };
        let receipts = found::<RollbackReceipt>(&findings.evidence).map(|(evidence, _)| evidence.id.clone());
        let citations = receipts.chain(answers.iter().flat_map(|answer| answer.evidence.clone())).collect();
        self.end_remediation(response, outcome, summary, citations);
        Some(())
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
