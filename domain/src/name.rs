//! Names and ids: short, printable strings that identify something and are never redacted.

use std::{borrow::Borrow, fmt, ops::Deref, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::redaction::is_unprintable;

/// The most characters in a name. Readers of outside input refuse longer ones; the constructor cuts them.
pub const MAX_NAME_CHARS: usize = 255;

fn printable(text: &str) -> Arc<str> {
    let text = text.trim();
    if text.len() <= MAX_NAME_CHARS && !text.contains(is_unprintable) {
        return text.into();
    }
    let kept: String = text.chars().filter(|c| !is_unprintable(*c)).take(MAX_NAME_CHARS).collect();
    kept.trim().into()
}

/// Whether a name would hold the text as it is. One that it had to alter could pass for another.
pub fn is_exact(text: &str) -> bool {
    !text.is_empty() && *printable(text) == *text
}

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn new(text: impl AsRef<str>) -> Self {
                Self(printable(text.as_ref()))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self::new(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self::new(text)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }
    )*};
}

names! {
    /// The name of a pod, node, version, commit, table, file or the like.
    Name;
    /// A service, as its telemetry names it.
    ServiceName;
    /// A metric. Some names have a known meaning.
    Metric;
    /// One Investigation.
    InvestigationId;
    /// One run of one process of the service.
    NodeId;
    /// An Incident or a Watch, as the system that raised it identifies it.
    ExternalId;
    /// A PagerDuty user.
    UserId;
    /// A Slack user.
    ChatUser;
    /// An isolated context: the Parent Investigation's, or one that it spawned.
    ContextId;
    /// One tool call, unique within its Investigation.
    CallId;
    /// One piece of Evidence. It is derived from the Finding, so two contexts that find the same thing agree on it.
    EvidenceId;
    /// Anything in a data catalog.
    Urn;
    /// One Approval Request.
    RequestId;
}

impl ContextId {
    /// The context of the Parent Investigation.
    pub fn parent() -> Self {
        Self::new("parent")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_loses_control_characters_and_surrounding_space() {
        assert_eq!(ServiceName::new(" api\u{1b}\n\u{202e}-v2 ").as_str(), "api-v2");
    }

    #[test]
    fn a_name_read_from_json_is_bounded_too() {
        let name: Name = serde_json::from_value("é".repeat(1000).into()).unwrap();
        assert_eq!(name.chars().count(), MAX_NAME_CHARS);
    }
}
