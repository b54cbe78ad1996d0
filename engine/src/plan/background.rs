//! Background: what an on-call engineer reads beside the telemetry. Each call spends a vendor's quota, so it is asked
//! only about the alerting service, a service that is looked at closely, and a release that the Evidence blames.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use sentinel_analysis::{self as analysis, Case};
use sentinel_domain::{
    Name, Window,
    conclusion::ImplicatedDeploy,
    evidence::Source,
    finding::{
        DiffSummary, DirectCommit, LineBlamed, LogPattern, MetricAnomaly, Novelty, StackFrame, VersionComparison,
    },
    metric::Meaning,
    observation::Resource,
    tool::inputs::{
        BlameFileLine, CheckDependencyChanges, CheckServiceObjectives, CheckUptimeHistory, FetchAlertingRules,
        FetchCdnLogs, FetchTestResults, GetCommitAuthor, ReadChangelog, ReadCiPipelineStatus, ReadDashboardSnapshot,
        ReadFlameGraph, ReadQueueDepth,
    },
};

use super::{Inquiry, storm::is_spared};
use crate::turn::{State, Turn};

const MOST_FRAMES: usize = 2;
const MOST_DIRECT_AUTHORS: usize = 2;
/// How far before the onset a profile to compare with reaches.
const PROFILE_BASELINE: TimeDelta = TimeDelta::minutes(30);

/// Whether all that the monitoring system was asked has been answered.
pub(super) fn read_monitors<S: State>(turn: &mut Turn<'_, S>, inquiry: &Inquiry<'_>) -> bool {
    let is_read = turn.policy.background.contains(&Source::Monitors) && !is_spared(turn.findings(), Source::Monitors);
    if !is_read || inquiry.alert.service.as_ref() != Some(inquiry.service) {
        return true;
    }
    let (service, window, onset) =
        (|| inquiry.service.clone(), inquiry.window, inquiry.start().min(inquiry.window.end));
    let alert_at = inquiry.focus().alert_at;
    let why = |question: &str| format!("the alert is about {}: {question}", inquiry.service);
    inquiry.ask(turn, FetchAlertingRules { service: service() }, why("what else is alerting?"))
        & inquiry.ask(turn, CheckUptimeHistory { service: service(), window }, why("does it answer from outside?"))
        & inquiry.ask(turn, CheckServiceObjectives { service: service(), window }, why("is an objective at stake?"))
        & inquiry.ask(turn, ReadDashboardSnapshot { service: service(), window, alert_at }, why("which graphs moved?"))
        & inquiry.ask(turn, FetchCdnLogs { service: service(), window, onset }, why("what do users get at the edge?"))
        & inquiry.ask(turn, ReadQueueDepth { service: service(), window, onset }, why("is work piling up?"))
}

/// Whether the service's CPU profile, and its memory profile if memory moved, have been read. Each is split where that
/// resource began to move, which for a leak is long before the symptom.
pub(super) fn read_profiles<S: State>(turn: &mut Turn<'_, S>, inquiry: &Inquiry<'_>) -> bool {
    if !turn.policy.background.contains(&Source::Profiles) {
        return true;
    }
    let (service, findings) = (inquiry.service, turn.findings());
    let moved = |meanings: &[Meaning]| {
        let own = findings.all::<MetricAnomaly>().filter(|it| it.service == *service);
        own.filter(|it| meanings.contains(&it.metric.meaning())).map(|it| it.onset).min()
    };
    let felt = || moved(&[Meaning::Latency, Meaning::Errors]).unwrap_or(inquiry.start());
    let cpu = (Resource::Cpu, moved(&[Meaning::Cpu, Meaning::Throttling]).unwrap_or_else(felt));
    let memory = moved(&[Meaning::Memory]).map(|onset| (Resource::Memory, onset));
    let mut done = true;
    for (resource, onset) in [cpu].into_iter().chain(memory) {
        let window = Window::new(onset - PROFILE_BASELINE, inquiry.window.end);
        let reason = format!("{service} is affected: does a function take more {resource} than it did?");
        done &= inquiry.ask(turn, ReadFlameGraph { service: service.clone(), resource, window, onset }, reason);
    }
    done
}

