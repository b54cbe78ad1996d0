//! What lets Investigations that run side by side put the same questions, and which answers they may have in common.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use chrono::TimeDelta;
use sentinel_domain::{
    Time,
    evidence::Source,
    lifecycle::Phase,
    tool::{
        Scope, ToolCall,
        inputs::{CheckRollbackPermission, DryRunRollback, GetOnCall},
    },
};
use sentinel_engine::Wave;
use sentinel_providers::errand::{Errand, Reuse};

/// How long a Wave takes in collections, and so the most by which a window's end can be old.
const WAVE: TimeDelta = TimeDelta::seconds(15);
/// More collections than this, in one Wave and the one just before it, are a storm.
const CALM: usize = 20;
/// The last to join a Wave needs time to ask its questions.
const TELEMETRY_LIFE: Duration = Duration::from_secs(30);
/// What a release holds hardly changes, and its host has the tightest rate limit.
const CODE_LIFE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Waves(Mutex<Option<Swell>>);

#[derive(Clone, Copy)]
struct Swell {
    began_at: Time,
    joined: usize,
    joined_before: usize,
}

impl Waves {
    /// A collection that finds no Wave begins one, so a lone alert is looked at up to the very present.
    pub fn join(&self, now: Time) -> Wave {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let within = |length| latest.filter(|it| it.began_at <= now && now - it.began_at < length);
        let new = Swell { began_at: now, joined: 0, joined_before: within(WAVE * 2).map_or(0, |it| it.joined) };
        let swell = within(WAVE).unwrap_or(new);
        let swell = latest.insert(Swell { joined: swell.joined + 1, ..swell });
        Wave { began_at: swell.began_at, is_storm: swell.joined + swell.joined_before > CALM }
    }
}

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
    use sentinel_domain::tool::{ToolInput, ToolRequest, inputs::InspectWorkload};

    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    #[test]
    fn a_wave_takes_in_collections_for_fifteen_seconds_and_never_from_before_it_began() {
        let waves = Waves::default();
        let began = [100, 114, 115, 129, 110].map(|now| waves.join(at(now)).began_at);
        assert_eq!(began, [100, 100, 115, 115, 110].map(at));
    }

    #[test]
    fn a_storm_lasts_into_the_next_wave_and_ends_with_a_quiet_one() {
        let waves = Waves::default();
        assert!((0..CALM).all(|_| !waves.join(at(0)).is_storm));
        assert_eq!([1, 16, 32].map(|now| waves.join(at(now)).is_storm), [true, true, false]);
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
