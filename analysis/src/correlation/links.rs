//! What ties a deploy to a symptom. Being recent is never enough, and no link holds once a changed setting explains
//! the symptom better.

use sentinel_domain::{
    EvidenceId, Name, Time,
    conclusion::{CauseKind, ImplicatedDeploy},
    finding::{
        ChangeMade, CommitShipped, DiffOrigin, DiffSummary, LogPattern, OldPods, PullRequestMerged, Statement,
        UnhealthyWorkload, VersionComparison,
    },
    metric::Meaning,
    observation::ChangeKind,
    time::clock,
};

use super::{
    diffs,
    hypothesis::{cited, id},
    triggers::{self, Standing},
};
use crate::{
    facts::{Fact, Profile, TOGETHER_SECONDS},
    stats::elapsed,
};

/// A deploy is often recorded when its rollout ends, so the symptom may show this much earlier.
pub const ROLLOUT_SECONDS: f64 = 60.0;

#[derive(Debug, Clone)]
pub struct Link<'a> {
    pub deploy: Fact<'a, ChangeMade>,
    pub version: &'a Name,
    /// The one to blame, or the release's only one.
    pub pull_request: Option<Fact<'a, PullRequestMerged>>,
    /// The one to blame, if no pull request merged it.
    pub commit: Option<Fact<'a, CommitShipped>>,
    /// Whether a setting changed as near to the onset, and nothing chooses between the two.
    pub is_contested: bool,
    pub reason: String,
    pub citations: Vec<&'a EvidenceId>,
}

impl<'a> Link<'a> {
    fn new(profile: &Profile<'a>, deploy: Fact<'a, ChangeMade>, blamed: Option<&DiffOrigin>) -> Option<Self> {
        let version = deploy.finding.version.as_ref()?;
        let shipped: Vec<_> = profile.all::<PullRequestMerged>().filter(|it| it.version == *version).collect();
        let only = shipped.first().map(|it| it.number).filter(|only| shipped.iter().all(|it| it.number == *only));
        let (number, sha) = match blamed {
            Some(DiffOrigin::PullRequest(number)) => (Some(*number), None),
            Some(DiffOrigin::Commit(sha)) => (None, Some(sha)),
            None => (only, None),
        };
        let pull_request = shipped.into_iter().find(|it| Some(it.number) == number);
        let commit = profile.all::<CommitShipped>().find(|it| it.version == *version && Some(&it.sha) == sha);
        Some(Self {
            deploy,
            version,
            pull_request,
            commit,
            is_contested: false,
            reason: String::new(),
            citations: Vec::new(),
        })
    }

    fn against_settings(self, profile: &Profile<'a>, onset: Time) -> Option<Self> {
        let standing = triggers::standing(profile, &self.deploy, onset);
        (standing != Standing::Overtaken).then_some(Self { is_contested: standing == Standing::Contested, ..self })
    }

    fn because(mut self, reason: String, ids: impl IntoIterator<Item = &'a EvidenceId>) -> Self {
        self.citations =
            ids.into_iter().chain([self.deploy.id]).chain(id(self.pull_request)).chain(id(self.commit)).collect();
        Self { reason, ..self }
    }

    /// `api v2 (pull request #12 by ana)`
    pub fn release(&self) -> String {
        let release = format!("{} {}", self.deploy.service, self.version);
        match (self.pull_request, self.commit) {
            (Some(it), _) => format!("{release} (pull request #{} by {})", it.number, it.author),
            (None, Some(it)) => format!("{release} (commit {:.10} by {})", it.sha, it.author),
            (None, None) => release,
        }
    }

    /// The step for when there is no rollback to make. Whether there is one is not known here.
    pub fn revert(&self) -> String {
        format!("Revert the change in {}, and release that", self.release())
    }

    pub fn implicated(&self) -> ImplicatedDeploy {
        ImplicatedDeploy {
            service: self.deploy.service.clone(),
            time: self.deploy.time,
            version: self.version.clone(),
            previous_version: self.deploy.previous_version.clone(),
            link: cited(self.reason.clone(), self.citations.iter().copied()),
        }
    }
}

/// The deploys that came before `onset`, newest first.
fn deploys<'a>(profile: &Profile<'a>, onset: Time) -> Vec<Fact<'a, ChangeMade>> {
    let came_before = |it: &ChangeMade| it.kind == ChangeKind::Deploy && elapsed(it.time, onset) >= -ROLLOUT_SECONDS;
    let mut deploys: Vec<_> = profile.all::<ChangeMade>().filter(|it| came_before(it)).collect();
    deploys.sort_by_key(|it| std::cmp::Reverse(it.time));
    deploys
}

pub fn last_deploy<'a>(profile: &Profile<'a>, onset: Time) -> Option<Fact<'a, ChangeMade>> {
    deploys(profile, onset).first().copied()
}

