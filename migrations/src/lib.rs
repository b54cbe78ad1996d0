//! The store's schema, as explicit migrations.
//!
//! A released migration never changes, so each spells out its own table and column names.

mod m0001_investigations;
mod m0002_modes;
mod m0003_installs;
mod m0004_firings;
mod m0005_changes;
mod m0006_cluster;
mod m0007_links;
mod m0008_unchecked_events;
mod m0009_dashboard;
mod m0010_memories;
mod m0011_triage_runs;
mod m0012_cursors;
mod m0013_events_key;
mod m0014_one_row;

use sea_orm_migration::MigrationTrait;
pub use sea_orm_migration::{MigratorTrait, seaql_migrations};

/// Every migration that this build knows, oldest first.
pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![
            Box::new(m0001_investigations::Migration),
            Box::new(m0002_modes::Migration),
            Box::new(m0003_installs::Migration),
            Box::new(m0004_firings::Migration),
            Box::new(m0005_changes::Migration),
            Box::new(m0006_cluster::Migration),
            Box::new(m0007_links::Migration),
            Box::new(m0008_unchecked_events::Migration),
            Box::new(m0009_dashboard::Migration),
            Box::new(m0010_memories::Migration),
            Box::new(m0011_triage_runs::Migration),
            Box::new(m0012_cursors::Migration),
            Box::new(m0013_events_key::Migration),
            Box::new(m0014_one_row::Migration),
        ]
    }
}
