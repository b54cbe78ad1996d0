//! Which Investigation an Incident or a Watch belongs to.

use std::{collections::BTreeMap, sync::Arc};

use sea_orm::{
    ActiveValue::Set, ColumnTrait, ConnectionTrait, DatabaseTransaction, DbErr, EntityTrait, QueryFilter,
    sea_query::OnConflict,
};
use sentinel_domain::{ExternalId, InvestigationId, digest::word, trigger::Kind};

use crate::{
    Store, StoreError,
    error::Result,
    tables::external_keys::{ActiveModel, Column, Entity},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub kind: Arc<str>,
    pub external_id: ExternalId,
}

impl Key {
    pub fn of(kind: Kind, external_id: &ExternalId) -> Self {
        Self { kind: word(kind).into(), external_id: external_id.clone() }
    }
}

impl Store {
    pub async fn find(&self, kind: Kind, external_id: &ExternalId) -> Result<Option<InvestigationId>> {
        let key = Entity::find_by_id((word(kind), external_id.to_string()));
        Ok(self.database.one(key).await?.map(|key| key.investigation_id.into()))
    }
}

/// Takes the key for an Investigation, or gives the one that has it already. The primary key decides a race.
pub(crate) async fn take_key(
    transaction: &DatabaseTransaction,
    key: &Key,
    id: &InvestigationId,
) -> Result<Option<InvestigationId>> {
    let row = ActiveModel {
        kind: Set(key.kind.to_string()),
        external_id: Set(key.external_id.to_string()),
        investigation_id: Set(id.to_string()),
    };
    let unless_taken = OnConflict::columns([Column::Kind, Column::ExternalId]).do_nothing().to_owned();
    if Entity::insert(row).on_conflict(unless_taken).exec_without_returning(transaction).await? > 0 {
        return Ok(None);
    }
    // If retention has removed the holder in between, the sender's next try finds the key free.
    holders(transaction, [key]).await?.remove(key).map(Some).ok_or(StoreError::Busy)
}

pub(crate) async fn holders(
    db: &impl ConnectionTrait,
    keys: impl IntoIterator<Item = &Key>,
) -> Result<BTreeMap<Key, InvestigationId>, DbErr> {
    let mut by_kind: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for key in keys {
        by_kind.entry(&key.kind).or_default().push(&key.external_id);
    }
    let mut holders = BTreeMap::new();
    for (kind, ids) in by_kind {
        let rows = Entity::find().filter(Column::Kind.eq(kind)).filter(Column::ExternalId.is_in(ids)).all(db);
        for row in rows.await? {
            holders.insert(
                Key { kind: row.kind.into(), external_id: row.external_id.into() },
                row.investigation_id.into(),
            );
        }
    }
    Ok(holders)
}
