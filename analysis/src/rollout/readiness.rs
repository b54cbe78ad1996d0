//! Whether a rollback is safe to ask for.

use sentinel_domain::{
    ContextId, Redacted,
    conclusion::ImplicatedDeploy,
    context::{Readiness, RollbackReadiness},
    evidence::Source,
    finding::{NoRollbackTarget, RollbackTarget, WorkloadState, found},
    text,
};

use crate::Case;

pub fn readiness(case: Case<'_>, deploy: &ImplicatedDeploy, context_id: ContextId) -> RollbackReadiness {
    let from_cluster = case.evidence.iter().filter(|evidence| evidence.source == Source::Cluster);
    RollbackReadiness {
        context_id,
        version: deploy.version.clone(),
        readiness: match plan(case) {
            Ok(plan) => Readiness::Ready { plan: Box::new(plan.clone()) },
            Err(reason) => Readiness::Blocked { reason },
        },
        citations: from_cluster.map(|evidence| evidence.id.clone()).collect(),
    }
}

fn plan(case: Case<'_>) -> Result<&RollbackTarget, Redacted> {
    if let Some((_, none)) = found::<NoRollbackTarget>(case.evidence).next() {
        return Err(text!("{none}"));
    }
    let plan = found::<RollbackTarget>(case.evidence).next();
    let (Some((_, plan)), Some((_, state))) = (plan, found::<WorkloadState>(case.evidence).next()) else {
        let gap = case.gaps.iter().find(|gap| gap.source == Source::Cluster);
        return Err(text!(
            "its Deployment could not be read{}",
            gap.map(|gap| format!(" ({gap})")).unwrap_or_default()
        ));
    };
    if state.workload != plan.workload || state.current != plan.current {
        return Err(text!("Deployment {} is just now changing", plan.workload));
    }
    if state.paused {
        return Err(text!("Deployment {} is paused, so someone may be working on it", plan.workload));
    }
    Ok(plan)
}
