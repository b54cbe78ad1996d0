//! A service that answers both HTTP and RPC. They are different requests, and the busier kind speaks for it.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use sentinel_domain::{
    ServiceName,
    evidence::{GapReason, Shortfall},
};

use super::{
    Prometheus,
    conventions::{Protocol, Sees, Side},
    discovery::Held,
    grid::Grid,
};
use crate::source::{Answer, Freshness};

/// A smaller share of a service's requests is taken for its health checks.
const MATERIAL_SHARE: f64 = 0.05;

/// The kind of request that is not read.
pub struct Quieter {
    pub protocol: Protocol,
    share: f64,
}

impl Quieter {
    pub fn gap(&self, service: &ServiceName) -> Option<Shortfall> {
        let (protocol, percent) = (self.protocol.name(), 100.0 * self.share);
        let detail =
            format!("the metrics of {service} leave out its {protocol} requests, which are {percent:.0}% of all");
        let gap = Shortfall { service: Some(service.clone()), ..Shortfall::new(GapReason::Unreadable, detail) };
        (self.share >= MATERIAL_SHARE).then_some(gap)
    }
}

fn protocol(held: &Held) -> Option<Protocol> {
    match (held.convention.side, held.convention.sees) {
        (Side::Server, Sees::Only(protocol)) => Some(protocol),
        _ => None,
    }
}

/// For each service that has both kinds.
pub fn quieter(requests: &[Held]) -> BTreeMap<&ServiceName, Quieter> {
    let mut volumes: BTreeMap<_, BTreeMap<_, f64>> = BTreeMap::new();
    for (held, protocol) in requests.iter().filter_map(|held| Some((held, protocol(held)?))) {
        let mut sums: BTreeMap<_, f64> = BTreeMap::new();
        for group in held.groups.iter().filter(|group| group.counts) {
            *sums.entry(&group.service).or_default() += group.volume;
        }
        // Two histograms of one protocol count the same requests.
        for (service, sum) in sums {
            let most = volumes.entry(service).or_default().entry(protocol).or_default();
            *most = most.max(sum);
        }
    }
    let compared = volumes.into_iter().filter_map(|(service, volumes)| {
        let (http, rpc) = (*volumes.get(&Protocol::Http)?, *volumes.get(&Protocol::Rpc)?);
        let protocol = if rpc > http { Protocol::Http } else { Protocol::Rpc };
        Some((service, Quieter { protocol, share: http.min(rpc) / (http + rpc).max(f64::MIN_POSITIVE) }))
    });
    compared.collect()
}

impl Prometheus {
    /// Sets each group's volume, if any service has both kinds. It is that of the whole window, so that a fault which
    /// stops one kind does not hand the service to the other.
    pub(super) async fn weigh(&self, requests: &mut [Held], grid: Grid, freshness: Freshness) -> Answer<()> {
        if quieter(requests).is_empty() {
            return Ok(());
        }
        let weighed = requests.iter_mut().filter(|held| protocol(held).is_some()).map(|held| async move {
            let (by, range) = (self.naming_labels(held.convention), grid.step.max(4 * held.interval));
            let counter = self.selector(&held.convention.counter(), &[held.convention.only]);
            let query = format!("sum by ({}) (rate({counter}[{range}s]))", by.join(","));
            let found = self.range(&query, grid, freshness).await?;
            let key = |labels: &BTreeMap<String, String>| Vec::from_iter(by.iter().map(|it| labels.get(*it).cloned()));
            let volumes: BTreeMap<_, f64> = found
                .rows()
                .iter()
                .map(|row| (key(&row.metric), row.samples.iter().map(|it| it.value).sum()))
                .collect();
            for group in &mut held.groups {
                group.volume = volumes.get(&key(&group.labels)).copied().unwrap_or_default();
            }
            Ok(())
        });
        join_all(weighed).await.into_iter().collect()
    }
}
