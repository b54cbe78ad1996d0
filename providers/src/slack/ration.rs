//! Keeps other messages from using up, or holding up, what Approval Requests need in a storm.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use sentinel_domain::{Failure, FailureKind};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout},
};

use crate::{
    gate::{Budget, Gate},
    http::Share,
    source::Answer,
};

const PERIOD: Duration = Duration::from_secs(60);
/// Of the 50 writes that Slack's sharing check allows in that time. Requests count too, and are never refused, so
/// while many of them wait they have all 50.
const MOST_WRITES: u64 = 30;
const MOST_PROGRESS: u64 = 15;
/// A card and one reply, however small our share.
const FEWEST: u64 = 2;

/// The gate serves in order of arrival, so this is the most that a request can find ahead of it.
const MOST_UNDER_WAY: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    /// An Approval Request, or the card in whose thread it belongs.
    Request,
    News,
    /// An update that adds no button, or a sharing check that is made early.
    Progress,
}

pub(super) struct Ration {
    gate: Arc<dyn Gate>,
    writes: Count,
    progress: Count,
    under_way: Semaphore,
}

impl Ration {
    pub fn new(gate: Arc<dyn Gate>, share: Share) -> Self {
        let count = |name: &str, most| Count {
            budget: Budget { name: name.to_owned(), most: share.of(most).max(FEWEST), period: PERIOD },
            taken: Mutex::default(),
        };
        let (writes, progress) = (count("writes", MOST_WRITES), count("progress", MOST_PROGRESS));
        Self { gate, writes, progress, under_way: Semaphore::new(MOST_UNDER_WAY) }
    }

    /// Allows one write, for as long as the permit is held.
    pub async fn take(&self, urgency: Urgency) -> Answer<Option<SemaphorePermit<'_>>> {
        let counts: &[&Count] = match urgency {
            Urgency::Request => {
                self.writes.add();
                self.gate.draw(self.writes.budget.clone()).await.ok();
                return Ok(None);
            }
            Urgency::News => &[&self.writes],
            Urgency::Progress => &[&self.progress, &self.writes],
        };
        let permit = timeout(LONGEST_WAIT, self.under_way.acquire()).await.ok().and_then(Result::ok);
        if permit.is_none() || counts.iter().any(|count| count.is_spent()) {
            return Err(put_off());
        }
        for count in counts {
            self.gate.draw(count.budget.clone()).await.map_err(|_| put_off())?;
        }
        counts.iter().for_each(|count| count.add());
        Ok(permit)
    }
}

fn put_off() -> Failure {
    Failure::new(FailureKind::RateLimit, "put off, to leave Slack's quota to more urgent messages")
}

/// This node's part of a budget.
struct Count {
    budget: Budget,
    taken: Mutex<VecDeque<Instant>>,
}

impl Count {
    fn is_spent(&self) -> bool {
        self.recent().len() as u64 >= self.budget.most
    }

    fn add(&self) {
        self.recent().push_back(Instant::now());
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<Instant>> {
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        taken.retain(|at| at.elapsed() < PERIOD);
        taken
    }
}
