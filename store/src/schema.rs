//! Brings a database up to this build's schema and format, or refuses one that is ahead of it.

use sea_orm::{ActiveValue::Set, DatabaseTransaction, EntityTrait, QueryOrder};
use sentinel_migrations::{Migrator, MigratorTrait, seaql_migrations};

use crate::{
    StoreError,
    codec::{FORMAT, check_format},
    error::Result,
    tables::formats,
};

/// The transaction shuts out other migrators, so of those who start together one migrates and the rest find it done.
pub async fn migrate(transaction: DatabaseTransaction) -> Result<()> {
    Migrator::install(&transaction).await?;
    if known_migrations(&transaction).await? < Migrator::migrations().len() {
        Migrator::up(&transaction, None).await?;
    }
    if known_format(&transaction).await? < FORMAT {
        let row = formats::ActiveModel { version: Set(FORMAT) };
        formats::Entity::insert(row).exec_without_returning(&transaction).await?;
    }
    Ok(transaction.commit().await?)
}

/// Fails once a later build has opened the store, as one does while this one still runs in a rolling update.
pub async fn check_is_not_ahead(transaction: &DatabaseTransaction) -> Result<()> {
    known_migrations(transaction).await?;
    known_format(transaction).await.map(drop)
}

/// How many have been applied.
async fn known_migrations(transaction: &DatabaseTransaction) -> Result<usize> {
    let (known, applied) = (Migrator::migrations(), seaql_migrations::Entity::find().all(transaction).await?);
    match applied.iter().find(|row| known.iter().all(|migration| migration.name() != row.version)) {
        Some(later) => Err(StoreError::LaterSchema(later.version.clone())),
        None => Ok(applied.len()),
    }
}

/// Rows carry their format too, but an older build that got as far as them would fail healthy Investigations.
async fn known_format(transaction: &DatabaseTransaction) -> Result<i64> {
    let latest = formats::Entity::find().order_by_desc(formats::Column::Version).one(transaction).await?;
    let latest = latest.map_or(0, |row| row.version);
    check_format(latest).map(|()| latest)
}
