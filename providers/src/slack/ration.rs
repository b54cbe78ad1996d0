//! Keeps updates that only report progress from using up what findings and Approval Requests need in a storm.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use sentinel_domain::{Failure, FailureKind};
use tokio::time::Instant;

use crate::source::Answer;

/// Of the 50 writes that Slack's sharing check allows in that time.
const MOST: usize = 15;
const PERIOD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Ration(Mutex<VecDeque<Instant>>);

impl Ration {
    pub fn take(&self) -> Answer<()> {
        let (mut taken, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        taken.retain(|at| now - *at < PERIOD);
        if taken.len() >= MOST {
            return Err(Failure::new(
                FailureKind::RateLimit,
                "put off, to leave Slack's quota to more urgent messages",
            ));
        }
        taken.push_back(now);
        Ok(())
    }
}
