//! Findings from a diff.

use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    observation::{FileDiff, Reading},
    tool::{inputs::*, outputs::*},
};

fn unanalysed() -> Vec<Shortfall> {
    vec![Shortfall::new(GapReason::Unreadable, "this build does not analyse this source")]
}

pub fn summarize(_: &Reading<FileDiff>, _: &DiffPullRequest) -> DiffScan {
    DiffScan { shortfalls: unanalysed(), ..Default::default() }
}
