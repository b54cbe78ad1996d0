//! Takes stock of the tree. A node cannot ask another, so each leaves a report of its own in the store.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use chrono::Utc;
use futures_util::future::join_all;
use sentinel_domain::digest::to_json;
use sentinel_store::{Member, redis::Contact};

use crate::{
    Adapters, NodeTree, NodeView, Tree,
    mailbox::Mailbox,
    node::{ListRunning, Node},
    runtime::Shared,
    supervisor::Describe,
};

const REPORT_EVERY: Duration = Duration::from_secs(3);
/// Investigations whose children a report shows.
const MOST_REPORTED: usize = 50;

#[derive(Clone)]
pub(crate) struct Census {
    pub shared: Arc<Shared>,
    pub node: Mailbox<Node>,
    pub adapters: Adapters,
}

impl Census {
    pub async fn of_the_cluster(&self) -> Tree {
        let store = &self.shared.store;
        let (own, active, members) = tokio::join!(self.of_this_node(usize::MAX), store.active(), store.members());
        let view = |Member { id, joined_at, lease_until, is_live, owns, report }| {
            // Another version's report may not be readable, which costs only its details.
            let tree = report.and_then(|report| serde_json::from_str(&report).ok());
            NodeView { id, joined_at, lease_until, live: is_live, owns, tree }
        };
        Tree {
            node: self.shared.id.clone(),
            own,
            milestones: self.shared.tally.counts(),
            active: active.ok(),
            nodes: members.into_iter().flatten().map(view).collect(),
        }
    }

    pub async fn keep_reporting(self) {
        loop {
            let report = to_json(&self.of_this_node(MOST_REPORTED).await).to_string();
            // The lease fails with it, and that is logged.
            let _ = self.shared.store.report(&self.shared.id, report).await;
            tokio::time::sleep(REPORT_EVERY).await;
        }
    }

    async fn of_this_node(&self, most: usize) -> NodeTree {
        let (shared, supervisors) = (&self.shared, self.node.ask(ListRunning).await.unwrap_or_default());
        let investigations = join_all(supervisors.iter().take(most).map(|supervisor| supervisor.ask(Describe))).await;
        let redis = shared.redis().map(|redis| match redis.contact() {
            Contact::NeverMade => "never_reached",
            Contact::Made => "connected",
            Contact::Lost => "lost",
        });
        NodeTree {
            as_of: Utc::now(),
            capacity: shared.limits.running.get() + shared.limits.reserved,
            running: supervisors.len(),
            mailbox: self.node.depth(),
            restarts: shared.restarts.load(Ordering::Relaxed),
            investigations: investigations.into_iter().flatten().collect(),
            adapters: self.adapters.describe().await,
            queued_writes: shared.store.queued_writes(),
            redis: redis.map(Into::into),
        }
    }
}
