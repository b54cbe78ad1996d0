//! One replayed source's way through its gate, and the failures that `faults.json` gives it.

use std::{
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use sentinel_domain::{Failure, FailureKind, ServiceName, Window, evidence::Source};

use super::world::{Replay, World};
use crate::{
    bundle::files::faults::Direction,
    gate::{Access, Gate},
    source::{Answer, Provider},
};

/// How long an injected rate limit asks the caller to stay away. It is short, so that a scenario is not slowed.
const RETRY_AFTER: Duration = Duration::from_millis(50);

/// It implements every source trait, and is handed out as the one that `source` names.
pub struct Endpoint {
    pub replay: Arc<Replay>,
    gate: Arc<dyn Gate>,
    faults: Arc<Injector>,
}

impl Provider for Endpoint {
    fn name(&self) -> &'static str {
        super::NAME
    }

    fn is_live(&self) -> bool {
        false
    }
}

impl Endpoint {
    pub fn new(replay: Arc<Replay>, source: Source, gate: Arc<dyn Gate>) -> Self {
        let attempts = replay.bundle.faults.failures.iter().map(|_| AtomicU64::new(0)).collect();
        Self { faults: Arc::new(Injector { replay: replay.clone(), source, attempts }), replay, gate }
    }

    /// A read that may be shared. `question` must hold everything on which the answer depends.
    pub fn shared(&self, question: impl Debug) -> Access {
        Access::Read { key: self.replay.key(self.faults.source, format_args!("{question:?}")) }
    }

    /// What a lagging source holds of `window`. If it holds nothing, the result ends before it starts.
    pub fn visible(&self, window: Window) -> Window {
        let lag = self.replay.bundle.faults.lag(self.faults.source);
        Window { end: window.end.checked_sub_signed(lag).unwrap_or(window.end), ..window }
    }

    /// Answers from the world as it is at each attempt.
    pub async fn read<T: Clone + Send + Sync + 'static>(
        &self,
        access: Access,
        service: Option<ServiceName>,
        answer: impl Fn(&World) -> Answer<T> + Send + Sync + 'static,
    ) -> Answer<T> {
        let answer = Arc::new(answer);
        self.request(access, service, move |replay| {
            let answer = answer.clone();
            async move { answer(&*replay.world().await?) }
        })
        .await
    }

    /// As [`Self::read`], for an answer that a rollback changes. A real cluster is asked first, through its own gate.
    pub async fn read_window<T: Clone + Send + Sync + 'static>(
        &self,
        window: Window,
        mut access: Access,
        service: Option<ServiceName>,
        answer: impl Fn(&World) -> Answer<T> + Send + Sync + 'static,
    ) -> Answer<T> {
        let recovered = match &self.replay.follower {
            Some(follower) => follower.recovered(window).await?,
            None => None,
        };
        if let (Some(_), Access::Read { key }) = (&recovered, &mut access) {
            key.push_str("/recovered");
        }
        self.read(access, service, move |world| answer(recovered.as_deref().unwrap_or(world))).await
    }

    /// Failures are injected within the attempt, so that the gate's retries and breaker see them.
    pub async fn request<T, F>(
        &self,
        access: Access,
        service: Option<ServiceName>,
        attempt: impl Fn(Arc<Replay>) -> F + Send + Sync + 'static,
    ) -> Answer<T>
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Answer<T>> + Send + 'static,
    {
        let direction = if access == Access::Write { Direction::Write } else { Direction::Read };
        let faults = self.faults.clone();
        let attempt = move || {
            let (faults, service, attempt) = (faults.clone(), service.clone(), attempt(faults.replay.clone()));
            async move {
                faults.check(service.as_ref(), direction)?;
                attempt.await
            }
        };
        self.gate.call(access, attempt).await
    }
}

struct Injector {
    replay: Arc<Replay>,
    source: Source,
    /// How many attempts have reached each of the bundle's failures.
    attempts: Vec<AtomicU64>,
}

impl Injector {
    /// Fails with the first failure that matches and is not used up.
    fn check(&self, service: Option<&ServiceName>, direction: Direction) -> Answer<()> {
        for (fault, attempts) in self.replay.bundle.faults.failures.iter().zip(&self.attempts) {
            let matches = fault.source == self.source
                && fault.service.as_ref().is_none_or(|only| Some(only) == service)
                && fault.access.is_none_or(|only| only == direction);
            if matches && fault.times().is_none_or(|times| attempts.fetch_add(1, Ordering::Relaxed) < times) {
                let message = fault.message.as_deref().unwrap_or("the scenario's faults.json says so");
                let retry_after = (fault.kind == FailureKind::RateLimit).then_some(RETRY_AFTER);
                return Err(Failure { retry_after, ..Failure::new(fault.kind, message) });
            }
        }
        Ok(())
    }
}
