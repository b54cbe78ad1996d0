//! Names the first asset upstream whose trouble explains the signal, and says how sure that is.

use std::{cmp::Reverse, collections::BTreeSet};

use sentinel_domain::{
    ContextId, EvidenceId, Name, Redacted,
    conclusion::{
        BlastRadius, CauseKind, Cited, Conclusion, Confidence, Conflict, Diagnosis, RuledOut, Subject, Suspect,
    },
    data::{Asset, AssetKind, Direction, Signal, Sla},
    evidence::{EvidenceGap, GapReason, Source},
    figure::{count, listed},
    finding::{AssetListed, AssetOwners, AssetsFound, EarlierPostMortem, Freshness, found},
    text,
    tool::{ToolInput, inputs::*},
};

use super::{
    facts::{Facts, lineage},
    suspects::{Survey, Tie, Trouble},
};
use crate::{Case, advice::advice, correlation};

const MOST_ASIDES: usize = 8;

/// What the leading suspect did, for those who act on it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cause {
    pub asset: Asset,
    pub column: Option<Name>,
    pub renamed_to: Option<Name>,
    pub sla: Sla,
}

pub fn cause(case: Case<'_>, signal: &Signal) -> Option<Cause> {
    let facts = Facts::of(case, signal);
    let Trouble { asset, column, renamed_to, sla, .. } =
        roots(&facts, Survey::of(&facts, signal).troubles).0.into_iter().next()?;
    Some(Cause { asset, column, renamed_to, sla })
}

/// The troubles that no other explains, best first and one for each asset; and then the rest.
fn roots(facts: &Facts<'_>, mut troubles: Vec<Trouble>) -> (Vec<Trouble>, Vec<Trouble>) {
    // On one asset, a changed column explains the lateness and the failing checks.
    troubles.sort_by_key(|it| (Reverse(it.tie), it.kind != CauseKind::SchemaChange, it.began, it.asset.urn.clone()));
    let mut seen = BTreeSet::new();
    troubles.retain(|it| seen.insert(it.asset.urn.clone()));
    // Around a cycle each feeds the other, and the better of them is the root.
    let is_explained = |(at, it): &(usize, &Trouble)| {
        let explains = |(place, other): (usize, &Trouble)| {
            other.tie >= it.tie
                && facts.feeds(&other.asset, &it.asset)
                && (place < *at || !facts.feeds(&it.asset, &other.asset))
        };
        troubles.iter().enumerate().any(explains)
    };
    let (victims, roots): (Vec<_>, Vec<_>) = troubles.iter().enumerate().partition(is_explained);
    let owned = |all: Vec<(usize, &Trouble)>| all.into_iter().map(|it| it.1.clone()).collect();
    (owned(roots), owned(victims))
}

