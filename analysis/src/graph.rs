//! Who calls whom.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::ServiceName;

pub type Services<'a> = BTreeSet<&'a ServiceName>;

#[derive(Debug, Default)]
pub struct Graph<'a> {
    callees: BTreeMap<&'a ServiceName, Services<'a>>,
    callers: BTreeMap<&'a ServiceName, Services<'a>>,
}

impl<'a> Graph<'a> {
    pub fn add(&mut self, caller: &'a ServiceName, callee: &'a ServiceName) {
        if caller != callee {
            self.callees.entry(caller).or_default().insert(callee);
            self.callers.entry(callee).or_default().insert(caller);
        }
    }

    pub fn knows(&self, service: &ServiceName) -> bool {
        self.callees.contains_key(service) || self.callers.contains_key(service)
    }

    pub fn callees(&self, service: &ServiceName) -> impl Iterator<Item = &'a ServiceName> {
        self.callees.get(service).into_iter().flatten().copied()
    }

    pub fn callers(&self, service: &ServiceName) -> impl Iterator<Item = &'a ServiceName> {
        self.callers.get(service).into_iter().flatten().copied()
    }

    /// The service, and all that it depends on.
    pub fn below(&self, service: &'a ServiceName) -> Services<'a> {
        reach([service], |service| self.callees(service))
    }

    /// The services, and all that depend on them.
    pub fn above(&self, services: impl IntoIterator<Item = &'a ServiceName>) -> Services<'a> {
        reach(services, |service| self.callers(service))
    }
}

fn reach<'a, Next: Iterator<Item = &'a ServiceName>>(
    from: impl IntoIterator<Item = &'a ServiceName>,
    next: impl Fn(&'a ServiceName) -> Next,
) -> Services<'a> {
    let (mut reached, mut pending) = (Services::new(), Vec::from_iter(from));
    while let Some(service) = pending.pop() {
        if reached.insert(service) {
            pending.extend(next(service));
        }
    }
    reached
}
