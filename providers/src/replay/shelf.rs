//! A list in the journal that only grows, for what a replay has been told to keep.

use serde::{Serialize, de::DeserializeOwned};

use super::world::Replay;
use crate::source::Answer;

impl Replay {
    pub(super) async fn shelf<T: DeserializeOwned>(&self, name: &str) -> Answer<Vec<T>> {
        let mut items = Vec::new();
        while let Some(item) = self.journal.read(&self.key(name, items.len())).await? {
            items.push(serde_json::from_str(&item).map_err(|_| super::world::foreign_entry())?);
        }
        Ok(items)
    }

    /// Gives its place, from 0.
    pub(super) async fn shelve(&self, name: &str, item: &impl Serialize) -> Answer<usize> {
        let (mut place, item) = (0, sentinel_domain::digest::to_json(item).to_string());
        while !self.journal.write_once(&self.key(name, place), &item).await? {
            place += 1;
        }
        Ok(place)
    }
}
