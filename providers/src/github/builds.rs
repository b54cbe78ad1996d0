//! What built and tested a commit: workflow runs, check runs and statuses.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::join;
use sentinel_domain::{
    Time,
    observation::{BuildResult, BuildRun, Reading},
};
use serde::Deserialize;

use super::{
    GitHub,
    pages::{self, Page},
    repository::Repository,
};
use crate::{failures::gap, source::Answer};

const MOST_PAGES: usize = 3;
/// Each costs a request for its jobs.
const MOST_FAILED_RUNS: usize = 5;

impl GitHub {
    pub(super) async fn workflow_runs(&self, repository: &Repository, sha: &str) -> Answer<Reading<BuildRun>> {
        let call = repository.get(&["actions/runs"]).query("head_sha", sha).query("exclude_pull_requests", true);
        let mut runs = pages::all::<Runs>(&self.rest, call, MOST_PAGES).await?;
        runs.items.sort_by_key(|run| run.id);
        let latest: BTreeMap<_, _> = runs.items.into_iter().map(|run| (run.workflow_id, run)).collect();

        let (mut found, mut failed) = (Reading { truncated: runs.truncated, ..Reading::from_iter([]) }, 0);
        for run in latest.into_values() {
            let mut built = run.work.built(run.updated_at, Vec::new());
            failed += usize::from(built.result == BuildResult::Failed);
            if built.result == BuildResult::Failed && failed <= MOST_FAILED_RUNS {
                let call = repository.get(&["actions/runs", &run.id.to_string(), "jobs"]);
                match pages::all::<Jobs>(&self.rest, call, MOST_PAGES).await {
                    Ok(jobs) => {
                        built.failures = jobs.items.iter().flat_map(Job::failures).collect();
                        found.truncated |= jobs.truncated;
                    }
                    Err(failure) => found.gaps.push(gap(&format!("the jobs of {}", built.name), &failure)),
                }
            }
            found.items.push(Arc::new(built));
        }
        found.truncated |= failed > MOST_FAILED_RUNS;
        Ok(found)
    }

    /// They are separate systems, with a permission each. The combined `state` is left unread, since it is `pending`
    /// where there is no status at all.
    pub(super) async fn checks_and_statuses(&self, repository: &Repository, sha: &str) -> Answer<Reading<BuildRun>> {
        let checks = pages::all::<Checks>(&self.rest, repository.get(&["commits", sha, "check-runs"]), MOST_PAGES);
        let statuses = pages::all::<Statuses>(&self.rest, repository.get(&["commits", sha, "status"]), MOST_PAGES);
        let (checks, statuses) = join(checks, statuses).await;
        let gaps = match (&checks, &statuses) {
            (Err(failure), Err(_)) => return Err(failure.clone()),
            (Err(failure), _) => vec![gap("its check runs", failure)],
            (_, Err(failure)) => vec![gap("its statuses", failure)],
            _ => Vec::new(),
        };
        let truncated = checks.as_ref().is_ok_and(|it| it.truncated) || statuses.as_ref().is_ok_and(|it| it.truncated);
        let checks = checks.into_iter().flat_map(|list| list.items).map(Check::built);
        let statuses = statuses.into_iter().flat_map(|list| list.items).map(Status::built);
        Ok(Reading { truncated, gaps, ..checks.chain(statuses).collect() })
    }
}

/// What a run, a job, a step and a check have in common.
#[derive(Clone, Deserialize)]
struct Work {
    name: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
}

impl Work {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("unnamed")
    }

    fn result(&self) -> BuildResult {
        match self.conclusion.as_deref() {
            Some("success") => BuildResult::Passed,
            Some("failure" | "timed_out" | "startup_failure") => BuildResult::Failed,
            None if self.status.as_deref() != Some("completed") => BuildResult::Running,
            _ => BuildResult::NoVerdict,
        }
    }

    fn built(&self, finished_at: Option<Time>, failures: Vec<String>) -> BuildRun {
        built(self.name().to_owned(), self.result(), finished_at, failures)
    }
}

fn built(name: String, result: BuildResult, finished_at: Option<Time>, mut failures: Vec<String>) -> BuildRun {
    failures.retain(|words| result == BuildResult::Failed && !words.trim().is_empty());
    BuildRun { name, result, finished_at: finished_at.filter(|_| result != BuildResult::Running), failures }
}

#[derive(Clone, Deserialize)]
struct Run {
    id: u64,
    workflow_id: u64,
    updated_at: Option<Time>,
    #[serde(flatten)]
    work: Work,
}

#[derive(Clone, Deserialize)]
struct Job {
    steps: Option<Vec<Work>>,
    #[serde(flatten)]
    work: Work,
}

impl Job {
    fn failures(&self) -> Vec<String> {
        if self.work.result() != BuildResult::Failed {
            return Vec::new();
        }
        let failed = self.steps.iter().flatten().filter(|step| step.result() == BuildResult::Failed);
        let steps: Vec<_> = failed.map(|step| format!("{}: {}", self.work.name(), step.name())).collect();
        if steps.is_empty() { vec![self.work.name().to_owned()] } else { steps }
    }
}

#[derive(Clone, Deserialize)]
struct Check {
    completed_at: Option<Time>,
    output: Option<Output>,
    #[serde(flatten)]
    work: Work,
}

#[derive(Clone, Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
}

impl Check {
    fn built(self) -> BuildRun {
        let words = self.output.into_iter().flat_map(|output| output.title.into_iter().chain(output.summary));
        self.work.built(self.completed_at, words.collect())
    }
}

#[derive(Clone, Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
    updated_at: Option<Time>,
}

impl Status {
    fn built(self) -> BuildRun {
        let result = match self.state.as_str() {
            "success" => BuildResult::Passed,
            "failure" | "error" => BuildResult::Failed,
            "pending" => BuildResult::Running,
            _ => BuildResult::NoVerdict,
        };
        built(self.context, result, self.updated_at, Vec::from_iter(self.description))
    }
}

macro_rules! pages {
    ($($page:ident { $field:ident: $item:ty })*) => {$(
        #[derive(Deserialize)]
        struct $page {
            $field: Vec<$item>,
        }

        impl Page for $page {
            type Item = $item;

            fn items(&self) -> &[$item] {
                &self.$field
            }
        }
    )*};
}

pages! {
    Runs { workflow_runs: Run }
    Jobs { jobs: Job }
    Checks { check_runs: Check }
    Statuses { statuses: Status }
}
