//! What is known about one incident.

use sentinel_domain::{
    conclusion::ServiceReport,
    evidence::{Evidence, EvidenceGap},
    trigger::Alert,
};

/// All that Triage and Correlation read. The order of its parts does not matter, and neither do repeats.
#[derive(Debug, Clone, Copy)]
pub struct Case<'a> {
    pub alert: &'a Alert,
    pub evidence: &'a [Evidence],
    pub gaps: &'a [EvidenceGap],
    pub reports: &'a [ServiceReport],
}
