//! The Triage runs that webhooks have asked for.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, big_integer_null, text},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let runs = Table::create()
            .table("triage_runs")
            .col(text("id").primary_key())
            .col(text("issue"))
            .col(big_integer("created_at"))
            .col(big_integer_null("started_at"))
            .col(big_integer_null("due_at"))
            .col(big_integer("attempts"))
            .col(big_integer("format"))
            .col(text("run"))
            .take();
        manager.create_table(runs).await?;
        for column in ["created_at", "started_at", "due_at"] {
            let index =
                Index::create().name(format!("triage_runs_by_{column}")).table("triage_runs").col(column).take();
            manager.create_index(index).await?;
        }
        Ok(())
    }
}
