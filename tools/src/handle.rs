//! A tool handle: the capability to call some tools, on one context's behalf.

use std::time::Instant;

use chrono::Utc;
use sentinel_domain::{
    ContextId, Digest, Failure, FailureKind, InvestigationId, Redacted, Time, Window,
    curve::Curve,
    evidence::{Evidence, EvidenceGap, GapReason, Provenance, Shortfall, Source},
    finding::{Finding, MessageRecorded},
    receipt::{Reached, Receipt},
    tool::{
        Outcome, Scope, ToolCall, ToolInput, ToolRequest, ToolResult,
        inputs::{CheckRolloutCapacity, CheckRolloutStrategy, InspectWorkload, ReadRolloutHistory, RollbackDeployment},
        outputs::{Delivery, Parts, ToolOutput},
    },
};

use crate::{
    Permission, Reach,
    contract::namespace,
    cores, registry,
    tool::{Halt, Tool},
};

/// The `infra.*` tools that the rollback-readiness context may call.
const READINESS_CHECKS: [&str; 4] =
    [InspectWorkload::NAME, ReadRolloutHistory::NAME, CheckRolloutStrategy::NAME, CheckRolloutCapacity::NAME];

pub struct Handle {
    pub investigation_id: InvestigationId,
    pub context_id: ContextId,
    pub scope: Scope,
    pub reach: Reach,
}

pub(crate) struct Ended {
    outcome: Outcome,
    output_hash: Digest,
    gaps: Vec<EvidenceGap>,
    curves: Vec<Curve>,
}

impl Ended {
    fn failed(failure: Failure, gaps: Vec<EvidenceGap>) -> Self {
        // That hint was for the Adapter, and is not stored.
        let failure = Failure { retry_after: None, ..failure };
        Self { output_hash: Digest::of(&failure), outcome: Outcome::Failed { failure }, gaps, curves: Vec::new() }
    }

    fn denied(reason: impl AsRef<str>) -> Self {
        Self::failed(Failure::new(FailureKind::PermissionDenied, reason), Vec::new())
    }
}

impl Handle {
    /// Makes the call, or denies it, and gives its audit record. `at` is the present by the sources' clock.
    pub async fn call(&self, call: &ToolCall, at: Time) -> ToolResult {
        let (started_at, started) = (Utc::now(), Instant::now());
        let ToolRequest { tool, input } = &call.request;
        let Ended { outcome, output_hash, gaps, curves } = match registry::find(tool) {
            Some(entry) => cores::PHASE.scope(call.phase, (entry.run)(self, call, at)).await,
            None => Ended::denied(format!("there is no tool {tool}")),
        };
        let duration_ms = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        let failure = if let Outcome::Failed { failure } = &outcome { Some(failure.to_string()) } else { None };
        let is_message = registry::find(tool)
            .is_some_and(|entry| matches!(entry.permission, Permission::Communication | Permission::CatalogWrite));
        if let Some(failure) = failure.as_ref().filter(|_| is_message) {
            tracing::warn!(%tool, %failure, "a message did not get through");
        }
        tracing::debug!(
            call = %call.call_id,
            %tool, duration_ms, failure, "tool call ended"
        );
        let (call_id, tool, input_hash) = (call.call_id.clone(), tool.clone(), Digest::of(input));
        ToolResult { call_id, tool, started_at, duration_ms, input_hash, output_hash, outcome, gaps, curves }
    }

