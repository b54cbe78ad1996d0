//! A rate limit.

use std::{num::NonZeroU32, time::Instant};

use governor::{
    Quota, RateLimiter,
    clock::Clock,
    middleware::NoOpMiddleware,
    state::{InMemoryState, NotKeyed},
};
use tokio::sync::Mutex;

/// Reads tokio's clock, which tests can pause.
struct TokioClock;

impl Clock for TokioClock {
    type Instant = Instant;

    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }
}

/// The lock is the queue: it is fair, so callers are served in the order in which they came.
pub(super) struct Limiter(Mutex<RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<Instant>>>);

impl Limiter {
    pub fn per_second(rate: u32) -> Self {
        let quota = Quota::per_second(NonZeroU32::new(rate).unwrap_or(NonZeroU32::MIN));
        Self(Mutex::new(RateLimiter::direct_with_clock(quota, TokioClock)))
    }

    pub async fn ready(&self) {
        let limiter = self.0.lock().await;
        while let Err(not_yet) = limiter.check() {
            tokio::time::sleep(not_yet.wait_time_from(TokioClock.now())).await;
        }
    }
}
