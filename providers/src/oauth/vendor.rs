//! Who can be installed, and what is asked of each.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vendor {
    Slack,
    GitHub,
    Datadog,
}

impl Vendor {
    pub const ALL: [Self; 3] = [Self::Slack, Self::GitHub, Self::Datadog];

    /// As it is in a route and in the store.
    pub fn key(self) -> &'static str {
        match self {
            Self::Slack => "slack",
            Self::GitHub => "github",
            Self::Datadog => "datadog",
        }
    }

    /// The scopes without which an install is refused.
    pub fn scopes(self) -> &'static [&'static str] {
        match self {
            Self::Slack => crate::slack::SCOPES,
            Self::GitHub => &["repo"],
            Self::Datadog => &["timeseries_query", "apm_read", "events_read", "monitors_read"],
        }
    }

    pub fn uses_pkce(self) -> bool {
        self == Self::Datadog
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Slack => "Slack",
            Self::GitHub => "GitHub",
            Self::Datadog => "Datadog",
        })
    }
}
