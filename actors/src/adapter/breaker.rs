//! A circuit breaker. It is `closed` while requests pass, and `open` while they are refused.

use std::time::Duration;

use sentinel_domain::{Failure, FailureKind};
use tokio::time::Instant;

use crate::tree::BreakerState;

/// Enough failures in a row open it. After the cool-down one probe passes: its success closes the breaker, and its
/// failure opens it again.
pub(super) struct Breaker {
    failures_to_open: u32,
    cool_down: Duration,
    state: State,
}

enum State {
    Closed { failures: u32 },
    Open { until: Instant, last: Failure },
    Probing { last: Failure },
}

/// Leave to make one attempt.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    is_probe: bool,
}

impl Breaker {
    pub fn new(failures_to_open: u32, cool_down: Duration) -> Self {
        Self { failures_to_open, cool_down, state: State::Closed { failures: 0 } }
    }

    pub fn state(&self) -> BreakerState {
        match self.state {
            State::Closed { .. } => BreakerState::Closed,
            State::Open { .. } => BreakerState::Open,
            State::Probing { .. } => BreakerState::Probing,
        }
    }

    /// Every pass must be handed to [`Self::record`] or [`Self::give_back`].
    pub fn admit(&mut self) -> Result<Pass, Failure> {
        match &self.state {
            State::Closed { .. } => Ok(Pass { is_probe: false }),
            State::Open { until, last } if *until <= Instant::now() => {
                self.state = State::Probing { last: last.clone() };
                Ok(Pass { is_probe: true })
            }
            State::Open { last, .. } | State::Probing { last } => Err(refusal(last)),
        }
    }

    /// Whether a pass that has waited still holds. One that does not needs no giving back.
    pub fn uphold(&self, pass: Pass) -> Result<(), Failure> {
        match &self.state {
            State::Open { last, .. } | State::Probing { last } if !pass.is_probe => Err(refusal(last)),
            _ => Ok(()),
        }
    }

    /// For a pass that was not used. A probe's turn goes to the next request.
    pub fn give_back(&mut self, pass: Pass) {
        if let (true, State::Probing { last }) = (pass.is_probe, &self.state) {
            self.state = State::Open { until: Instant::now(), last: last.clone() };
        }
    }

    /// Only an outage counts against the endpoint. A refusal of our request or our credentials shows that it is up.
    ///
    /// A rate limit that says when to return counts neither way, be it the endpoint's or our own share of it. Requests
    /// are held back until then by whoever keeps the quota, and a cool-down would only outlast it.
    pub fn record(&mut self, pass: Pass, failure: Option<&Failure>) {
        if failure.is_some_and(|it| it.kind == FailureKind::RateLimit && it.retry_after > Some(Duration::ZERO)) {
            return self.give_back(pass);
        }
        let outage = failure.filter(|it| it.kind.is_transient() || it.kind == FailureKind::MalformedOutput);
        self.state = match (&self.state, outage) {
            // An attempt from before the breaker opened says nothing about now.
            (State::Open { .. } | State::Probing { .. }, _) if !pass.is_probe => return,
            (_, None) => State::Closed { failures: 0 },
            (State::Closed { failures }, Some(_)) if failures + 1 < self.failures_to_open => {
                State::Closed { failures: failures + 1 }
            }
            (_, Some(last)) => State::Open { until: Instant::now() + self.cool_down, last: last.clone() },
        };
    }
}

fn refusal(last: &Failure) -> Failure {
    Failure::new(FailureKind::Retryable, format!("not asked, because it keeps failing ({last})"))
}
