//! The nodes of a cluster. Each renews a lease, and what it has in hand is its own for as long as that lasts.
//!
//! Leases go by the database's clock, so the nodes' clocks need not agree. A lease only keeps nodes from taking each
//! other's work; it is the epoch that keeps a replaced owner from writing.

use std::{collections::BTreeMap, time::Duration};

use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, DbBackend, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    sea_query::{Expr, ExprTrait, OnConflict, Query},
};
use sentinel_domain::{InvestigationId, NodeId, Time};

use crate::{
    Store, StoreError,
    codec::time,
    error::Result,
    schema,
    tables::{
        investigations,
        nodes::{Column, Entity},
    },
    writer::Lane,
};

/// A node whose lease has lapsed is still listed for this long, so that its loss can be seen.
const REMEMBERED: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub id: NodeId,
    pub joined_at: Time,
    pub lease_until: Time,
    pub is_live: bool,
    /// The Investigations with work in flight that it was the last to claim.
    pub owns: Vec<InvestigationId>,
    /// What it last said of itself.
    pub report: Option<String>,
}

impl Store {
    /// Joins the cluster, or stays in it, for `lease` from now. A build that the store has outgrown is refused.
    pub async fn renew_lease(&self, node: &NodeId, lease: Duration) -> Result<()> {
        let now = clock(self.database.backend());
        let mut renew =
            Query::insert().into_table(Entity).columns([Column::Id, Column::JoinedAt, Column::LeaseUntil]).take();
        renew
            .values([Expr::val(node.as_str()), now.clone(), now.clone().add(nanos_in(lease))])
            .map_err(|error| StoreError::Database(error.to_string()))?
            .on_conflict(OnConflict::column(Column::Id).update_column(Column::LeaseUntil).to_owned());
        let forget = Entity::delete_many().filter(Expr::col(Column::LeaseUntil).lt(now.sub(nanos_in(REMEMBERED))));
        let write = self.database.write_in(Lane::Lease, |db| {
            Box::pin(async move {
                schema::check_is_not_ahead(db).await?;
                db.execute(&renew).await?;
                forget.exec(db).await?;
                Ok(())
            })
        });
        write.await
    }

    /// Replaces the node's report, which is for display. It does nothing for a node that has not joined.
    pub async fn report(&self, node: &NodeId, report: String) -> Result<()> {
        let update = Entity::update_many().col_expr(Column::Report, Expr::val(report));
        let update = update.filter(Column::Id.eq(node.as_str()));
        self.database.write_in(Lane::Lease, |db| Box::pin(async { Ok(update.exec(db).await.map(drop)?) })).await
    }

    /// Gives up the lease, so that others take over at once.
    pub async fn leave_cluster(&self, node: &NodeId) -> Result<()> {
        let leave = Entity::delete_by_id(node.as_str());
        self.database.write_in(Lane::Lease, |db| Box::pin(async { Ok(leave.exec(db).await.map(drop)?) })).await
    }

    /// In the order in which they joined.
    pub async fn members(&self) -> Result<Vec<Member>> {
        use investigations::Column::{ActiveSince, Id, Owner};

        let nodes = Entity::find().expr_as(is_live(self.database.backend()), "is_live").order_by_asc(Column::JoinedAt);
        let begun = crate::sweep::begun().select_only().columns([Owner, Id]).order_by_asc(ActiveSince);
        type Row = (String, i64, i64, Option<String>, bool);
        let (nodes, begun): (Vec<Row>, Vec<(String, String)>) = (self.database)
            .read(|db| async move { Ok((nodes.into_tuple().all(&db).await?, begun.into_tuple().all(&db).await?)) })
            .await?;
        let mut owned: BTreeMap<String, Vec<InvestigationId>> = BTreeMap::new();
        for (owner, id) in begun {
            owned.entry(owner).or_default().push(id.into());
        }
        let member = |(id, joined_at, lease_until, report, is_live): Row| Member {
            owns: owned.remove(&id).unwrap_or_default(),
            id: id.into(),
            joined_at: time(joined_at),
            lease_until: time(lease_until),
            is_live,
            report,
        };
        Ok(nodes.into_iter().map(member).collect())
    }
}

/// Holds for a row of `investigations` unless it has work in flight on another node whose lease is good.
pub(crate) fn is_free_for(node: &NodeId, backend: DbBackend) -> Condition {
    use investigations::Column::{ActiveSince, Owner};

    let others =
        Entity::find().select_only().column(Column::Id).filter(is_live(backend)).filter(Column::Id.ne(node.as_str()));
    // The order lets PostgreSQL use an index. A scan is priced so high that it would distort the rest of the plan.
    let others = others.order_by_asc(Column::Id);
    Condition::any().add(ActiveSince.is_null()).add(Owner.is_null()).add(Owner.not_in_subquery(others.into_query()))
}

fn is_live(backend: DbBackend) -> Expr {
    Expr::col((Entity, Column::LeaseUntil)).gt(clock(backend))
}

/// The present, as [`crate::codec::nanos`].
fn clock(backend: DbBackend) -> Expr {
    Expr::cust(match backend {
        DbBackend::Postgres => "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000000000 AS BIGINT)",
        _ => "CAST(unixepoch('subsec') * 1000000000 AS INTEGER)",
    })
}

fn nanos_in(span: Duration) -> i64 {
    i64::try_from(span.as_nanos()).unwrap_or(i64::MAX)
}
