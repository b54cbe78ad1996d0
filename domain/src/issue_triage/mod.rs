//! Issue triage: the one interpretation of a recommendation. Every rule about categories, states, questionnaires,
//! targets and readiness is here, behind [`Recommendation::interpret`].

mod entry;
mod look;
mod output;
mod run;
mod state;
mod url;
mod wire;

use std::collections::BTreeSet;

pub use entry::{AGENT_BRIEF, ProposedComment, ProposedIssue, topic_of};
pub use look::Look;
pub use run::{MaskedJson, Run, RunStatus};
use serde_json::Value;
pub use state::State;
pub use url::IssueUrl;

use crate::{Name, Redacted, model::Function};

pub const MAX_RECOMMENDATION_BYTES: usize = 1 << 20;
/// Of issues, and again of comments.
const MOST_ENTRIES: usize = 20;
const MOST_CATEGORIES_NAMED: usize = 60;

/// What a recommendation is read against.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Context {
    /// All of the repository's, in its spelling.
    pub labels: Vec<Name>,
    /// Those that say who is working on an issue, and so are no category.
    pub workflow_labels: Vec<Name>,
    /// The existing issue. Without one, the subject is a Report.
    pub target: Option<IssueUrl>,
    pub allow_ready: bool,
}

impl Context {
    pub fn categories(&self) -> impl Iterator<Item = &Name> {
        self.labels.iter().filter(|label| self.is_category(label))
    }

    fn is_category(&self, label: &str) -> bool {
        State::of_label(label).is_none() && !self.workflow_labels.iter().any(|it| is_same_label(it, label))
    }

    fn category(&self, written: &str) -> Option<&Name> {
        self.categories().find(|label| is_same_label(label, written))
    }

    /// As the repository spells it. GitHub makes a label that is not there yet.
    fn label_of(&self, state: State) -> Name {
        let own = self.labels.iter().find(|label| State::of_label(label) == Some(state));
        own.cloned().unwrap_or_else(|| state.label().into())
    }

    fn category_error<'a>(&self, written: impl Iterator<Item = &'a str>) -> Option<String> {
        let unknown: BTreeSet<_> = written.filter(|it| self.category(it).is_none()).map(Name::new).collect();
        let unknown: Vec<_> = unknown.iter().take(MOST_ENTRIES).map(|it| format!("{it:?}")).collect();
        let known: Vec<_> = self.categories().take(MOST_CATEGORIES_NAMED).map(|it| format!("{it:?}")).collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        (!unknown.is_empty())
            .then(|| format!("the repository has no category {}: it has {known}", unknown.join(" or ")))
    }
}

