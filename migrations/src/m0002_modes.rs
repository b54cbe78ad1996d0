//! Every switch of a mode, and what the latest ones have set.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, big_pk_auto, text},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let switches = Table::create()
            .table("mode_switches")
            .col(big_pk_auto("id"))
            .col(big_integer("format"))
            .col(text("switch"))
            .take();
        let modes = Table::create().table("modes").col(text("scope").primary_key()).col(text("mode")).take();
        manager.create_table(switches).await?;
        manager.create_table(modes).await
    }
}
