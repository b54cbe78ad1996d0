//! What the clusters hold, for a person who has yet to name it. No Investigation reads this.

use sentinel_domain::{
    Name, ServiceName,
    observation::{KubeObject, Reading},
};

use super::{
    Cluster, Kubernetes, gather, labels, objects,
    path::{DAEMON_SET, DEPLOYMENT, NAMESPACE, SERVICE, STATEFUL_SET},
};
use crate::source::Answer;

/// A Deployment, StatefulSet or DaemonSet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resident {
    /// As reports name it.
    pub service: ServiceName,
    pub namespace: Name,
    /// Whether it is a workload of the service that was asked about.
    pub is_asked_for: bool,
    /// What its labels say, if that is not the catalogue's. An Investigation would leave it out.
    pub other_environment: Option<Name>,
}

impl Kubernetes {
    pub fn cluster_names(&self) -> impl Iterator<Item = &Name> {
        self.clusters.iter().map(|cluster| &cluster.name)
    }

    /// Every workload in reach, whichever service is `asked` about.
    pub async fn residents(&self, asked: Option<&ServiceName>) -> Answer<Reading<Resident>> {
        gather(self.clusters.iter().collect(), |cluster| self.residents_of(cluster, asked)).await
    }

    async fn residents_of(&self, cluster: &Cluster, asked: Option<&ServiceName>) -> Answer<Reading<Resident>> {
        let objects = objects::of_kinds(cluster, &[DEPLOYMENT, STATEFUL_SET, DAEMON_SET], None).await?;
        let (census, all) = (self.directory.of(&cluster.name, &objects), objects.iter().collect::<Vec<_>>());
        let found = asked.map(|service| census.select(&all, Some(service))).unwrap_or_default();
        let resident = |object| {
            let service = census.service_of(object).unwrap_or_else(|| labels::workload_name(object).into());
            let other_environment = self.directory.foreign_environment(object).map(Name::new);
            Resident {
                is_asked_for: found.iter().any(|(_, it)| std::ptr::eq(*it, object))
                    || (other_environment.is_some() && asked == Some(&service)),
                namespace: object.namespace().unwrap_or_default().into(),
                service,
                other_environment,
            }
        };
        Ok(Reading {
            truncated: objects.truncated,
            gaps: objects.gaps.clone(),
            ..objects.iter().map(resident).collect()
        })
    }

    /// Many credentials may not list them.
    pub async fn namespaces(&self) -> Answer<Reading<KubeObject>> {
        gather(self.clusters.iter().collect(), |cluster| objects::of_kinds(cluster, &[NAMESPACE], None)).await
    }

    /// The Service objects.
    pub async fn addresses(&self) -> Answer<Reading<KubeObject>> {
        gather(self.clusters.iter().collect(), |cluster| objects::of_kinds(cluster, &[SERVICE], None)).await
    }
}
