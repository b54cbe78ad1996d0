//! From Findings to suspects and confidence.
//!
//! [`victims`] sets aside the services that only wait on others, [`rules`] put causes forward, [`ranking`] orders them,
//! and [`confidence`] judges the first. Only typed Findings are read: never a claim, and never a report's verdict.

mod all_clear;
mod alternatives;
mod confidence;
mod diffs;
mod factors;
mod fit;
mod hot_function;
mod hypothesis;
mod innocent;
mod links;
mod next_evidence;
mod ranking;
mod report;
mod ruled_out;
mod rules;
mod settings_beside;
mod triggers;
mod victims;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use hypothesis::owned;
use hypothesis::{Hypothesis, cited};
use next_evidence::next_evidence;
pub use report::{assess_service, blamed_deploy};
pub(crate) use rules::{paths::departed, starved};
use sentinel_domain::{
    EvidenceId, Figure, Redacted, ServiceName,
    conclusion::{Conclusion, Confidence, Conflict, Diagnosis, Suspect},
    figure::listed,
    finding::Proof,
};
use victims::Victims;

use crate::{Case, advice::advice, facts::Facts, graph::Graph};

const MOST_SUSPECTS: usize = 5;
const MOST_CITATIONS: usize = 16;

/// Names at most five suspects, and says how sure the first is.
pub fn correlate(case: Case<'_>) -> Conclusion {
    let facts = Facts::new(case);
    let victims = victims::find(&facts);
    let ranked = ranking::rank(&facts, &victims);
    let Some((leader, others)) = ranked.split_first() else {
        return Conclusion {
            confidence: Confidence::Insufficient,
            suspects: Vec::new(),
            diagnosis: None,
            implicated_deploy: None,
            all_clear: all_clear::find(&facts, &ranked),
            conflicts: reported_conflicts(case),
            ruled_out: Vec::new(),
            next_evidence: next_evidence(&facts, None),
        };
    };
    let mut verdict = confidence::judge(&facts, &victims, leader, others);
    let leader = &leader.hypothesis;
    let mut conflicts: Vec<Conflict> = verdict.rivals.iter().map(|rival| confidence::conflict(leader, rival)).collect();
    for reported in reported_conflicts(case) {
        if conflicts.iter().all(|known| known.between != reported.between) {
            conflicts.push(reported);
        }
    }
    if !conflicts.is_empty() {
        verdict.confidence = verdict.confidence.min(Confidence::Medium);
    }

    let mut ruled_out = ruled_out::ruled_out(&facts, &victims, &ranked, &verdict);
    let mut named = BTreeSet::new();
    let suspects: Vec<_> = ranked
        .iter()
        // Once the cause is shown, its victims and the background noise are no longer suspects.
        .filter(|it| {
            verdict.confidence < Confidence::High
                || (!it.is_excused && it.is_related && it.hypothesis.proof > Proof::Hinted)
        })
        .map(|it| &it.hypothesis)
        .filter(|it| named.insert(&it.subject))
        .take(MOST_SUSPECTS)
        .map(|it| Suspect { subject: it.subject.clone(), kind: it.kind, citations: citations(it) })
        .collect();
    let answer = Some(leader).filter(|_| verdict.confidence > Confidence::Insufficient);
    let open: Vec<_> = suspects.iter().map(|it| &it.subject).collect();
    ruled_out.extend(answer.into_iter().flat_map(|leader| alternatives::healthy_callees(&facts, leader, &open)));
    Conclusion {
        confidence: verdict.confidence,
        suspects,
        diagnosis: answer.map(|leader| diagnosis(&facts, leader.clone(), &victims)),
        implicated_deploy: answer.and_then(|leader| Some(leader.link.as_ref()?.implicated())),
        all_clear: all_clear::find(&facts, &ranked).filter(|_| answer.is_none() && conflicts.is_empty()),
        conflicts,
        ruled_out,
        next_evidence: match verdict.confidence {
            Confidence::High => Vec::new(),
            _ => next_evidence(&facts, Some((leader, &verdict))),
        },
    }
}

fn reported_conflicts(case: Case<'_>) -> Vec<Conflict> {
    let mut conflicts: Vec<Conflict> = case.reports.iter().flat_map(|report| report.conflicts.clone()).collect();
    conflicts.sort_by_key(|it| (it.between.clone(), it.summary.clone(), it.citations.clone()));
    conflicts.dedup();
    conflicts
}

fn citations(hypothesis: &Hypothesis<'_>) -> Vec<EvidenceId> {
    owned(hypothesis.citations.iter().take(MOST_CITATIONS).copied())
}

fn diagnosis<'a>(facts: &Facts<'a>, mut leader: Hypothesis<'a>, victims: &Victims<'a>) -> Diagnosis {
    hot_function::name_in(facts, &mut leader);
    alternatives::note_steady_resources(facts, &mut leader);
    settings_beside::name_in(facts, &mut leader);
    let mut blames = Graph::default();
    for (service, victim) in victims {
        victim.of.iter().for_each(|callee| blames.add(service, callee));
    }
    let mut suffering = blames.above(leader.services.iter().copied());
    suffering.retain(|service| leader.service() != Some(service));
    let dependants: Vec<_> = suffering.iter().filter_map(|service| victims.get(service)).take(4).collect();
    for victim in dependants {
        leader.infer(victim.reason.clone(), victim.citations.clone());
    }
    if !suffering.is_empty() {
        let verb = if suffering.len() == 1 { "suffers" } else { "suffer" };
        leader.story.go_on(&format!("{} {verb} as a result.", listed(&suffering)));
    }
    if let Some(alerting) = facts.alert.service.as_ref().filter(|it| is_untied(facts, &leader, it)) {
        let caveat =
            format!("Nothing that was read shows {alerting} itself to suffer, so this may be unrelated to it.");
        leader.story.go_on(&caveat);
    }
    if suffering.len() > 1 {
        let ids = suffering.iter().filter_map(|it| victims.get(it)?.citations.first().copied()).take(MOST_CITATIONS);
        let factor = cited(
            format!("{} all depend on {}, so its fault spread to them.", listed(&suffering), leader.subject),
            ids,
        );
        leader.story.factors.extend(Some(factor).filter(|it| !it.citations.is_empty()));
    }
    leader.story.factors.extend(leader.link.iter().flat_map(|link| factors::of_release(facts, link)));
    Diagnosis {
        citations: citations(&leader),
        confirmation: Some(Redacted::new(advice(leader.kind, &leader.subject).confirmation)),
        summary: Redacted::new(leader.story.summary),
        inferences: leader.story.inferences,
        contributing_factors: leader.story.factors,
        immediate_step: Redacted::new(leader.story.immediate_step),
        long_term_correction: Redacted::new(leader.story.correction),
    }
}

/// Whether the cause is only a neighbour's: the alerting service shows no harm, and is not known to call it.
fn is_untied(facts: &Facts<'_>, leader: &Hypothesis<'_>, alerting: &ServiceName) -> bool {
    !leader.services.is_empty()
        && leader.services.iter().all(|it| facts.lies_under_alert(it) != Some(true))
        && facts.profile(alerting).is_none_or(|it| it.suffering().is_empty())
}

/// How strongly each service is suspected, for Triage's order.
pub(crate) fn weights<'a>(facts: &Facts<'a>) -> BTreeMap<&'a ServiceName, Figure> {
    let mut weights = BTreeMap::new();
    for ranked in ranking::rank(facts, &victims::find(facts)) {
        for service in ranked.hypothesis.services {
            weights.entry(service).or_insert(Figure::new(ranked.weight));
        }
    }
    weights
}
