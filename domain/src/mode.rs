//! How far SENTINEL may go, for the installation and for each service.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ServiceName, Time, approval::Principal};

/// Ordered from the most cautious.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Diagnoses and recommends, and has nobody to tell. It is for bundles, and a service is never switched to it.
    ReadOnly,
    /// Records every message instead of sending it, and asks for no approval.
    DryRun,
    /// Sends messages, and asks for no approval.
    Advise,
    /// Sends messages, asks for approval and carries out an approved rollback.
    Live,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ReadOnly => "read_only",
            Self::DryRun => "dry_run",
            Self::Advise => "advise",
            Self::Live => "live",
        })
    }
}

/// One switch of a mode, which is also its audit record.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Switch {
    /// `None` for the installation.
    pub service: Option<ServiceName>,
    /// `None` has a service follow the installation again.
    pub mode: Option<Mode>,
    pub by: Principal,
    pub at: Time,
}

impl Switch {
    /// Whether it lets SENTINEL go further than `modes` do, with `usual` for whatever they do not cover.
    ///
    /// Giving a service `live` as its own mode always does: it would stay live when the installation is lowered.
    pub fn raises(&self, modes: &Modes, usual: Mode) -> bool {
        let before = modes.of(self.service.as_ref()).unwrap_or(usual);
        let Some(service) = &self.service else { return self.mode.unwrap_or(usual) > before };
        let becomes_live = self.mode == Some(Mode::Live) && modes.services.get(service) != Some(&Mode::Live);
        becomes_live || self.mode.or(modes.installation).unwrap_or(usual) > before
    }
}

/// What the latest switches have set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Modes {
    pub installation: Option<Mode>,
    pub services: BTreeMap<ServiceName, Mode>,
}

impl Modes {
    /// `None` if no switch covers the service.
    pub fn of(&self, service: Option<&ServiceName>) -> Option<Mode> {
        service.and_then(|service| self.services.get(service).copied()).or(self.installation)
    }
}
