//! Briefs a context. It is told only what bears on its mission.

use std::sync::Arc;

use sentinel_domain::{
    ContextId, Digest, ServiceName, Time,
    context::{Brief, Mission},
    evidence::{Evidence, EvidenceGap, GapReason, Source},
    finding::{CallGraph, Finding},
    model::Allowance,
    tool::ToolInput,
};

use super::{Investigation, Turn};
use crate::ledger::Answer;

impl Turn<'_> {
    /// Runs a context once in this collection, through the tool that `input` makes. What a Watch ran does not count
    /// once its Evidence is reused.
    pub(super) fn spawn<I: ToolInput>(
        &mut self,
        mission: Mission,
        onset: Option<Time>,
        reason: impl AsRef<str>,
        input: impl FnOnce(Brief) -> I,
    ) -> Option<Arc<Answer>> {
        self.spawn_with(None, mission, onset, reason, input)
    }

    /// With an `allowance`, it is another context than the one that followed the plan.
    pub(super) fn spawn_with<I: ToolInput>(
        &mut self,
        allowance: Option<Allowance>,
        mission: Mission,
        onset: Option<Time>,
        reason: impl AsRef<str>,
        input: impl FnOnce(Brief) -> I,
    ) -> Option<Arc<Answer>> {
        let digest = Digest::of(&(&self.state.id, self.state.collection.number, I::NAME, mission.service()));
        let digest = if self.state.collection.is_reused { Digest::of(&digest) } else { digest };
        let digest = if allowance.is_some() { Digest::of(&(digest, "model")) } else { digest };
        let context_id = ContextId::new(format!("ctx-{}", digest.short(12)));
        self.ask_once(&context_id.clone(), reason, |state| {
            input(Brief { allowance, ..state.brief(context_id, mission, onset) })
        })
    }
}

impl Investigation {
    fn brief(&self, context_id: ContextId, mission: Mission, onset: Option<Time>) -> Brief {
        let findings = &self.ledger.findings;
        let about_telemetry =
            |gap: &&EvidenceGap| !matches!(gap.source, Source::Chat | Source::Paging | Source::Memory);
        let gaps = findings.gaps.iter().filter(about_telemetry);
        let (evidence, gaps, calls_made) = match &mission {
            Mission::BlastRadius { .. } => {
                let evidence = findings
                    .evidence
                    .iter()
                    .filter(|evidence| !matches!(evidence.source, Source::Chat | Source::Paging | Source::Memory));
                (evidence.cloned().collect(), gaps.cloned().collect(), Vec::new())
            }
            Mission::Service { service } => (
                findings.evidence.iter().filter(|evidence| bears_on(evidence, service)).cloned().collect(),
                gaps.filter(|gap| gap.concerns(service)).cloned().collect(),
                self.ledger.asked.clone(),
            ),
            Mission::RollbackReadiness { deploy } => (
                findings
                    .evidence
                    .iter()
                    .filter(|it| it.service == deploy.service && is_about_releases(it))
                    .cloned()
                    .collect(),
                gaps.filter(|gap| {
                    gap.reason == GapReason::NotConfigured
                        || (gap.counts_as() == Source::Code && gap.concerns(&deploy.service))
                })
                .cloned()
                .collect(),
                Vec::new(),
            ),
        };
        let (alert, window) = (self.alert.clone(), self.collection.window);
        Brief { context_id, mission, alert, window, onset, evidence, gaps, calls_made, allowance: None }
    }
}

fn bears_on(evidence: &Evidence, service: &ServiceName) -> bool {
    let touches =
        |graph: &CallGraph| graph.dependencies.iter().any(|it| it.caller == *service || it.callee == *service);
    match &evidence.finding {
        Finding::CallGraph(graph) if graph.service.is_none() => touches(graph),
        finding => finding.service() == Some(service),
    }
}

fn is_about_releases(evidence: &Evidence) -> bool {
    matches!(evidence.counts_as(), Source::Changes | Source::Code)
        || matches!(
            evidence.finding,
            Finding::VersionComparison(_) | Finding::UnhealthyWorkload(_) | Finding::Changelog(_)
        )
}
