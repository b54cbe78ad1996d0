//! The settings that decisions depend on.

use std::{collections::BTreeSet, num::NonZeroUsize, sync::Arc};

use chrono::TimeDelta;
use sentinel_domain::{
    ServiceName, Time,
    catalogue::Catalogue,
    evidence::Source,
    mode::{Mode, Modes},
};
use serde::Deserialize;

use crate::ModelPolicy;

#[derive(Debug, Clone)]
pub struct Policy {
    /// The mode of whatever no switch covers.
    pub mode: Mode,
    pub switched: Modes,
    pub catalogue: Arc<Catalogue>,
    /// The background sources that this installation has. A plan does not ask the others.
    pub background: BTreeSet<Source>,
    /// `None` without a model.
    pub model: Option<ModelPolicy>,
    /// Whether an accepted action item becomes an issue.
    pub files_action_items: bool,
    pub pace: Pace,
    /// Whether other alerts are investigated beside this one, from the same sources.
    pub is_one_of_many: bool,
    /// Set for a decision that [starts a collection](crate::Machine::is_about_to_collect) which nobody asked for.
    pub wave: Option<Wave>,
    /// The pauses between collections, while the Incident is open and confidence is below `high`.
    pub collect_again_after: Vec<TimeDelta>,
    /// How far before the alert the window reaches. Without it, the window widens until it holds the onset.
    pub lookback: Option<TimeDelta>,
    /// How far before the alert to search for changes, whatever the window.
    pub change_lookback: TimeDelta,
    pub fan_out: FanOut,
    pub investigators_at_once: NonZeroUsize,
    /// The most Service Investigators in one collection.
    pub investigators_in_all: usize,
    pub approval_lifetime: TimeDelta,
    /// How long a finished rollout runs before its effect is judged.
    pub verify_after: TimeDelta,
    /// How often a blamed workload is looked at while its request is open. Afterwards the pause grows to ten times this.
    pub watch_every: TimeDelta,
    /// How long it is watched, for someone else's fix or for the undoing of ours.
    pub watch_for: TimeDelta,
}

/// Which services get a Service Investigator.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FanOut {
    /// The affected ones, and only if there are several or the blast radius is unclear.
    Triage,
    /// Every one that was seen, the affected ones first.
    Always,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Live,
    /// The sources' clock starts here, and jumps over the waits before verifying and collecting again.
    Replay {
        start: Time,
    },
}

/// Collections that start close together. Their windows all end when it began, so their reads are the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wave {
    pub began_at: Time,
    pub is_storm: bool,
}

impl Policy {
    /// No switch lifts `read_only`.
    pub fn mode_of(&self, service: Option<&ServiceName>) -> Mode {
        self.switched.of(service).filter(|_| self.mode != Mode::ReadOnly).unwrap_or(self.mode)
    }

    /// Whether another source is there shows only when it is asked.
    pub(crate) fn may_have(&self, source: Source) -> bool {
        !matches!(source, Source::Monitors | Source::Profiles) || self.background.contains(&source)
    }

    pub fn new(mode: Mode, pace: Pace) -> Self {
        Self {
            mode,
            switched: Modes::default(),
            catalogue: Arc::default(),
            background: BTreeSet::new(),
            model: None,
            files_action_items: false,
            pace,
            is_one_of_many: false,
            wave: None,
            collect_again_after: [2, 5, 15].map(TimeDelta::minutes).to_vec(),
            lookback: None,
            change_lookback: TimeDelta::hours(24),
            fan_out: FanOut::Triage,
            investigators_at_once: const { NonZeroUsize::new(4).unwrap() },
            investigators_in_all: 8,
            approval_lifetime: TimeDelta::minutes(15),
            verify_after: TimeDelta::minutes(5),
            watch_every: TimeDelta::seconds(30),
            watch_for: TimeDelta::hours(2),
        }
    }
}
