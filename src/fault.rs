//! Why a command stopped, and the exit status that says so.

use std::{fmt::Display, process::ExitCode};

use sentinel_actors::RuntimeError;
use sentinel_providers::bundle::BundleError;
use sentinel_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// Wrong usage or unusable input.
    #[error("{0}")]
    Unusable(String),
    #[error("{0}")]
    Failed(String),
}

impl Fault {
    pub fn unusable(message: impl Display) -> Self {
        Self::Unusable(message.to_string())
    }

    pub fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Failed(_) => 1,
            Self::Unusable(_) => 2,
        })
    }
}

impl From<BundleError> for Fault {
    fn from(error: BundleError) -> Self {
        Self::unusable(error)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::BadUrl(_)) { Self::unusable(error) } else { Self::failed(error) }
    }
}

impl From<RuntimeError> for Fault {
    fn from(error: RuntimeError) -> Self {
        Self::failed(error)
    }
}
