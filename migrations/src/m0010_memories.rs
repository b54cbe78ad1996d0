//! What each Investigation leaves for later ones, and for the report.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, big_integer_null, text},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let mut owner = ForeignKey::create();
        owner.from_col("investigation_id").to("investigations", "id").on_delete(ForeignKeyAction::Cascade);
        let memories = Table::create()
            .table("memories")
            .col(text("investigation_id").primary_key())
            .col(text("service"))
            .col(big_integer("opened_at"))
            .col(big_integer_null("recallable_since"))
            .col(big_integer("format"))
            .col(text("memory"))
            .foreign_key(&mut owner)
            .take();
        manager.create_table(memories).await?;
        for (name, first, second) in [
            ("memories_by_service", "service", "recallable_since"),
            ("memories_by_age", "opened_at", "investigation_id"),
        ] {
            manager.create_index(Index::create().name(name).table("memories").col(first).col(second).take()).await?;
        }
        Ok(())
    }
}
