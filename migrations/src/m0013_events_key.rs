//! PostgreSQL keys events by their context and version, and drops the index on their ids.
//!
//! An id only orders the events of one Investigation, which are found by the other index. In SQLite it costs nothing.

use sea_orm_migration::{prelude::*, sea_orm::DbBackend};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        if manager.get_database_backend() == DbBackend::Postgres {
            let rekey = "ALTER TABLE events DROP CONSTRAINT events_pkey, ADD PRIMARY KEY USING INDEX events_by_context";
            manager.get_connection().execute_unprepared(rekey).await?;
        }
        Ok(())
    }
}
