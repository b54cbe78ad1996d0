//! Findings from Kubernetes objects.

use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    observation::{KubeObject, Reading},
    tool::{inputs::*, outputs::*},
};

fn unanalysed() -> Vec<Shortfall> {
    vec![Shortfall::new(GapReason::Unreadable, "this build does not analyse this source")]
}

pub fn scan(_: &Reading<KubeObject>, _: &Focus) -> WorkloadScan {
    WorkloadScan { shortfalls: unanalysed(), ..Default::default() }
}
