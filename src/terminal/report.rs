//! The report for an engineer who has just been woken: what broke, why we think so, what to do, what we could not see.

use console::Style;
use sentinel_domain::{
    EvidenceId,
    conclusion::Confidence,
    evidence::gaps_in_short,
    figure::{count, listed},
    finding::Finding,
    lifecycle::Status,
    remediation::RemediationOutcome,
    time::{clock, date_and_clock},
    tool::{
        ToolInput,
        inputs::{PostToSlack, RequestApproval, ShowCard},
    },
};
use sentinel_engine::{RequestState, RequestView, StatusView};

use super::Page;

/// The report is for ten seconds. The status document has everything.
const MOST_POINTS: usize = 5;
const MOST_ASIDES: usize = 3;

pub(super) type Section = (&'static str, Vec<Line>);

pub(super) enum Line {
    Text(String),
    Point(String),
    /// Kept on one line, to be copied.
    Command(String),
}

use Line::{Command, Point, Text};

pub fn report(status: &StatusView, page: &Page) -> String {
    lay_out(status, verdict(status), sections(status, page), page)
}

pub(super) fn sections(status: &StatusView, page: &Page) -> [Section; 4] {
    [
        ("What broke", what_broke(status)),
        (if status.diagnosis.is_some() { "Why we think so" } else { "What we saw" }, reasons(status, page)),
        ("What to do", what_to_do(status)),
        ("What we could not see", unseen(status)),
    ]
}

pub(super) fn lay_out(
    status: &StatusView,
    (verdict, style): (String, Style),
    sections: [Section; 4],
    page: &Page,
) -> String {
    let mut lines =
        vec![page.paragraph("", &page.paint(Style::new().bold(), &status.title)), page.paint(style.bold(), verdict)];
    for (heading, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
        lines.push(format!("\n{}", page.paint(Style::new().bold().underlined(), heading)));
        lines.extend(body.into_iter().map(|line| match line {
            Text(text) => page.paragraph("  ", &text),
            Point(text) => page.paragraph("  - ", &text),
            Command(text) => format!("    {}", page.paint(Style::new().cyan(), text)),
        }));
    }
    let work = format!(
        "{}, {}, Evidence from {}.",
        count(status.audit.tool_calls, "tool call"),
        count(status.service_reports.len(), "Service Investigator"),
        status.triage.as_ref().map_or_else(|| date_and_clock(status.alert.at), |triage| triage.window.to_string()),
    );
    lines.push(format!("\n{}", page.paragraph("", &page.paint(Style::new().dim(), work))));
    lines.join("\n")
}

pub(super) fn verdict(status: &StatusView) -> (String, Style) {
    let confidence = status.confidence.unwrap_or(Confidence::Insufficient);
    let outcome = status.remediation_result.as_ref().map(|result| result.outcome);
    let outside = status.outside_mitigation.as_ref().map(|mitigation| mitigation.outcome);
    let (state, style) = match (status.status, outcome) {
        (Status::Failed, _) => return ("FAILED".to_owned(), Style::new().red()),
        (Status::Running, _) => return (format!("RUNNING: {}", status.phase), Style::new().cyan()),
        _ if status.all_clear.is_some() => return ("NOTHING WRONG in what was read".to_owned(), Style::new().green()),
        _ if status.diagnosis.is_none() => {
            return ("NO CAUSE FOUND: insufficient confidence".to_owned(), Style::new().yellow());
        }
        (Status::WaitingForApproval, _) => ("WAITING FOR APPROVAL".to_owned(), Style::new().yellow()),
        (_, Some(RemediationOutcome::Mitigated)) => ("MITIGATED".to_owned(), Style::new().green()),
        _ if outside == Some(RemediationOutcome::Mitigated) => {
            ("MITIGATED BY SOMEONE ELSE".to_owned(), Style::new().green())
        }
        (_, Some(outcome)) => (format!("ROLLBACK {outcome}").to_uppercase(), Style::new().red()),
        _ if confidence == Confidence::High => ("CAUSE FOUND".to_owned(), Style::new().cyan()),
        _ => ("POSSIBLE CAUSE".to_owned(), Style::new().yellow()),
    };
    (format!("{state}: {confidence} confidence"), style)
}

fn what_broke(status: &StatusView) -> Vec<Line> {
    let cause = match (&status.diagnosis, &status.failure) {
        (Some(diagnosis), _) => diagnosis.summary.to_string(),
        (None, Some(failure)) => format!("SENTINEL could not finish: {failure}."),
        (None, None) if let Some(clear) = &status.all_clear => clear.summary.to_string(),
        (None, None) if status.suspects.is_empty() && logged_errors(status).next().is_some() => {
            "Errors are logged, but nothing points to a cause.".to_owned()
        }
        (None, None) if status.suspects.is_empty() => "Nothing stands out in what could be seen.".to_owned(),
        (None, None) => {
            let suspects = listed(status.suspects.iter().take(MOST_ASIDES).map(|suspect| &suspect.subject));
            format!("The Evidence does not settle it. Look first at {suspects}.")
        }
    };
    let radius =
        status.triage.as_ref().and_then(|triage| triage.blast_radius.as_ref()).filter(|it| !it.affected.is_empty());
    [cause].into_iter().chain(radius.map(|radius| radius.summary.to_string())).chain(linked(status)).map(Text).collect()
}

fn linked(status: &StatusView) -> Option<String> {
    let link = status.link.as_ref().filter(|link| link.incidents > 1)?;
    let why = if status.diagnosis.is_some() { "have this cause" } else { "like this one have no cause named" };
    let lead =
        if link.lead == status.id { "This Investigation".to_owned() } else { format!("Investigation {}", link.lead) };
    Some(format!("{} Incidents {why}. {lead} has their card and thread.", link.incidents))
}

/// Those that are new or surging. By themselves they make no suspect.
pub(super) fn logged_errors(status: &StatusView) -> impl Iterator<Item = &EvidenceId> {
    let errors = status.evidence.iter().filter(|it| matches!(&it.finding, Finding::LogPattern(it) if it.is_error));
    errors.map(|it| &it.id)
}

fn reasons(status: &StatusView, page: &Page) -> Vec<Line> {
    let cited: Vec<&EvidenceId> = match &status.diagnosis {
        Some(diagnosis) => diagnosis.citations.iter().collect(),
        None if let Some(clear) = &status.all_clear => clear.citations.iter().collect(),
        None if status.suspects.is_empty() => logged_errors(status).collect(),
        None => status.suspects.iter().take(MOST_ASIDES).flat_map(|suspect| suspect.citations.iter().take(2)).collect(),
    };
    let evidence = cited.into_iter().filter_map(|id| status.evidence.iter().find(|evidence| evidence.id == *id));
    let source = |source| page.paint(Style::new().dim(), format!("[{source}]"));
    let facts = evidence.take(MOST_POINTS).map(|it| Point(format!("{} {}", it.claim, source(it.source))));
    let conflicts = status.conflicts.iter().take(MOST_ASIDES).map(|it| Text(format!("In conflict: {}", it.summary)));
    let ruled_out = status.ruled_out.iter().take(MOST_ASIDES).map(|it| Text(format!("Ruled out: {}", it.reason)));
    facts.chain(conflicts).chain(ruled_out).collect()
}

fn what_to_do(status: &StatusView) -> Vec<Line> {
    let mut lines = Vec::new();
    match (&status.remediation_result, &status.approval_request, &status.recommendation) {
        (Some(result), ..) => lines.push(Text(result.summary.to_string())),
        (None, Some(request), _) => lines.extend(request_lines(request)),
        (None, None, Some(recommendation)) => {
            lines.push(Text(recommendation.summary.to_string()));
            lines.extend(
                recommendation.withheld_because.iter().map(|why| Text(format!("SENTINEL will not roll back: {why}."))),
            );
            lines.extend(recommendation.command.iter().map(|command| Command(command.to_string())));
        }
        (None, None, None) => {}
    }
    lines.extend(status.outside_mitigation.iter().map(|mitigation| Text(mitigation.summary.to_string())));
    lines.extend(status.next_evidence.first().map(|_| Text("To be sure, collect:".to_owned())));
    lines.extend(status.next_evidence.iter().take(MOST_POINTS).map(|next| Point(next.to_string())));
    let confirmation = status.diagnosis.as_ref().and_then(|diagnosis| diagnosis.confirmation.as_ref());
    let is_unsaid = |it: &_| status.remediation_result.is_none() && !status.next_evidence.contains(it);
    lines.extend(confirmation.filter(|it| is_unsaid(it)).map(|it| Text(format!("To confirm: {it}"))));
    lines.extend(
        status.diagnosis.iter().map(|diagnosis| Text(format!("Long-term: {}", diagnosis.long_term_correction))),
    );
    lines
}

fn request_lines(RequestView { request, state }: &RequestView) -> Vec<Line> {
    let snapshot = &request.snapshot;
    let action = format!(
        "{} in cluster {} back from {} to {}",
        snapshot.workload, request.cluster, snapshot.current, snapshot.target
    );
    match state {
        RequestState::Closed(closure) => vec![Text(format!("The request to roll {action} was {closure}."))],
        RequestState::Open => {
            let approvers: Vec<_> = request.authorized_approvers.iter().map(ToString::to_string).collect();
            vec![
                Text(format!("Approve rolling {action}.")),
                Text(format!("Risk: {}", request.risk)),
                Text(format!(
                    "{} may decide request {} until {}.",
                    approvers.join(" or "),
                    request.id,
                    clock(request.expires_at)
                )),
            ]
        }
    }
}

fn unseen(status: &StatusView) -> Vec<Line> {
    let mut lines: Vec<_> = gaps_in_short(&status.evidence_gaps).iter().map(|gap| Point(gap.to_string())).collect();
    let (chat, others): (Vec<_>, Vec<_>) = (status.undelivered_messages.iter())
        .partition(|call| matches!(&*call.tool, ShowCard::NAME | PostToSlack::NAME | RequestApproval::NAME));
    if let Some(unsent) = chat.first() {
        lines.push(Point(format!("the incident channel was not told, so tell people yourself: {}", unsent.message)));
    }
    lines.extend(others.iter().map(|unsent| Point(format!("{} did not get through: {}", unsent.tool, unsent.message))));
    if lines.is_empty() && status.confidence.is_some() {
        lines.push(Text("Every source answered in full.".to_owned()));
    }
    lines
}
