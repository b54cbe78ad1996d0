//! The first look across all services: when the fault began, who suffers, and who may yet.

use std::{cmp::Reverse, collections::BTreeSet};

use sentinel_domain::{
    ContextId, EvidenceId, Figure, Redacted, ServiceName, Time,
    conclusion::{AffectedService, BlastRadius},
    evidence::{GapReason, Source},
    figure::{count, listed},
    finding::{CallGraph, MetricAnomaly, Traffic, WorkloadsHealthy},
    metric::Meaning,
};

use crate::{
    Case, correlation,
    facts::{Fact, Facts, Profile, together},
    graph::Services,
};

const MOST_AFFECTED: usize = 12;
const MOST_AT_RISK: usize = 30;

/// When the fault that the alert is about began. For a leak, that is where its ramp starts.
pub fn onset(case: Case<'_>) -> Option<Time> {
    let facts = Facts::new(case);
    let related = || facts.profiles().filter(|it| facts.lies_under_alert(it.service) != Some(false));
    let strength =
        |anomaly: &Fact<'_, MetricAnomaly>| facts.profile(&anomaly.service).map_or(0.0, |it| it.strength(anomaly));
    let strongest = |anomalies: Vec<_>| anomalies.into_iter().max_by_key(|it| Figure::new(strength(it)));
    let resources = [Meaning::Throttling, Meaning::Cpu, Meaning::Memory];

    let lead = facts.alert_symptom().or_else(|| strongest(related().filter_map(Profile::symptom).collect())).or_else(
        || strongest(related().flat_map(|it| resources.map(|meaning| it.anomaly(meaning))).flatten().collect()),
    )?;
    let leaks = related().filter(|it| !it.suffering().is_empty()).filter_map(Profile::leak);
    // A cause shows before its victims do.
    let earlier = related().filter_map(Profile::symptom).filter(|it| together(it.onset, lead.onset));
    let earlier = earlier.filter(|it| strength(it) >= 0.8 * strength(&lead));
    leaks.chain(earlier).chain([lead]).map(|it| it.onset).min()
}

/// At most twelve services, likely causes first. The alerting service is among them unless it is shown healthy.
pub fn affected(case: Case<'_>) -> Vec<AffectedService> {
    let facts = Facts::new(case);
    let weights = correlation::weights(&facts);
    let mut affected: Vec<AffectedService> = facts
        .profiles()
        .filter_map(|profile| {
            let mut citations: Vec<EvidenceId> = profile.suffering().into_iter().cloned().collect();
            // Without metrics or spans, a new error is all that there is to go by.
            let logged = profile.own_error().or_else(|| profile.current_failure());
            citations.extend(logged.filter(|_| profile.health().is_none()).map(|it| it.id.clone()));
            citations.extend(correlation::starved(profile).map(|it| it.id.clone()));
            citations.extend(correlation::departed(profile).cloned());
            let severity = weights.get(profile.service).copied().unwrap_or_default();
            (!citations.is_empty()).then(|| AffectedService { service: profile.service.clone(), severity, citations })
        })
        .collect();
    if let Some(service) = &case.alert.service
        && affected.iter().all(|it| it.service != *service)
        && !is_alert_unfounded(&facts)
    {
        affected.push(AffectedService { service: service.clone(), severity: Figure::default(), citations: Vec::new() });
    }
    affected.sort_by_key(|it| Reverse((Some(&it.service) == case.alert.service.as_ref(), it.severity)));
    affected.truncate(MOST_AFFECTED);
    affected.sort_by_key(|it| Reverse(it.severity));
    affected
}

/// Every service of which there is a Finding, or that calls or is called.
pub fn seen(case: Case<'_>) -> BTreeSet<ServiceName> {
    let facts = Facts::new(case);
    let calls = facts.all::<CallGraph>().flat_map(|it| it.finding.dependencies.iter());
    let healthy = facts.all::<WorkloadsHealthy>().flat_map(|it| it.finding.workloads.iter());
    let profiled = facts.profiles().map(|it| it.service);
    calls.flat_map(|it| [&it.caller, &it.callee]).chain(healthy).chain(profiled).cloned().collect()
}

fn is_alert_unfounded(facts: &Facts<'_>) -> bool {
    facts.alert_symptom().is_none() && facts.alerting().and_then(Profile::health).is_some()
}

/// It is clear when every caller of an affected service is either affected too or seen to be healthy.
pub fn blast_radius(case: Case<'_>, affected: &[AffectedService], context_id: ContextId) -> BlastRadius {
    let facts = Facts::new(case);
    let names: Services<'_> = affected.iter().map(|it| &it.service).collect();
    let dependants = &facts.graph.above(names.iter().copied()) - &names;
    let health = |service: &ServiceName| facts.profile(service)?.health();
    let callers: Services<'_> =
        names.iter().flat_map(|it| facts.graph.callers(it)).filter(|it| !names.contains(it)).collect();
    let unseen: Vec<_> = callers.iter().filter(|it| health(it).is_none()).collect();

    let is_blind = facts.gaps.iter().any(|gap| {
        gap.source == Source::Metrics
            && matches!(gap.reason, GapReason::Failed(_) | GapReason::Lagging | GapReason::Truncated)
    });
    let is_mapped = names.iter().all(|it| facts.graph.knows(it));
    let is_observed = !affected.is_empty() && affected.iter().all(|it| !it.citations.is_empty());

    let traffic = |service: &ServiceName| facts.profile(service)?.all::<Traffic>().max_by_key(|it| it.requests);
    let traffic: Vec<_> = affected.iter().filter_map(|it| traffic(&it.service)).collect();
    let mut sentences = vec![match affected {
        [] => "No service is seen to suffer.".to_owned(),
        _ => {
            format!("{} affected: {}.", count(affected.len(), "service"), listed(affected.iter().map(|it| &it.service)))
        }
    }];
    // One request passes through several services, so their counts are not added up.
    sentences.extend(traffic.iter().max_by_key(|it| it.requests).map(|it| format!("{}.", it.finding)));
    sentences.extend((!dependants.is_empty()).then(|| format!("At risk: {}.", listed(&dependants))));
    sentences.extend((!unseen.is_empty()).then(|| format!("Nothing shows the health of {}.", listed(&unseen))));
    sentences.extend((!is_mapped).then(|| "Not every caller is known.".to_owned()));
    sentences.extend(is_blind.then(|| "Metrics are incomplete, so more may be affected.".to_owned()));

    let mut citations: Vec<EvidenceId> = affected.iter().filter_map(|it| it.citations.first()).cloned().collect();
    citations.extend(traffic.iter().map(|it| it.id.clone()));
    citations.extend(facts.all::<CallGraph>().max_by_key(|it| it.dependencies.len()).map(|it| it.id.clone()));
    citations.extend(callers.iter().filter_map(|it| health(it)).take(MOST_AT_RISK).cloned());
    BlastRadius {
        context_id,
        affected: affected.iter().map(|it| it.service.clone()).collect(),
        at_risk: dependants.into_iter().take(MOST_AT_RISK).cloned().collect(),
        clear: is_observed && is_mapped && unseen.is_empty() && !is_blind,
        summary: Redacted::new(sentences.join(" ")),
        citations,
    }
}
