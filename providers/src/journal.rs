//! A provider's memory of what it has written outside.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{Mutex, PoisonError},
};

use async_trait::async_trait;
use sentinel_domain::Failure;

/// It survives a restart. It is given only hashes, ids and times.
#[async_trait]
pub trait Journal: Send + Sync {
    async fn read(&self, key: &str) -> Result<Option<String>, Failure>;

    /// Writes atomically. False if the key was already there, whose value is then kept.
    async fn write_once(&self, key: &str, value: &str) -> Result<bool, Failure>;
}

/// A journal for tests and temporary runs.
#[derive(Debug, Default)]
pub struct MemoryJournal {
    entries: Mutex<HashMap<String, String>>,
}

#[async_trait]
impl Journal for MemoryJournal {
    async fn read(&self, key: &str) -> Result<Option<String>, Failure> {
        Ok(self.entries.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned())
    }

    async fn write_once(&self, key: &str, value: &str) -> Result<bool, Failure> {
        match self.entries.lock().unwrap_or_else(PoisonError::into_inner).entry(key.to_owned()) {
            Entry::Occupied(_) => Ok(false),
            Entry::Vacant(entry) => {
                entry.insert(value.to_owned());
                Ok(true)
            }
        }
    }
}
