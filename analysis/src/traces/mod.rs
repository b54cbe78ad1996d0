//! Findings from spans.

use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    observation::{Reading, Span},
    tool::{inputs::*, outputs::*},
};

fn unanalysed() -> Vec<Shortfall> {
    vec![Shortfall::new(GapReason::Unreadable, "this build does not analyse this source")]
}

pub fn scan(_: &Reading<Span>, _: &Focus) -> TraceScan {
    TraceScan { shortfalls: unanalysed(), ..Default::default() }
}
