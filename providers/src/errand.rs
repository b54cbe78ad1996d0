//! What the requests of one tool call are for, where Investigations run side by side.
//!
//! It goes with the call's future, so that no source trait has to carry it. Without one, nothing is remembered.

use std::time::Duration;

use sentinel_domain::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Errand {
    Collecting(Reuse),
    /// A rollback is being checked before anyone is asked.
    Proposing(Reuse),
    /// What every Incident needs of its pager, such as a note. Nothing is remembered for it.
    Routine,
}

/// Which remembered replies will do for a read that may be shared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reuse {
    /// One that was asked for before this is too old.
    pub asked_since: Time,
    /// How long a new reply is kept for others.
    pub kept_for: Duration,
}

tokio::task_local! {
    static ERRAND: Option<Errand>;
}

impl Errand {
    pub fn run<F: Future>(errand: Option<Self>, call: F) -> impl Future<Output = F::Output> {
        ERRAND.scope(errand, call)
    }

    pub fn current() -> Option<Self> {
        ERRAND.try_with(|errand| *errand).ok().flatten()
    }

    pub fn reuse(self) -> Option<Reuse> {
        match self {
            Self::Collecting(reuse) | Self::Proposing(reuse) => Some(reuse),
            Self::Routine => None,
        }
    }

    /// Whether it pays to put a question as others would put it, even if that asks for more.
    pub fn is_collecting() -> bool {
        matches!(Self::current(), Some(Self::Collecting(_)))
    }

    pub fn is_proposing() -> bool {
        matches!(Self::current(), Some(Self::Proposing(_)))
    }
}
