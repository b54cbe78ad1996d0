//! Which Investigation an Incident or a Watch belongs to.

use std::collections::{BTreeMap, BTreeSet};

use sea_orm::{
    ActiveValue::Set,
    ColumnTrait, ConnectionTrait, DatabaseTransaction, DbErr, EntityTrait, QueryFilter, QueryResult, QueryTrait,
    sea_query::{OnConflict, Query},
};
use sentinel_domain::{ExternalId, InvestigationId, trigger::Kind};

use crate::{
    Store, StoreError,
    codec::word,
    error::Result,
    tables::external_keys::{ActiveModel, Column, Entity},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    kind: String,
    external_id: String,
}

impl Key {
    pub fn of(kind: Kind, external_id: &ExternalId) -> Self {
        Self { kind: word(kind), external_id: external_id.to_string() }
    }
}

impl Store {
    pub async fn find(&self, kind: Kind, external_id: &ExternalId) -> Result<Option<InvestigationId>> {
        let key = Entity::find_by_id((word(kind), external_id.to_string()));
        Ok(self.database.one(key).await?.map(|key| key.investigation_id.into()))
    }
}

/// Takes each key for its Investigation, and gives the holders of those that were taken already. The primary key
/// decides a race, and keys are taken in order so that two nodes never wait for each other.
pub(crate) async fn take_keys(
    transaction: &DatabaseTransaction,
    claims: &BTreeMap<Key, InvestigationId>,
) -> Result<BTreeMap<Key, InvestigationId>> {
    if claims.is_empty() {
        return Ok(BTreeMap::new());
    }
    let rows = claims.iter().map(|(key, id)| ActiveModel {
        kind: Set(key.kind.clone()),
        external_id: Set(key.external_id.clone()),
        investigation_id: Set(id.to_string()),
    });
    let keep_first = OnConflict::columns([Column::Kind, Column::ExternalId]).do_nothing().to_owned();
    let mut insert = Entity::insert_many(rows).on_conflict(keep_first).into_query();
    insert.returning(Query::returning().columns([Column::Kind, Column::ExternalId]));
    let taken = transaction.query_all(&insert).await?;
    if taken.len() == claims.len() {
        return Ok(BTreeMap::new());
    }

    let key = |row: &QueryResult| Ok(Key { kind: row.try_get_by(0)?, external_id: row.try_get_by(1)? });
    let taken = taken.iter().map(key).collect::<Result<BTreeSet<_>, DbErr>>()?;
    let holders = holders(transaction, claims.keys().filter(|key| !taken.contains(key))).await?;
    // Retention has removed a holder in between. The sender's next try finds the key free.
    if taken.len() + holders.len() < claims.len() { Err(StoreError::Busy) } else { Ok(holders) }
}

pub(crate) async fn holders(
    transaction: &DatabaseTransaction,
    keys: impl Iterator<Item = &Key>,
) -> Result<BTreeMap<Key, InvestigationId>> {
    let mut by_kind: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for key in keys {
        by_kind.entry(&key.kind).or_default().push(&key.external_id);
    }
    let mut holders = BTreeMap::new();
    for (kind, ids) in by_kind {
        let rows = Entity::find().filter(Column::Kind.eq(kind)).filter(Column::ExternalId.is_in(ids)).all(transaction);
        for row in rows.await? {
            holders.insert(Key { kind: row.kind, external_id: row.external_id }, row.investigation_id.into());
        }
    }
    Ok(holders)
}