    pub(crate) async fn run<T: Tool>(&self, call: &ToolCall, at: Time) -> Ended {
        if let Err(reason) = self.permit::<T>(call) {
            return Ended::denied(reason);
        }
        let input = match T::deserialize(&*call.request.input) {
            Ok(input) => input,
            Err(error) => {
                let failure =
                    Failure::new(FailureKind::Permanent, format!("the input does not fit {}: {error}", T::NAME));
                return Ended::failed(failure, Vec::new());
            }
        };
        let (service, window) = (input.service().cloned(), input.window().unwrap_or(Window::new(at, at)));
        if self.scope.service().is_some_and(|own| service.as_ref() != Some(own)) {
            let asked = service.map_or("all services".to_owned(), |service| service.to_string());
            return Ended::denied(format!("{} may not read {asked}", self.scope));
        }

        let provider = self.reach.sources.provider(T::SOURCE);
        let gap = |reason, detail, service| {
            // A plan stops asking a source that is not configured, so that is never said of one which is there.
            let is_there = provider.is_some_and(|it| it.is_in_use());
            let reason = if reason == GapReason::NotConfigured && is_there { GapReason::NotOffered } else { reason };
            EvidenceGap { source: T::SOURCE, service, reason, detail, tool: T::NAME.into() }
        };
        let is_held_back = self.scope == Scope::DryRun && T::PERMISSION != Permission::ReadOnly;
        let output = match provider {
            _ if !is_held_back => input.run(&self.reach).await.map(take_apart),
            Some(_) => {
                let recorded = Some(MessageRecorded { service: None, tool: T::NAME.into() });
                Ok(take_apart(Delivery { recorded, ..Delivery::default() }))
            }
            None => Err(Halt::NotConfigured),
        };
        let (output_hash, parts) = match output {
            Ok(output) => output,
            Err(Halt::NotConfigured) => {
                let gaps = vec![gap(GapReason::NotConfigured, "there is no such source here".into(), None)];
                return Ended {
                    output_hash: Digest::of(&gaps),
                    outcome: Outcome::Succeeded { evidence: Vec::new() },
                    gaps,
                    curves: Vec::new(),
                };
            }
            Err(Halt::Failed(failure)) => {
                let unseen = gap(GapReason::Failed(failure.kind), Redacted::new(failure.to_string()), service);
                return Ended::failed(
                    failure,
                    (T::PERMISSION == Permission::ReadOnly).then_some(unseen).into_iter().collect(),
                );
            }
        };
        let reached = provider.filter(|_| !T::SOURCE.is_lore()).map(|provider| match provider.is_live() {
            _ if is_held_back => Reached::DryRun,
            true => Reached::Live,
            false => Reached::Replay,
        });
        let (outcome, shortfalls, mut curves) = match parts {
            Parts::Report(report) => (Outcome::Reported { report }, Vec::new(), Vec::new()),
            Parts::Findings(findings, shortfalls, curves) => {
                let evidence = self.evidence(findings, T::SOURCE, reached, window, call);
                (Outcome::Succeeded { evidence }, shortfalls, curves)
            }
        };
        curves.retain(|curve| self.scope.service().is_none_or(|own| *own == curve.service));
        let to_gap = |it: Shortfall| gap(it.reason, it.detail, it.service.or_else(|| service.clone()));
        Ended { outcome, output_hash, gaps: shortfalls.into_iter().map(to_gap).collect(), curves }
    }

    /// Whether this handle may call the tool at all, in this phase.
    fn permit<T: Tool>(&self, call: &ToolCall) -> Result<(), String> {
        let in_scope = match (&self.scope, namespace(T::NAME)) {
            (Scope::Responder { .. }, _) => true,
            (Scope::DryRun, _) => T::PERMISSION != Permission::ApprovedRemediation,
            _ if T::PERMISSION != Permission::ReadOnly => false,
            (Scope::Observer, namespace) => namespace != "comms",
            (Scope::ServiceInvestigator(_), namespace) => matches!(namespace, "observe" | "repo"),
            (Scope::BlastRadius, namespace) => namespace == "observe",
            (Scope::RollbackReadiness(_), namespace) => namespace == "repo" || READINESS_CHECKS.contains(&T::NAME),
        };
        if !in_scope {
            return Err(format!("{} may not call {}", self.scope, T::NAME));
        }
        if !T::PHASES.contains(&call.phase) {
            return Err(format!("{} is not in the tool set for {}", T::NAME, call.phase));
        }
        let is_intended = || match &self.scope {
            Scope::Responder { intent: Some(intent) } => {
                call.request == ToolRequest::new(&RollbackDeployment { intent: *intent.clone() })
            }
            _ => false,
        };
        if T::PERMISSION == Permission::ApprovedRemediation && !is_intended() {
            return Err(format!("no approved intent covers this call of {}", T::NAME));
        }
        Ok(())
    }

    /// A source may answer with more than it was asked for. What is about another service stops here.
    fn evidence(
        &self,
        findings: Vec<Finding>,
        source: Source,
        reached: Option<Reached>,
        window: Window,
        call: &ToolCall,
    ) -> Vec<Evidence> {
        let provider = self.reach.sources.provider(source);
        let provenance = |finding: &Finding| Provenance {
            provider: provider.map_or("sentinel", |it| it.name()).into(),
            tool: call.request.tool.clone(),
            call_id: call.call_id.clone(),
            context_id: self.context_id.clone(),
            receipt: reached.map(|reached| Receipt::new(reached, &call.request.tool)),
            link: match finding {
                Finding::PullRequestMerged(merged) => merged.url.clone(),
                _ => provider
                    .zip(finding.service())
                    .and_then(|(it, about)| it.link(source, about, window))
                    .map(Into::into),
            },
        };
        let in_scope =
            |finding: &Finding| self.scope.service().zip(finding.service()).is_none_or(|(own, about)| own == about);
        let evidence = |finding| {
            let provenance = provenance(&finding);
            Evidence::new(finding, source, window, provenance)
        };
        findings.into_iter().filter(in_scope).map(evidence).collect()
    }
}

fn take_apart(output: impl ToolOutput) -> (Digest, Parts) {
    (Digest::of(&output), output.into_parts())
}
