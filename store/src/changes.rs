//! The changes that were posted, each kept once.

use chrono::TimeDelta;
use sea_orm::{
    ActiveValue::Set, ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, sea_query::OnConflict,
};
use sentinel_domain::{Digest, ServiceName, Time, Window, finding::ChangeMade};

use crate::{
    Store, StoreError, Urgency,
    codec::{FORMAT, decode, encode, nanos, time},
    error::Result,
    postgres::{Topic, take_turn},
    tables::changes::{ActiveModel, Column, Entity},
    writer::Lane,
};

/// Counted from when a change was received, so that one about the past is kept as long as any other.
pub const CHANGE_RETENTION: TimeDelta = TimeDelta::days(30);
pub const MAX_CHANGES: u64 = 100_000;

impl Store {
    /// Says whether the change is new, and forgets those that have expired. Nothing is dropped to make room.
    pub async fn record_change(&self, change: &ChangeMade, now: Time) -> Result<bool> {
        let key = Digest::of(change).to_string();
        let row = ActiveModel {
            key: Set(key.clone()),
            service: Set(change.service.to_string()),
            made_at: Set(nanos(change.time)),
            received_at: Set(nanos(now)),
            format: Set(FORMAT),
            change: Set(encode(change)),
        };
        let expired = Entity::delete_many().filter(Column::ReceivedAt.lt(nanos(now - CHANGE_RETENTION)));
        let last_place = Entity::find().select_only().column(Column::ReceivedAt).offset(MAX_CHANGES - 1);
        self.database
            .write_in(Lane::Of(Urgency::Bulk), move |db| {
                Box::pin(async move {
                    take_turn(db, Topic::Changes).await?;
                    expired.exec(db).await?;
                    if Entity::find_by_id(key).one(db).await?.is_some() {
                        return Ok(false);
                    }
                    if last_place.into_tuple::<i64>().one(db).await?.is_some() {
                        return Err(StoreError::TooManyChanges);
                    }
                    let keep_first = OnConflict::column(Column::Key).do_nothing().to_owned();
                    Ok(Entity::insert(row).on_conflict(keep_first).exec_without_returning(db).await? > 0)
                })
            })
            .await
    }

    /// The newest `most` that were made within the window, oldest first.
    pub async fn changes(&self, service: Option<&ServiceName>, window: Window, most: u64) -> Result<Vec<ChangeMade>> {
        let mut select = Entity::find().filter(Column::MadeAt.between(nanos(window.start), nanos(window.end)));
        if let Some(service) = service {
            select = select.filter(Column::Service.eq(service.as_str()));
        }
        let rows =
            self.database.all(select.order_by_desc(Column::MadeAt).order_by_desc(Column::Key).limit(most)).await?;
        rows.iter().rev().map(|row| decode("change", row.format, &row.change)).collect()
    }

    /// When the latest change up to `until` was made, to any service.
    pub async fn latest_change(&self, until: Time) -> Result<Option<Time>> {
        let latest = Entity::find().filter(Column::MadeAt.lte(nanos(until))).order_by_desc(Column::MadeAt);
        Ok(self.database.one(latest).await?.map(|row| time(row.made_at)))
    }
}
