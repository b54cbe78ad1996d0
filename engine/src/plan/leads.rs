//! Leads: each Finding names the next thing to look at.

use std::collections::BTreeSet;

use sentinel_domain::{
    finding::{
        ChangeMade, CommitShipped, DirectCommit, ErrorOrigin, PullRequestMerged, SlowOperation, SlowStatement,
        TracesSteady, WaitsOnCallee,
    },
    tool::inputs::{
        CheckDbIndexes, CheckDbLocks, CheckDbSlowQueries, DiffCommit, DiffPullRequest, FetchPrMetadata,
        GetRecentCommits,
    },
};

use super::Inquiry;
use crate::{
    ledger::Findings,
    turn::{State, Turn},
};

const MOST_FILTERS: usize = 6;

/// Whether every lead has been followed to its end.
pub(crate) fn follow_leads<S: State>(turn: &mut Turn<'_, S>, inquiry: &Inquiry<'_>) -> bool {
    let mut done = follow_statements(turn, inquiry);
    for deploy in inquiry.deploys(turn.findings()) {
        done &= follow_deploy(turn, inquiry, deploy);
    }
    done
}

/// The deploy names its commits, a commit its pull request, and the pull request its diff. A commit without one has a
/// diff of its own.
fn follow_deploy<S: State>(turn: &mut Turn<'_, S>, inquiry: &Inquiry<'_>, deploy: ChangeMade) -> bool {
    let ChangeMade { service, version: Some(version), previous_version, .. } = deploy else { return true };
    let input = GetRecentCommits { service: service.clone(), version: version.clone(), previous_version };
    let mut done = inquiry.ask(turn, input, format!("{service} was deployed as {version}: see what that shipped"));

    let commits = turn.findings().all::<CommitShipped>().filter(|it| it.service == service && it.version == version);
    for commit in commits.map(|commit| commit.sha.clone()).collect::<Vec<_>>() {
        let reason = format!("{version} shipped commit {commit:.10}: find its pull request");
        done &=
            inquiry.ask(turn, FetchPrMetadata { service: service.clone(), version: version.clone(), commit }, reason);
    }

    let merged = turn.findings().all::<PullRequestMerged>().filter(|it| it.service == service && it.version == version);
    for number in merged.map(|pull_request| pull_request.number).collect::<BTreeSet<_>>() {
        let reason = format!("{version} shipped pull request #{number}: see whether its diff holds the symptom");
        done &=
            inquiry.ask(turn, DiffPullRequest { service: service.clone(), version: version.clone(), number }, reason);
    }

    // Only an installation that can read such a diff has these Findings.
    let direct = turn.findings().all::<DirectCommit>().filter(|it| it.service == service && it.version == version);
    for commit in direct.map(|commit| commit.sha.clone()).collect::<BTreeSet<_>>() {
        let reason = format!("commit {commit:.10} has no pull request: see whether its own diff holds the symptom");
        done &= inquiry.ask(turn, DiffCommit { service: service.clone(), version: version.clone(), commit }, reason);
    }
    done
}

/// The slow span names the statement, and the statement the table.
fn follow_statements<S: State>(turn: &mut Turn<'_, S>, inquiry: &Inquiry<'_>) -> bool {
    let Inquiry { service, window, .. } = *inquiry;
    let mut done = traces_clear_the_database(turn.findings(), inquiry) || ask_the_database(turn, inquiry);
    let slow = turn.findings().all::<SlowStatement>().filter(|slow| slow.service == *service);
    for filter in slow.flat_map(|slow| slow.filters.clone()).take(MOST_FILTERS).collect::<Vec<_>>() {
        let reason = format!("a slow statement filters on {filter}: see whether an index serves it");
        done &= inquiry.ask(turn, CheckDbIndexes { service: service.clone(), filter, window }, reason);
    }
    done
}

pub(super) fn ask_the_database<S: State>(turn: &mut Turn<'_, S>, inquiry: &Inquiry<'_>) -> bool {
    let Inquiry { service, window, .. } = *inquiry;
    let slow_spans = turn.findings().all::<SlowOperation>().filter(|slow| slow.service == *service);
    let statements: BTreeSet<_> = slow_spans.filter_map(|slow| slow.statement.clone()).collect();
    let reason = match statements.first() {
        Some(statement) => format!("{service} has slow spans for {statement}: ask the database about it"),
        None => format!("nothing shows that {service} is not waiting on its database"),
    };
    let statements = statements.into_iter().collect();
    let input = CheckDbSlowQueries { service: service.clone(), window, onset: inquiry.onset, statements };
    let reason_for_locks = format!("a lock would slow the statements of {service} too");
    inquiry.ask(turn, input, reason)
        & inquiry.ask(turn, CheckDbLocks { service: service.clone(), window }, reason_for_locks)
}

/// Whether traces cover the service, and show neither lost time nor errors of its own.
fn traces_clear_the_database(findings: &Findings, inquiry: &Inquiry<'_>) -> bool {
    let service = inquiry.service;
    let covered = findings.all::<TracesSteady>().any(|it| it.service == *service)
        || findings.all::<WaitsOnCallee>().any(|it| it.service == *service);
    let at_fault = findings.all::<SlowOperation>().any(|it| it.service == *service)
        || findings.all::<ErrorOrigin>().any(|it| it.service == *service);
    covered && !at_fault
}
