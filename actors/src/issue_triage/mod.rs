//! A Triage run: read the subject, get a recommendation, preflight, publish, and tell the team.

mod advice;
mod notification;
mod queue;

use std::sync::Arc;

use sentinel_domain::{
    Digest, Failure, FailureKind, Name,
    issue_triage::{Context, Mistakes, Recommendation},
    model::Stop,
    observation::{Issue, IssueComment},
    redaction::export::masked_prose,
};
use sentinel_engine::{ModelPolicy, issue_triage::Ending};
use sentinel_providers::{
    issues::{Issues, Marker},
    model::Models,
    source::Chat,
};
use sentinel_store::Store;
use sentinel_tools::issues::Desk;

pub(crate) use self::queue::keep_triaging;

/// What a run has to work with.
#[derive(Clone)]
pub struct Triager {
    pub issues: Issues,
    pub model: Option<(Arc<Models>, ModelPolicy)>,
    pub chat: Option<Arc<dyn Chat>>,
    /// For the memory of past incidents.
    pub store: Option<Store>,
}

pub enum Subject {
    Report(String),
    Issue(u64),
}

/// A subject that has been read, in its repository.
pub struct Case {
    desk: Desk,
    context: Context,
    /// The same for every run on this subject, so that their markers are.
    run: String,
    /// Masked.
    text: String,
    issue: Option<Issue>,
    /// It changes with what people have written, and not with what we have.
    version: Digest,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TriageError {
    #[error("GitHub: {0}")]
    Tracker(#[from] Failure),
    #[error("no model is configured")]
    NoModel,
    #[error("no model answered: {0}")]
    Unanswered(String),
    #[error("the model gave no recommendation, because {0}")]
    Capped(Stop),
    #[error("the model's recommendation is still wrong after its one correction: {0}")]
    StillWrong(Mistakes),
}

impl TriageError {
    fn closed(issue: &Issue) -> Self {
        Failure::new(FailureKind::Permanent, format!("{} is closed", issue.url)).into()
    }
}

impl From<Ending> for TriageError {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Unanswered(failures) => {
                let each: Vec<_> =
                    failures.iter().map(|(provider, failure)| format!("{provider}: {failure}")).collect();
                Self::Unanswered(each.join("; "))
            }
            Ending::Capped(stop) => Self::Capped(stop),
            Ending::StillWrong(mistakes) => Self::StillWrong(mistakes),
        }
    }
}

impl Triager {
    /// A closed issue is refused, unless we may have closed it in an attempt that is still to be finished.
    pub async fn open(&self, repository: &Name, subject: &Subject, allow_ready: bool) -> Result<Case, TriageError> {
        let desk = Desk::open(&self.issues, repository).await?;
        let name = desk.project().name.to_lowercase();
        let (run, text, version, issue) = match subject {
            Subject::Report(report) => {
                let text = masked_prose(report.trim());
                let version = Digest::of(&(&name, text.split_whitespace().collect::<Vec<_>>()));
                (format!("report {version}"), text, version, None)
            }
            Subject::Issue(number) => {
                let (issue, comments) = (desk.issue(*number).await?, desk.comments(*number).await?);
                let is_ours = |comment: &&IssueComment| Marker::is_any_on(&comment.body);
                if !issue.is_open && !comments.iter().any(|it| is_ours(&it)) {
                    return Err(TriageError::closed(&issue));
                }
                let theirs: Vec<_> = comments.iter().filter(|it| !is_ours(it)).map(|it| &it.body).collect();
                let version = Digest::of(&(issue.url.to_string(), &issue.title, &issue.body, theirs));
                (format!("issue {name}#{number}"), Desk::in_full(&issue, &comments), version, Some(issue))
            }
        };
        let context = desk.context(issue.as_ref().map(|it| it.url.clone()), allow_ready);
        Ok(Case { desk, context, run, text, issue, version })
    }
}

impl Case {
    /// The same for every run on this subject.
    pub fn key(&self) -> Digest {
        Digest::of(&self.run)
    }

    /// Whether it has sent GitHub a write, and not only found that all had landed before.
    pub fn has_written(&self) -> bool {
        self.desk.has_written()
    }

    pub fn interpret(&self, message: &str) -> Result<Recommendation, Mistakes> {
        Recommendation::interpret(message, &self.context)
    }

    /// Refuses what publication would, and writes nothing.
    pub async fn preflight(&self, recommendation: &mut Recommendation) -> Result<(), TriageError> {
        Ok(self.desk.preflight(&self.run, recommendation).await.map(drop)?)
    }

    /// What landed is recorded in `recommendation`, whether or not this fails.
    pub async fn publish(&self, recommendation: &mut Recommendation) -> Result<(), TriageError> {
        Ok(self.desk.preflight(&self.run, recommendation).await?.publish().await?)
    }

    fn title(&self) -> String {
        let name = &self.desk.project().name;
        self.issue.as_ref().map_or_else(|| format!("a Report on {name}"), |it| format!("{name}#{}", it.url.number()))
    }
}
