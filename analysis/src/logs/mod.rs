//! Findings from logs.

use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    observation::{LogLine, Reading},
    tool::{inputs::*, outputs::*},
};

fn unanalysed() -> Vec<Shortfall> {
    vec![Shortfall::new(GapReason::Unreadable, "this build does not analyse this source")]
}

pub fn scan(_: &Reading<LogLine>, _: &Focus) -> LogScan {
    LogScan { shortfalls: unanalysed(), ..Default::default() }
}
