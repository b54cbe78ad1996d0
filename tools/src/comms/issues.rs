//! An Investigation's issues, which take the same way as those of issue triage.

use sentinel_domain::{
    Redacted,
    issue_triage::{AGENT_BRIEF, Recommendation, State},
    lifecycle::Phase,
    markdown::plain,
    message::{Line, Section},
    tool::{inputs::FileIssue, outputs::Delivery},
};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{ALWAYS, delivered};
use crate::{
    Permission, Reach, Retry,
    issues::{Desk, refusal},
    tool::{Halt, Tool, configured},
};

const MOST_TITLE_CHARS: usize = 200;

/// One fault can start several Investigations at once, and each must see the issue of the one before.
static FILING: Mutex<()> = Mutex::const_new(());

impl Tool for FileIssue {
    const PHASES: &'static [Phase] = ALWAYS;
    const PERMISSION: Permission = Permission::Communication;
    const RETRY: Retry = Retry::ReadBeforeResend;

    async fn run(self, reach: &Reach) -> Result<Delivery, Halt> {
        let issues = configured(&reach.sources.issues)?;
        let pipelines = reach.sources.pipelines.as_ref().filter(|_| self.is_about_data).map(|it| it.repository());
        let repository = match (issues.settings.file_in.clone().or(pipelines), &self.service) {
            (Some(repository), _) => repository,
            (None, Some(service)) => issues.tracker.repository_of(service)?,
            (None, None) => Err(refusal("it is about no service: set file_in in [issue_triage]".to_owned()))?,
        };
        let desk = Desk::open(issues, &repository).await?;
        if !desk.project().is_private {
            Err(refusal(format!(
                "{repository} is public, so anyone could read the Evidence: set file_in in [issue_triage]"
            )))?;
        }

        let interpret = |entries: Value, comments: Value| {
            let written = json!({"category": issues.settings.file_as, "state": State::ReadyForHuman,
                "issues": entries, "comments": comments, "investigation": ""});
            Recommendation::interpret(&written.to_string(), &desk.context(None, false))
                .map_err(|mistakes| refusal(format!("see file_as in [issue_triage]: {mistakes}")))
        };
        let (title, body) = (Redacted::at_most(MOST_TITLE_CHARS, &*self.title), body_of(&self));
        let mut recommendation = interpret(json!([{"title": title, "body": body}]), json!([]))?;
        let _turn = FILING.lock().await;
        if let (true, [entry]) = (issues.settings.comment_on_open_issue, recommendation.issues())
            && let Some(cover) = desk.cover_for(&self.marker, entry).await?
        {
            recommendation = interpret(json!([]), json!([{"url": cover.url.to_string(), "body": body}]))?;
        }
        desk.preflight(&self.marker, &mut recommendation).await?.publish().await?;
        Ok(delivered(recommendation.links().concat().into(), self.marker, title))
    }
}

fn body_of(issue: &FileIssue) -> String {
    let bullet = |Line { text, link }: &Line| {
        let is_a_link = |it: &&Redacted| it.starts_with("http") && !it.contains(['<', '>', ' ']);
        let link = link.as_ref().filter(is_a_link).map(|link| format!(" ([source](<{link}>))"));
        format!("- {}{}", plain(text), link.unwrap_or_default())
    };
    let section = |Section { title, lines }: &Section| {
        let heading = title.iter().map(|title| format!("### {}\n", plain(title)));
        heading.chain(lines.iter().map(bullet)).collect::<Vec<_>>().join("\n")
    };
    let parts = issue.lines.iter().map(plain).chain([AGENT_BRIEF.to_owned()]);
    parts.chain(issue.brief.iter().filter(|it| !it.lines.is_empty()).map(section)).collect::<Vec<_>>().join("\n\n")
}
