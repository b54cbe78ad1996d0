//! A person's verdict on a Diagnosis.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Redacted, ServiceName, approval::Principal};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "verdict", rename_all = "snake_case", deny_unknown_fields)]
pub enum Rating {
    Right {},
    /// With a cause or a service, it also answers an Investigation that named none.
    Wrong {
        /// What really happened.
        #[serde(default)]
        cause: Option<Redacted>,
        /// The service that was at fault. Without it, the first that `cause` names.
        #[serde(default)]
        service: Option<ServiceName>,
    },
}

/// The cause as a person gave it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Correction {
    pub service: Option<ServiceName>,
    pub summary: Redacted,
}

/// The latest rating.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub by: Principal,
    pub is_right: bool,
    pub correction: Option<Correction>,
}

impl fmt::Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.correction, self.is_right) {
            (Some(correction), _) => write!(f, "Corrected by {}: {}", self.by, correction.summary),
            (None, true) => write!(f, "Marked right by {}.", self.by),
            (None, false) => write!(f, "Marked wrong by {}.", self.by),
        }
    }
}
