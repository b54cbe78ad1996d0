//! Forgetting what is finished and old, a little at a time so that no other write waits long.

use sea_orm::{
    ColumnTrait, DatabaseTransaction, EntityTrait, Order, QueryFilter, QuerySelect, QueryTrait,
    sea_query::{ExprTrait, LockBehavior, LockType},
};
use sentinel_domain::{Time, digest::word, lifecycle::Status};

use crate::{
    Store, Urgency,
    codec::nanos,
    error::Result,
    listing,
    tables::{
        events, firings,
        investigations::{Column, Entity},
        notes, workload_locks,
    },
    writer::Lane,
};

const INVESTIGATIONS_AT_ONCE: u64 = 20;
const NOTES_AT_ONCE: u64 = 500;
const BULK: Lane = Lane::Of(Urgency::Bulk);

impl Store {
    /// Deletes the Investigations that have finished, have nothing more to do and were last changed before `before`,
    /// with all that belongs to them, and the notes that are as old and older than any that is kept. Says how many Investigations went.
    pub async fn forget(&self, before: Time) -> Result<u64> {
        let (before, mut forgotten) = (nanos(before), 0);
        loop {
            match self.database.write_in(BULK, move |db| Box::pin(forget_investigations(db, before))).await? {
                0 => break,
                some => forgotten += some,
            }
        }
        // One that is kept may still need its notes, such as where its card is.
        let oldest = self.by_age(listing::statuses().map(listing::with_status), Order::Asc, 1).await?;
        let before = oldest.first().map_or(before, |oldest| Ord::min(oldest.created_at, before));
        while self.database.write_in(BULK, move |db| Box::pin(forget_notes(db, before))).await? > 0 {}
        Ok(forgotten)
    }
}

async fn forget_investigations(transaction: &DatabaseTransaction, before: i64) -> Result<u64> {
    let finished = [Status::Completed, Status::InsufficientConfidence, Status::Failed].map(word);
    let holders = workload_locks::Entity::find().select_only().column(workload_locks::Column::InvestigationId);
    let old = (Entity::find().select_only().column(Column::Id))
        .filter(Column::Status.is_in(finished))
        // This follows from the next, and is what the index has.
        .filter(Column::CreatedAt.lt(before))
        .filter(Column::UpdatedAt.lt(before))
        .filter(Column::ActiveSince.is_null().and(Column::InboxSince.is_null()).and(Column::TimerDue.is_null()))
        .filter(Column::Id.not_in_subquery(holders.into_query()))
        .limit(INVESTIGATIONS_AT_ONCE)
        .lock_with_behavior(LockType::Update, LockBehavior::SkipLocked);
    let ids: Vec<String> = old.into_tuple().all(transaction).await?;
    if ids.is_empty() {
        return Ok(0);
    }
    firings::Entity::delete_many().filter(firings::Column::InvestigationId.is_in(&ids)).exec(transaction).await?;
    events::Entity::delete_many().filter(events::Column::InvestigationId.is_in(&ids)).exec(transaction).await?;
    // Commands, links and memories go with their Investigation.
    Ok(Entity::delete_many().filter(Column::Id.is_in(&ids)).exec(transaction).await?.rows_affected)
}

async fn forget_notes(transaction: &DatabaseTransaction, before: i64) -> Result<u64> {
    use notes::{Column, Entity};

    let old =
        Entity::find().select_only().column(Column::Key).filter(Column::WrittenAt.lt(before)).limit(NOTES_AT_ONCE);
    Ok(Entity::delete_many().filter(Column::Key.in_subquery(old.into_query())).exec(transaction).await?.rows_affected)
}
