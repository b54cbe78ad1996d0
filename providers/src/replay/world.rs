//! The bundle as the journal's patches have left it.
//!
//! Patches are numbered from zero, and a patch takes effect by being the first to write the next number. So of any
//! that race, one wins, and the others test their guards again against what it did.

use std::{
    fmt::Display,
    sync::{Arc, Mutex, PoisonError},
};

use sentinel_domain::{
    Digest, Failure, Time,
    digest::to_json,
    observation::{Change, KubeObject},
};
use serde::{Deserialize, Serialize};

use super::{Journal, after, follow::Follower, rollout};
use crate::{
    bundle::{Bundle, telemetry::Telemetry},
    failures::malformed,
    source::{Answer, ClusterSource},
};

/// A patch that was applied. Templates may hold secrets, so it has only the hash of one that the bundle holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct AppliedPatch {
    /// Of the Deployment's UID.
    pub deployment: Digest,
    pub target_template: Digest,
    pub idempotency_key: Digest,
    pub at: Time,
}

#[derive(Clone)]
pub struct World {
    pub bundle: Arc<Bundle>,
    pub telemetry: Arc<Telemetry>,
    pub objects: Vec<Arc<KubeObject>>,
    /// A deploy for each patch.
    pub rollbacks: Vec<Arc<Change>>,
    /// When `after/` took the place of the bundle's own rows, if it has.
    pub recovered_from: Option<Time>,
}

impl World {
    fn with(&self, patch: &AppliedPatch) -> Answer<Self> {
        let mut world = self.clone();
        let change = rollout::apply(&self.bundle, &mut world.objects, patch).ok_or_else(foreign_entry)?;
        world.rollbacks.push(Arc::new(change));
        Ok(world.recovered(patch.at))
    }

    /// With `after/` in the place of the bundle's own rows from `at`, unless it already is.
    pub fn recovered(mut self, at: Time) -> Self {
        if let (None, Some(after)) = (self.recovered_from, &self.bundle.after) {
            self.telemetry = Arc::new(after::splice(&self.telemetry, after, at));
            self.recovered_from = Some(at);
        }
        self
    }
}

pub(super) fn foreign_entry() -> Failure {
    malformed("the replay's journal holds an entry that does not fit this bundle")
}

pub struct Replay {
    pub bundle: Arc<Bundle>,
    pub journal: Arc<dyn Journal>,
    pub follower: Option<Follower>,
    /// Entries never change, so only later ones need reading.
    last_seen: Mutex<Arc<World>>,
}

impl Replay {
    /// Beside a real cluster it has no objects of its own, and so takes no patch from the journal.
    pub fn new(bundle: Arc<Bundle>, journal: Arc<dyn Journal>, real: Option<Arc<dyn ClusterSource>>) -> Self {
        let world = World {
            bundle: bundle.clone(),
            telemetry: bundle.telemetry.clone(),
            objects: bundle.objects.clone().filter(|_| real.is_none()).unwrap_or_default(),
            rollbacks: Vec::new(),
            recovered_from: None,
        };
        let follower = real.and_then(|cluster| Follower::new(&world, cluster));
        Self { bundle, journal, follower, last_seen: Mutex::new(Arc::new(world)) }
    }

    /// A key that no other bundle has.
    pub fn key(&self, kind: impl Display, id: impl Display) -> String {
        format!("replay/{}/{kind}/{id}", self.bundle.fingerprint.short(32))
    }

    fn next_patch_key(&self, world: &World) -> String {
        self.key("patch", world.rollbacks.len())
    }

    /// Includes every patch that was applied before the call, by any process.
    pub async fn world(&self) -> Answer<Arc<World>> {
        let mut world = self.last_seen.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if world.objects.is_empty() {
            return Ok(world);
        }
        while let Some(entry) = self.journal.read(&self.next_patch_key(&world)).await? {
            world = Arc::new(world.with(&serde_json::from_str(&entry).map_err(|_| foreign_entry())?)?);
            let mut last_seen = self.last_seen.lock().unwrap_or_else(PoisonError::into_inner);
            if last_seen.rollbacks.len() < world.rollbacks.len() {
                *last_seen = world.clone();
            }
        }
        Ok(world)
    }

    /// Applies `patch`, unless another has been applied since `world` was read.
    pub async fn append(&self, world: &World, patch: &AppliedPatch) -> Answer<bool> {
        self.journal.write_once(&self.next_patch_key(world), &to_json(patch).to_string()).await
    }
}
