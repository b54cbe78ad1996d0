//! A rate limit: a node's own, or one that a cluster shares through Redis.

use std::{
    cell::Cell,
    num::NonZeroU32,
    time::{Duration, Instant},
};

use governor::{
    Quota, RateLimiter,
    clock::Clock,
    middleware::NoOpMiddleware,
    state::{InMemoryState, NotKeyed},
};
use sentinel_store::redis::Redis;
use tokio::{sync::Mutex, time::sleep};

use crate::Cluster;

/// Reads tokio's clock, which tests can pause.
struct TokioClock;

impl Clock for TokioClock {
    type Instant = Instant;

    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }
}

pub(super) struct Limiter {
    name: String,
    rate: NonZeroU32,
    redis: Option<Redis>,
    /// This node's part of the rate. The lock is the queue: it is fair, so callers are served as they came.
    own: Mutex<RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<Instant>>>,
    /// The last turn was taken without Redis.
    was_alone: Cell<bool>,
    waits: Cell<Waits>,
}

/// The turns that had to be waited for, and for how long in all.
#[derive(Clone, Copy, Default)]
pub(super) struct Waits {
    pub count: u64,
    pub time: Duration,
}

impl Limiter {
    /// A second's worth may go at once. `name` is the same on every node.
    pub fn per_second(name: String, rate: u32, cluster: Option<&Cluster>) -> Self {
        let rate = NonZeroU32::new(rate).unwrap_or(NonZeroU32::MIN);
        let nodes = cluster.map_or(1, |cluster| cluster.most_nodes.get().into());
        let step = Quota::with_period(Duration::from_secs(nodes.into()) / rate.get());
        let burst = NonZeroU32::new(rate.get() / nodes).unwrap_or(NonZeroU32::MIN);
        let own =
            RateLimiter::direct_with_clock(step.unwrap_or(Quota::per_second(rate)).allow_burst(burst), TokioClock);
        let redis = cluster.and_then(|cluster| cluster.redis.clone());
        Self { name, rate, redis, own: Mutex::new(own), was_alone: Cell::new(false), waits: Cell::default() }
    }

    pub fn waits(&self) -> Waits {
        self.waits.get()
    }

    /// Neither the loss of Redis nor its return gives a busy node a fresh burst: a turn from Redis is counted here too,
    /// and Redis is told of turns that were taken without it.
    pub async fn ready(&self) {
        let own = self.own.lock().await;
        loop {
            if let Some(redis) = &self.redis
                && let Some(pause) = redis.reserve(&self.name, self.rate, self.was_alone.get()).await
            {
                self.was_alone.set(false);
                self.wait(pause).await;
                let _ = own.check();
                return;
            }
            match own.check() {
                Ok(()) => return self.was_alone.set(true),
                Err(not_yet) => self.wait(not_yet.wait_time_from(TokioClock.now())).await,
            }
        }
    }

    async fn wait(&self, pause: Duration) {
        if !pause.is_zero() {
            self.waits.update(|waits| Waits { count: waits.count + 1, time: waits.time + pause });
            sleep(pause).await;
        }
    }
}
