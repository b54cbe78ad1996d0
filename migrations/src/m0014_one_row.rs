//! An Investigation that waits for its first turn becomes one row, which holds its keys and its first event.
//!
//! `external_keys` and `has_incident` go, so an earlier build that is still running can neither admit nor commit.

use sea_orm_migration::{prelude::*, sea_orm::DbBackend};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let connection = manager.get_connection();
        if manager.get_database_backend() == DbBackend::Postgres {
            // In the order in which an earlier build's intake takes them.
            connection.execute_unprepared("LOCK TABLE external_keys, investigations").await?;
        }
        for statement in [
            "DROP INDEX investigations_by_age",
            "ALTER TABLE investigations DROP COLUMN has_incident",
            "ALTER TABLE investigations ADD COLUMN incident_id TEXT",
            "ALTER TABLE investigations ADD COLUMN other_key TEXT",
            "ALTER TABLE investigations ADD COLUMN first_event TEXT",
            // Made after the update, they could be unusable until every older transaction on the server had ended.
            "CREATE UNIQUE INDEX investigations_by_incident ON investigations (incident_id) \
             WHERE incident_id IS NOT NULL",
            "CREATE UNIQUE INDEX investigations_by_other_key ON investigations (other_key) WHERE other_key IS NOT NULL",
            // With a plain `kind =`, SQLite would read the key of every Incident for each row.
            "UPDATE investigations SET \
             incident_id = (SELECT external_id FROM external_keys \
                 WHERE investigation_id = investigations.id AND kind || '' = 'incident'), \
             other_key = (SELECT kind || '/' || external_id FROM external_keys \
                 WHERE investigation_id = investigations.id AND kind <> 'incident')",
            "DROP TABLE external_keys",
        ] {
            connection.execute_unprepared(statement).await?;
        }
        Ok(())
    }
}
