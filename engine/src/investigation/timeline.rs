//! The events that a person would want on a timeline, in words.

use sentinel_domain::{
    Redacted,
    approval::Refusal,
    event::Event,
    figure::listed,
    link::LinkReply,
    post_mortem::Moment,
    text,
    trigger::{Alert, IncidentChange},
};

use super::Investigation;

pub(super) fn alert_fired(alert: &Alert) -> Moment {
    Moment { at: alert.at, what: text!("The alert fired: {}", alert.title) }
}

/// `state` is as it was before the event.
pub(super) fn describe(state: &Investigation, event: &Event) -> Option<Redacted> {
    let request = state.response.as_ref().map(|response| &response.request);
    Some(match event {
        Event::CollectionStarted { .. } if state.collection.number == 0 => "SENTINEL began to investigate.".into(),
        Event::CollectionStarted { reason, .. } => text!("SENTINEL collected again, because {reason}."),
        Event::Triaged(_) if state.data.is_some() => return None,
        Event::Proposed(proposal) => text!("SENTINEL proposed to {proposal}."),
        Event::ProposalClosed { closure, .. } => text!("A proposal was {closure}."),
        Event::Triaged(triage) if triage.affected.is_empty() => "Triage found no affected service.".into(),
        Event::Triaged(triage) => {
            text!("Triage found {} affected.", listed(triage.affected.iter().map(|affected| &affected.service)))
        }
        Event::Concluded(conclusion) => match conclusion.cause() {
            Some((subject, _)) => {
                text!("SENTINEL named {subject} as the cause, with {} confidence.", conclusion.confidence)
            }
            None => "SENTINEL could not name a cause.".into(),
        },
        Event::LinkAnswered { reply: LinkReply::Joined { link, .. } }
            if link.lead != state.id && state.links.link.as_ref().is_none_or(|known| known.cause != link.cause) =>
        {
            text!("SENTINEL linked the Incident to Investigation {}.", link.lead)
        }
        Event::NoApproverConfirmed => "No one could be confirmed as on call, so no approval was asked for.".into(),
        Event::ApprovalRequested { request_id, .. } => {
            let request = request?;
            let (approvers, service) = (request.approvers_in_words(), &request.service);
            text!("SENTINEL asked {approvers} to approve a rollback of {service} (request {request_id}).")
        }
        Event::ApprovalAwaited { request } if !request.is_draft => {
            text!("Investigation {} had already asked to roll back {}.", request.investigation_id, request.service)
        }
        Event::ApprovalClosed { closure, .. } => text!("The request was {}.", request?.closure_in_words(closure)),
        Event::AwaitEnded(release) => match (&release.result, &release.closure) {
            (Some(result), _) => text!("That rollback ended as {}.", result.outcome),
            (None, Some(closure)) => text!("That request was {closure}."),
            (None, None) => "SENTINEL stopped waiting for that request.".into(),
        },
        Event::CommandRefused { by, decision: Some(_), refusal } => text!("A decision by {by} was refused: {refusal}."),
        Event::CommandRefused { by, refusal: refusal @ Refusal::NotAnApprover, .. } => {
            text!("A press by {by} was refused: {refusal}.")
        }
        Event::RollbackApplied { .. } => {
            let snapshot = &request?.snapshot;
            text!("SENTINEL rolled {} back to {}.", snapshot.workload, snapshot.target)
        }
        Event::RolloutFinished { .. } | Event::OutsideRolloutFinished => "The rollout finished.".into(),
        Event::RemediationEnded { result } => text!("The remediation ended as {}.", result.outcome),
        Event::WorkloadChanged { to } => {
            text!("SENTINEL saw that someone else had changed {} to {}.", to.workload, to.current)
        }
        Event::OutsideMitigationVerified { mitigation } => text!("That change ended as {}.", mitigation.outcome),
        Event::RollbackUndone { .. } => "SENTINEL saw that its rollback had been undone.".into(),
        Event::IncidentChanged { change, .. } => changed(*change),
        Event::ModeSet { mode } if state.noted_mode.is_some() => text!("SENTINEL found its mode switched to {mode}."),
        Event::EvidenceReused => "SENTINEL kept the Evidence that the Watch had collected.".into(),
        Event::DiagnosisReviewed(review) => text!("{review}"),
        Event::AlertCleared => "The alert stopped firing.".into(),
        Event::Promoted { by: Some(by), .. } => text!("{by} promoted the Watch."),
        Event::Promoted { by: None, .. } => "PagerDuty raised an Incident, which promoted the Watch.".into(),
        _ => return None,
    })
}

pub(super) fn changed(change: IncidentChange) -> Redacted {
    match change {
        IncidentChange::Acknowledged => "The Incident was acknowledged.".into(),
        IncidentChange::Escalated => "The Incident was escalated.".into(),
        IncidentChange::Resolved => "The Incident was resolved in PagerDuty.".into(),
        IncidentChange::Reopened => "The Incident was reopened in PagerDuty.".into(),
    }
}
