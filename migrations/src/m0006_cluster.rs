//! Nodes and their leases, who owns an Investigation, and what retention needs to find old rows.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, big_integer_null, text, text_null},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let nodes = Table::create()
            .table("nodes")
            .col(text("id").primary_key())
            .col(big_integer("joined_at"))
            .col(big_integer("lease_until"))
            .take();
        manager.create_table(nodes).await?;
        manager.alter_table(Table::alter().table("investigations").add_column(text_null("owner")).take()).await?;
        let urgent = Table::alter().table("investigations").add_column(big_integer_null("urgent_timer_due")).take();
        manager.alter_table(urgent).await?;
        manager.alter_table(Table::alter().table("notes").add_column(big_integer_null("written_at")).take()).await?;

        manager.drop_index(Index::drop().name("investigations_by_inbox").table("investigations").to_owned()).await?;
        for statement in [
            "UPDATE investigations SET owner = '' WHERE epoch > 0",
            "CREATE INDEX investigations_by_inbox ON investigations (inbox_since, id) \
             WHERE inbox_since IS NOT NULL AND owner IS NOT NULL",
            "CREATE INDEX investigations_begun ON investigations (active_since, id, owner) \
             WHERE active_since IS NOT NULL AND owner IS NOT NULL",
            "CREATE INDEX investigations_by_urgent_timer ON investigations (urgent_timer_due, id) \
             WHERE urgent_timer_due IS NOT NULL",
            "CREATE INDEX external_keys_by_investigation ON external_keys (investigation_id)",
            // A note of unknown age is as old as the latest change to the store.
            "UPDATE notes SET written_at = COALESCE((SELECT MAX(updated_at) FROM investigations), 0)",
            "CREATE INDEX notes_by_age ON notes (written_at)",
        ] {
            manager.get_connection().execute_unprepared(statement).await?;
        }
        Ok(())
    }
}
