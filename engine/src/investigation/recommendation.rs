//! Recommendations, and the commands with which a person can follow them.

use sentinel_domain::{
    Redacted, ServiceName,
    approval::ApprovalRequest,
    conclusion::{Conclusion, Diagnosis, Subject},
    context::Revert,
    figure::listed,
    finding::RollbackTarget,
    remediation::{REPLAYED_CLUSTER, Recommendation, RecommendedAction, Revision, Workload},
    shell::quoted,
    text,
};

/// Executable unless it is withheld.
pub(super) fn rollback(plan: &RollbackTarget, withheld_because: Option<Redacted>) -> Recommendation {
    Recommendation {
        executable: withheld_because.is_none(),
        command: withheld_because.is_some().then(|| undo_command(plan)),
        withheld_because,
        ..executable(&plan.service, &plan.workload, &plan.current, &plan.target)
    }
}

/// The rollback that another Investigation has asked for.
pub(super) fn requested_rollback(ApprovalRequest { service, snapshot, .. }: &ApprovalRequest) -> Recommendation {
    executable(service, &snapshot.workload, &snapshot.current, &snapshot.target)
}

fn executable(service: &ServiceName, workload: &Workload, current: &Revision, target: &Revision) -> Recommendation {
    Recommendation {
        action: RecommendedAction::Rollback,
        service: Some(service.clone()),
        executable: true,
        summary: text!("Roll back {service} in cluster {} from {current} to {target}.", workload.cluster),
        command: None,
        withheld_because: None,
    }
}

pub(super) fn manual_step(conclusion: &Conclusion, diagnosis: &Diagnosis) -> Recommendation {
    let service = conclusion.suspects.first().and_then(|suspect| match &suspect.subject {
        Subject::Service(service) => Some(service.clone()),
        Subject::Node(_) | Subject::Namespace(_) | Subject::Dataset(_) => None,
    });
    let summary = diagnosis.immediate_step.clone();
    Recommendation {
        action: RecommendedAction::Manual,
        service,
        executable: false,
        summary,
        withheld_because: None,
        command: None,
    }
}

/// For a deploy that is to blame and cannot safely be rolled back.
pub(super) fn instead_of_rollback(step: Recommendation, reason: Redacted, revert: Option<Revert>) -> Recommendation {
    let step = Recommendation { withheld_because: Some(reason), ..step };
    let Some(Revert { repository, commits }) = revert else { return step };
    let short = listed(commits.iter().map(|commit| format!("{commit:.10}")));
    // `-m 1` is what a merge commit needs, and does no harm to any other.
    let words: Vec<_> = commits.iter().map(|commit| quoted(commit.trim_start_matches('-'))).collect();
    Recommendation {
        summary: text!("{} The change to revert is {short} in {repository}.", step.summary),
        command: Some(text!("git revert -m 1 {}", words.join(" "))),
        ..step
    }
}

pub(super) fn undo_command(plan: &RollbackTarget) -> Redacted {
    let deployment = format!("deployment/{}", plan.workload.name);
    let namespace = format!("--namespace={}", plan.workload.namespace);
    // A revision's number means another template in another cluster. If no context has this name, kubectl refuses.
    let context = Some(&plan.workload.cluster).filter(|cluster| cluster.as_str() != REPLAYED_CLUSTER);
    let context = context.map(|cluster| format!(" {}", quoted(&format!("--context={cluster}")))).unwrap_or_default();
    text!(
        "kubectl rollout undo {} {} --to-revision={}{context}",
        quoted(&deployment),
        quoted(&namespace),
        plan.target.number
    )
}
