//! One named cluster, and which of its namespaces a question reaches.

use std::sync::Arc;

use sentinel_domain::{FailureKind, Name, ServiceName, evidence::Shortfall};

use super::{
    Connection,
    path::{DEPLOYMENT, with_query},
};
use crate::{
    failures::gap,
    gate::Gate,
    source::{Answer, Freshness},
};

pub struct Cluster {
    pub name: Name,
    pub connection: Connection,
    /// Its own, so that one cluster's outage opens no other's breaker.
    pub gate: Arc<dyn Gate>,
    /// The only namespaces that are read or patched. Empty allows any.
    pub namespaces: Vec<Name>,
    /// The only services that are looked for here. Empty allows any that no other cluster lists.
    pub services: Vec<ServiceName>,
}

pub(super) struct Scope {
    /// `None` stands for all of them.
    pub namespaces: Vec<Option<Name>>,
    /// Set when our permissions made it narrower than the question.
    pub gap: Option<Shortfall>,
}

impl Cluster {
    pub(super) fn covers(&self, namespace: Option<&Name>) -> bool {
        self.namespaces.is_empty() || namespace.is_none_or(|namespace| self.namespaces.contains(namespace))
    }

    /// One request settles the scope for every kind, so that they all describe the same namespaces.
    pub(super) async fn scope(&self, asked: Option<&Name>, freshness: Freshness) -> Answer<Scope> {
        if asked.is_some() {
            return Ok(Scope { namespaces: vec![asked.cloned()], gap: None });
        }
        if !self.namespaces.is_empty() {
            return Ok(Scope { namespaces: self.namespaces.iter().cloned().map(Some).collect(), gap: None });
        }
        let probe = with_query(&DEPLOYMENT.collection(None)?, [("limit", "1")]);
        match self.get(probe, freshness, |response| response.json().map(drop)).await {
            Ok(()) => Ok(Scope { namespaces: vec![None], gap: None }),
            Err(failure) if failure.kind == FailureKind::Authorization => {
                let own = Name::new(self.connection.client.default_namespace());
                let what = format!("only namespace {own} of cluster {} was read", self.name);
                Ok(Scope { namespaces: vec![Some(own)], gap: Some(gap(&what, &failure)) })
            }
            Err(failure) => Err(failure),
        }
    }
}
