//! Where the service stands in an outside stream of events: small values, each changed in place.

use sea_orm::{ActiveValue::Set, EntityTrait, sea_query::OnConflict};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Store,
    codec::{FORMAT, decode, encode},
    error::Result,
    postgres::{Topic, take_turn},
    tables::cursors::{ActiveModel, Column, Entity, Model},
};

impl Store {
    /// One that was never written has its default.
    pub async fn cursor<C: DeserializeOwned + Default>(&self, key: &str) -> Result<C> {
        value(self.database.one(Entity::find_by_id(key)).await?)
    }

    /// No other revision comes between its read and its write.
    pub async fn revise_cursor<C, T>(&self, key: &str, revise: impl FnOnce(&mut C) -> T + Send + 'static) -> Result<T>
    where
        C: Serialize + DeserializeOwned + Default,
        T: Send + 'static,
    {
        let key = key.to_owned();
        let write = self.database.write(move |db| {
            Box::pin(async move {
                take_turn(db, Topic::Cursors).await?;
                let row = Entity::find_by_id(&key).one(db).await?;
                let (outcome, revised) = value(row).map(|mut cursor| (revise(&mut cursor), encode(&cursor)))?;
                let replace =
                    OnConflict::column(Column::Key).update_columns([Column::Format, Column::Value]).to_owned();
                let row = ActiveModel { key: Set(key), format: Set(FORMAT), value: Set(revised) };
                Entity::insert(row).on_conflict(replace).exec_without_returning(db).await?;
                Ok(outcome)
            })
        });
        write.await
    }
}

fn value<C: DeserializeOwned + Default>(row: Option<Model>) -> Result<C> {
    row.map_or_else(|| Ok(C::default()), |row| decode("cursor", row.format, &row.value))
}
