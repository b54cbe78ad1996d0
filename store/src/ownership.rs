//! Who may write to an Investigation: only its latest owner.

use sea_orm::{
    ColumnTrait, DatabaseTransaction, EntityTrait, FromQueryResult, QueryFilter, QuerySelect, QueryTrait,
    sea_query::{Expr, ExprTrait, Func},
};
use sentinel_domain::{InvestigationId, NodeId, Time};

use crate::{
    Store, StoreError, Urgency,
    codec::nanos,
    error::Result,
    events, nodes, sweep,
    tables::investigations::{ActiveModel, Column, Entity, Model},
    writer::Lane,
};

/// One term of ownership. It fences out an earlier owner that does not know that it was replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epoch(i64);

impl Store {
    /// Takes ownership, so that every earlier owner's writes conflict. Gives `None`, and changes nothing, unless the
    /// Investigation has something due and is in the hands of no other live node.
    pub async fn claim(
        &self,
        id: &InvestigationId,
        node: &NodeId,
        now: Time,
        urgency: Urgency,
    ) -> Result<Option<Epoch>> {
        let mut claim = Entity::update_many()
            .col_expr(Column::Epoch, Expr::col(Column::Epoch).add(1))
            .col_expr(Column::Owner, Expr::val(node.as_str()))
            // From now until a commit says otherwise it has work in flight, which keeps other nodes off.
            .col_expr(
                Column::ActiveSince,
                Expr::from(Func::coalesce([Expr::col(Column::ActiveSince), Expr::val(nanos(now))])),
            )
            .filter(Column::Id.eq(id.as_str()))
            .filter(sweep::is_due(now))
            .filter(nodes::is_free_for(node, self.database.backend()))
            .into_query();
        claim.returning_all();
        let claim = self.database.backend().build(&claim);
        let write = self.database.write_in(Lane::Of(urgency), |transaction| {
            Box::pin(async move {
                let Some(row) = Model::find_by_statement(claim).one(transaction).await? else { return Ok(None) };
                let epoch = Epoch(row.epoch);
                events::begin_log(transaction, row).await?;
                Ok(Some(epoch))
            })
        });
        write.await
    }
}

pub(crate) async fn row_for_update(transaction: &DatabaseTransaction, id: &InvestigationId) -> Result<Model> {
    Entity::find_by_id(id.as_str()).lock_exclusive().one(transaction).await?.ok_or(StoreError::NotFound)
}

/// The Investigation's row, if `epoch` is still its latest.
pub(crate) async fn owned_row(transaction: &DatabaseTransaction, id: &InvestigationId, epoch: Epoch) -> Result<Model> {
    let row = row_for_update(transaction, id).await?;
    if row.epoch == epoch.0 { Ok(row) } else { Err(StoreError::Conflict) }
}

pub(crate) async fn update(transaction: &DatabaseTransaction, id: &InvestigationId, change: ActiveModel) -> Result<()> {
    Entity::update_many().set(change).filter(Column::Id.eq(id.as_str())).exec(transaction).await?;
    Ok(())
}
