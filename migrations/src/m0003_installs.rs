//! OAuth installs: those under way, and the tokens of those that are done.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, big_integer_null, blob, blob_null, text},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let states = Table::create()
            .table("oauth_states")
            .col(text("digest").primary_key())
            .col(text("provider"))
            .col(blob_null("verifier"))
            .col(big_integer("format"))
            .col(text("started_by"))
            .col(big_integer("expires_at"))
            .take();
        let installs = Table::create()
            .table("oauth_installs")
            .col(text("provider").primary_key())
            .col(big_integer("version"))
            .col(blob("tokens"))
            .col(big_integer("format"))
            .col(text("installed_by"))
            .col(big_integer("installed_at"))
            .col(big_integer_null("refreshing_until"))
            .take();
        manager.create_table(states).await?;
        manager.create_table(installs).await
    }
}
