//! A bundle's changes, as they bear on its other files.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::TimeDelta;
use sentinel_domain::{
    ServiceName, Window,
    observation::{Change, KubeObject},
};

use super::{Bundle, telemetry::ByService};
use crate::kubernetes::{
    edits,
    labels::{SERVICE_LABELS, is_workload},
};

/// Without `changes.jsonl`, older edits alone would make a record of changes that holds nothing of use.
const RECENT: TimeDelta = TimeDelta::hours(24);

impl Bundle {
    /// The recent edits of the ConfigMaps in `kubernetes.json`.
    pub(super) fn config_map_edits(&self) -> Vec<Arc<Change>> {
        let objects = || self.objects.iter().flatten().map(Arc::as_ref);
        let (all, recently) =
            (edits::Edits::among(objects()), Window::new(self.alert.at - RECENT, self.alert.at + RECENT));
        let changes = objects().filter(|it| is_workload(it)).flat_map(|it| all.of(&self.service_of(it), it));
        changes.filter(|it| edits::falls_in(recently, it)).map(Arc::new).collect()
    }

    /// The name by which the bundle's changes or metrics know a Deployment's service.
    pub(crate) fn service_of(&self, deployment: &KubeObject) -> ServiceName {
        let is_known = |service: &ServiceName| {
            self.changes.as_ref().is_some_and(|changes| !changes.of(Some(service)).is_empty())
                || self.telemetry.metrics.as_ref().is_some_and(|metrics| !metrics.series.of(Some(service)).is_empty())
        };
        let labels = SERVICE_LABELS.into_iter().filter_map(|label| deployment.label(label));
        let mut names = [deployment.name()].into_iter().chain(labels).map(ServiceName::new);
        names.find(is_known).unwrap_or_else(|| ServiceName::new(deployment.name()))
    }

    /// A pipeline and a metrics exporter often spell one service differently: `Cart_API` and `cart-api`.
    pub(super) fn respelt(&self, changes: &ByService<Change>) -> ByService<Change> {
        let folded = |name: &str| name.to_lowercase().replace(['-', '_', '.', ' '], "");
        let mut known: BTreeMap<String, BTreeSet<&ServiceName>> = BTreeMap::new();
        for service in self.telemetry.services() {
            known.entry(folded(service)).or_default().insert(service);
        }
        let respelt = changes.of(None).iter().map(|change| {
            match known.get(&folded(&change.service)).filter(|names| names.len() == 1).and_then(BTreeSet::first) {
                Some(service) => Arc::new(Change { service: (*service).clone(), ..Change::clone(change) }),
                None => change.clone(),
            }
        });
        ByService::new(respelt.collect(), |change| [&change.service])
    }
}
