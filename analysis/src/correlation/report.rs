//! One Service Investigator's reading of its own service, by the same rules as Correlation.

use sentinel_domain::{
    ContextId, Redacted, ServiceName,
    conclusion::{Confidence, ImplicatedDeploy, Role, ServiceReport},
    evidence::Source,
    finding::{LogPattern, LogSign, Proof},
    metric::Meaning,
    trigger::Alert,
};

use super::{
    confidence,
    hypothesis::{id, owned},
    ranking, victims,
};
use crate::{Case, facts::Facts};

/// The deploy that brought the likeliest fault within the service, if one did.
pub fn blamed_deploy(case: Case<'_>, service: &ServiceName) -> Option<ImplicatedDeploy> {
    let facts = Facts::new(case);
    let ranked = ranking::rank(&facts, &victims::find(&facts));
    let leader = ranked.iter().find(|it| it.hypothesis.service() == Some(service) && !it.is_excused)?;
    Some(leader.hypothesis.link.as_ref()?.implicated())
}

/// Says whether the fault lies within the service. It cannot say whether that fault is what the alert is about.
pub fn assess_service(case: Case<'_>, service: &ServiceName, context_id: ContextId) -> ServiceReport {
    // Judged as if the alert were its own, since the alerting service's Evidence is not here.
    let alert = Alert { service: Some(service.clone()), ..case.alert.clone() };
    let facts = Facts::new(Case { alert: &alert, ..case });
    let victims = victims::find(&facts);
    let mut ranked = ranking::rank(&facts, &victims);
    ranked.retain(|it| it.hypothesis.services.contains(&service) && !it.is_excused);
    let mut report = ServiceReport {
        service: service.clone(),
        context_id,
        role: Role::Unclear,
        confidence: Confidence::Insufficient,
        kind: None,
        summary: Redacted::new(format!("Nothing shows how {service} fares.")),
        citations: Vec::new(),
        conflicts: Vec::new(),
        evidence_gaps: facts.gaps.iter().filter(|gap| gap.concerns(service)).map(|gap| (*gap).clone()).collect(),
    };
    let Some(profile) = facts.profile(service) else { return report };

    let failed_call = profile.all::<LogPattern>().find(|it| it.sign == Some(LogSign::CallFailed));
    let outward = id(profile.anomaly(Meaning::ClientLatency)).or(id(failed_call));
    let (role, confidence, summary, citations) = match (ranked.split_first(), victims.get(service)) {
        (Some((leader, others)), _) if leader.hypothesis.proof > Proof::Hinted => {
            let verdict = confidence::judge(&facts, &victims, leader, others);
            let it = &leader.hypothesis;
            report.kind = Some(it.kind);
            report.conflicts = verdict.rivals.iter().map(|rival| confidence::conflict(it, rival)).collect();
            let role = if it.service() == Some(service) { Role::Cause } else { Role::Victim };
            (role, verdict.confidence, it.story.summary.clone(), it.citations.clone())
        }
        (_, Some(victim)) => {
            let confidence = if victim.is_traced { Confidence::High } else { Confidence::Medium };
            (Role::Victim, confidence, victim.reason.clone(), victim.citations.clone())
        }
        _ => match (profile.health(), profile.suffering(), outward) {
            (Some(health), ..) => {
                let is_blind = report.evidence_gaps.iter().any(|gap| gap.source == Source::Metrics);
                let confidence = if is_blind { Confidence::Medium } else { Confidence::High };
                (Role::Healthy, confidence, format!("{service} answers as usual."), vec![health])
            }
            (None, suffering, _) if suffering.is_empty() => return report,
            (None, suffering, Some(outward)) => {
                let summary = format!("{service} suffers, and so do its calls to other services.");
                (Role::Victim, Confidence::Low, summary, [suffering, vec![outward]].concat())
            }
            (None, suffering, None) => {
                let summary = format!("{service} suffers, but its own evidence does not show why.");
                (Role::Unclear, Confidence::Low, summary, suffering)
            }
        },
    };
    ServiceReport { role, confidence, summary: Redacted::new(summary), citations: owned(citations), ..report }
}