pub fn diagnose(case: Case<'_>, signal: &Signal) -> Conclusion {
    let facts = Facts::of(case, signal);
    let Survey { symptom, troubles, mut ruled_out, .. } = Survey::of(&facts, signal);
    let (roots, victims) = roots(&facts, troubles);
    let suspect =
        |it: &Trouble| Suspect { subject: subject(&it.asset), kind: it.kind, citations: it.citations.clone() };
    let mut conclusion = Conclusion {
        confidence: Confidence::Insufficient,
        suspects: roots.iter().take(MOST_ASIDES).map(suspect).collect(),
        diagnosis: None,
        implicated_deploy: None,
        all_clear: None,
        conflicts: Vec::new(),
        ruled_out: Vec::new(),
        next_evidence: Vec::new(),
    };
    let Some((root, rivals)) = roots.split_first() else {
        conclusion.next_evidence = what_is_missing(&facts);
        conclusion.ruled_out = ruled_out;
        return conclusion;
    };

    let alerting = &facts.alerting;
    let victims: Vec<_> = victims.iter().filter(|it| facts.feeds(&root.asset, &it.asset)).collect();
    let route = facts.upstream.map(|it| it.0).filter(|_| root.asset.urn != alerting.urn);
    let cleared = |it: &&Trouble| RuledOut {
        subject: subject(&it.asset),
        reason: text!("{}, but it is fed by {}.", it.words, root.asset),
        citations: it.citations.iter().chain(route).cloned().collect(),
    };
    ruled_out.retain(|it| roots.iter().all(|root| subject(&root.asset) != it.subject));
    conclusion.ruled_out = ruled_out.into_iter().chain(victims.iter().map(cleared)).take(MOST_ASIDES).collect();

    for rival in rivals.iter().take(MOST_ASIDES) {
        if rival.tie == root.tie {
            conclusion.conflicts.push(Conflict {
                between: vec![subject(&root.asset), subject(&rival.asset)],
                summary: text!("{}, and {}. Either could be the cause.", root.words, rival.words),
                citations: [root.citations.clone(), rival.citations.clone()].concat(),
            });
        }
        if rival.tie == root.tie || facts.feeds(&rival.asset, &root.asset) {
            conclusion.next_evidence.push(text!("Whether it matters that {}.", rival.words));
        }
    }
    let unseen: BTreeSet<_> = case
        .gaps
        .iter()
        .filter(|gap| matters(&facts, root, gap))
        .map(|gap| text!("What was not seen in {gap}."))
        .collect();
    conclusion.next_evidence.extend(unseen.into_iter().take(MOST_ASIDES));
    let advice = advice(root.kind, &root.asset);
    conclusion.next_evidence.extend((root.tie < Tie::Shown).then(|| advice.confirmation.as_str().into()));
    conclusion.confidence = match (root.tie, conclusion.next_evidence.len()) {
        (Tie::Shown, 0) => Confidence::High,
        (Tie::Shown, _) | (Tie::Upstream, 1) => Confidence::Medium,
        (Tie::Upstream, _) => Confidence::Low,
    };

    let effect = match (route, root.tie) {
        (None, _) if facts.upstream.is_some() && root.kind != CauseKind::SchemaChange => {
            " Nothing upstream explains it.".to_owned()
        }
        (None, _) => String::new(),
        (Some(_), Tie::Shown) => format!(" It feeds {alerting}, which fails because of that."),
        (Some(_), Tie::Upstream) => format!(" It feeds {alerting}, but the link between the two is not shown."),
    };
    let earlier = found::<EarlierPostMortem>(case.evidence)
        .filter(|(_, it)| [&alerting.urn, &root.asset.urn].contains(&&it.asset.urn));
    let mut earlier: Vec<_> = earlier.collect();
    earlier.sort_by_key(|(evidence, it)| (Reverse(it.created_at), &it.document, &evidence.id));
    earlier.dedup_by_key(|(_, it)| &it.document);
    let mut factors: Vec<_> = earlier.iter().map(|(it, _)| cited(text!("{}", it.claim), [&it.id])).collect();
    let unowned =
        facts.about(&root.asset, |it: &AssetOwners| &it.asset).into_iter().filter(|(_, it)| it.owners.is_empty());
    factors.extend(unowned.map(|(id, _)| cited(text!("{} has no owner to notice.", root.asset), [id])));

    let own: Vec<_> = root.citations.iter().chain(symptom.map(|it| it.0)).chain(route).collect();
    let fresh =
        found::<Freshness>(case.evidence).filter(|(_, it)| !it.is_stale() && facts.feeds(&it.asset, &root.asset));
    let fresh: BTreeSet<_> =
        fresh.map(|(evidence, _)| &evidence.id).filter(|_| root.kind == CauseKind::StaleData).collect();
    let mut inferences =
        vec![cited(text!("The fault began in {}, with {}.", root.asset, root.kind), own.iter().copied())];
    inferences.extend(
        (!fresh.is_empty()).then(|| cited(text!("Its own load stopped, since what feeds it is fresh."), fresh)),
    );
    let more = victims.iter().flat_map(|it| it.citations.first()).chain(earlier.iter().map(|(it, _)| &it.id));
    conclusion.diagnosis = Some(Diagnosis {
        summary: text!("{}.{effect}", root.words),
        citations: correlation::owned(own.into_iter().chain(more)),
        inferences,
        contributing_factors: factors,
        immediate_step: advice.fix.into(),
        long_term_correction: advice.prevention.into(),
        confirmation: Some(advice.confirmation.into()),
    });
    conclusion
}

