//! Investigations and all that hangs on them, personal tokens, and notes.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, big_integer_null, big_pk_auto, boolean, text, text_null},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        for table in tables() {
            manager.create_table(table).await?;
        }
        for index in indexes() {
            manager.create_index(index).await?;
        }
        Ok(())
    }
}

fn tables() -> Vec<TableCreateStatement> {
    vec![
        table("formats").col(big_integer("version").primary_key()).take(),
        table("investigations")
            .col(text("id").primary_key())
            .col(big_integer("epoch"))
            .col(text("status"))
            .col(big_integer("format"))
            .col(text("summary"))
            .col(boolean("has_incident"))
            .col(text_null("watched_service"))
            .col(big_integer("created_at"))
            .col(big_integer("updated_at"))
            .col(big_integer_null("inbox_since"))
            .col(big_integer_null("timer_due"))
            .col(big_integer_null("active_since"))
            .take(),
        // No foreign key: the key is taken first, to decide a race before anything else is written.
        table("external_keys")
            .col(text("kind"))
            .col(text("external_id"))
            .col(text("investigation_id"))
            .primary_key(Index::create().col("kind").col("external_id"))
            .take(),
        table("events")
            .col(big_pk_auto("id"))
            .col(text("investigation_id"))
            .col(text("context_id"))
            .col(big_integer("version"))
            .col(big_integer("at"))
            .col(big_integer("format"))
            .col(text("event"))
            .foreign_key(&mut belongs_to_investigation())
            .take(),
        table("inbox")
            .col(big_pk_auto("id"))
            .col(text("investigation_id"))
            .col(text_null("dedupe"))
            .col(big_integer("received_at"))
            .col(big_integer("format"))
            .col(text("command"))
            .col(text_null("verdict"))
            .foreign_key(&mut belongs_to_investigation())
            .take(),
        table("workload_locks")
            .col(text("cluster"))
            .col(text("namespace"))
            .col(text("name"))
            .col(text("investigation_id").unique_key())
            .col(text("request_id"))
            .col(big_integer("format"))
            .col(text("request"))
            .primary_key(Index::create().col("cluster").col("namespace").col("name"))
            .foreign_key(&mut belongs_to_investigation())
            .take(),
        table("workload_waiters")
            .col(text("investigation_id").primary_key())
            .col(text("holder_id"))
            .foreign_key(&mut belongs_to_investigation())
            .take(),
        table("tokens")
            .col(text("digest").primary_key())
            .col(text("name"))
            .col(text_null("approver"))
            .col(big_integer("created_at"))
            .col(text("created_by"))
            .col(big_integer_null("revoked_at"))
            .take(),
        table("notes").col(text("key").primary_key()).col(text("value")).take(),
    ]
}

fn indexes() -> Vec<IndexCreateStatement> {
    // Partial, so that a finished Investigation adds nothing to what the sweep reads.
    let where_set = |name, columns: &[&'static str]| {
        index(name, "investigations", columns).and_where(Expr::col(columns[0]).is_not_null()).take()
    };
    vec![
        index("investigations_by_age", "investigations", &["created_at", "id"]),
        index("investigations_by_status", "investigations", &["status", "created_at", "id"]),
        where_set("investigations_by_watched_service", &["watched_service", "created_at", "id"]),
        where_set("investigations_by_inbox", &["inbox_since", "id"]),
        where_set("investigations_by_timer", &["timer_due", "id"]),
        where_set("investigations_by_activity", &["active_since", "id"]),
        index("events_by_context", "events", &["investigation_id", "context_id", "version"]).unique().take(),
        index("inbox_by_dedupe", "inbox", &["investigation_id", "dedupe"]).unique().take(),
        index("inbox_unsettled", "inbox", &["investigation_id", "id"]).and_where(Expr::col("verdict").is_null()).take(),
        index("workload_waiters_by_holder", "workload_waiters", &["holder_id"]),
    ]
}

fn table(name: &'static str) -> TableCreateStatement {
    Table::create().table(name).take()
}

fn index(name: &'static str, table: &'static str, columns: &[&'static str]) -> IndexCreateStatement {
    let mut index = Index::create();
    index.name(name).table(table);
    for column in columns {
        index.col(*column);
    }
    index
}

fn belongs_to_investigation() -> ForeignKeyCreateStatement {
    ForeignKey::create()
        .from_col("investigation_id")
        .to("investigations", "id")
        .on_delete(ForeignKeyAction::Cascade)
        .take()
}
