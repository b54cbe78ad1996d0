//! Replayed profiles.

use async_trait::async_trait;
use sentinel_domain::{
    ServiceName, Window,
    observation::{Reading, Resource, Stack},
};

use super::{endpoint::Endpoint, reading::reading};
use crate::source::{Answer, ProfileSource};

#[async_trait]
impl ProfileSource for Endpoint {
    /// A row that lies partly within the window counts in proportion.
    async fn stacks(&self, service: &ServiceName, resource: Resource, window: Window) -> Answer<Reading<Stack>> {
        let (access, service) = (self.shared((service, resource, window)), service.clone());
        self.read(access, Some(service.clone()), move |world| {
            let rows = world.bundle.profiles.iter().flat_map(|profiles| profiles.of(Some(&service)));
            let stacks = rows.filter(|row| row.resource == resource).filter_map(|row| {
                let shared = Window::new(row.window.start.max(window.start), row.window.end.min(window.end));
                let value = row.stack.value * shared.length().as_seconds_f64() / row.window.length().as_seconds_f64();
                (value > 0.0).then(|| Stack { value, ..row.stack.clone() }.into())
            });
            Ok(reading(stacks.collect(), None))
        })
        .await
    }
}
