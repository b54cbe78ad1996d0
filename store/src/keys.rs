//! Which Investigation an Incident, a Watch or a data signal belongs to.

use std::collections::BTreeMap;

use sea_orm::{
    ColumnTrait, ConnectionTrait, DatabaseTransaction, DbBackend, DbErr, EntityTrait, QueryFilter, QuerySelect, Select,
    SqlErr, StatementBuilder, TransactionTrait,
};
use sentinel_domain::{ExternalId, InvestigationId, digest::word, trigger::Kind};

use crate::{
    Store,
    error::Result,
    tables::investigations::{Column, Entity},
};

/// Each variant has a unique column, since an Investigation may have one of each.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    /// `KIND/ID`
    Other(String),
    Incident(String),
}

impl Key {
    pub fn of(kind: Kind, external_id: &ExternalId) -> Self {
        match kind {
            Kind::Incident => Self::Incident(external_id.as_str().to_owned()),
            Kind::Watch | Kind::Data => Self::Other(format!("{}/{external_id}", word(kind))),
        }
    }

    pub fn incident(&self) -> Option<&str> {
        if let Self::Incident(id) = self { Some(id) } else { None }
    }

    pub fn other(&self) -> Option<&str> {
        if let Self::Other(key) = self { Some(key) } else { None }
    }

    pub fn holder(&self) -> Select<Entity> {
        Entity::find().select_only().column(Column::Id).filter(match self {
            Self::Other(key) => Column::OtherKey.eq(key),
            Self::Incident(id) => Column::IncidentId.eq(id),
        })
    }
}

impl Store {
    pub async fn find(&self, kind: Kind, external_id: &ExternalId) -> Result<Option<InvestigationId>> {
        let key = Key::of(kind, external_id);
        self.database.read(|db| async move { holder(&db, &key).await }).await
    }
}

/// Runs `write`, which gives `key` to an Investigation, unless one has it already. That one is then returned.
pub(crate) async fn take_key(
    transaction: &DatabaseTransaction,
    key: &Key,
    write: &impl StatementBuilder,
) -> Result<Option<InvestigationId>> {
    if let Some(holder) = holder(transaction, key).await? {
        return Ok(Some(holder));
    }
    if transaction.get_database_backend() != DbBackend::Postgres {
        transaction.execute(write).await?;
        return Ok(None);
    }
    // The index decides a race with another writer, and the savepoint lets the loser carry on.
    let attempt = transaction.begin().await?;
    let Err(refusal) = attempt.execute(write).await else {
        attempt.commit().await?;
        return Ok(None);
    };
    if matches!(refusal.sql_err(), Some(SqlErr::UniqueConstraintViolation(_))) {
        attempt.rollback().await?;
        if let Some(holder) = holder(transaction, key).await? {
            return Ok(Some(holder));
        }
    }
    Err(refusal.into())
}

async fn holder(db: &impl ConnectionTrait, key: &Key) -> Result<Option<InvestigationId>, DbErr> {
    Ok(key.holder().into_tuple::<String>().one(db).await?.map(Into::into))
}

pub(crate) async fn holders(db: &impl ConnectionTrait, keys: &[Key]) -> Result<BTreeMap<Key, InvestigationId>, DbErr> {
    let among = async |column: Column, value: fn(&Key) -> Option<&str>| {
        let values: Vec<_> = keys.iter().filter_map(value).collect();
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let rows = Entity::find().select_only().columns([column, Column::Id]).filter(column.is_in(values));
        rows.into_tuple::<(String, String)>().all(db).await
    };
    let incidents = among(Column::IncidentId, Key::incident).await?;
    let others = among(Column::OtherKey, Key::other).await?;
    let incidents = incidents.into_iter().map(|(key, id)| (Key::Incident(key), id.into()));
    Ok(incidents.chain(others.into_iter().map(|(key, id)| (Key::Other(key), id.into()))).collect())
}
