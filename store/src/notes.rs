//! Small facts that belong to no Investigation, each written once under a key.

use std::collections::HashMap;

use chrono::Utc;
use sea_orm::{ActiveValue::Set, ColumnTrait, EntityTrait, QueryFilter, sea_query::OnConflict};

use crate::{
    Store,
    batch::Serve,
    codec::nanos,
    database::Database,
    error::Result,
    tables::notes::{ActiveModel, Column, Entity},
};

impl Store {
    pub async fn read_note(&self, key: &str) -> Result<Option<String>> {
        self.notes.ask(key.to_owned()).await
    }

    /// Stores the value unless the key has one already, and says whether it did.
    pub async fn write_note_once(&self, key: &str, value: &str) -> Result<bool> {
        let insert = Entity::insert(ActiveModel {
            key: Set(key.to_owned()),
            value: Set(value.to_owned()),
            written_at: Set(Some(nanos(Utc::now()))),
        })
        .on_conflict(OnConflict::column(Column::Key).do_nothing().to_owned());
        self.database.write(|db| Box::pin(async { Ok(insert.exec_without_returning(db).await? > 0) })).await
    }
}

/// Every repeat of a delivery looks for a note, so the reads share a query.
pub(crate) struct Reader(pub Database);

impl Serve for Reader {
    type Question = String;
    type Answer = Option<String>;

    async fn serve(&mut self, keys: Vec<String>) -> Result<Vec<Option<String>>> {
        let query = Entity::find().filter(Column::Key.is_in(&keys));
        let rows = self.0.read_at_once(|db| async move { query.all(&db).await }).await?;
        let values: HashMap<_, _> = rows.into_iter().map(|row| (row.key, row.value)).collect();
        Ok(keys.iter().map(|key| values.get(key).cloned()).collect())
    }
}
