//! From Findings to suspects and confidence.

use sentinel_domain::{
    ContextId, ServiceName,
    conclusion::{Conclusion, Confidence, Role, ServiceReport},
};

use crate::Case;

pub fn assess_service(case: Case, service: &ServiceName, context_id: ContextId) -> ServiceReport {
    ServiceReport {
        service: service.clone(),
        context_id,
        role: Role::Unclear,
        confidence: Confidence::Insufficient,
        kind: None,
        summary: "not assessed".into(),
        citations: vec![],
        conflicts: vec![],
        evidence_gaps: case.gaps.to_vec(),
    }
}

pub fn correlate(_: Case) -> Conclusion {
    Conclusion {
        confidence: Confidence::Insufficient,
        suspects: vec![],
        diagnosis: None,
        implicated_deploy: None,
        conflicts: vec![],
        ruled_out: vec![],
        next_evidence: vec!["read the evidence by hand".into()],
    }
}
