//! What a node knows of the cluster that it is in.

use std::{num::NonZeroU16, time::Duration};

use sentinel_store::redis::Redis;

#[derive(Clone)]
pub struct Cluster {
    pub redis: Option<Redis>,
    /// The most nodes that ever run at once. Without Redis each keeps to this fraction of every limit.
    pub most_nodes: NonZeroU16,
    /// How long a node's work stays its own after it was last heard from.
    pub lease: Duration,
}

impl Cluster {
    pub const USUAL_LEASE: Duration = Duration::from_secs(5);

    /// Several renewals may fail before the lease lapses.
    pub(crate) fn renew_every(&self) -> Duration {
        self.lease / 5
    }
}
