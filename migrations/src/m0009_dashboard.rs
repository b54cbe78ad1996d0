//! Who is signed in, and what each node last said of its own tree.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, text, text_null},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let sign_ins = Table::create()
            .table("sign_ins")
            .col(text("digest").primary_key())
            .col(text("holder"))
            .col(text_null("proof"))
            .col(big_integer("expires_at"))
            .take();
        manager.create_table(sign_ins).await?;
        manager.alter_table(Table::alter().table("nodes").add_column(text_null("report")).take()).await
    }
}
