//! What `/mode` and `sentinel mode` say to each other.

use schemars::JsonSchema;
use sentinel_domain::{
    Redacted, ServiceName,
    mode::{Mode, Switch},
};
use serde::{Deserialize, Serialize};

/// What a person may switch to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Choice {
    /// Record messages instead of sending them, and ask for no approval
    #[value(alias = "dry-run")]
    DryRun,
    /// Send messages, and ask for no approval
    Advise,
    /// Send messages, ask for approval and carry out an approved rollback
    Live,
    /// Have a service follow the installation again
    Follow,
}

impl Choice {
    pub fn mode(self) -> Option<Mode> {
        match self {
            Self::DryRun => Some(Mode::DryRun),
            Self::Advise => Some(Mode::Advise),
            Self::Live => Some(Mode::Live),
            Self::Follow => None,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// The installation's.
    pub mode: Mode,
    /// Those in the catalogue, and any other that has a mode of its own.
    pub services: Vec<ServiceMode>,
    /// Newest first.
    pub switches: Vec<Switch>,
    /// The service that the request was taken to mean, if it named one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<ServiceName>,
    /// Why a switch may not have done what was meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<Redacted>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ServiceMode {
    pub service: ServiceName,
    pub mode: Mode,
    pub follows_installation: bool,
    pub in_catalogue: bool,
}
