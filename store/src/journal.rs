//! What a replayed cluster has been told, kept so that its writes survive a restart as a real cluster's would.

use sea_orm::{ActiveValue::Set, EntityTrait, sea_query::OnConflict};

use crate::{
    Store,
    error::Result,
    tables::replay_journal::{ActiveModel, Column, Entity},
};

impl Store {
    pub async fn journal_read(&self, key: &str) -> Result<Option<String>> {
        Ok(self.database.one(Entity::find_by_id(key)).await?.map(|row| row.value))
    }

    /// Stores the value unless the key has one already, and says whether it did.
    pub async fn journal_write_once(&self, key: &str, value: &str) -> Result<bool> {
        let insert = Entity::insert(ActiveModel { key: Set(key.to_owned()), value: Set(value.to_owned()) })
            .on_conflict(OnConflict::column(Column::Key).do_nothing().to_owned());
        self.database.write(|db| Box::pin(async { Ok(insert.exec_without_returning(db).await? > 0) })).await
    }
}
