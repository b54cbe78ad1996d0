//! Brings a database up to this build's schema and format, or refuses one that is ahead of it.

use sea_orm::{ActiveValue::Set, DatabaseTransaction, EntityTrait, QueryOrder};
use sentinel_migrations::{Migrator, MigratorTrait};

use crate::{
    StoreError,
    codec::{FORMAT, check_format},
    error::Result,
    tables::formats,
};

/// The transaction shuts out other migrators, so of those who start together one migrates and the rest find it done.
pub async fn migrate(transaction: DatabaseTransaction) -> Result<()> {
    let known = Migrator::migrations();
    let applied = Migrator::get_migration_models(&transaction).await?;
    if let Some(later) = applied.iter().find(|row| known.iter().all(|migration| migration.name() != row.version)) {
        return Err(StoreError::LaterSchema(later.version.clone()));
    }
    if applied.len() < known.len() {
        Migrator::up(&transaction, None).await?;
    }

    // Rows carry their format too, but an older build that got as far as them would fail healthy Investigations.
    let latest = formats::Entity::find().order_by_desc(formats::Column::Version).one(&transaction).await?;
    let latest = latest.map_or(0, |row| row.version);
    check_format(latest)?;
    if latest < FORMAT {
        let row = formats::ActiveModel { version: Set(FORMAT) };
        formats::Entity::insert(row).exec_without_returning(&transaction).await?;
    }
    Ok(transaction.commit().await?)
}
