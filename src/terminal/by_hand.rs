//! The report when a person asked and nothing paged: there may be no trouble at all, and SENTINEL will do nothing.

use std::collections::{BTreeMap, BTreeSet};

use console::Style;
use sentinel_domain::{
    conclusion::Subject,
    evidence::{Evidence, GapReason, Source},
    finding::{Finding, Proof},
    lifecycle::Status,
    remediation::RecommendedAction,
};
use sentinel_engine::StatusView;

use super::{
    Page,
    report::{
        Line::{self, Text},
        lay_out, sections, verdict,
    },
};
use crate::account::logged_errors;

const MOST_OF_A_SOURCE: usize = 3;

pub fn report_by_hand(status: &StatusView, page: &Page) -> String {
    if is_calm(status) {
        return calm(status, page);
    }
    let mut status = status.clone();
    if let Some(rollback) = status.recommendation.as_mut().filter(|it| it.action == RecommendedAction::Rollback) {
        rollback.withheld_because = None;
        rollback.summary = format!("{} SENTINEL has changed nothing; to do it, run:", rollback.summary).as_str().into();
    }
    // Triage counts the service that was named as affected, as it would one that had paged.
    let unproved = status.triage.as_mut().and_then(|triage| {
        let service = triage.affected.iter().find(|it| it.citations.is_empty())?.service.clone();
        triage.blast_radius = None;
        Some(service)
    });
    let mut sections = sections(&status, page);
    let is_suspect =
        |service: &_| status.suspects.iter().any(|it| matches!(&it.subject, Subject::Service(own) if own == service));
    if let Some(service) = unproved.filter(|service| status.diagnosis.is_none() && !is_suspect(service)) {
        sections[0].1.push(Text(format!(
            "Nothing that was read shows {service} itself to suffer, so this may be unrelated to it."
        )));
    }
    lay_out(&status, verdict(&status), sections, page)
}

fn is_calm(status: &StatusView) -> bool {
    let is_fault = |it: &Evidence| matches!(&it.finding, Finding::UnhealthyWorkload(it) if it.proof > Proof::Hinted);
    status.status != Status::Failed
        && status.diagnosis.is_none()
        && status.conflicts.is_empty()
        && status.triage.iter().flat_map(|triage| &triage.affected).all(|it| it.citations.is_empty())
        && !status.evidence.iter().any(is_fault)
}

fn calm(status: &StatusView, page: &Page) -> String {
    let shows_health = |it: &Evidence| {
        matches!(it.finding, Finding::WorkloadsHealthy(_) | Finding::MetricsSteady(_) | Finding::TracesSteady(_))
    };
    let verdict = match status.evidence.iter().any(shows_health) {
        true => ("NOTHING FOUND in what could be seen".to_owned(), Style::new().green()),
        false => ("NOTHING FOUND, but too little could be seen to call it healthy".to_owned(), Style::new().yellow()),
    };
    let hints: BTreeSet<_> =
        status.suspects.iter().filter_map(|suspect| suspect.citations.first()).chain(logged_errors(status)).collect();
    let is_background =
        |it: &&Evidence| it.source.is_lore() || matches!(it.source, Source::Catalogue | Source::Investigator);
    let (odd, usual) = status.evidence.iter().filter(|it| !is_background(it)).partition(|it| hints.contains(&it.id));
    let is_unmeasured =
        status.evidence_gaps.iter().any(|it| it.source == Source::Metrics && it.reason == GapReason::NotConfigured);
    let more = "Without metrics, slowness and errors in running pods can go unseen. `sentinel init` looks for Prometheus and the like.";
    let [.., unseen] = sections(status, page);
    let sections = [
        ("What was looked at", points(status, usual, page)),
        ("Stands out, and may be harmless", points(status, odd, page)),
        unseen,
        ("To see more", Vec::from_iter(is_unmeasured.then(|| Text(more.to_owned())))),
    ];
    lay_out(status, verdict, sections, page)
}

/// A few from each source, beginning with those about the service that was named.
fn points(status: &StatusView, mut evidence: Vec<&Evidence>, page: &Page) -> Vec<Line> {
    evidence.sort_by_key(|it| (Some(&it.service) != status.alert.service.as_ref(), &it.claim));
    let mut said = BTreeSet::new();
    evidence.retain(|it| said.insert(it.claim.clone()));
    let mut by_source: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for it in evidence {
        by_source.entry(it.source).or_default().push(&it.claim);
    }
    let lines = by_source.iter().flat_map(|(source, claims)| {
        let more = claims.len().saturating_sub(MOST_OF_A_SOURCE);
        let shown = claims.iter().take(MOST_OF_A_SOURCE).map(ToString::to_string);
        let tag = page.paint(Style::new().dim(), format!("[{source}]"));
        shown.chain((more > 0).then(|| format!("and {more} more"))).map(move |it| Line::Point(format!("{it} {tag}")))
    });
    lines.collect()
}
