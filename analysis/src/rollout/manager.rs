//! Which tool, if any, would put its own template back.

use sentinel_domain::{finding::Manager, observation::KubeObject};

/// Whether Argo CD heals, or a HelmRelease corrects drift, does not show on the workload, so both are taken to.
/// The label `app.kubernetes.io/instance` is no sign of Argo CD, because Helm charts set it too.
pub(super) fn manager(deployment: &KubeObject) -> Option<Manager> {
    let mark = |key: &str| deployment.annotation(key).or(deployment.label(key));
    let has_any = |keys: &[&str]| keys.iter().any(|key| mark(key).is_some());
    let mut writers = deployment.list("/metadata/managedFields").iter().filter_map(|write| write["manager"].as_str());
    let is_reconciled = mark("kustomize.toolkit.fluxcd.io/reconcile") != Some("disabled");

    if has_any(&["argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"])
        || writers.any(|writer| matches!(writer, "argocd-controller" | "argocd-application-controller"))
    {
        Some(Manager::ArgoCd)
    } else if has_any(&["helm.toolkit.fluxcd.io/name"])
        || (has_any(&["kustomize.toolkit.fluxcd.io/name"]) && is_reconciled)
    {
        Some(Manager::Flux)
    } else if deployment.list("/metadata/ownerReferences").iter().any(|owner| owner["controller"] == true) {
        Some(Manager::Operator)
    } else {
        (has_any(&["meta.helm.sh/release-name"]) || mark("app.kubernetes.io/managed-by") == Some("Helm"))
            .then_some(Manager::Helm)
    }
}
