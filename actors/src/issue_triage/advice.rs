//! Carries out a model's turns and looks, until it recommends.

use std::sync::Arc;

use chrono::Utc;
use futures_util::future::join_all;
use sentinel_domain::{
    Failure, FailureKind, Redacted,
    issue_triage::{Look, Recommendation},
    memory::PastCase,
    model::Spend,
    time::date_and_clock,
};
use sentinel_engine::issue_triage::{Next, Session, Subject};
use tokio::sync::mpsc;

use super::{Case, TriageError, Triager};

const MOST_RECALLED: usize = 5;

impl Triager {
    /// `spend` grows by what was spent, whether or not this fails.
    pub async fn advise(&self, case: &Case, spend: &mut Spend) -> Result<Recommendation, TriageError> {
        let (models, policy) = self.model.as_ref().ok_or(TriageError::NoModel)?;
        if let Some(issue) = case.issue.as_ref().filter(|issue| !issue.is_open) {
            return Err(TriageError::closed(issue));
        }
        let project = case.desk.project();
        let subject = Subject {
            repository: project.name.clone(),
            text: case.text.clone(),
            latest: case.desk.latest().await?,
            may_recall: project.is_private && self.store.is_some(),
        };
        let mut session = Session::new(policy, &case.context, subject, *spend, Utc::now());
        loop {
            let started = Utc::now();
            let (prompt, within) = session.prompt(started)?;
            // Its words may hold a private finding, so nobody hears them.
            let (listener, _) = mpsc::unbounded_channel();
            let (attempts, said) = models.ask(Arc::new(prompt), within.to_std().unwrap_or_default(), listener).await;
            let next = session.hear(&attempts, said, Utc::now() - started);
            *spend = session.spend();
            let looks = match next? {
                Next::Done(recommendation) => return Ok(*recommendation),
                Next::Look(looks) => looks,
            };
            for (look, outcome) in looks.iter().zip(join_all(looks.iter().map(|it| self.look(case, it))).await) {
                match outcome {
                    Ok(text) => session.saw(look, Ok(text)),
                    // It asked for what is not there. After any other failure it would recommend without having seen.
                    Err(Failure { kind: FailureKind::Permanent, message, .. }) => session.saw(look, Err(message)),
                    Err(failure) => return Err(failure.into()),
                }
            }
        }
    }

    async fn look(&self, case: &Case, look: &Look) -> Result<String, Failure> {
        let (Look::RecallIncidents { words }, Some(store)) = (look, &self.store) else {
            return Ok(case.desk.look(look).await?.unwrap_or_default());
        };
        let found = store.search_memories(words, MOST_RECALLED).await;
        let found = found.map_err(|error| Failure::new(FailureKind::Permanent, error.to_string()))?;
        Ok(found.iter().map(account).collect::<Vec<_>>().join("\n"))
    }
}

fn account(PastCase { opened_at, external_id, title, cause, action, open_correction, .. }: &PastCase) -> String {
    let parts = [
        ("Cause", cause.as_ref().map(|it| &it.summary)),
        ("Done", action.as_ref()),
        ("Still to correct", open_correction.as_ref()),
    ];
    let part = |(name, text): (&str, Option<&Redacted>)| Some(format!(" {name}: {}", text?));
    let parts: String = parts.into_iter().filter_map(part).collect();
    format!("{} incident {external_id}: {title}.{parts}", date_and_clock(*opened_at))
}
