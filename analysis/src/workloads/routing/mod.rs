//! Running pods that are not reached, or cannot reach what they need, with a file for each family of faults.
//!
//! [`site`] indexes the objects, [`calls`] reads who calls whom from their settings, and the rest judge. Every Fault
//! says which calls it would break, so that Correlation can look for them in the logs.

mod address;
mod addresses;
mod calls;
mod databases;
mod dns;
mod endpoints;
pub(crate) mod export;
mod files;
mod names;
mod policies;
mod routes;
mod services;
mod settings;
mod site;

use sentinel_domain::{Time, finding::BrokenCalls, observation::KubeObject};

use self::{calls::Calls, site::Site};
use super::{Fault, cluster::Cluster};

/// A fault, with an object of the workload that suffers from it.
type Found<'a> = (&'a KubeObject, Fault);

/// `keep` is given each fault, with an object of the workload that suffers from it.
pub fn faults<T>(cluster: &Cluster<'_>, alert_at: Time, keep: impl Fn(&KubeObject, Fault) -> Option<T>) -> Vec<T> {
    let site = Site::new(cluster, alert_at);
    let calls = Calls::new(&site);
    let ready = endpoints::ready_addresses(&site);
    let of_services = cluster.all("Service").filter_map(|service| {
        services::fault(&site, &calls, service).or_else(|| endpoints::fault(&site, &calls, &ready, service))
    });
    let families = [
        endpoints::missing_services,
        addresses::faults,
        databases::faults,
        dns::faults,
        policies::faults,
        routes::faults,
    ];
    let found = of_services.chain(families.into_iter().flat_map(|family| family(&site, &calls)));
    found.filter_map(|(object, fault)| keep(object, fault)).collect()
}

impl Fault {
    fn breaking(self, calls: BrokenCalls) -> Self {
        Self { calls: Some(calls), ..self }
    }
}