/// A gap matters if it could hide the cause's own trouble, or an earlier one upstream of it.
fn matters(facts: &Facts<'_>, root: &Trouble, gap: &EvidenceGap) -> bool {
    let is_about = |asset: &Asset| gap.concerns(&asset.about());
    let upstream = || facts.datasets().filter(|it| it.urn == root.asset.urn || facts.feeds(it, &root.asset));
    // A column that was changed on purpose needs no earlier cause.
    let is_first = root.kind == CauseKind::SchemaChange && root.tie == Tie::Shown;
    match gap.tool.as_str() {
        _ if gap.source != Source::Catalog || is_first => false,
        GetLineage::NAME => facts.upstream.is_none() || gap.service.is_none(),
        GetOperations::NAME if gap.reason == GapReason::Empty => {
            root.kind == CauseKind::StaleData && upstream().any(is_about)
        }
        GetOperations::NAME | GetAssertions::NAME | GetSchemaHistory::NAME => upstream().any(is_about),
        _ => false,
    }
}

fn what_is_missing(facts: &Facts<'_>) -> Vec<Redacted> {
    let alerting = &facts.alerting;
    if facts.about(alerting, |it: &AssetListed| &it.asset).iter().any(|(_, it)| !it.exists) {
        let others = facts.about(alerting, |it: &AssetsFound| &it.asset).pop();
        let hint = others.map(|(_, it)| format!(" It has {}.", listed(it.others.iter().map(|it| &it.urn))));
        return vec![text!(
            "The dataset that was meant: the catalog has no {}.{}",
            alerting.urn,
            hint.unwrap_or_default()
        )];
    }
    let gaps: BTreeSet<_> = facts
        .case
        .gaps
        .iter()
        .filter(|gap| gap.source == Source::Catalog)
        .map(|gap| text!("What was not seen in {gap}."))
        .collect();
    [text!("The latest run of the job that writes {alerting}, with its log.")]
        .into_iter()
        .chain(gaps)
        .take(MOST_ASIDES)
        .collect()
}

/// All that is downstream of the cause, or of the alerting asset while there is none.
pub fn blast_radius(case: Case<'_>, signal: &Signal) -> Option<BlastRadius> {
    let alerting = Asset::of(&signal.asset);
    let origin = cause(case, signal).map_or_else(|| alerting.clone(), |it| it.asset);
    let (id, fed) = lineage(case, &origin, Direction::Downstream)?;
    let part = |kind, noun| {
        let assets: Vec<_> = fed.of_kind(kind).collect();
        (!assets.is_empty()).then(|| format!("{} ({})", count(assets.len(), noun), listed(assets)))
    };
    let parts =
        [part(AssetKind::Dataset, "dataset"), part(AssetKind::Dashboard, "dashboard"), part(AssetKind::Chart, "chart")];
    let summary = match (listed(parts.into_iter().flatten()), listed(&fed.owners)) {
        (none, _) if none.is_empty() => text!("No dataset or dashboard is downstream of {origin}."),
        (all, nobody) if nobody.is_empty() => text!("Downstream of {origin}: {all}. None has an owner."),
        (all, owners) => text!("Downstream of {origin}: {all}. Their owners are {owners}."),
    };
    Some(BlastRadius {
        context_id: ContextId::parent(),
        affected: BTreeSet::from([origin.about(), alerting.about()]).into_iter().collect(),
        at_risk: fed
            .assets
            .iter()
            .filter(|it| it.urn != alerting.urn && it.kind != AssetKind::Job)
            .map(Asset::about)
            .collect(),
        clear: case.gaps.iter().all(|gap| gap.tool.as_str() != GetLineage::NAME),
        summary,
        citations: vec![id.clone()],
    })
}

fn subject(asset: &Asset) -> Subject {
    Subject::Dataset(asset.name.clone())
}

fn cited<'a>(summary: Redacted, citations: impl IntoIterator<Item = &'a EvidenceId>) -> Cited {
    Cited { summary, citations: correlation::owned(citations) }
}
