//! What a model reads of a repository: bounded excerpts, with secrets masked.

use sentinel_domain::{
    Redacted,
    issue_triage::Look,
    observation::{Issue, IssueComment, PathContents},
    redaction::export::{masked_code, masked_prose, without_secrets},
    time::date_and_clock,
};
use sentinel_providers::{
    issues::{Marker, Which},
    source::Answer,
};

use super::Desk;

const MOST_LINES: usize = 200;
const MOST_COMMENTS: usize = 10;

impl Desk {
    /// `None` for a look that is not at the repository.
    pub async fn look(&self, look: &Look) -> Answer<Option<String>> {
        let name = &self.project.name;
        Ok(Some(match look {
            Look::SearchIssues { words } => in_short(self.tracker().search(name, words).await?.iter()),
            Look::ReadIssue { number } => Self::in_full(&self.issue(*number).await?, &self.comments(*number).await?),
            Look::ReadPath { path, from_line } => match self.tracker().contents(name, path).await? {
                None => "There is nothing at that path.".to_owned(),
                Some(PathContents::Unreadable) => "It is not text, or is over 1 MB.".to_owned(),
                Some(PathContents::Folder(names)) => without_secrets(&names.join("  ")),
                Some(PathContents::Text(text)) => {
                    let first = from_line.unwrap_or(1).max(1);
                    crate::compute(false, move || excerpt(&text, first)).await
                }
            },
            Look::ListCommits { path } => {
                let commits = self.tracker().history(name, path).await?;
                let lines = commits.iter().map(|it| {
                    let subject = Redacted::at_most(120, it.message.lines().next().unwrap_or_default());
                    format!("{:.10} {} {subject}", it.sha, date_and_clock(it.time))
                });
                lines.collect::<Vec<_>>().join("\n")
            }
            Look::RecallIncidents { .. } => return Ok(None),
        }))
    }

    /// The newest open issues, a line for each.
    pub async fn latest(&self) -> Answer<String> {
        Ok(in_short(self.tracker().issues(&self.project.name, Which::Latest).await?.iter()))
    }

    /// The latest comments come first, since the end is what a small context loses.
    pub fn in_full(issue: &Issue, comments: &[IssueComment]) -> String {
        let comment = |it: &IssueComment| format!("A comment:\n{}", Marker::text_of(&it.body));
        let parts = [headline(issue), Marker::text_of(&issue.body).to_owned()].into_iter();
        let parts = parts.chain(comments.iter().rev().take(MOST_COMMENTS).map(comment));
        parts.map(|part| masked_prose(&part)).collect::<Vec<_>>().join("\n\n")
    }
}

fn headline(Issue { url, title, is_open, labels, .. }: &Issue) -> String {
    let facts = [if *is_open { "open" } else { "closed" }].into_iter().chain(labels.iter().map(|it| it.as_str()));
    format!("{url} [{}] {}", facts.collect::<Vec<_>>().join(", "), Redacted::at_most(120, title))
}

fn in_short<'a>(issues: impl Iterator<Item = &'a Issue>) -> String {
    issues.map(headline).collect::<Vec<_>>().join("\n")
}

/// The whole file is masked, since a key that began above the excerpt would not be recognised in it.
fn excerpt(text: &str, first: usize) -> String {
    let masked = masked_code(text);
    let lines =
        masked.lines().zip(1..).skip(first - 1).take(MOST_LINES).map(|(line, number)| format!("{number} {line}"));
    [format!("It has {} lines.", masked.lines().count())].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}
