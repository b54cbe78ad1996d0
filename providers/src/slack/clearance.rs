//! The sharing check of an Approval Request, made while its last preconditions are still being tried.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use sentinel_domain::Name;
use tokio::time::Instant;

use super::channels::Channel;

/// A channel takes one post a second, so any post may have to wait that long after its check.
const LIFE: Duration = Duration::from_secs(1);

/// Checks that have just passed, by the marker of the card in whose thread the request is to go.
#[derive(Default)]
pub(super) struct Clearances(Mutex<HashMap<Name, (Instant, Channel)>>);

impl Clearances {
    pub fn grant(&self, card: &Name, channel: Channel) {
        self.fresh().insert(card.clone(), (Instant::now(), channel));
    }

    /// Each is good for one post.
    pub fn take(&self, card: &Name) -> Option<Channel> {
        self.fresh().remove(card).map(|(_, channel)| channel)
    }

    pub fn revoke(&self, channel: &Name) {
        self.fresh().retain(|_, (_, it)| it.id != *channel);
    }

    fn fresh(&self) -> MutexGuard<'_, HashMap<Name, (Instant, Channel)>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, (at, _)| at.elapsed() < LIFE);
        all
    }
}
