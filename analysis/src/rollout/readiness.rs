//! Whether a rollback is safe to ask for.

use sentinel_domain::{
    ContextId, Name, Redacted,
    conclusion::ImplicatedDeploy,
    context::{Readiness, Revert, RollbackReadiness},
    evidence::{EvidenceGap, GapReason, Source},
    figure::listed,
    finding::{
        Changelog, CommitShipped, DiffSummary, FindingType, Manager, Migration, NoRollbackTarget, PullRequestMerged,
        RollbackTarget, RolloutCapacity, RolloutStrategy, WorkloadState, found,
    },
    text,
    tool::{
        ToolInput,
        inputs::{CheckRolloutCapacity, CheckRolloutStrategy},
    },
};

use super::target::same_release;
use crate::Case;

/// The Case holds Evidence about the deployed service alone.
pub fn readiness(case: Case<'_>, deploy: &ImplicatedDeploy, context_id: ContextId) -> RollbackReadiness {
    let from_cluster = case.evidence.iter().filter(|evidence| evidence.source == Source::Cluster);
    RollbackReadiness {
        context_id,
        version: deploy.version.clone(),
        readiness: match plan(case, deploy) {
            Ok((plan, state)) => Readiness::Ready { risks: risks(case, plan, state), plan: Box::new(plan.clone()) },
            Err(reason) => Readiness::Blocked { reason, revert: revert(case, deploy), may_pass: is_unsettled(case) },
        },
        citations: from_cluster.map(|evidence| evidence.id.clone()).collect(),
    }
}

fn all<'a, F: FindingType + 'a>(case: Case<'a>) -> impl Iterator<Item = &'a F> {
    found(case.evidence).map(|(_, finding)| finding)
}

fn plan<'a>(case: Case<'a>, deploy: &ImplicatedDeploy) -> Result<(&'a RollbackTarget, &'a WorkloadState), Redacted> {
    let (plan, state) = (all::<RollbackTarget>(case).next(), all::<WorkloadState>(case).next());
    // This comes first, because it also warns a person who would roll back by hand.
    // The blamed release is named too, since the record of changes may call it by another name than the cluster does.
    let undone: Vec<_> = plan.iter().flat_map(|plan| &plan.undoes).chain([&deploy.version]).cloned().collect();
    if let Some((diff, file, hazard)) =
        migrations(case, &undone).find_map(|(diff, it)| Some((diff, &it.file, it.hazard.as_ref()?)))
    {
        let DiffSummary { version, origin, .. } = diff;
        return Err(text!(
            "{version} ({origin}) carried the database migration {file}, which {hazard}, and older code may not survive that"
        ));
    }
    if let Some(WorkloadState { workload, paused: true, .. }) = state {
        return Err(text!("Deployment {workload} is paused, so someone may be working on it"));
    }
    if let Some(none) = all::<NoRollbackTarget>(case).next() {
        return Err(text!("{none}"));
    }
    let (Some(plan), Some(state)) = (plan, state) else {
        let gap = case.gaps.iter().find(|gap| gap.source == Source::Cluster);
        return Err(text!(
            "its Deployment could not be read{}",
            gap.map(|gap| format!(" ({gap})")).unwrap_or_default()
        ));
    };
    let workload = &plan.workload;
    match state.manager {
        _ if state.workload != *workload || state.current != plan.current => {
            Err(text!("Deployment {workload} is just now changing"))
        }
        Some(Manager::Helm) | None => Ok((plan, state)),
        Some(manager) => Err(text!(
            "{manager} manages Deployment {workload} and would undo a rollback; {} last ran well",
            plan.target
        )),
    }
}

/// Whether the Deployment went unread for a passing reason, or changed while it was being read.
fn is_unsettled(case: Case<'_>) -> bool {
    let is_passing = |gap: &EvidenceGap| matches!(gap.reason, GapReason::Failed(kind) if kind.is_transient());
    let moved = |state: &WorkloadState| {
        state.observed_generation < state.generation
            || all::<RollbackTarget>(case).any(|plan| plan.current != state.current)
    };
    case.gaps.iter().any(|gap| gap.source == Source::Cluster && is_passing(gap))
        || all::<WorkloadState>(case).any(moved)
}

