//! The first look across all services.

use sentinel_domain::{
    ContextId, Figure, Time,
    conclusion::{AffectedService, BlastRadius},
    finding::{MetricAnomaly, found},
};

use crate::Case;

pub fn onset(case: Case) -> Option<Time> {
    found::<MetricAnomaly>(case.evidence).map(|(_, anomaly)| anomaly.onset).min()
}

pub fn affected(case: Case) -> Vec<AffectedService> {
    let alerting = case.alert.service.iter().cloned();
    alerting.map(|service| AffectedService { service, severity: Figure::default(), citations: vec![] }).collect()
}

pub fn blast_radius(_: Case, affected: &[AffectedService], context_id: ContextId) -> BlastRadius {
    let affected = affected.iter().map(|it| it.service.clone()).collect();
    BlastRadius {
        context_id,
        affected,
        at_risk: vec![],
        clear: false,
        summary: "not assessed".into(),
        citations: vec![],
    }
}
