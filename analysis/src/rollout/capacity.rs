//! Whether a namespace's ResourceQuotas have room for a rollback.

use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    finding::{QuotaShortage, RolloutCapacity, Strategy},
    observation::{KubeObject, Reading, Rollout},
    tool::{inputs::CheckRolloutCapacity, outputs::CapacityCheck},
};
use serde_json::{Value, json};

use super::{
    setup::{replicas, strategy_of},
    with_template, workload,
};
use crate::workloads::{entries, is_best_effort, items, quantity, quota_usage, text};

const MOST_SHORTAGES: usize = 6;
/// Sums of thousandths of a core are not exact.
const ROUNDING: f64 = 1e-9;

/// The rollback takes its surge of the target's pods, and whatever more each of those asks for than a present one.
pub fn capacity(rollout: &Rollout, quotas: &Reading<KubeObject>, input: &CheckRolloutCapacity) -> CapacityCheck {
    let Some(target) = with_template(rollout, &input.target_template) else {
        let gone = Shortfall::new(GapReason::Empty, "the target is no longer in its Deployment's history");
        return CapacityCheck { capacity: None, shortfalls: vec![gone] };
    };
    let (present, target) = (rollout.deployment.at("/spec/template/spec"), target.at("/spec/template/spec"));
    let surge = match strategy_of(&rollout.deployment) {
        Strategy::Recreate => 0,
        Strategy::Rolling { surge, .. } => surge,
    };
    let counting: Vec<_> = quotas.iter().filter(|quota| counts(quota, target)).collect();
    let mut shortages = Vec::new();
    for quota in &counting {
        let hard = quota.0.pointer("/status/hard").unwrap_or(quota.at("/spec/hard"));
        for (resource, hard) in entries(hard) {
            let Some(hard) = quantity(hard) else { continue };
            let free = (hard - quantity(&quota.at("/status/used")[resource]).unwrap_or(0.0)).max(0.0);
            let (each, freed) = (
                quota_usage(target, resource),
                if counts(quota, present) { quota_usage(present, resource) } else { 0.0 },
            );
            let needed = surge as f64 * each + replicas(&rollout.deployment) as f64 * (each - freed).max(0.0);
            if needed > free + ROUNDING {
                let (quota, resource) = (quota.name().into(), resource.into());
                shortages.push(QuotaShortage { quota, resource, needed: needed.into(), free: free.into() });
            }
        }
    }
    shortages.sort_by_key(|it| (it.quota.clone(), it.resource.clone()));
    shortages.truncate(MOST_SHORTAGES);
    // A part of the quotas can show a shortage, but never that there is room.
    let is_known = !shortages.is_empty() || (!quotas.truncated && quotas.gaps.is_empty());
    let (service, quotas) = (input.service.clone(), counting.len() as u64);
    let capacity = RolloutCapacity { service, workload: workload(rollout), surge, quotas, shortages };
    CapacityCheck { capacity: is_known.then_some(capacity), shortfalls: Vec::new() }
}

/// Whether a quota's scopes take in such a pod. A scope that is not known here is taken to.
fn counts(quota: &KubeObject, pod: &Value) -> bool {
    let class = &pod["priorityClassName"];
    let holds = |scope: &Value| match (text(&scope["scopeName"]), text(&scope["operator"])) {
        // A Deployment's pods cannot have a deadline.
        ("Terminating", _) => false,
        ("BestEffort", _) => is_best_effort(pod),
        ("NotBestEffort", _) => !is_best_effort(pod),
        ("PriorityClass", "In") => items(&scope["values"]).contains(class),
        ("PriorityClass", "NotIn") => !items(&scope["values"]).contains(class),
        ("PriorityClass", "DoesNotExist") => text(class).is_empty(),
        ("PriorityClass", _) => !text(class).is_empty(),
        _ => true,
    };
    quota.list("/spec/scopes").iter().all(|scope| holds(&json!({"scopeName": scope})))
        && quota.list("/spec/scopeSelector/matchExpressions").iter().all(holds)
}
