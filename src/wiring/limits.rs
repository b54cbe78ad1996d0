//! The Adapters' limits. A provider counts its vendor's quota itself, so these only smooth bursts and bound waiting.

use std::{num::NonZeroU32, time::Duration};

use sentinel_actors::AdapterLimits;

/// An Investigation asks a source in several steps, one after another, and pays for a stall in each of them.
fn impatient() -> AdapterLimits {
    AdapterLimits {
        deadline: Duration::from_secs(8),
        retries_timeouts: false,
        longest_backoff: Duration::from_secs(4),
        ..AdapterLimits::default()
    }
}

/// For each part of a vendor's API.
pub fn vendor(rate: u32) -> AdapterLimits {
    AdapterLimits { rate: NonZeroU32::new(rate).unwrap_or(NonZeroU32::MIN), ..impatient() }
}

/// A turn has a deadline of its own, and one that fails goes to the next provider.
pub fn model() -> AdapterLimits {
    AdapterLimits { concurrency: 8, deadline: Duration::from_secs(3600), failures_to_open: 3, ..vendor(10) }
}

/// One look at a namespace takes fifteen requests, and an API server that restarts is back within seconds.
pub fn cluster() -> AdapterLimits {
    let rate = const { NonZeroU32::new(200).unwrap() };
    AdapterLimits { rate, deadline: Duration::from_secs(10), cool_down: Duration::from_secs(5), ..impatient() }
}
