//! Which answers Investigations that run side by side may have in common.

use std::time::Duration;

use sentinel_domain::{
    Time,
    evidence::Source,
    lifecycle::Phase,
    tool::{
        Scope, ToolCall,
        inputs::{CheckRollbackPermission, DryRunRollback, GetOnCall},
    },
};
use sentinel_providers::errand::{Errand, Reuse};

/// The last to join a Wave needs time to ask its questions.
const TELEMETRY_LIFE: Duration = Duration::from_secs(30);
/// What a release holds hardly changes, and its host has the tightest rate limit.
const CODE_LIFE: Duration = Duration::from_secs(300);

/// No reply about the present is older than the end of the collection's window. Whatever concerns an approval or its
/// effect has no errand, and so gets reserved capacity and nothing that was remembered.
pub(crate) fn errand(call: &ToolCall, scope: &Scope, window_end: Time) -> Option<Errand> {
    let reuse = match call.source? {
        Source::Chat => return None,
        Source::Paging if call.phase == Phase::Remediation && call.request.is::<GetOnCall>() => return None,
        Source::Paging => return Some(Errand::Routine),
        Source::Code | Source::Repository => Reuse { asked_since: window_end - CODE_LIFE, kept_for: CODE_LIFE },
        _ => Reuse { asked_since: window_end, kept_for: TELEMETRY_LIFE },
    };
    let is_trial = call.request.is::<CheckRollbackPermission>() || call.request.is::<DryRunRollback>();
    match call.phase {
        Phase::Triage | Phase::EvidenceCollection | Phase::ServiceInvestigation => Some(Errand::Collecting(reuse)),
        _ => (is_trial || matches!(scope, Scope::RollbackReadiness(_))).then_some(Errand::Proposing(reuse)),
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use sentinel_domain::tool::{ToolInput, ToolRequest, inputs::InspectWorkload};

    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    #[test]
    fn nothing_is_remembered_for_an_on_call_check_or_a_look_after_the_proposal() {
        fn of<I: ToolInput>(input: &I, phase: Phase) -> Option<Errand> {
            let (request, source) = (ToolRequest::new(input), Some(I::SOURCE));
            let call = ToolCall { call_id: "call".into(), phase, request, reason: "".into(), source };
            errand(&call, &Scope::Responder { intent: None }, at(1000))
        }
        let look = InspectWorkload { service: "web".into(), namespace: None, workload: None };
        assert_eq!(of(&look, Phase::Triage).and_then(Errand::reuse).map(|it| it.asked_since), Some(at(1000)));
        for phase in [Phase::ResponseProposal, Phase::Remediation, Phase::PostMortem] {
            assert_eq!(of(&look, phase), None);
        }
        let on_call = GetOnCall { incident: "Q1".into() };
        assert_eq!(of(&on_call, Phase::ResponseProposal), Some(Errand::Routine));
        assert_eq!(of(&on_call, Phase::Remediation), None);
    }
}
