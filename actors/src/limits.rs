//! The bounds of one node.

use std::{num::NonZeroUsize, time::Duration};

use chrono::TimeDelta;

#[derive(Debug, Clone)]
pub struct Limits {
    /// Investigations that run at once. The rest wait in the store.
    pub running: NonZeroUsize,
    /// Further places, kept for Investigations that hold a workload or that a person's command wakes.
    pub reserved: usize,
    /// With this many Investigations running or waiting for a place, an alert can start no Watch.
    pub backlog: u64,
    /// With this many, an Incident is refused too.
    pub most_active: u64,
    /// How often one child is restarted before its Supervisor gives up on it.
    pub restarts: u32,
    /// The pause before the first restart. It doubles each time.
    pub restart_backoff: Duration,
    /// How often the store is searched for unread commands, due timers and work that a crash left behind.
    pub sweep_every: Duration,
    /// How long a finished Investigation is kept, if not for ever.
    pub retention: Option<TimeDelta>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            running: const { NonZeroUsize::new(64).unwrap() },
            reserved: 16,
            backlog: 1000,
            most_active: 100_000,
            restarts: 3,
            restart_backoff: Duration::from_millis(100),
            sweep_every: Duration::from_millis(250),
            retention: None,
        }
    }
}
