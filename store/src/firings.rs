//! One Watch for each episode, however its alerts are repeated, regrouped or sent twice.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use sea_orm::{
    ActiveValue::Set,
    ColumnTrait, DatabaseTransaction, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    sea_query::{Expr, ExprTrait as _, OnConflict},
};
use sentinel_domain::{
    Digest, InvestigationId,
    command::Command,
    trigger::{Episode, Firing},
};

use crate::{
    Admission, Admitted, Store, StoreError, Urgency,
    codec::nanos,
    error::Result,
    inbox,
    opening::Opening,
    postgres::{Topic, take_turn},
    tables::{
        firings::{ActiveModel, Column, Entity},
        investigations,
    },
    writer::Lane,
};

/// Alerts of one topic that start this close together are one episode, unless the earlier has ended by then.
const TOGETHER: TimeDelta = TimeDelta::minutes(10);

/// The most Watches that one delivery can start. Each scans every service, so a storm is let in by degrees.
const MAX_NEW_WATCHES: usize = 20;

/// What became of a delivery's episodes that still fire.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Followed {
    pub watches: Vec<Admitted>,
    /// How many have no Watch yet. The same delivery, sent again, starts the next of them.
    pub left_out: usize,
}

impl Store {
    /// Gives the Watch of each episode that still fires, opening it by its admission if it has none. A Watch whose
    /// last alert has ended gets [`Command::AlertCleared`].
    ///
    /// Alerts give way to all else. With [`StoreError::Overloaded`] nothing is stored: the queue of bulk writes is half
    /// full, or a new Watch is needed while `most_active` Investigations are running or waiting for a place.
    pub async fn follow_episodes(&self, episodes: Vec<(Episode, Admission)>, most_active: u64) -> Result<Followed> {
        if self.database.is_backed_up() {
            return Err(StoreError::Overloaded);
        }
        self.database
            .write_in(Lane::Of(Urgency::Bulk), move |transaction| {
                Box::pin(follow_all(transaction, episodes, most_active))
            })
            .await
    }
}

async fn follow_all(
    transaction: &DatabaseTransaction,
    episodes: Vec<(Episode, Admission)>,
    most_active: u64,
) -> Result<Followed> {
    take_turn(transaction, Topic::Watches).await?;
    let (mut followed, mut created) = (Followed::default(), 0);
    for (episode, admission) in episodes {
        let at = admission.at;
        let touched = end(transaction, &episode).await?;
        if let Some(first) = episode.firing().min_by_key(|firing| firing.since) {
            let watch = match watch_of(transaction, &episode, first, &touched).await? {
                Some(id) => Some(Admitted { id, created: false }),
                None if created == MAX_NEW_WATCHES => None,
                None if are_active(transaction, most_active).await? => return Err(StoreError::Overloaded),
                None => Some(Opening::of(&admission).store(transaction).await?),
            };
            match watch {
                Some(watch) => {
                    record(transaction, &episode, &watch.id).await?;
                    created += usize::from(watch.created);
                    followed.watches.push(watch);
                }
                None => followed.left_out += 1,
            }
        }
        for id in touched {
            if !fires(transaction, &id).await? {
                inbox::push(transaction, &id, &Command::AlertCleared, at).await?;
            }
        }
    }
    Ok(followed)
}

async fn fires(transaction: &DatabaseTransaction, id: &InvestigationId) -> Result<bool> {
    let open = Entity::find().filter(Column::InvestigationId.eq(id.as_str())).filter(Column::EndedAt.is_null());
    Ok(open.one(transaction).await?.is_some())
}

/// Holds for a row of `investigations` that has an alert which has not ended.
pub(crate) fn still_fires() -> Expr {
    let own = Expr::col((Entity, Column::InvestigationId)).equals((investigations::Entity, investigations::Column::Id));
    Expr::exists(Entity::find().filter(own).filter(Column::EndedAt.is_null()).into_query())
}

