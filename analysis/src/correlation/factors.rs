//! What background Findings add to a blamed release. They are read only once the ranking is settled.

use sentinel_domain::{
    conclusion::Cited,
    figure::listed,
    finding::{CommitShipped, DependenciesChanged, LineBlamed, PipelineStatus, Runs, TestResults},
};

use super::{hypothesis::cited, links::Link};
use crate::facts::Facts;

pub fn of_release(facts: &Facts<'_>, link: &Link<'_>) -> Vec<Cited> {
    let Some(profile) = facts.profile(&link.deploy.service) else { return Vec::new() };
    let (service, version) = (profile.service, link.version);
    let mut factors = Vec::new();

    let failed = |runs: &Runs| listed(runs.failures.iter().map(|run| format!("“{}”", run.name)));
    let tests = profile.all::<TestResults>().find(|it| it.version == *version && it.runs.failed > 0);
    let pipelines = profile.all::<PipelineStatus>().find(|it| it.version == *version && it.runs.failed > 0);
    // A failed test fails its pipeline too, and says more.
    if let Some((runs, id)) =
        tests.map(|it| (&it.finding.runs, it.id)).or(pipelines.map(|it| (&it.finding.runs, it.id)))
    {
        factors
            .push(cited(format!("{} failed on the commit that shipped as {service} {version}.", failed(runs)), [id]));
    }

    if let Some(changed) = profile.all::<DependenciesChanged>().find(|it| it.version == *version && it.total > 0) {
        factors.push(cited(format!("{}. Nothing rules them in or out.", changed.finding), [changed.id]));
    }

    for blamed in profile.all::<LineBlamed>().filter(|it| it.version == *version) {
        if let Some(shipped) = profile.all::<CommitShipped>().find(|it| it.version == *version && it.sha == blamed.sha)
        {
            let LineBlamed { frame, sha, author, .. } = blamed.finding;
            let summary = format!(
                "The new error names {frame}, which {author} last changed in commit {sha:.10}, a part of {service} {version}."
            );
            factors.push(cited(summary, [blamed.id, shipped.id]));
        }
    }
    factors.dedup();
    factors
}
