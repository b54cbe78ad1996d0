//! On whose behalf a tool is called.

use std::fmt;

use crate::{ServiceName, remediation::Intent};

/// What a tool handle is made for. With the phase, it fixes what the handle may call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    /// The Parent of a Watch, or of anything in read-only mode.
    Observer,
    /// The Parent of an Incident in `advise` or `live` mode. It may roll back only as its recorded intent says.
    Responder {
        intent: Option<Box<Intent>>,
    },
    /// The Parent of an Incident in `dry_run` mode. Its messages are recorded, and it can never roll back.
    DryRun,
    ServiceInvestigator(ServiceName),
    BlastRadius,
    RollbackReadiness(ServiceName),
}

impl Scope {
    /// The one service that it may read, if it is bound to one.
    pub fn service(&self) -> Option<&ServiceName> {
        match self {
            Self::ServiceInvestigator(service) | Self::RollbackReadiness(service) => Some(service),
            Self::Observer | Self::Responder { .. } | Self::DryRun | Self::BlastRadius => None,
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Observer => f.write_str("a Watch or a read-only Investigation"),
            Self::Responder { .. } => f.write_str("the Parent Investigation"),
            Self::DryRun => f.write_str("an Investigation in dry_run mode"),
            Self::ServiceInvestigator(service) => write!(f, "the Service Investigator of {service}"),
            Self::BlastRadius => f.write_str("the blast-radius context"),
            Self::RollbackReadiness(service) => write!(f, "the rollback-readiness context of {service}"),
        }
    }
}
