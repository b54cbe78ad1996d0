//! Works through the stored Triage runs, one at a time on each node. A run whose node dies is taken up when its lease
//! lapses, and goes on from its stored recommendation.

use std::{panic::AssertUnwindSafe, time::Duration};

use chrono::{TimeDelta, Utc};
use futures_util::FutureExt;
use sentinel_domain::{
    FailureKind, Name, Redacted,
    issue_triage::{MaskedJson, Recommendation, Run, RunStatus, State},
    mode::Mode,
    observation::Issue,
    text,
};
use sentinel_store::{Claim, Store, StoreError};
use tokio::time::sleep;

use super::{Case, Subject, TriageError, Triager};
use crate::child::panic_message;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const LEASE: TimeDelta = TimeDelta::seconds(15);
const RENEW_EVERY: Duration = Duration::from_secs(4);
/// The pause after each attempt that GitHub failed for a passing reason. After the last, the run has failed.
const PAUSES_SECONDS: [i64; 6] = [2, 15, 60, 300, 900, 3600];

/// `usual` is the installation's mode until one is switched.
pub(crate) async fn keep_triaging(triager: Triager, store: Store, usual: Mode) {
    loop {
        match store.claim_triage_run(Utc::now(), LEASE, triager.issues.settings.most_runs_an_hour.get().into()).await {
            Ok(Some((claim, run))) => {
                let attempt = Attempt { triager: &triager, store: &store, usual, claim: &claim };
                let outcome = tokio::select! {
                    outcome = attempt.finish(run) => outcome,
                    error = keep_lease(&store, &claim) => Err(error),
                };
                outcome.unwrap_or_else(|error| tracing::warn!(%error, "a Triage run is left to a later attempt"));
            }
            Ok(None) => sleep(LOOK_EVERY).await,
            Err(error) => {
                tracing::debug!(%error, "the Triage runs could not be read");
                sleep(RENEW_EVERY).await;
            }
        }
    }
}

async fn keep_lease(store: &Store, claim: &Claim) -> StoreError {
    loop {
        sleep(RENEW_EVERY).await;
        if let Err(error) = store.renew_triage_run(claim, Utc::now() + LEASE).await {
            return error;
        }
    }
}

struct Attempt<'a> {
    triager: &'a Triager,
    store: &'a Store,
    usual: Mode,
    claim: &'a Claim,
}

enum Halt {
    Store(StoreError),
    Triage(TriageError),
    Skipped(Redacted),
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<TriageError> for Halt {
    fn from(error: TriageError) -> Self {
        Self::Triage(error)
    }
}

impl Attempt<'_> {
    async fn finish(&self, mut run: Run) -> Result<(), StoreError> {
        let (mut case, mut recommendation) = (None, None);
        let outcome = if self.claim.attempt() > PAUSES_SECONDS.len() + 1 {
            Err("it was begun too often, and never finished".into())
        } else {
            let work = AssertUnwindSafe(self.work(&mut run, &mut case, &mut recommendation));
            work.catch_unwind().await.map_err(|panic| panic_message(&*panic))
        };
        for link in recommendation.iter().flat_map(Recommendation::links).map(Redacted::new) {
            if !run.published.contains(&link) {
                run.published.push(link);
            }
        }
        let mut error = None;
        (run.status, run.reason) = match outcome {
            Ok(Ok(status)) => (status, None),
            Ok(Err(Halt::Store(error))) => return Err(error),
            Ok(Err(Halt::Skipped(why))) => (RunStatus::Skipped, Some(why)),
            Ok(Err(Halt::Triage(failed))) => (RunStatus::Failed, Some(text!("{}", error.insert(failed)))),
            Err(why) => (RunStatus::Failed, Some(why)),
        };
        if let Some(pause) = error.as_ref().and_then(|error| self.pause_after(error)) {
            run.status = RunStatus::Pending;
            return self.store.keep_triage_run(self.claim, &run, Some(Utc::now() + pause)).await;
        }

        let has_news = matches!(run.status, RunStatus::Published | RunStatus::Failed) && self.may_write().await?;
        if let Some(case) = case.filter(|_| has_news)
            && let Err(failure) = self.triager.notify(&case, recommendation.as_ref(), error.as_ref()).await
        {
            tracing::warn!(run = %run.id, %failure, "the notification of a Triage run did not get through");
        }
        tracing::info!(run = %run.id, repository = %run.repository, issue = run.issue, status = ?run.status, "a Triage run ended");
        self.store.keep_triage_run(self.claim, &run, None).await
    }

