//! The Adapters' limits. A provider counts its vendor's quota itself, so these only smooth bursts and bound waiting.

use std::{num::NonZeroU32, time::Duration};

use sentinel_actors::AdapterLimits;

/// For each part of a vendor's API. With two attempts, one that stalls costs a call some 20 seconds.
pub fn vendor(rate: u32) -> AdapterLimits {
    AdapterLimits {
        rate: NonZeroU32::new(rate).unwrap_or(NonZeroU32::MIN),
        deadline: Duration::from_secs(10),
        retries: 1,
        longest_backoff: Duration::from_secs(4),
        ..AdapterLimits::default()
    }
}

/// One look at a namespace takes fifteen requests, and an API server that restarts is back within seconds.
pub fn cluster() -> AdapterLimits {
    let rate = const { NonZeroU32::new(200).unwrap() };
    AdapterLimits { rate, cool_down: Duration::from_secs(5), ..AdapterLimits::default() }
}
