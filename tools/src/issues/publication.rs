//! Publishes a recommendation. Each write is first looked for, so another attempt does only what is left, and each
//! result is recorded as it lands, so a failure loses no link.

use sentinel_domain::{
    Failure, FailureKind, Name,
    issue_triage::{Filing, ProposedIssue, Recommendation, State, topic_of},
    observation::{Issue, Reading},
};
use sentinel_providers::{
    issues::{Marker, Which},
    source::Answer,
};

use super::{Desk, marker};

/// A recommendation that has passed the preflight, which is the only way to publish one.
pub struct Cleared<'a> {
    pub(super) desk: &'a Desk,
    pub(super) run: &'a str,
    pub(super) recommendation: &'a mut Recommendation,
    /// The existing issue, as the preflight found it.
    pub(super) target: Option<Issue>,
}

impl Cleared<'_> {
    pub async fn publish(self) -> Answer<()> {
        let Self { desk, run, recommendation, target } = self;
        match (recommendation.filing(), target) {
            (Filing::Existing(_, entry), Some(issue)) => desk.settle(run, entry, issue).await?,
            (Filing::Report(entries), _) if !entries.is_empty() => desk.file(run, entries).await?,
            _ => {}
        }
        for comment in recommendation.comments_mut() {
            let (marker, number) = (marker(run, "comment", comment.key()), comment.target().number());
            let link = desk.comment_once(&marker, number, comment.text()).await?;
            comment.record_commented(link);
        }
        Ok(())
    }
}

/// It outlives a new title.
fn topic_marker(title: &str) -> Marker {
    Marker::of(topic_of(title).as_str())
}

impl Desk {
    /// The oldest open issue that has the entry's title, or had when we filed it. There is none for an entry that an
    /// earlier attempt at this run has filed.
    pub(crate) async fn cover_for(&self, run: &str, entry: &ProposedIssue) -> Answer<Option<Issue>> {
        let own = marker(run, "issue", entry.key());
        let mut issues = self.tracker().issues(&self.project.name, Which::All).await?;
        if issues.iter().any(|issue| own.is_on(&issue.body)) {
            return Ok(None);
        }
        if issues.truncated {
            issues = self.tracker().issues(&self.project.name, Which::Open).await?;
        }
        let (topic, marker) = (topic_of(entry.title()), topic_marker(entry.title()));
        let covers = |issue: &&Issue| issue.is_open && (marker.is_on(&issue.body) || topic_of(&issue.title) == topic);
        Ok(issues.iter().filter(covers).last().cloned())
    }

    /// Creates, cross-links, and closes.
    async fn file(&self, run: &str, entries: &mut [ProposedIssue]) -> Answer<()> {
        let (name, earlier) = (&self.project.name, self.tracker().issues(&self.project.name, Which::All).await?);
        let mut filed = Vec::new();
        for entry in entries {
            let mut issue = self.create_once(run, entry, &earlier).await?;
            entry.record_created(&issue.url);
            entry.record_body(Marker::text_of(&issue.body));
            // A state that a person has given it since an earlier attempt stays.
            if State::among(&issue.labels).is_empty() {
                issue.labels = self.add_labels(entry, &issue).await?;
            } else {
                entry.record_labels(&issue.labels, &self.context(None, false));
            }
            filed.push((entry, issue));
        }

        let urls: Vec<_> = filed.iter().map(|(_, issue)| issue.url.clone()).collect();
        for (entry, issue) in &mut filed {
            let others: Vec<_> = urls.iter().filter(|url| **url != issue.url).collect();
            if let Some(body) = ProposedIssue::cross_linked(&issue.body, &others) {
                self.writer().set_body(name, issue.url.number(), &body).await?;
                entry.record_body(Marker::text_of(&body));
            }
        }
        for (entry, issue) in filed.iter().filter(|(_, issue)| State::among(&issue.labels) == [State::Wontfix]) {
            self.close_if_wontfix(entry, issue).await?;
        }
        Ok(())
    }

    /// Comments, edits the labels, and closes. The title and the body are never touched.
    async fn settle(&self, run: &str, entry: &mut ProposedIssue, issue: Issue) -> Answer<()> {
        let number = issue.url.number();
        let link = self.comment_once(&marker(run, "entry", entry.key()), number, entry.text()).await?;
        entry.record_commented(link);
        // The new state comes first, so that a failure cannot leave the issue with none.
        let labels = self.add_labels(entry, &issue).await?;
        for label in entry.labels_to_remove(&labels) {
            self.writer().remove_label(&self.project.name, number, label).await?;
        }
        self.close_if_wontfix(entry, &issue).await
    }

    async fn create_once(&self, run: &str, entry: &ProposedIssue, earlier: &Reading<Issue>) -> Answer<Issue> {
        let (name, marker) = (&self.project.name, marker(run, "issue", entry.key()));
        // One that has been closed does not stand for other words under the same title.
        let is_it = |it: &&Issue| marker.is_on(&it.body) && (it.is_open || it.body.contains(entry.text()));
        let among = |issues: &Reading<Issue>| issues.iter().find(is_it).cloned();
        if let Some(issue) = among(earlier) {
            return Ok(issue);
        }
        let body = marker.before(&topic_marker(entry.title()).before(entry.text()));
        let labels = entry.labels_to_add(&[], &self.context(None, false));
        match self.writer().create(name, entry.title(), &body, &labels).await {
            Ok(issue) => Ok(Issue { body, ..issue }),
            Err(failure) if failure.may_pass() => {
                self.tracker().issues(name, Which::Latest).await.ok().as_ref().and_then(among).ok_or(failure)
            }
            Err(failure) => Err(failure),
        }
    }

    /// Gives its link.
    async fn comment_once(&self, marker: &Marker, number: u64, text: &str) -> Answer<String> {
        if let Some(earlier) = self.comment_with(marker, number).await? {
            return Ok(earlier.link);
        }
        let comment = match self.writer().add_comment(&self.project.name, number, &marker.before(text)).await {
            Err(failure) if failure.may_pass() => self.comment_with(marker, number).await.ok().flatten().ok_or(failure),
            outcome => outcome,
        };
        Ok(comment?.link)
    }

    /// Gives all that the issue then has.
    async fn add_labels(&self, entry: &mut ProposedIssue, issue: &Issue) -> Answer<Vec<Name>> {
        let (context, mut labels) = (self.context(None, false), issue.labels.clone());
        let lacking = entry.labels_to_add(&labels, &context);
        if !lacking.is_empty() {
            labels = self.writer().add_labels(&self.project.name, issue.url.number(), &lacking).await?;
        }
        // Without the right to label, GitHub may drop labels and report no error.
        if !entry.labels_to_add(&labels, &context).is_empty() {
            let why = format!("the labels for {} were dropped: the credentials need write access", issue.url);
            return Err(Failure::new(FailureKind::Authorization, why));
        }
        entry.record_labels(&labels, &context);
        Ok(labels)
    }

    async fn close_if_wontfix(&self, entry: &ProposedIssue, issue: &Issue) -> Answer<()> {
        if entry.applied_state() == State::Wontfix && issue.is_open {
            self.writer().close_as_not_planned(&self.project.name, issue.url.number()).await?;
        }
        Ok(())
    }
}
