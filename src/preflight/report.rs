//! What a preflight found. It is the reply of `/live/connectivity`, and what `sentinel doctor` prints.

use schemars::JsonSchema;
use sentinel_domain::{FailureKind, Name, Redacted};
use sentinel_providers::source::Unready;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ready,
    NotReady,
}

/// The reply of `/ready`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Readiness {
    pub status: Verdict,
    pub problems: Vec<Redacted>,
    /// What it is doing without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub degraded: Vec<Redacted>,
}

impl Readiness {
    pub fn of(problems: Vec<Redacted>, degraded: Vec<Redacted>) -> Self {
        Self { status: if problems.is_empty() { Verdict::Ready } else { Verdict::NotReady }, problems, degraded }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Connectivity {
    pub status: Verdict,
    pub providers: Vec<Check>,
    /// What is wrong with the installation as a whole.
    pub problems: Vec<Redacted>,
    /// What would be a problem in production.
    #[serde(default)]
    pub warnings: Vec<Redacted>,
}

impl Connectivity {
    pub fn of(providers: Vec<Check>, problems: Vec<Redacted>, warnings: Vec<Redacted>) -> Self {
        let report = Self { status: Verdict::NotReady, providers, problems, warnings };
        if report.shows_ready() { Self { status: Verdict::Ready, ..report } } else { report }
    }

    /// Whether something answered and nothing is wrong, whatever `status` says.
    pub fn shows_ready(&self) -> bool {
        let answers = |check: &Check| match &check.outcome {
            Outcome::Ready { detail } => !check.name.is_empty() && !detail.is_empty(),
            Outcome::Replayed => !check.name.is_empty(),
            Outcome::Failed { .. } | Outcome::NotUsed { .. } => false,
        };
        let mut used =
            self.providers.iter().filter(|check| !matches!(check.outcome, Outcome::NotUsed { .. })).peekable();
        self.problems.is_empty() && used.peek().is_some() && used.all(answers)
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: Name,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    /// `detail` says what was read.
    Ready {
        detail: Redacted,
    },
    Failed {
        kind: FailureKind,
        detail: Redacted,
        fix: Redacted,
    },
    /// `fix` says how to start using it.
    NotUsed {
        fix: Redacted,
    },
    /// A scenario stands in for it.
    Replayed,
}

impl From<Unready> for Outcome {
    fn from(Unready { failure, fix }: Unready) -> Self {
        Self::Failed { kind: failure.kind, detail: failure.message, fix }
    }
}