/// The newest deploy with a diff that `matches`, which says what that diff does.
fn by_diff<'a>(
    profile: &Profile<'a>,
    onset: Time,
    symptom: &'a EvidenceId,
    matches: impl Fn(&DiffSummary) -> Option<String>,
) -> Option<Link<'a>> {
    deploys(profile, onset).into_iter().find_map(|deploy| {
        let mut diffs = profile.all::<DiffSummary>().filter(|it| Some(&it.version) == deploy.version.as_ref());
        let (diff, does) = diffs.find_map(|diff| Some((diff, matches(&diff)?)))?;
        let origin = match &diff.origin {
            DiffOrigin::PullRequest(number) => format!("Pull request #{number}"),
            DiffOrigin::Commit(sha) => format!("Commit {sha:.10}"),
        };
        let reason = format!(
            "{origin} {does}, and shipped in {} {} at {}, before the symptom began.",
            deploy.service,
            diff.version,
            clock(deploy.time)
        );
        Link::new(profile, deploy, Some(&diff.origin))?
            .because(reason, [diff.id, symptom])
            .against_settings(profile, onset)
    })
}

pub fn by_statement<'a>(profile: &Profile<'a>, onset: Time, slow: &Statement, id: &'a EvidenceId) -> Option<Link<'a>> {
    by_diff(profile, onset, id, |diff| diffs::adds_statement(diff, slow))
}

/// The diff adds the logged message.
pub fn by_message<'a>(profile: &Profile<'a>, onset: Time, error: Fact<'a, LogPattern>) -> Option<Link<'a>> {
    by_diff(profile, onset, error.id, |diff| diffs::adds_message(diff, &error))
}

/// The diff changes a file that a logged stack frame names.
pub fn by_frame<'a>(profile: &Profile<'a>, onset: Time, error: Fact<'a, LogPattern>) -> Option<Link<'a>> {
    by_diff(profile, onset, error.id, |diff| diffs::changes_frame(diff, &error))
}

/// The release started out worse than the one before it in one of `meanings`, at the time that the symptom began.
pub fn by_regression<'a>(profile: &Profile<'a>, onset: Time, meanings: &[Meaning]) -> Option<Link<'a>> {
    let is_leak = meanings.contains(&Meaning::Memory);
    let deploys = profile.all::<ChangeMade>().filter(|it| {
        // A release that inherits a leak fares worse as the leak goes on, through no fault of its own.
        if !is_leak && profile.leak().is_some_and(|leak| elapsed(leak.onset, it.time) > TOGETHER_SECONDS) {
            return false;
        }
        let delay = elapsed(it.time, onset);
        // Where a ramp starts is an estimate, which the comparison has already held against the deploy's time.
        it.kind == ChangeKind::Deploy && (is_leak || (-ROLLOUT_SECONDS..=1.5 * TOGETHER_SECONDS).contains(&delay))
    });
    let regressed = deploys.filter_map(|deploy| {
        let mut comparisons =
            profile.all::<VersionComparison>().filter(|it| Some(&it.version) == deploy.version.as_ref());
        let is_worse =
            |it: &VersionComparison| it.regression.as_ref().is_some_and(|it| meanings.contains(&it.metric.meaning()));
        Some((deploy, comparisons.find(|it| is_worse(it))?))
    });
    // Of several releases in a row, one that its predecessor's pods outdid side by side is the surest.
    let (deploy, comparison) =
        regressed.min_by_key(|(deploy, it)| (it.old_pods != Some(OldPods::Spared), (deploy.time - onset).abs()))?;
    let reason = format!("{}, and the symptom began with its deploy at {}.", comparison.finding, clock(deploy.time));
    Link::new(profile, deploy, None)?.because(reason, [comparison.id]).against_settings(profile, onset)
}

/// The pods that fail are the release's own, and have failed since it came.
pub fn by_pods<'a>(profile: &Profile<'a>, workload: Fact<'a, UnhealthyWorkload>) -> Option<Link<'a>> {
    let since = workload.since?;
    let deploy = last_deploy(profile, since)?;
    if deploy.version != workload.version || elapsed(deploy.time, since) > TOGETHER_SECONDS {
        return None;
    }
    let link = Link::new(profile, deploy, None)?;
    let reason =
        format!("The failing pods run {}, and have failed since its deploy at {}.", link.version, clock(deploy.time));
    let link = link.because(reason, [workload.id]);
    if may_lie_in_a_setting(workload.kind) { link.against_settings(profile, since) } else { Some(link) }
}

/// Whether a pod's fault is the program's doing, and so may come from what it was told. Others lie in its template.
pub fn may_lie_in_a_setting(kind: CauseKind) -> bool {
    matches!(kind, CauseKind::CrashLoop | CauseKind::ProbeFailure | CauseKind::OomKilled)
}
