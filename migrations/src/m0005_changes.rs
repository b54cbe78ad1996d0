//! The changes that were posted.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, text},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let changes = Table::create()
            .table("changes")
            .col(text("key").primary_key())
            .col(text("service"))
            .col(big_integer("made_at"))
            .col(big_integer("received_at"))
            .col(big_integer("format"))
            .col(text("change"))
            .take();
        manager.create_table(changes).await?;
        for columns in [&["made_at"][..], &["service", "made_at"], &["received_at"]] {
            let mut index = Index::create().name(format!("changes_by_{}", columns[0])).table("changes").take();
            for column in columns {
                index.col(*column);
            }
            manager.create_index(index).await?;
        }
        Ok(())
    }
}