fn is_same_label(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// All that is wrong with a recommendation, and that whoever wrote it could mend.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(Redacted::as_str).collect::<Vec<_>>().join("; "))]
pub struct Mistakes(Vec<Redacted>);

impl Mistakes {
    pub fn each(&self) -> &[Redacted] {
        &self.0
    }

    fn of(mistakes: impl IntoIterator<Item = String>) -> Self {
        Self(mistakes.into_iter().map(Redacted::from).collect())
    }
}

/// A recommendation in which everything is resolved. It serializes as it was written, apart from what has been
/// recorded as published.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Recommendation {
    category: String,
    state: State,
    entries: Entries,
    /// `None` if the field was left out.
    comments: Option<Vec<ProposedComment>>,
    investigation: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Entries {
    Report(Vec<ProposedIssue>),
    Existing(IssueUrl, Box<ProposedIssue>),
}

/// The issues to publish, on which each result can be recorded.
pub enum Filing<'a> {
    Report(&'a mut [ProposedIssue]),
    Existing(&'a IssueUrl, &'a mut ProposedIssue),
}

impl Recommendation {
    /// `message` is JSON, which a model may have put in a code block or among its own words.
    pub fn interpret(message: &str, context: &Context) -> Result<Self, Mistakes> {
        if message.len() > MAX_RECOMMENDATION_BYTES {
            return Err(Mistakes::of([format!("it is larger than {MAX_RECOMMENDATION_BYTES} bytes")]));
        }
        let json = wire::json_in(message).ok_or_else(|| Mistakes::of(["it is no JSON object".to_owned()]))?;
        let written: wire::Recommendation = serde_json::from_str(json).map_err(|error| {
            // Its one correction must hear of a wrong category too.
            let loose: Value = serde_json::from_str(json).unwrap_or_default();
            let issues = loose["issues"].as_array().into_iter().flatten();
            let categories = issues.filter_map(|it| it["category"].as_str().or(loose["category"].as_str()));
            Mistakes::of(context.category_error(categories).into_iter().chain([format!("its JSON is wrong: {error}")]))
        })?;
        Self::resolve(written, context)
    }

    fn resolve(written: wire::Recommendation, context: &Context) -> Result<Self, Mistakes> {
        let wire::Recommendation { category, state, issues, comments, investigation } = written;
        let categories = issues.iter().map(|it| it.category.as_deref().unwrap_or(&category));
        let mut mistakes = Vec::from_iter(context.category_error(categories));
        let counts = (issues.len(), comments.as_ref().map_or(0, Vec::len));
        if counts.0.max(counts.1) > MOST_ENTRIES {
            mistakes.push(format!("it may have at most {MOST_ENTRIES} issues and {MOST_ENTRIES} comments"));
            return Err(Mistakes::of(mistakes));
        }
        mistakes.extend(category.trim().is_empty().then(|| "its category is blank".to_owned()));
        match (&context.target, counts) {
            (None, (0, 0)) => mistakes.push("a Report needs at least one issue or comment".to_owned()),
            (None, _) | (Some(_), (1, _)) => {}
            (Some(_), (count, _)) => mistakes.push(format!("an existing issue takes exactly one entry, not {count}")),
        }

        let whole = entry::Whole { category: &category, state, is_private: entry::is_marked(&investigation), context };
        let issues = whole.issues(issues, &mut mistakes);
        let comments = comments.map(|comments| whole.comments(comments, &mut mistakes));
        let entries = match &context.target {
            None => Some(Entries::Report(issues)),
            Some(target) => issues.into_iter().next().map(|only| Entries::Existing(target.clone(), Box::new(only))),
        };
        let entries = entries.filter(|_| mistakes.is_empty()).ok_or_else(|| Mistakes::of(mistakes))?;
        Ok(Self { category, state, entries, comments, investigation })
    }

    /// The function by which a model hands one in.
    pub fn function() -> Function {
        wire::function()
    }

    pub fn issues(&self) -> &[ProposedIssue] {
        match &self.entries {
            Entries::Report(issues) => issues,
            Entries::Existing(_, only) => std::slice::from_ref(only),
        }
    }

    /// The existing issue, with its one entry.
    pub fn existing(&self) -> Option<(&IssueUrl, &ProposedIssue)> {
        if let Entries::Existing(target, only) = &self.entries { Some((target, only)) } else { None }
    }

    pub fn comments(&self) -> &[ProposedComment] {
        self.comments.as_deref().unwrap_or_default()
    }

    pub fn filing(&mut self) -> Filing<'_> {
        match &mut self.entries {
            Entries::Report(issues) => Filing::Report(issues),
            Entries::Existing(target, only) => Filing::Existing(target, only),
        }
    }

    pub fn comments_mut(&mut self) -> &mut [ProposedComment] {
        self.comments.as_deref_mut().unwrap_or_default()
    }

    /// The issues and comments that have landed, in the order of publication.
    pub fn links(&self) -> Vec<&str> {
        let issues = self.issues().iter().filter_map(ProposedIssue::link);
        issues.chain(self.comments().iter().filter_map(ProposedComment::link)).collect()
    }

    /// Whether any part of it is marked as a private finding.
    pub fn is_private(&self) -> bool {
        self.issues().iter().any(ProposedIssue::is_private) || self.comments().iter().any(ProposedComment::is_private)
    }
}
