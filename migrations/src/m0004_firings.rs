//! The alerts that each Watch stands for.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, big_integer_null, text},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let firings = Table::create()
            .table("firings")
            .col(text("key").primary_key())
            .col(text("topic"))
            .col(text("member"))
            .col(text("investigation_id"))
            .col(big_integer("started_at"))
            .col(big_integer_null("ended_at"))
            .take();
        manager.create_table(firings).await?;
        for [first, second] in [["topic", "started_at"], ["member", "ended_at"], ["investigation_id", "ended_at"]] {
            let name = format!("firings_by_{first}");
            manager.create_index(Index::create().name(name).table("firings").col(first).col(second).take()).await?;
        }
        Ok(())
    }
}
