//! The store as a queue: which Investigations need an actor, and in what order.
//!
//! Each query walks one index and stops at its limit, so its cost grows neither with the store nor with the backlog.

use std::collections::HashSet;

use sea_orm::{
    ColumnTrait, Condition, DbBackend, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select,
    sea_query::Expr,
};
use sentinel_domain::{InvestigationId, NodeId, Time};

use crate::{
    Store,
    codec::nanos,
    database::Database,
    error::Result,
    nodes::is_free_for,
    tables::{
        investigations::{Column, Entity},
        workload_locks,
    },
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Due {
    pub id: InvestigationId,
    pub need: Need,
    pub has_mail: bool,
}

/// The most pressing comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It holds a workload, so an approval or a rollback may be waiting.
    Rollback,
    /// Its owner has gone with work in flight.
    Orphan,
    /// It has been started before, and has an unsettled command or an urgent timer that is due.
    Mail,
    /// It is active, or has a timer that is due.
    Turn,
}

type Row = (String, Option<i64>, Option<i64>);

impl Store {
    /// Investigations that need an actor and that `node` may claim, by [`Need`] and then by how long they have waited.
    /// There are at most `most` for each reason.
    pub async fn due(&self, node: &NodeId, now: Time, most: usize) -> Result<Vec<Due>> {
        let queries = queries(node, now, most, self.database.backend());
        let read = self.database.read(|db| async move {
            let mut found = Vec::new();
            for (need, query) in queries {
                found.extend(query.into_tuple::<Row>().all(&db).await?.into_iter().map(|row| (need, row)));
            }
            Ok(found)
        });
        let mut found = read.await?;
        found.sort_by_key(|(need, (_, since, _))| (*need, *since));
        let beyond = found.iter().filter(|(need, _)| *need == Need::Turn).count().saturating_sub(most);
        found.truncate(found.len() - beyond);

        let mut seen = HashSet::new();
        found.retain(|(_, (id, ..))| seen.insert(id.clone()));
        Ok(found
            .into_iter()
            .map(|(need, (id, _, mail))| Due { id: id.into(), need, has_mail: mail.is_some() })
            .collect())
    }

    /// How many Investigations are running or waiting for a place, on any node.
    pub async fn active(&self) -> Result<u64> {
        count_active(&self.database).await
    }
}

pub(crate) async fn count_active(database: &Database) -> Result<u64> {
    let active = Entity::find().select_only().expr(Expr::cust("COUNT(*)")).filter(Column::ActiveSince.is_not_null());
    let count: Option<i64> = database.read_at_once(|db| async move { active.into_tuple().one(&db).await }).await?;
    Ok(count.unwrap_or_default().unsigned_abs())
}

pub(crate) fn queries(node: &NodeId, now: Time, most: usize, backend: DbBackend) -> [(Need, Select<Entity>); 6] {
    // The driver binds a limit as a signed number.
    let most = i64::try_from(most).unwrap_or(i64::MAX).unsigned_abs();
    let by = |since: Column, rows: Select<Entity>| {
        let rows = rows.select_only().columns([Column::Id, since]).column_as(Column::InboxSince, "mail");
        rows.filter(is_free_for(node, backend)).order_by_asc(since).order_by_asc(Column::Id).limit(most)
    };
    let with = |since: Column| Entity::find().filter(since.is_not_null());
    let timers = |due: Column| by(due, with(due).filter(due.lte(nanos(now))));
    let holders = workload_locks::Entity::find().select_only().column(workload_locks::Column::InvestigationId);
    let holders = holders.order_by_asc(workload_locks::Column::InvestigationId).into_query();
    let holds = match backend {
        // As a join, it reads every Investigation for as long as the few locks have not been analysed.
        DbBackend::Postgres => Expr::cust_with_expr("id = ANY(ARRAY $1)", holders),
        _ => Column::Id.in_subquery(holders),
    };
    let holders = Entity::find().filter(holds).filter(is_due(now));
    [
        (Need::Rollback, by(Column::UpdatedAt, holders)),
        (Need::Orphan, by(Column::ActiveSince, begun().filter(Column::Owner.ne(node.as_str())))),
        // A command for one that is yet to start waits with it, or every acknowledged Incident would jump the queue.
        (Need::Mail, by(Column::InboxSince, with(Column::InboxSince).filter(Column::Owner.is_not_null()))),
        (Need::Mail, timers(Column::UrgentTimerDue)),
        (Need::Turn, timers(Column::TimerDue)),
        (Need::Turn, by(Column::ActiveSince, with(Column::ActiveSince))),
    ]
}

/// Those with work in flight.
pub(crate) fn begun() -> Select<Entity> {
    Entity::find().filter(Column::ActiveSince.is_not_null()).filter(Column::Owner.is_not_null())
}

pub(crate) fn is_due(now: Time) -> Condition {
    let timer = Column::TimerDue.lte(nanos(now));
    Condition::any().add(Column::ActiveSince.is_not_null()).add(Column::InboxSince.is_not_null()).add(timer)
}