fn migrations<'a>(case: Case<'a>, releases: &[Name]) -> impl Iterator<Item = (&'a DiffSummary, &'a Migration)> {
    let diffs =
        all::<DiffSummary>(case).filter(|diff| releases.iter().any(|release| same_release(release, &diff.version)));
    diffs.flat_map(|diff| diff.migrations.iter().map(move |migration| (diff, migration)))
}

fn risks(case: Case<'_>, plan: &RollbackTarget, state: &WorkloadState) -> Vec<Redacted> {
    let mut risks: Vec<_> = plan.passed_over.iter().map(|flaw| text!("{flaw}, so it is passed over.")).collect();
    if state.manager == Some(Manager::Helm) {
        risks.push("Helm owns this Deployment and will still record the bad release, so the next upgrade overwrites the rollback.".into());
    }
    let mut files: Vec<_> = migrations(case, &plan.undoes).map(|(_, migration)| &migration.file).collect();
    files.sort();
    if !files.is_empty() {
        risks.push(text!("The database keeps what {} added.", listed(files)));
    }
    let is_read = |release: &&Name| all::<DiffSummary>(case).any(|diff| same_release(release, &diff.version));
    let unread: Vec<_> = plan.undoes.iter().filter(|release| !is_read(release)).collect();
    if !unread.is_empty() {
        risks.push(text!("No diff of {} was read, so a database migration cannot be ruled out.", listed(unread)));
    } else if case.gaps.iter().any(|gap| gap.counts_as() == Source::Code) {
        risks.push("Not every commit's diff was read, so a database migration cannot be ruled out.".into());
    }
    let notes =
        all::<Changelog>(case).filter(|it| plan.undoes.iter().any(|release| same_release(release, &it.version)));
    for Changelog { version, warnings, .. } in notes.filter(|it| !it.warnings.is_empty()) {
        risks.push(text!(
            "The notes of {version} warn of {}.",
            listed(warnings.iter().take(2).map(|it| format!("“{it}”")))
        ));
    }
    risks.extend(rollout_risks(case));
    risks
}

/// What may go wrong while pods are replaced. None of it blocks: the approver weighs it against the fault.
fn rollout_risks(case: Case<'_>) -> Vec<Redacted> {
    let outages = all::<RolloutStrategy>(case).filter(|it| it.takes_service_down());
    let mut risks: Vec<_> = outages.map(|outage| text!("{outage}.")).collect();
    for RolloutCapacity { shortages, .. } in all::<RolloutCapacity>(case).filter(|it| !it.shortages.is_empty()) {
        risks.push(text!("The rollback may be slow or stall for lack of quota: {}.", listed(shortages)));
    }
    let checks =
        [(CheckRolloutStrategy::NAME, "The rollout strategy"), (CheckRolloutCapacity::NAME, "The namespace's quota")];
    let unchecked = checks.into_iter().filter(|(tool, _)| case.gaps.iter().any(|gap| gap.tool.as_str() == *tool));
    risks.extend(unchecked.map(|(_, what)| text!("{what} could not be checked.")));
    risks
}

/// The pull request or commit that is linked to the symptom or, where none is, all that the release shipped.
fn revert(case: Case<'_>, deploy: &ImplicatedDeploy) -> Option<Revert> {
    let mut merged = found::<PullRequestMerged>(case.evidence);
    if let Some((_, blamed)) =
        merged.find(|(evidence, it)| deploy.link.citations.contains(&evidence.id) && !it.commits.is_empty())
    {
        return Some(Revert { repository: blamed.repository.clone(), commits: blamed.commits.clone() });
    }
    if let Some((_, blamed)) =
        found::<CommitShipped>(case.evidence).find(|(it, _)| deploy.link.citations.contains(&it.id))
    {
        return Some(Revert { repository: blamed.repository.clone(), commits: vec![blamed.sha.clone()] });
    }
    let shipped: Vec<_> = all::<CommitShipped>(case).filter(|commit| commit.version == deploy.version).collect();
    Some(Revert {
        repository: shipped.first()?.repository.clone(),
        commits: shipped.iter().map(|it| it.sha.clone()).collect(),
    })
}
