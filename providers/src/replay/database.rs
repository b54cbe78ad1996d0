//! A replayed database's account of itself.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    Name, ServiceName, Window,
    observation::{ConnectionUse, LockWait, Reading, StatementStats, Table},
};

use super::{
    endpoint::Endpoint,
    reading::{reading, within},
    world::World,
};
use crate::source::{Answer, DatabaseSource};

#[async_trait]
impl DatabaseSource for Endpoint {
    async fn statements(&self, service: &ServiceName, window: Window) -> Answer<Reading<StatementStats>> {
        let access = self.shared(("statements", service, window));
        let (service, window) = (service.clone(), self.visible(window));
        self.read_window(window, access, Some(service.clone()), move |world| {
            let (database, window) = (world.bundle.database.as_ref(), recorded(world, window));
            let statements = database.into_iter().flat_map(|database| database.statements.of(Some(&service)));
            let cut = statements.filter_map(|statement| {
                let samples = within(&statement.samples, window, |sample| sample.time).to_vec();
                let (service, text) = (service.clone(), statement.text.clone());
                let earlier = statement.earlier.filter(|earlier| earlier.until <= window.end);
                (!samples.is_empty() || earlier.is_some())
                    .then(|| Arc::new(StatementStats { service, text, samples, earlier }))
            });
            Ok(reading(cut.collect(), database.and_then(|database| database.timeline.newest_until(window.end))))
        })
        .await
    }

    async fn table(&self, _: &ServiceName, _: Option<&Name>, name: &Name, window: Window) -> Answer<Option<Table>> {
        let access = self.shared(("table", name, window));
        let (name, window) = (name.clone(), self.visible(window));
        self.read_window(window, access, None, move |world| {
            let table = world.bundle.database.as_ref().and_then(|database| database.tables.get(&name));
            Ok(table.map(|table| {
                let scans = table.scans.as_ref().map(|scans| within(scans, recorded(world, window), |(time, _)| *time));
                let sequential_scans =
                    scans.map(|scans| scans.iter().map(|(_, count)| *count).fold(0, u64::saturating_add));
                Table {
                    name: name.clone(),
                    rows: table.rows,
                    indexes: table.indexes.clone(),
                    listing: table.listing.clone(),
                    sequential_scans,
                }
            }))
        })
        .await
    }

    async fn lock_waits(&self, service: &ServiceName, window: Window) -> Answer<Reading<LockWait>> {
        let access = self.shared(("locks", service, window));
        let (service, now) = (service.clone(), self.visible(window).end);
        self.read(access, Some(service.clone()), move |world| {
            let database = world.bundle.database.as_ref();
            let locks = database.into_iter().flat_map(|database| database.locks.of(Some(&service)));
            let held = locks.filter(|lock| lock.wait.since <= now && lock.until.is_none_or(|until| now < until));
            let newest = database.and_then(|database| database.timeline.newest_until(now));
            Ok(reading(held.map(|lock| Arc::new(lock.wait.clone())).collect(), newest))
        })
        .await
    }

    async fn connections(&self, service: &ServiceName, window: Window) -> Answer<Reading<ConnectionUse>> {
        let (access, service) = (self.shared(("connections", service, window)), service.clone());
        self.read(access, Some(service.clone()), move |world| {
            let limits = world.bundle.database.iter().flat_map(|database| &database.connections);
            Ok(limits.filter(|it| it.service == service).cloned().collect())
        })
        .await
    }
}

/// Samples from after a rollback show a fault that went on, so they are dropped with the bundle's other late rows.
fn recorded(world: &World, window: Window) -> Window {
    Window { end: world.recovered_from.map_or(window.end, |rollback| rollback.min(window.end)), ..window }
}
