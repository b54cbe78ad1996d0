//! What a configuration or flag change touched, and when that reached the service. It never holds a value.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Time};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Setting {
    /// A flag, a key, a ConfigMap or a file.
    pub name: Name,
    /// Some of the keys within it that may have changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<Name>,
    #[serde(default)]
    pub uptake: Uptake,
}

impl Setting {
    /// From `name` or `name=value`.
    pub fn named(text: &str) -> Option<Self> {
        let name = Name::new(text.split('=').next()?);
        (!name.is_empty()).then_some(Self { name, keys: Vec::new(), uptake: Uptake::Unstated })
    }
}

/// How a changed setting reaches a running service.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Uptake {
    /// Its source says that it changed, and no more.
    #[default]
    Unstated,
    /// It was committed to a repository, and something else applies it.
    Committed,
    /// A mounted file, which changes under running pods. Some programs read it only as they start.
    Mounted { first_start: Option<Start> },
    /// An environment variable or a `subPath` mount, which only a container that starts later sees.
    AtStart { first_start: Option<Start> },
}

/// The first start of a container that is known to have followed an edit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Start {
    pub time: Time,
    /// Whether the pod's spec changed with it. Otherwise it was a mere restart.
    pub is_release: bool,
}

impl Uptake {
    pub fn first_start(self) -> Option<Start> {
        match self {
            Self::Unstated | Self::Committed => None,
            Self::Mounted { first_start } | Self::AtStart { first_start } => first_start,
        }
    }
}
