//! What a tool declares and does.

use sentinel_domain::{
    Failure,
    evidence::{GapReason, Shortfall},
    lifecycle::Phase,
    observation::Reading,
    tool::{ToolInput, outputs::Shortfalls},
};

use crate::{Permission, Reach, Retry, cores};

/// Implemented for a tool's input type, which already names the tool, its source and its output.
pub(crate) trait Tool: ToolInput + Sync {
    /// The Phase Tool Sets that it belongs to.
    const PHASES: &'static [Phase];
    const PERMISSION: Permission = Permission::ReadOnly;
    const RETRY: Retry = Retry::Backoff;

    fn run(self, reach: &Reach) -> impl Future<Output = Result<Self::Output, Halt>> + Send;
}

/// Why a tool has no output.
#[derive(Debug)]
pub(crate) enum Halt {
    NotConfigured,
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// The phases in which Evidence about one service is gathered.
pub(crate) const COLLECTING: &[Phase] = &[Phase::EvidenceCollection, Phase::ServiceInvestigation];

/// Those, and Triage.
pub(crate) const SCANNING: &[Phase] = &[Phase::Triage, Phase::EvidenceCollection, Phase::ServiceInvestigation];

pub(crate) fn configured<T>(source: &Option<T>) -> Result<&T, Halt> {
    source.as_ref().ok_or(Halt::NotConfigured)
}

/// Reduces a reading away from the actors' thread, and notes if it was cut short. A panic reaches the calling actor.
pub(crate) async fn analyse<T, O>(
    reading: Reading<T>,
    analysis: impl FnOnce(&Reading<T>) -> O + Send + 'static,
) -> Result<O, Halt>
where
    T: Send + Sync + 'static,
    O: Shortfalls + Send + 'static,
{
    let (truncated, gaps) = (reading.truncated, reading.gaps.clone());
    let is_urgent = cores::PHASE.try_with(|phase| phase.is_responding()).unwrap_or(false);
    let mut output = cores::compute(is_urgent, move || analysis(&reading)).await;
    output.shortfalls().extend(gaps);
    if truncated {
        output.shortfalls().push(Shortfall::new(GapReason::Truncated, "the answer was cut short at a limit"));
    }
    Ok(output)
}
