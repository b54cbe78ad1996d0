//! The report for an engineer who has just been woken: what broke, why we think so, what to do, what we could not see.

use console::Style;
use sentinel_domain::{
    conclusion::Confidence,
    data::{CatalogChange, Proposal},
    evidence::gaps_in_short,
    figure::{count, listed},
    time::{clock, date_and_clock},
    tool::{
        ToolInput,
        inputs::{PostToSlack, RequestApproval, ShowCard},
    },
    upshot::Upshot,
};
use sentinel_engine::{RequestState, RequestView, StatusView};

use super::Page;
use crate::account::{self, Tone};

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
    let model = status.model.iter().map(|it| {
        let stop = it.stop.map(|stop| format!(", and stopped because {stop}")).unwrap_or_default();
        format!(" The model took {} ({}){stop}.", count(it.turns.len(), "turn"), it.cost)
    });
    let work: String = [work].into_iter().chain(model).collect();
    lines.push(format!("\n{}", page.paragraph("", &page.paint(Style::new().dim(), work))));
    lines.join("\n")
}

pub(super) fn verdict(status: &StatusView) -> (String, Style) {
    let (upshot, confidence) = (status.upshot(), status.confidence.unwrap_or(Confidence::Insufficient));
    let detail = match upshot {
        Upshot::Failed => String::new(),
        Upshot::Running => format!(": {}", status.phase),
        Upshot::NothingWrong => " in what was read".to_owned(),
        _ => format!(": {confidence} confidence"),
    };
    let style = match Tone::of(upshot) {
        Tone::Good => Style::new().green(),
        Tone::Doubt | Tone::Call => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
        Tone::Busy | Tone::Plain => Style::new().cyan(),
    };
    (upshot.to_string().to_uppercase() + &detail, style)
}

fn what_broke(status: &StatusView) -> Vec<Line> {
    let radius = account::blast_radius(status).map(|radius| radius.summary.to_string());
    let review = status.review.iter().map(ToString::to_string);
    let opinions = status.model.iter().flat_map(|it| &it.opinions).map(ToString::to_string);
    let similar = status.similar_incidents.iter().take(1).map(|it| it.summary.to_string());
    let own = review.chain([account::cause(status)]).chain(radius).chain(account::linked(status));
    own.chain(opinions).chain(similar).map(Text).collect()
}

fn reasons(status: &StatusView, page: &Page) -> Vec<Line> {
    let evidence = account::grounds(status).into_iter();
    let source = |source| page.paint(Style::new().dim(), format!("[{source}]"));
    let facts = evidence.take(MOST_POINTS).map(|it| Point(format!("{} {}", it.claim, source(it.source))));
    let conflicts = status.conflicts.iter().take(MOST_ASIDES).map(|it| Text(format!("In conflict: {}", it.summary)));
    let ruled_out = status.ruled_out.iter().take(MOST_ASIDES).map(|it| Text(format!("Ruled out: {}", it.reason)));
    facts.chain(conflicts).chain(ruled_out).collect()
}

fn what_to_do(status: &StatusView) -> Vec<Line> {
    let mut lines = Vec::new();
    match (&status.remediation_result, status.rollback_request()) {
        (Some(result), _) => lines.push(Text(result.summary.to_string())),
        (None, request) => lines.extend(request.into_iter().flat_map(request_lines)),
    }
    if let Some(advice) = account::advice(status) {
        lines.push(Text(advice.summary.to_string()));
        lines.extend(advice.withheld_because.iter().map(|why| Text(format!("SENTINEL will not roll back: {why}."))));
        lines.extend(advice.command.iter().map(|command| Command(command.to_string())));
    }
    lines.extend(status.outside_mitigation.iter().map(|mitigation| Text(mitigation.summary.to_string())));
    lines.extend(status.runbook_sections.iter().map(|it| Text(format!("Runbook: {}", it.summary))));
    lines.extend(status.next_evidence.first().map(|_| Text("To be sure, collect:".to_owned())));
    lines.extend(status.next_evidence.iter().take(MOST_POINTS).map(|next| Point(next.to_string())));
    lines.extend(account::confirmation(status).map(|it| Text(format!("To confirm: {it}"))));
    lines.extend(
        status.diagnosis.iter().map(|diagnosis| Text(format!("Long-term: {}", diagnosis.long_term_correction))),
    );
    if let Some(data) = &status.data {
        lines.extend(data.issue.iter().chain(&data.pull_request).map(|link| Point(link.to_string())));
        lines.extend(data.write_backs.iter().map(|it| Point(format!("In the catalog: {} ({})", it.title, it.urn))));
        lines.extend(data.open_proposals().flat_map(|it| proposal(&it.proposal)).map(Text));
    }
    lines
}

/// All that its approver needs to know.
pub fn proposal(proposal: &Proposal) -> Vec<String> {
    let Proposal { id, change, reason, authorized_approvers: approvers, expires_at, .. } = proposal;
    let text = if let CatalogChange::PublishRedactedPostMortem { lines, .. } = change { &lines[..] } else { &[] };
    let asked = format!(
        "Request {id}, to {proposal}, is open to {} until {}. {reason}",
        listed(approvers),
        date_and_clock(*expires_at)
    );
    [asked].into_iter().chain(text.iter().map(|line| format!("> {line}"))).collect()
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
