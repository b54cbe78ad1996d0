//! A replay beside a real cluster: `after/` is served while a real Deployment runs one of its earlier releases.
//!
//! Nothing is remembered, so the telemetry turns bad again when the bad release comes back.

use std::sync::Arc;

use futures_util::future::try_join_all;
use sentinel_domain::{Name, ServiceName, Window, observation::Versioning};

use super::{rollout::replica_sets, world::World};
use crate::source::{Answer, ClusterSource};

pub struct Follower {
    cluster: Arc<dyn ClusterSource>,
    deployments: Vec<Followed>,
    recovered: Arc<World>,
}

/// One of the bundle's Deployments that has a history.
struct Followed {
    name: ServiceName,
    namespace: Option<Name>,
    versioning: Versioning,
    earlier_versions: Vec<Name>,
}

impl Follower {
    /// `None` if the bundle has no `after/`.
    pub fn new(world: &World, cluster: Arc<dyn ClusterSource>) -> Option<Self> {
        let bundle = &world.bundle;
        bundle.after.as_ref()?;
        let objects = bundle.objects.as_deref().unwrap_or_default();
        let deployments = objects.iter().filter(|object| object.kind() == "Deployment").filter_map(|deployment| {
            let versioning = Versioning::of(replica_sets(objects, deployment).map(AsRef::as_ref));
            let current = versioning.version(deployment);
            let earlier = replica_sets(objects, deployment).filter_map(|replica_set| versioning.version(replica_set));
            let earlier_versions: Vec<_> = earlier.filter(|version| Some(version) != current.as_ref()).collect();
            let (name, namespace) = (deployment.name().into(), deployment.namespace().map(Name::new));
            (!earlier_versions.is_empty()).then_some(Followed { name, namespace, versioning, earlier_versions })
        });
        let recovered = Arc::new(world.clone().recovered(bundle.alert.at));
        Some(Self { cluster, deployments: deployments.collect(), recovered })
    }

    /// The recovered world, if that is the one to answer from. Up to the alert the two agree.
    pub async fn recovered(&self, window: Window) -> Answer<Option<Arc<World>>> {
        if window.end <= self.recovered.bundle.alert.at {
            return Ok(None);
        }
        let rolled_back = try_join_all(self.deployments.iter().map(|it| self.is_rolled_back(it))).await?;
        Ok(rolled_back.contains(&true).then(|| self.recovered.clone()))
    }

    async fn is_rolled_back(&self, followed: &Followed) -> Answer<bool> {
        let real = self.cluster.rollout(&followed.name, followed.namespace.as_ref()).await?;
        let running = real.and_then(|real| followed.versioning.version(&real.deployment));
        Ok(running.is_some_and(|version| followed.earlier_versions.contains(&version)))
    }
}
