//! Who may write to an Investigation: only its latest owner.

use sea_orm::{ActiveValue::Set, ColumnTrait, DatabaseTransaction, EntityTrait, QueryFilter, QuerySelect};
use sentinel_domain::InvestigationId;

use crate::{
    Store, StoreError,
    error::Result,
    tables::investigations::{ActiveModel, Column, Entity, Model},
};

/// One term of ownership. It fences out an earlier owner that does not know that it was replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epoch(i64);

impl Store {
    /// Takes ownership. Every earlier owner's writes now conflict.
    pub async fn claim(&self, id: &InvestigationId) -> Result<Epoch> {
        let id = id.clone();
        self.database.write(|transaction| Box::pin(claim(transaction, id))).await
    }
}

async fn claim(transaction: &DatabaseTransaction, id: InvestigationId) -> Result<Epoch> {
    let epoch = row_for_update(transaction, &id).await?.epoch + 1;
    update(transaction, &id, ActiveModel { epoch: Set(epoch), ..Default::default() }).await?;
    Ok(Epoch(epoch))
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
