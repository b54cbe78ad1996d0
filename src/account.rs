//! What every report says of an Investigation, on a terminal or on a page.

use sentinel_domain::{
    EvidenceId, Redacted,
    approval::Closure,
    conclusion::BlastRadius,
    evidence::{Evidence, Source},
    figure::listed,
    finding::Finding,
    lifecycle::{Phase, Status},
    remediation::{Recommendation, RecommendedAction},
    upshot::Upshot,
};
use sentinel_engine::{RequestState, StatusView};

/// How many suspects are worth a look when none is named as the cause.
pub const LIKELIEST: usize = 3;

/// How something should strike the reader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Busy,
    Good,
    Doubt,
    /// A person is needed.
    Call,
    Bad,
}

impl Tone {
    pub fn of(upshot: Upshot) -> Self {
        use Upshot::*;

        match upshot {
            Running => Self::Busy,
            CauseFound => Self::Plain,
            WaitingForApproval | ApprovalLapsed => Self::Call,
            NothingWrong | Mitigated | MitigatedBySomeoneElse => Self::Good,
            NoCause | PossibleCause => Self::Doubt,
            Failed | RollbackNotMitigated | RollbackInconclusive | RollbackRefused | RollbackFailed => Self::Bad,
        }
    }
}

/// The Diagnosis, or what stands in its place.
pub fn cause(status: &StatusView) -> String {
    match (&status.diagnosis, &status.failure) {
        (Some(diagnosis), _) => diagnosis.summary.to_string(),
        (None, Some(failure)) => format!("SENTINEL could not finish: {failure}."),
        (None, None) if status.confidence.is_none() => "SENTINEL is collecting Evidence.".to_owned(),
        (None, None) if let Some(clear) = &status.all_clear => clear.summary.to_string(),
        (None, None) if status.suspects.is_empty() && logged_errors(status).next().is_some() => {
            "Errors are logged, but nothing points to a cause.".to_owned()
        }
        (None, None) if status.evidence.iter().all(|it| it.source == Source::Catalogue || it.source.is_lore()) => {
            "No source gave any Evidence.".to_owned()
        }
        (None, None) if status.suspects.is_empty() => "Nothing stands out in what could be seen.".to_owned(),
        (None, None) => {
            let suspects = listed(status.suspects.iter().take(LIKELIEST).map(|suspect| &suspect.subject));
            format!("The Evidence does not settle it. Look first at {suspects}.")
        }
    }
}

/// The Evidence behind [`cause`], the most telling first.
pub fn grounds(status: &StatusView) -> Vec<&Evidence> {
    let cited: Vec<&EvidenceId> = match &status.diagnosis {
        Some(diagnosis) => diagnosis.citations.iter().collect(),
        None if let Some(clear) = &status.all_clear => clear.citations.iter().collect(),
        None if status.suspects.is_empty() => logged_errors(status).collect(),
        None => status.suspects.iter().take(LIKELIEST).flat_map(|suspect| suspect.citations.iter().take(2)).collect(),
    };
    cited.into_iter().filter_map(|id| status.evidence.iter().find(|evidence| evidence.id == *id)).collect()
}

/// Unless nothing is affected, or what moved has nothing to do with the alert.
pub fn blast_radius(status: &StatusView) -> Option<&BlastRadius> {
    status.triage.as_ref()?.blast_radius.as_ref().filter(|it| !it.affected.is_empty() && status.all_clear.is_none())
}

/// Whether a new collection is under way, while the last answer is still on show.
pub fn is_collecting_again(status: &StatusView) -> bool {
    let is_collecting = status.status == Status::Running && status.next_collection_at.is_none();
    is_collecting && status.audit.collections > 1 && status.phase <= Phase::Correlation
}

/// What a person should do by hand. A rollback is not advised while SENTINEL has it in hand, or may be about to.
pub fn advice(status: &StatusView) -> Option<&Recommendation> {
    let is_left_to_people = match status.rollback_request().map(|it| &it.state) {
        None | Some(RequestState::Closed(Closure::Expired | Closure::Revoked { .. })) => true,
        Some(_) => false,
    };
    let may_change = |it: &Recommendation| it.action == RecommendedAction::Rollback && is_collecting_again(status);
    let is_done = status.remediation_result.is_some() || status.upshot() == Upshot::MitigatedBySomeoneElse;
    status.recommendation.as_ref().filter(|it| is_left_to_people && !is_done && !may_change(it))
}

/// What would confirm the Diagnosis, unless a rollback has ended or it is among what to collect.
pub fn confirmation(status: &StatusView) -> Option<&Redacted> {
    let confirmation = status.diagnosis.as_ref()?.confirmation.as_ref()?;
    (status.remediation_result.is_none() && !status.next_evidence.contains(confirmation)).then_some(confirmation)
}

pub fn linked(status: &StatusView) -> Option<String> {
    let link = status.link.as_ref().filter(|link| link.incidents > 1)?;
    let why = if status.diagnosis.is_some() { "have this cause" } else { "like this one have no cause named" };
    let lead =
        if link.lead == status.id { "This Investigation".to_owned() } else { format!("Investigation {}", link.lead) };
    Some(format!("{} Incidents {why}. {lead} has their card and thread.", link.incidents))
}

/// Those that are new or surging. By themselves they make no suspect.
pub fn logged_errors(status: &StatusView) -> impl Iterator<Item = &EvidenceId> {
    let errors = status.evidence.iter().filter(|it| matches!(&it.finding, Finding::LogPattern(it) if it.is_error));
    errors.map(|it| &it.id)
}
