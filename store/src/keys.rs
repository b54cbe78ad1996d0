//! Which Investigation an Incident or a Watch belongs to.

use std::{collections::BTreeMap, sync::Arc};

use sea_orm::{ColumnTrait, ConnectionTrait, DatabaseTransaction, EntityTrait, QueryFilter, Value};
use sentinel_domain::{ExternalId, InvestigationId, trigger::Kind};

use crate::{
    Store, StoreError,
    codec::word,
    error::Result,
    rows::statement,
    tables::external_keys::{Column, Entity},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    kind: Arc<str>,
    external_id: ExternalId,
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

/// Takes each key for its Investigation, and gives the holders of those that were taken already. The primary key
/// decides a race, and keys are taken in order so that two nodes never wait for each other.
pub(crate) async fn take_keys(
    transaction: &DatabaseTransaction,
    claims: &BTreeMap<Key, InvestigationId>,
) -> Result<BTreeMap<Key, InvestigationId>> {
    if claims.is_empty() {
        return Ok(BTreeMap::new());
    }
    let row = |(key, id): (&Key, &InvestigationId)| [&*key.kind, &key.external_id, id].map(Value::from);
    let (into, backend) = (
        "INSERT INTO external_keys (kind, external_id, investigation_id) SELECT *",
        transaction.get_database_backend(),
    );
    let insert = statement(backend, into, claims.iter().map(row), "ON CONFLICT (kind, external_id) DO NOTHING");
    let taken = transaction.execute_raw(insert).await?.rows_affected() as usize;
    if taken == claims.len() {
        return Ok(BTreeMap::new());
    }

    let mut holders = holders(transaction, claims.keys()).await?;
    // Retention has removed a holder in between. The sender's next try finds the key free.
    if holders.len() < claims.len() {
        return Err(StoreError::Busy);
    }
    // If none was taken now, even a key that names its claimant was taken before.
    holders.retain(|key, holder| taken == 0 || claims.get(key) != Some(holder));
    Ok(holders)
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
            holders.insert(
                Key { kind: row.kind.into(), external_id: row.external_id.into() },
                row.investigation_id.into(),
            );
        }
    }
    Ok(holders)
}
