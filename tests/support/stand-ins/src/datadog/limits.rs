//! Rate limits, stated and enforced as Datadog does.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use super::refusal;
use crate::Response;

/// So many requests in each period, for the routes whose path has `route` in it.
pub struct Limit {
    pub(super) route: &'static str,
    requests: u64,
    period: Duration,
    /// When the present window began, and the requests in it.
    window: Mutex<Option<(Instant, u64)>>,
}

impl Limit {
    pub fn new(route: &'static str, requests: u64, seconds: u64) -> Self {
        Self { route, requests, period: Duration::from_secs(seconds), window: Mutex::default() }
    }

    /// The tightest that real accounts have been seen to have.
    pub fn tight() -> Vec<Self> {
        vec![Self::new("/spans/events", 5, 60), Self::new("/logs/events", 3, 10)]
    }

    pub(super) fn apply(&self, answer: impl FnOnce() -> Response) -> Response {
        let (began, used) = {
            let mut window = self.window.lock().unwrap();
            let (began, used) =
                window.filter(|(began, _)| began.elapsed() < self.period).unwrap_or((Instant::now(), 0));
            *window.insert((began, used + 1))
        };
        let response = if used > self.requests { refusal(429, "Too many requests") } else { answer() };
        response
            .header("x-ratelimit-limit", self.requests)
            .header("x-ratelimit-period", self.period.as_secs())
            .header("x-ratelimit-remaining", self.requests.saturating_sub(used))
            .header("x-ratelimit-reset", self.period.saturating_sub(began.elapsed()).as_secs_f64().ceil())
    }
}