/// Marks what has ended, and gives the Watches to which that is news.
async fn end(transaction: &DatabaseTransaction, episode: &Episode) -> Result<BTreeSet<InvestigationId>> {
    let mut touched = BTreeSet::new();
    for (firing, until) in episode.firings.iter().filter_map(|firing| Some((firing, nanos(firing.until?)))) {
        // By member and not by key, since the two halves of a pair may each have told of another start.
        let open = Entity::find().filter(Column::Member.eq(firing.member.as_str())).filter(Column::EndedAt.is_null());
        let open = open.all(transaction).await?;
        for row in open.into_iter().filter(|row| row.key == firing.key.as_str() || row.started_at < until) {
            let ended = ActiveModel { ended_at: Set(Some(until)), ..Default::default() };
            Entity::update_many().set(ended).filter(Column::Key.eq(row.key)).exec(transaction).await?;
            touched.insert(row.investigation_id.into());
        }
    }
    Ok(touched)
}

/// `first` is the earliest alert that still fires, and `touched` has the Watches of those that have just ended.
async fn watch_of(
    transaction: &DatabaseTransaction,
    episode: &Episode,
    first: &Firing,
    touched: &BTreeSet<InvestigationId>,
) -> Result<Option<InvestigationId>> {
    let known = |firings: Vec<&Firing>| {
        let rows = Entity::find().filter(Column::Key.is_in(firings.iter().map(|firing| firing.key.as_str())));
        rows.order_by_asc(Column::StartedAt).order_by_asc(Column::Key)
    };
    if let Some(row) = known(episode.firing().collect()).one(transaction).await? {
        return Ok(Some(row.investigation_id.into()));
    }
    let overlapping = known(episode.firings.iter().filter(|it| it.until > Some(first.since)).collect());

    let around = |offset| nanos(first.since.checked_add_signed(offset).unwrap_or(first.since));
    let mut near = of_topic(&episode.topic)
        .filter(Column::StartedAt.between(around(-TOGETHER), around(TOGETHER)))
        .filter(Column::EndedAt.is_null().or(Column::EndedAt.gt(nanos(first.since))));
    if first.is_numbered {
        let earlier = Entity::find().filter(Column::Member.eq(first.member.as_str()));
        let earlier = earlier.select_only().column(Column::InvestigationId).into_query();
        near = near.filter(Column::InvestigationId.not_in_subquery(earlier));
    }
    for rows in [overlapping, near.order_by_desc(Column::StartedAt)] {
        let ids = rows.select_only().column(Column::InvestigationId).into_tuple::<String>().all(transaction).await?;
        let mut seen = BTreeSet::new();
        for id in ids.into_iter().map(InvestigationId::from).filter(|id| seen.insert(id.clone())) {
            // A Watch whose alerts had all ended before this delivery has stopped, and would not look at a new one.
            if touched.contains(&id) || fires(transaction, &id).await? {
                return Ok(Some(id));
            }
        }
    }
    Ok(None)
}

fn of_topic(topic: &Digest) -> sea_orm::Select<Entity> {
    Entity::find().filter(Column::Topic.eq(topic.as_str()))
}

async fn record(transaction: &DatabaseTransaction, episode: &Episode, id: &InvestigationId) -> Result<()> {
    let rows = episode.firing().map(|firing| ActiveModel {
        key: Set(firing.key.to_string()),
        topic: Set(episode.topic.to_string()),
        member: Set(firing.member.to_string()),
        investigation_id: Set(id.to_string()),
        started_at: Set(nanos(firing.since)),
        ended_at: Set(None),
    });
    let keep_first = OnConflict::column(Column::Key).do_nothing().to_owned();
    Entity::insert_many(rows).on_conflict(keep_first).exec_without_returning(transaction).await?;
    Ok(())
}

async fn are_active(transaction: &DatabaseTransaction, count: u64) -> Result<bool> {
    use investigations::{Column, Entity};

    let active = Entity::find().select_only().column(Column::ActiveSince).filter(Column::ActiveSince.is_not_null());
    Ok(active.offset(count.saturating_sub(1)).into_tuple::<i64>().one(transaction).await?.is_some())
}
