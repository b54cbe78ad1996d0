//! Findings from metrics.

use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    observation::{Reading, Series},
    tool::{inputs::*, outputs::*},
};

fn unanalysed() -> Vec<Shortfall> {
    vec![Shortfall::new(GapReason::Unreadable, "this build does not analyse this source")]
}

pub fn scan(_: &Reading<Series>, _: &Focus) -> MetricScan {
    MetricScan { shortfalls: unanalysed(), ..Default::default() }
}

pub fn traffic(_: &Reading<Series>, _: &MeasureTraffic) -> TrafficScan {
    TrafficScan { shortfalls: unanalysed(), ..Default::default() }
}

pub fn compare_versions(_: &Reading<Series>, _: &CompareVersions) -> VersionScan {
    VersionScan { shortfalls: unanalysed(), ..Default::default() }
}

pub fn recovery(_: &Reading<Series>, _: &VerifyRecovery) -> RecoveryScan {
    RecoveryScan { shortfalls: unanalysed(), ..Default::default() }
}
