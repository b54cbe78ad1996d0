//! Where a service's pods run.

use std::{collections::BTreeSet, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Figure, Name, ServiceName, figure::listed};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Placement {
    pub service: ServiceName,
    pub pods: Vec<PlacedPod>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlacedPod {
    pub name: Name,
    pub node: Name,
    /// The share of all the pods that were read which run on that node: how likely a pod is to be there by chance.
    pub node_share: Figure,
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes: BTreeSet<_> = self.pods.iter().map(|pod| &pod.node).collect();
        write!(f, "{} runs on {}", self.service, listed(nodes))
    }
}
