//! The verdict on a period: how often SENTINEL was right, how fast, at what cost, and what it could not see.

use std::{cmp::Reverse, collections::BTreeMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    conclusion::Confidence,
    evidence::{GapReason, Source},
    memory::Memory,
    model::Spend,
};

const MOST_GAPS: usize = 5;

/// It covers the Investigations that were opened in the period and have come to a conclusion.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Scorecard {
    pub since: Time,
    pub investigations: u64,
    #[serde(flatten)]
    pub diagnosed: Ratings,
    /// Those that named no cause.
    pub insufficient: u64,
    /// Those of them in which what was read showed health.
    pub all_clear: u64,
    /// For `high`, `medium` and `low`.
    pub by_confidence: BTreeMap<Confidence, Ratings>,
    /// From the trigger. `None` if there was no Diagnosis.
    pub time_to_diagnosis: Option<Delay>,
    pub cost: Spend,
    /// The most frequent first.
    pub commonest_gaps: Vec<CommonGap>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ratings {
    pub right: u64,
    pub wrong: u64,
    pub unrated: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Delay {
    pub median_ms: u64,
    pub p90_ms: u64,
    pub slowest_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommonGap {
    pub source: Source,
    pub reason: GapReason,
    pub investigations: u64,
}

/// Takes memories one at a time, so that a long period need not be held.
#[derive(Default)]
pub struct Scorer {
    investigations: u64,
    all_clear: u64,
    by_confidence: BTreeMap<Confidence, Ratings>,
    delays: Vec<u64>,
    cost: Spend,
    gaps: BTreeMap<(Source, GapReason), u64>,
}

impl Scorer {
    pub fn add(&mut self, memory: &Memory) {
        self.investigations += 1;
        self.all_clear += u64::from(memory.is_all_clear);
        self.cost = self.cost + memory.spend;
        self.delays.extend(memory.milliseconds_to_diagnosis);
        memory.gaps.iter().for_each(|gap| *self.gaps.entry(*gap).or_default() += 1);
        let ratings = self.by_confidence.entry(memory.confidence).or_default();
        *match memory.is_right {
            Some(true) => &mut ratings.right,
            Some(false) => &mut ratings.wrong,
            None => &mut ratings.unrated,
        } += 1;
    }

    pub fn finish(mut self, since: Time) -> Scorecard {
        let named = [Confidence::High, Confidence::Medium, Confidence::Low];
        let by_confidence = BTreeMap::from(named.map(|it| (it, self.by_confidence.remove(&it).unwrap_or_default())));
        let total = |part: fn(&Ratings) -> u64| by_confidence.values().map(part).sum::<u64>();
        let diagnosed =
            Ratings { right: total(|it| it.right), wrong: total(|it| it.wrong), unrated: total(|it| it.unrated) };
        self.delays.sort_unstable();
        let at = |percent: usize| self.delays[(self.delays.len() * percent).div_ceil(100) - 1];
        let gap = |((source, reason), investigations)| CommonGap { source, reason, investigations };
        let mut commonest_gaps: Vec<_> = self.gaps.into_iter().map(gap).collect();
        commonest_gaps.sort_by_key(|it| Reverse(it.investigations));
        commonest_gaps.truncate(MOST_GAPS);
        Scorecard {
            since,
            investigations: self.investigations,
            insufficient: self.investigations - diagnosed.right - diagnosed.wrong - diagnosed.unrated,
            all_clear: self.all_clear,
            diagnosed,
            by_confidence,
            time_to_diagnosis: (!self.delays.is_empty()).then(|| Delay {
                median_ms: at(50),
                p90_ms: at(90),
                slowest_ms: at(100),
            }),
            cost: self.cost,
            commonest_gaps,
        }
    }
}
