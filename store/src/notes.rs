//! Small facts that belong to no Investigation, each written once under a key.

use sea_orm::{ActiveValue::Set, EntityTrait, sea_query::OnConflict};

use crate::{
    Store,
    error::Result,
    tables::notes::{ActiveModel, Column, Entity},
};

impl Store {
    pub async fn read_note(&self, key: &str) -> Result<Option<String>> {
        Ok(self.database.one(Entity::find_by_id(key)).await?.map(|row| row.value))
    }

    /// Stores the value unless the key has one already, and says whether it did.
    pub async fn write_note_once(&self, key: &str, value: &str) -> Result<bool> {
        let insert = Entity::insert(ActiveModel { key: Set(key.to_owned()), value: Set(value.to_owned()) })
            .on_conflict(OnConflict::column(Column::Key).do_nothing().to_owned());
        self.database.write(|db| Box::pin(async { Ok(insert.exec_without_returning(db).await? > 0) })).await
    }
}
