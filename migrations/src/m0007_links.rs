//! The links between Incidents with one cause.

use sea_orm_migration::{
    prelude::*,
    schema::{big_integer, big_integer_null, boolean, text, text_null},
};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let tables = [
            table("openings").col(big_integer("id").primary_key()).col(big_integer("last_incident_at")).take(),
            table("causes")
                .col(text("cause").primary_key())
                .col(text("thread"))
                .col(boolean("can_lead"))
                .col(boolean("is_told"))
                .col(big_integer("last_joined_at"))
                .take(),
            table("links")
                .col(text("cause"))
                .col(text("thread"))
                .col(big_integer("joined_at"))
                .col(big_integer("format"))
                .col(text("incident"))
                .col(text_null("settled"))
                .col(big_integer_null("settled_at"))
                .primary_key(Index::create().col("investigation_id"))
                .take(),
        ];
        for table in tables {
            manager.create_table(table).await?;
        }
        for (name, table, columns) in [
            ("causes_by_lead", "causes", &["investigation_id"][..]),
            ("links_by_thread", "links", &["cause", "thread", "joined_at"]),
            ("links_by_settlement", "links", &["cause", "settled_at"]),
        ] {
            let mut index = Index::create().name(name).table(table).take();
            for column in columns {
                index.col(*column);
            }
            manager.create_index(index).await?;
        }
        Ok(())
    }
}

/// Each row goes when its Investigation does.
fn table(name: &'static str) -> TableCreateStatement {
    let mut owner = ForeignKey::create();
    owner.from_col("investigation_id").to("investigations", "id").on_delete(ForeignKeyAction::Cascade);
    Table::create().table(name).col(text("investigation_id")).foreign_key(&mut owner).take()
}
