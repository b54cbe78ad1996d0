//! The path of one request: breaker, rate limit, deadline, bounded retry.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use sentinel_domain::{Failure, FailureKind};
use sentinel_providers::gate::{Access, Reply, Request};
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::{
    AdapterLimits,
    breaker::Breaker,
    limiter::{Limiter, Waits},
};
use crate::{
    Cluster,
    child::{AbortOnDrop, panic_message},
    tree::BreakerState,
};

const RESERVED_CONCURRENCY: usize = 8;
/// In a storm a late Diagnosis is better than one with a gap of our own making.
const PATIENCE: Duration = Duration::from_secs(300);

pub(super) struct Lane {
    limits: AdapterLimits,
    breaker: RefCell<Breaker>,
    limiter: Limiter,
    under_way: Semaphore,
    attempts: Cell<u64>,
}

impl Lane {
    pub fn ordinary(endpoint: &str, limits: &AdapterLimits, cluster: Option<&Cluster>) -> Self {
        let limiter = Limiter::per_second(endpoint.to_owned(), limits.rate.get() - reserved_rate(limits), cluster);
        Self::new(limits, limiter, limits.concurrency)
    }

    pub fn reserved(endpoint: &str, limits: &AdapterLimits, cluster: Option<&Cluster>) -> Self {
        let limiter = Limiter::per_second(format!("{endpoint}#reserved"), reserved_rate(limits), cluster);
        Self::new(limits, limiter, RESERVED_CONCURRENCY)
    }

    fn new(limits: &AdapterLimits, limiter: Limiter, concurrency: usize) -> Self {
        Self {
            breaker: RefCell::new(Breaker::new(limits.failures_to_open, limits.cool_down)),
            limiter,
            under_way: Semaphore::new(concurrency),
            attempts: Cell::new(0),
            limits: limits.clone(),
        }
    }

    pub fn rate_limit(&self) -> u32 {
        self.limits.rate.get()
    }

    pub fn breaker_state(&self) -> BreakerState {
        self.breaker.borrow().state()
    }

    pub fn waits(&self) -> Waits {
        self.limiter.waits()
    }

    pub fn attempts(&self) -> u64 {
        self.attempts.get()
    }

    /// Retry is outermost, so that the breaker and the limit count every attempt. The breaker comes before the limit,
    /// so that a dead endpoint fails at once and uses no quota. The deadline is innermost, so that time spent in our
    /// own queue is never blamed on the endpoint.
    pub async fn run(&self, request: Request, is_patient: bool) -> Result<Reply, Failure> {
        let limits = &self.limits;
        let retries = if request.access == Access::Write { 0 } else { limits.retries };
        let backoff = ExponentialBuilder::new().with_min_delay(limits.backoff).with_max_delay(limits.longest_backoff);
        let mut pauses = backoff.with_max_times(retries).with_jitter().build();
        let mut last = None;
        loop {
            // If the breaker opens between attempts, what the endpoint itself said is the more useful failure.
            let pass = self.breaker.borrow_mut().admit().map_err(|refusal| last.take().unwrap_or(refusal))?;
            let queue = async {
                let place = self.under_way.acquire().await;
                // Those who queued behind an endpoint that has since died must not each find that out for themselves.
                self.breaker.borrow().uphold(pass)?;
                self.limiter.ready().await;
                Ok(place)
            };
            let Ok(place) = timeout(if is_patient { PATIENCE } else { limits.deadline }, queue).await else {
                self.breaker.borrow_mut().give_back(pass);
                return Err(Failure::new(FailureKind::RateLimit, "too many of our own requests are waiting for it"));
            };
            let place = place.map_err(|refusal: Failure| last.take().unwrap_or(refusal))?;
            let outcome = self.attempt(&request).await;
            drop(place);
            self.breaker.borrow_mut().record(pass, outcome.as_ref().err());

            let failure = match outcome {
                Err(failure) if failure.kind == FailureKind::Timeout && !limits.retries_timeouts => {
                    return Err(failure);
                }
                Err(failure) if failure.kind.is_transient() => failure,
                outcome => return outcome,
            };
            let asked = failure.retry_after.unwrap_or_default();
            match pauses.next() {
                Some(pause) if asked <= limits.longest_backoff => sleep(pause.max(asked)).await,
                _ => return Err(failure),
            }
            last = Some(failure);
        }
    }

    /// An attempt has a task of its own, so that a provider's panic costs one request and not the Adapter.
    async fn attempt(&self, request: &Request) -> Result<Reply, Failure> {
        self.attempts.set(self.attempts.get() + 1);
        let attempt = request.attempt.clone();
        let task = tokio::spawn(async move { attempt().await });
        let _abort = AbortOnDrop(task.abort_handle());
        match timeout(self.limits.deadline, task).await {
            Ok(Ok(outcome)) => outcome,
            // The request may have gone out before the crash, so this must not read as a refusal.
            Ok(Err(crash)) => {
                let cause = crash.try_into_panic().map(|panic| panic_message(panic.as_ref())).unwrap_or_default();
                Err(Failure::new(FailureKind::MalformedOutput, format!("its provider crashed: {cause}")))
            }
            Err(_) => Err(Failure::new(FailureKind::Timeout, format!("no answer within {:?}", self.limits.deadline))),
        }
    }
}

fn reserved_rate(limits: &AdapterLimits) -> u32 {
    (limits.rate.get() / 10).max(1)
}
