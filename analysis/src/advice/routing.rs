//! Advice on requests that do not reach a running pod.

use sentinel_domain::conclusion::CauseKind::{self, *};

use super::Texts;

pub fn texts(kind: CauseKind) -> Option<Texts> {
    Some(match kind {
        ServiceSelectorMismatch => [
            "Make the Service's selector match the labels of the pods of {}.",
            "Generate the Service and the Deployment of {} from one definition.",
            "`kubectl get endpointslices` for {}: no address, though its pods are ready.",
        ],
        ServicePortMappingMismatch => [
            "Point the Service's targetPort at the port on which {} listens.",
            "Refer to a named port in the Service of {}.",
            "A connection to a pod of {}: refused on the Service's targetPort, and accepted on the container's port.",
        ],
        ServiceProtocolMismatch => [
            "Give the Service of {} the protocol that its container speaks.",
            "Generate the Service and the Deployment of {} from one definition.",
            "A connection to {}: it fails through the Service, and succeeds on a pod's own address.",
        ],
        ServiceEnvVarAddressMismatch => [
            "Correct the address in the environment of {}.",
            "Check addresses against Services before releasing {}.",
            "A connection from a pod of {} to the address in its environment: it fails, and the Service's own succeeds.",
        ],
        _ => return None,
    })
}
