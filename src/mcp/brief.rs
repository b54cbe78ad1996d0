//! A status, cut down to what is worth an agent's context.

use sentinel_domain::{evidence::gaps_in_short, post_mortem::Fact};
use sentinel_engine::StatusView;
use serde_json::{Value, json};

use crate::account;

pub fn brief(status: &StatusView) -> Value {
    json!({
        "id": status.id,
        "title": status.title,
        "status": status.status,
        "confidence": status.confidence,
        "summary": account::cause(status),
        "review": status.review,
        "suspects": status.suspects,
        "evidence": Vec::from_iter(account::grounds(status).into_iter().map(Fact::of)),
        "implicated_deploy": status.implicated_deploy,
        "ruled_out": Vec::from_iter(status.ruled_out.iter().map(|it| &it.reason)),
        "evidence_gaps": gaps_in_short(&status.evidence_gaps),
        "next_evidence": status.next_evidence,
        "recommendation": status.recommendation,
        "long_term_correction": status.diagnosis.as_ref().map(|it| &it.long_term_correction),
        "remediation_result": status.remediation_result,
        "similar_incidents": Vec::from_iter(status.similar_incidents.iter().map(|it| &it.summary)),
        "model_opinions": Vec::from_iter(status.model.iter().flat_map(|it| &it.opinions).map(ToString::to_string)),
    })
}
