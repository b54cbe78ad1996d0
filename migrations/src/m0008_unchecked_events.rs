//! PostgreSQL stops checking that each event's Investigation exists.
//!
//! It does so with a query and a row lock for every row, which is much of what a delivery costs. An event is only ever
//! written together with its Investigation, or while that row is locked.

use sea_orm_migration::{prelude::*, sea_orm::DbBackend};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        if manager.get_database_backend() == DbBackend::Postgres {
            let key = ForeignKey::drop().table("events").name("events_investigation_id_fkey").to_owned();
            manager.drop_foreign_key(key).await?;
        }
        Ok(())
    }
}
