//! Findings from a database.

use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    observation::{LockWait, Reading, StatementStats, Table},
    tool::{inputs::*, outputs::*},
};

fn unanalysed() -> Vec<Shortfall> {
    vec![Shortfall::new(GapReason::Unreadable, "this build does not analyse this source")]
}

pub fn slow_statements(_: &Reading<StatementStats>, _: &CheckDbSlowQueries) -> StatementScan {
    StatementScan { shortfalls: unanalysed(), ..Default::default() }
}

pub fn check_index(_: Option<&Table>, _: &CheckDbIndexes) -> IndexScan {
    IndexScan { shortfalls: unanalysed(), ..Default::default() }
}

pub fn locks(_: &Reading<LockWait>, _: &CheckDbLocks) -> LockScan {
    LockScan { shortfalls: unanalysed(), ..Default::default() }
}