/// Whether all that was asked about the service's blamed release, if it has one, has been answered. Until the rest
/// `is_seen` the blame may move, but someone who was paged is not kept waiting for that once a release fares worse.
pub(super) fn read_release<S: State>(turn: &mut Turn<'_, S>, inquiry: &Inquiry<'_>, is_seen: bool) -> bool {
    let findings = turn.findings();
    let fares_worse = |it: &VersionComparison| it.service == *inquiry.service && it.regression.is_some();
    let is_ripe = is_seen || (turn.policy.is_one_of_many && findings.all().any(fares_worse));
    if !turn.policy.background.contains(&Source::Repository) || !is_ripe {
        return true;
    }
    let case = Case { alert: inquiry.alert, evidence: &findings.evidence, gaps: &findings.gaps, reports: &[] };
    let Some(ImplicatedDeploy { version, previous_version, .. }) = analysis::blamed_deploy(case, inquiry.service)
    else {
        return true;
    };
    let (service, release) = (|| inquiry.service.clone(), || version.clone());
    let why = |question: &str| format!("{} {version} is linked to the symptom: {question}", inquiry.service);
    let mut done =
        inquiry.ask(
            turn,
            ReadCiPipelineStatus { service: service(), version: release() },
            why("did it build cleanly?"),
        ) & inquiry.ask(turn, FetchTestResults { service: service(), version: release() }, why("did its tests pass?"))
            & inquiry.ask(turn, ReadChangelog { service: service(), version: release() }, why("do its notes warn?"));
    if let Some(previous_version) = previous_version {
        let input = CheckDependencyChanges { service: service(), version: release(), previous_version };
        done &= inquiry.ask(turn, input, why("did it change a dependency?"));
    }
    done & (is_seen && follow_frames(turn, inquiry, &version))
}

/// A new error names a line, and the line a commit. Its authors are the ones to ask, as are those of a commit that
/// nobody reviewed.
fn follow_frames<S: State>(turn: &mut Turn<'_, S>, inquiry: &Inquiry<'_>, version: &Name) -> bool {
    let (service, findings) = (inquiry.service, turn.findings());
    let diffs = || findings.all::<DiffSummary>().filter(|it| it.service == *service && it.version == *version);
    let errors = findings.all::<LogPattern>().filter(|it| it.service == *service && it.novelty == Novelty::New);
    // Frames in files that the release changed come first.
    let frames: BTreeSet<_> = errors
        .filter_map(|error| error.frame.as_ref())
        .map(|frame| match analysis::repository::changed_file(frame, diffs().flat_map(|diff| &diff.files)) {
            Some(path) => (false, StackFrame { path: path.clone(), line: frame.line }),
            None => (true, frame.clone()),
        })
        .collect();
    let mut done = true;
    for (_, frame) in frames.into_iter().take(MOST_FRAMES) {
        let reason = format!("a new error names {frame}: see who last changed that line");
        done &= inquiry.ask(turn, BlameFileLine { service: service.clone(), version: version.clone(), frame }, reason);
    }

    let findings = turn.findings();
    let direct = findings.all::<DirectCommit>().filter(|it| it.service == *service && it.version == *version);
    let direct: BTreeSet<_> = direct.map(|it| it.sha.clone()).collect();
    let blamed = findings.all::<LineBlamed>().filter(|it| it.service == *service).map(|it| it.sha.clone());
    for commit in direct.into_iter().take(MOST_DIRECT_AUTHORS).chain(blamed).collect::<BTreeSet<_>>() {
        let reason = format!("find who can explain commit {commit:.10}");
        done &= inquiry.ask(turn, GetCommitAuthor { service: service.clone(), commit }, reason);
    }
    done
}
