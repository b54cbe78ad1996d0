//! Where the service stands in an outside stream of events.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, text},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let cursors = Table::create()
            .table("cursors")
            .col(text("key").primary_key())
            .col(big_integer("format"))
            .col(text("value"))
            .take();
        manager.create_table(cursors).await
    }
}
