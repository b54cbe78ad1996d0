//! Proves that a cluster answers us, with the smallest read that an Investigation could not do without.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::{join_all, try_join_all};
use sentinel_domain::{Failure, FailureKind, Name, Redacted, figure::listed, text};

use super::{
    Cluster, Kubernetes,
    api::Response,
    path::{DEPLOYMENT, Kind, OPTIONAL_KINDS, with_query},
};
use crate::{
    failures::malformed,
    source::{Answer, Freshness::Fresh, Preflight, Provider, Unready},
};

struct OneCluster {
    all: Arc<Kubernetes>,
    index: usize,
}

impl Kubernetes {
    /// One for each cluster, with its name.
    pub fn preflights(self: &Arc<Self>) -> Vec<(Name, Arc<dyn Preflight>)> {
        let one = |(index, cluster): (usize, &Cluster)| {
            (cluster.name.clone(), Arc::new(OneCluster { all: Arc::clone(self), index }) as _)
        };
        self.clusters.iter().enumerate().map(one).collect()
    }
}

impl Provider for OneCluster {
    fn name(&self) -> &'static str {
        self.all.name()
    }
}

#[async_trait]
impl Preflight for OneCluster {
    async fn prove(&self) -> Result<Redacted, Unready> {
        list_deployments(&self.all.clusters[self.index])
            .await
            .map_err(|failure| Unready { fix: fix(&failure), failure })
    }
}

async fn list_deployments(cluster: &Cluster) -> Answer<Redacted> {
    let scope = cluster.scope(None, Fresh).await?;
    let list = async |kind: Kind, namespace: &Option<Name>| {
        cluster.get(with_query(&kind.collection(namespace.as_deref())?, [("limit", "1")]), Fresh, is_list).await
    };
    try_join_all(scope.namespaces.iter().map(|namespace| list(DEPLOYMENT, namespace))).await?;
    let named: Vec<_> = scope.namespaces.iter().flatten().collect();
    let proof = match (named.is_empty(), &scope.gap) {
        (true, _) => "listed Deployments in all namespaces".into(),
        (false, None) => text!("listed Deployments in {}", listed(named)),
        (false, Some(_)) => text!("listed Deployments in {}; a list of all namespaces is forbidden", listed(named)),
    };
    // The cluster is ready without these, so they are only mentioned.
    let is_forbidden = async |kind: Kind| {
        let lists = join_all(scope.namespaces.iter().map(|namespace| list(kind, namespace))).await;
        lists.iter().any(|it| it.as_ref().is_err_and(|it| it.kind == FailureKind::Authorization)).then_some(kind.name)
    };
    let forbidden: Vec<_> = join_all(OPTIONAL_KINDS.map(is_forbidden)).await.into_iter().flatten().collect();
    if forbidden.is_empty() {
        return Ok(proof);
    }
    Ok(text!("{proof}; the Role in deploy/rbac.yaml would also let it read {}", forbidden.join(", ")))
}

fn is_list(response: Response) -> Answer<()> {
    let is_list = response.json()?.get("items").is_some_and(|items| items.is_array() || items.is_null());
    if is_list { Ok(()) } else { Err(malformed("the reply is not a list of Deployments")) }
}

fn fix(failure: &Failure) -> Redacted {
    Redacted::new(match failure.kind {
        FailureKind::Authorization => {
            "Renew the kubeconfig's credentials, or grant the Role in deploy/rbac.yaml in each of `namespaces`."
        }
        FailureKind::RateLimit => "The API server is shedding load, so try again shortly.",
        FailureKind::Retryable | FailureKind::Timeout => "Check that the kubeconfig's server can be reached from here.",
        _ => "Check that the kubeconfig's server is a Kubernetes API server.",
    })
}