    /// What it has got so far stays in its arguments, whatever becomes of it.
    async fn work(
        &self,
        run: &mut Run,
        case: &mut Option<Case>,
        recommendation: &mut Option<Recommendation>,
    ) -> Result<RunStatus, Halt> {
        let (subject, allow_ready) = (Subject::Issue(run.issue), self.triager.issues.settings.allow_ready);
        let case = case.insert(self.triager.open(&run.repository, &subject, allow_ready).await?);
        let recommendation = match &run.recommendation {
            Some(kept) => {
                let stale = |mistakes| Halt::Skipped(text!("its recommendation no longer fits: {mistakes}"));
                let recommendation = recommendation.insert(case.interpret(&kept.message()).map_err(stale)?);
                let ours = recommendation.existing().map(|(_, entry)| entry.applied_state());
                case.issue.iter().try_for_each(|issue| has_no_new_state(issue, &run.earlier_states, ours))?;
                recommendation
            }
            None => {
                case.issue.iter().try_for_each(still_untriaged)?;
                run.earlier_states = State::among(case.issue.iter().flat_map(|it| &it.labels));
                let recommendation = recommendation.insert(self.triager.advise(case, &mut run.spend).await?);
                run.recommendation = Some(MaskedJson::of(recommendation));
                self.store.keep_triage_run(self.claim, run, Some(Utc::now() + LEASE)).await?;
                // A person may have been quicker than the model.
                let issue = case.desk.issue(run.issue).await.map_err(TriageError::from)?;
                still_untriaged(&issue).and(has_no_new_state(&issue, &run.earlier_states, None))?;
                recommendation
            }
        };
        if !self.may_write().await? {
            case.preflight(recommendation).await?;
            return Ok(RunStatus::Recommended);
        }
        case.publish(recommendation).await?;
        Ok(RunStatus::Published)
    }

    async fn may_write(&self) -> Result<bool, StoreError> {
        Ok(self.store.modes().await?.of(None).unwrap_or(self.usual) >= Mode::Advise)
    }

    fn pause_after(&self, error: &TriageError) -> Option<TimeDelta> {
        let TriageError::Tracker(failure) = error else { return None };
        let pause = TimeDelta::seconds(*PAUSES_SECONDS.get(self.claim.attempt() - 1).filter(|_| failure.may_pass())?);
        let asked = failure.retry_after.filter(|_| failure.kind == FailureKind::RateLimit);
        Some(asked.and_then(|it| TimeDelta::from_std(it).ok()).map_or(pause, |asked| asked.max(pause)))
    }
}

fn still_untriaged(issue: &Issue) -> Result<(), Halt> {
    match issue.is_open {
        false => Err(Halt::Skipped("the issue is closed".into())),
        true if State::is_settled(issue.labels.iter().map(Name::as_str)) => {
            Err(Halt::Skipped("the issue already has a state".into()))
        }
        true => Ok(()),
    }
}

fn has_no_new_state(issue: &Issue, earlier: &[State], ours: Option<State>) -> Result<(), Halt> {
    let theirs = State::among(&issue.labels).into_iter().find(|it| !earlier.contains(it) && Some(*it) != ours);
    theirs.map_or(Ok(()), |state| Err(Halt::Skipped(text!("someone has made the issue {state} meanwhile"))))
}
