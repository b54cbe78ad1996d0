//! When the Incident resolves, the Post-Mortem gains what people did, and how long each stage took.

use sentinel_domain::{
    Time,
    event::Event,
    finding::IncidentHistory,
    lifecycle::Phase,
    observation::Deed,
    post_mortem::{Moment, Times},
    remediation::RemediationOutcome,
    text,
    tool::{ToolInput, inputs::ReadIncidentLog},
    trigger::IncidentChange,
};

use super::{Investigation, Turn, messages::Post, timeline};

/// The moments from which the Post-Mortem's times come, by the sources' clock.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Milestones {
    /// When the latest rollout ended, ours or someone else's.
    settled_at: Option<Time>,
    mitigated_at: Option<Time>,
    resolved_at: Option<Time>,
    /// Whether the Incident has resolved, or its log has been read, since the last draft.
    draft_is_behind: bool,
}

impl Investigation {
    pub(super) fn apply_to_milestones(&mut self, at: Time, event: &Event) {
        let (now, is_replay) = (self.source_time(at), self.replay_clock.is_some());
        let it = &mut self.milestones;
        let helped = |outcome| outcome == RemediationOutcome::Mitigated;
        match event {
            Event::RolloutFinished { .. } | Event::OutsideRolloutFinished => it.settled_at = Some(now),
            Event::RemediationEnded { result } if helped(result.outcome) => it.mitigated_at = it.settled_at,
            Event::OutsideMitigationVerified { mitigation } => {
                it.mitigated_at = it.settled_at.filter(|_| helped(mitigation.outcome));
            }
            Event::RollbackUndone { .. } => it.mitigated_at = None,
            Event::IncidentChanged { change: IncidentChange::Resolved, occurred_at } => {
                (it.resolved_at, it.draft_is_behind) = (Some(if is_replay { now } else { *occurred_at }), true);
            }
            Event::IncidentChanged { change: IncidentChange::Reopened, .. } => *it = Milestones::default(),
            // What an earlier try could not see no longer counts.
            Event::ToolFinished(result) if result.tool.as_str() == ReadIncidentLog::NAME => {
                it.draft_is_behind = true;
                self.ledger.findings.gaps.retain(|gap| gap.tool != result.tool);
            }
            Event::PostMortemDrafted { .. } => it.draft_is_behind = false,
            _ => {}
        }
    }

    pub(super) fn times(&self) -> Times {
        let onset = self.collection.onset().filter(|at| *at <= self.alert.at);
        let since = |end: Option<Time>| (end? - onset.unwrap_or(self.alert.at)).num_seconds().try_into().ok();
        Times {
            to_detect_seconds: since(onset.and(Some(self.alert.at))),
            to_mitigate_seconds: since(self.milestones.mitigated_at),
            to_resolve_seconds: since(self.milestones.resolved_at),
        }
    }

    /// The Investigation's own moments. Where PagerDuty's log has the same deed, that says who did it, and stands instead.
    pub(super) fn moments_with_people(&self) -> Vec<Moment> {
        let acts = self.ledger.findings.all::<IncidentHistory>().last().map_or(&[][..], |history| &history.acts);
        let same = [
            (Deed::Acknowledged, IncidentChange::Acknowledged),
            (Deed::Escalated, IncidentChange::Escalated),
            (Deed::Resolved, IncidentChange::Resolved),
        ];
        let logged = same.into_iter().filter(|(deed, _)| acts.iter().any(|act| act.deed == *deed));
        let replaced: Vec<_> = logged.map(|(_, change)| timeline::changed(change)).collect();
        let own = self.timeline.iter().filter(|moment| !replaced.contains(&moment.what)).cloned();
        let people = acts.iter().filter(|act| act.deed != Deed::Triggered);
        own.chain(people.map(|act| Moment { at: act.time, what: text!("{act}") })).collect()
    }
}

impl Turn<'_> {
    pub(super) fn keep_post_mortem(&mut self) -> Option<()> {
        let state = &self.state;
        if !state.resolved || state.phase != Phase::PostMortem || !state.collection.post_mortem_drafted {
            return None;
        }
        let topic = format!("resolved-{}-{}", state.collection.number, state.incident_changed_at?.timestamp());
        if let Some(incident) = state.incident.clone().filter(|_| state.may_speak(self.policy)) {
            let reason = "the Incident is resolved: read what people did about it";
            self.ask_once(&topic, reason, |_| ReadIncidentLog { incident: incident.id })?;
        }
        if self.state.milestones.draft_is_behind {
            self.redraft();
            if self.state.outbox.carries::<ReadIncidentLog>() {
                return None;
            }
            let headline = "The Incident is resolved, and the Post-Mortem has been redrafted.".into();
            let lines = vec![self.state.times().describe().into(), text!("sentinel post-mortem {}", self.state.id)];
            self.post(&topic, "tell the channel how long it took", Post { headline, lines, ..Post::default() });
        }
        Some(())
    }
}
