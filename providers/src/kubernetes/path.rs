//! The kinds that are read, and the paths that name them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{failures::permanent, source::Answer};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    pub name: &'static str,
    pub api_version: &'static str,
    plural: &'static str,
    pub is_namespaced: bool,
}

pub const DEPLOYMENT: Kind = Kind::namespaced("Deployment", "apps/v1", "deployments");
pub const STATEFUL_SET: Kind = Kind::namespaced("StatefulSet", "apps/v1", "statefulsets");
pub const DAEMON_SET: Kind = Kind::namespaced("DaemonSet", "apps/v1", "daemonsets");
pub const REPLICA_SET: Kind = Kind::namespaced("ReplicaSet", "apps/v1", "replicasets");
pub const CONTROLLER_REVISION: Kind = Kind::namespaced("ControllerRevision", "apps/v1", "controllerrevisions");
pub const POD: Kind = Kind::namespaced("Pod", "v1", "pods");
pub const RESOURCE_QUOTA: Kind = Kind::namespaced("ResourceQuota", "v1", "resourcequotas");
pub const SERVICE: Kind = Kind::namespaced("Service", "v1", "services");
pub const CONFIG_MAP: Kind = Kind::namespaced("ConfigMap", "v1", "configmaps");
pub const NAMESPACE: Kind = Kind::global("Namespace", "v1", "namespaces");

/// What an Investigation needs. `deploy/rbac.yaml` grants those that have a namespace.
pub const KINDS: [Kind; 15] = [
    DEPLOYMENT,
    STATEFUL_SET,
    DAEMON_SET,
    REPLICA_SET,
    CONTROLLER_REVISION,
    POD,
    Kind::namespaced("Event", "v1", "events"),
    SERVICE,
    Kind::namespaced("EndpointSlice", "discovery.k8s.io/v1", "endpointslices"),
    Kind::namespaced("ServiceAccount", "v1", "serviceaccounts"),
    RESOURCE_QUOTA,
    Kind::namespaced("PersistentVolumeClaim", "v1", "persistentvolumeclaims"),
    Kind::global("Node", "v1", "nodes"),
    Kind::global("PersistentVolume", "v1", "persistentvolumes"),
    Kind::global("StorageClass", "storage.k8s.io/v1", "storageclasses"),
];

/// What it reads besides, where the cluster has the kind and our Role allows it. `deploy/rbac.yaml` grants these too.
pub const OPTIONAL_KINDS: [Kind; 8] = [
    CONFIG_MAP,
    Kind::namespaced("LimitRange", "v1", "limitranges"),
    Kind::namespaced("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers"),
    Kind::namespaced("NetworkPolicy", "networking.k8s.io/v1", "networkpolicies"),
    Kind::namespaced("Ingress", "networking.k8s.io/v1", "ingresses"),
    Kind::namespaced("HTTPRoute", "gateway.networking.k8s.io/v1", "httproutes"),
    Kind::namespaced("VirtualService", "networking.istio.io/v1beta1", "virtualservices"),
    Kind::namespaced("DestinationRule", "networking.istio.io/v1beta1", "destinationrules"),
];

impl Kind {
    const fn namespaced(name: &'static str, api_version: &'static str, plural: &'static str) -> Self {
        Self { name, api_version, plural, is_namespaced: true }
    }

    const fn global(name: &'static str, api_version: &'static str, plural: &'static str) -> Self {
        Self { name, api_version, plural, is_namespaced: false }
    }

    /// Without a namespace, the objects of all of them.
    pub fn collection(self, namespace: Option<&str>) -> Answer<String> {
        let Self { api_version, plural, .. } = self;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        Ok(match namespace {
            Some(namespace) => format!("/{root}/{api_version}/namespaces/{}/{plural}", segment(namespace)?),
            None => format!("/{root}/{api_version}/{plural}"),
        })
    }

    pub fn object(self, namespace: &str, name: &str) -> Answer<String> {
        Ok(format!("{}/{}", self.collection(Some(namespace))?, segment(name)?))
    }
}

/// The server decodes a path before it routes it, so encoding alone would not keep these within their segment.
fn segment(name: &str) -> Answer<String> {
    if matches!(name, "" | "." | "..") || name.contains('/') {
        return Err(permanent(format!("{name:?} is not a Kubernetes name")));
    }
    Ok(utf8_percent_encode(name, RESERVED).to_string())
}

pub fn with_query<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = pairs.into_iter().map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, RESERVED)));
    format!("{path}?{}", pairs.collect::<Vec<_>>().join("&"))
}
