//! The budgets of one endpoint that a cluster shares, such as its part of a vendor's quota.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use sentinel_providers::gate::Budget;
use tokio::time::Instant;

use crate::Cluster;

pub(super) struct Budgets {
    endpoint: String,
    cluster: Cluster,
    /// What this node has drawn on each, with Redis or without, and when that period ends.
    own: Mutex<HashMap<String, (u64, Instant)>>,
}

impl Budgets {
    pub fn new(endpoint: &str, cluster: &Cluster) -> Self {
        Self { endpoint: endpoint.to_owned(), cluster: cluster.clone(), own: Mutex::default() }
    }

    pub async fn draw(&self, Budget { name, most, period }: Budget) -> Result<(), Duration> {
        let shared = match &self.cluster.redis {
            Some(redis) => redis.draw(&format!("{}/{name}", self.endpoint), most, period).await,
            None => None,
        };
        let (mut own, now) = (self.own.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        own.retain(|_, (_, ends)| *ends > now);
        let (drawn, ends) = own.entry(name).or_insert((0, now + period));
        let part = (most / u64::from(self.cluster.most_nodes.get())).max(1);
        shared.unwrap_or(if *drawn < part { Ok(()) } else { Err(*ends - now) }).map(|()| *drawn += 1)
    }
}
