//! How hard one endpoint may be pushed, and how long it is waited for.

use std::{num::NonZeroU32, time::Duration};

#[derive(Debug, Clone)]
pub struct AdapterLimits {
    /// Attempts a second, which is also the burst. A tenth, and at least one, is kept for approvals and rollbacks.
    pub rate: NonZeroU32,
    /// Whether the rate is for a whole cluster, and not for each node.
    pub is_shared: bool,
    /// Ordinary reads under way at once.
    pub concurrency: usize,
    /// For one attempt, and again for the wait before it.
    pub deadline: Duration,
    pub retries: usize,
    /// Whether an attempt that timed out is among those that are retried.
    pub retries_timeouts: bool,
    /// The pause before the first retry. It doubles each time, and has jitter.
    pub backoff: Duration,
    /// The longest pause. A source that asks for a longer one is not retried.
    pub longest_backoff: Duration,
    /// Failed attempts in a row that open the breaker.
    pub failures_to_open: u32,
    /// How long the breaker stays open before it lets one probe through.
    pub cool_down: Duration,
}

impl Default for AdapterLimits {
    fn default() -> Self {
        Self {
            rate: const { NonZeroU32::new(20).unwrap() },
            is_shared: true,
            concurrency: 16,
            deadline: Duration::from_secs(15),
            retries: 2,
            retries_timeouts: true,
            backoff: Duration::from_millis(250),
            longest_backoff: Duration::from_secs(10),
            failures_to_open: 5,
            cool_down: Duration::from_secs(30),
        }
    }
}

impl AdapterLimits {
    /// A replay has no quota to spare and skips waits, but passes through the same steps.
    pub fn replay() -> Self {
        Self {
            rate: const { NonZeroU32::new(10_000).unwrap() },
            is_shared: false,
            backoff: Duration::from_millis(2),
            cool_down: Duration::ZERO,
            ..Self::default()
        }
    }
}
