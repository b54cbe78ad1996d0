//! The state of an issue, which is one of five labels.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "IssueState")]
pub enum State {
    NeedsTriage,
    NeedsInfo,
    ReadyForAgent,
    ReadyForHuman,
    Wontfix,
}

impl State {
    pub const ALL: [Self; 5] =
        [Self::NeedsTriage, Self::NeedsInfo, Self::ReadyForAgent, Self::ReadyForHuman, Self::Wontfix];

    pub fn label(self) -> &'static str {
        match self {
            Self::NeedsTriage => "needs-triage",
            Self::NeedsInfo => "needs-info",
            Self::ReadyForAgent => "ready-for-agent",
            Self::ReadyForHuman => "ready-for-human",
            Self::Wontfix => "wontfix",
        }
    }

    pub fn of_label(label: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.label().eq_ignore_ascii_case(label.trim()))
    }

    pub fn among<'a>(labels: impl IntoIterator<Item = &'a Name>) -> Vec<Self> {
        labels.into_iter().filter_map(|label| Self::of_label(label)).collect()
    }

    /// Whether an issue with these labels has been decided on, and nobody has asked for another look.
    pub fn is_settled<'a>(labels: impl IntoIterator<Item = &'a str>) -> bool {
        let states: Vec<_> = labels.into_iter().filter_map(Self::of_label).collect();
        !states.is_empty() && !states.contains(&Self::NeedsTriage)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}
