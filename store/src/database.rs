//! The store's own thread, which owns every connection.
//!
//! A pool times its waits and takes connections back on whichever runtime uses it. Keeping that on one runtime of our
//! own means that a caller's runtime may stall, pause its clock or end without harm to any other caller.

use std::{
    path::{Path, PathBuf},
    thread,
};

use futures_util::future::BoxFuture;
use sea_orm::{ActiveValue::Set, DatabaseConnection, DatabaseTransaction, DbErr, EntityTrait, QueryOrder, Select};
use sentinel_migrations::{Migrator, MigratorTrait};
use tokio::{
    runtime::{self, Handle},
    sync::oneshot,
};

use crate::{
    StoreError,
    codec::{FORMAT, check_format},
    error::Result,
    sqlite::{self, Durability, Pools},
    tables::formats,
    writer::{self, Writer},
};

#[derive(Debug, Clone)]
pub struct Database {
    writer: Writer,
    readers: DatabaseConnection,
    runtime: Handle,
}

impl Database {
    /// Starts the thread. It ends on [`Self::close`], or when the last clone is dropped.
    pub async fn open(path: PathBuf, durability: Durability) -> Result<Self> {
        let (opened, opening) = oneshot::channel();
        let file = path.clone();
        let run = move || match runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime.block_on(serve(&file, durability, opened)),
            Err(error) => drop(opened.send(Err(StoreError::Database(error.to_string())))),
        };
        let result = match thread::Builder::new().name("store".to_owned()).spawn(run) {
            Ok(_) => opening.await.unwrap_or(Err(StoreError::Closed)),
            Err(error) => Err(StoreError::Database(error.to_string())),
        };
        result.map_err(|error| match error {
            StoreError::Database(reason) => StoreError::CannotOpen { path, reason },
            other => other,
        })
    }

    /// Runs `operation` in the next group, and returns once that group is committed. An error undoes all that it did.
    pub async fn write<T: Send + 'static>(
        &self,
        operation: impl for<'t> FnOnce(&'t DatabaseTransaction) -> BoxFuture<'t, Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.writer.submit(operation).await
    }

    pub fn is_backed_up(&self) -> bool {
        self.writer.is_backed_up()
    }

    /// Runs a query on the read pool. Rows are parsed by the caller, so that parsing never holds up the writer.
    pub async fn read<T, F>(&self, query: impl FnOnce(DatabaseConnection) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, DbErr>> + Send + 'static,
    {
        match self.runtime.spawn(query(self.readers.clone())).await {
            Ok(rows) => Ok(rows?),
            Err(ended) if ended.is_cancelled() => Err(StoreError::Closed),
            Err(panic) => Err(StoreError::Database(panic.to_string())),
        }
    }

    pub async fn one<E: EntityTrait<Model: Sync>>(&self, select: Select<E>) -> Result<Option<E::Model>> {
        self.read(|readers| async move { select.one(&readers).await }).await
    }

    pub async fn all<E: EntityTrait<Model: Sync>>(&self, select: Select<E>) -> Result<Vec<E::Model>> {
        self.read(|readers| async move { select.all(&readers).await }).await
    }

    pub async fn close(&self) {
        self.writer.stop().await;
    }
}

async fn serve(path: &Path, durability: Durability, opened: oneshot::Sender<Result<Database>>) {
    let pools = match sqlite::connect(path, durability).await {
        Ok(pools) => pools,
        Err(error) => return drop(opened.send(Err(error))),
    };
    if let Err(error) = migrate(&pools.writer).await {
        close(pools).await;
        return drop(opened.send(Err(error)));
    }
    let (writer, mut queue) = writer::queue();
    drop(opened.send(Ok(Database { writer, readers: pools.readers.clone(), runtime: Handle::current() })));
    queue.commit_until_stopped(&pools.writer).await;
    close(pools).await;
    // Whoever asked to stop waits for this.
    drop(queue);
}

/// The writer goes last, because the last connection folds the write-ahead log into the file.
async fn close(pools: Pools) {
    for pool in [pools.readers, pools.writer] {
        if let Err(error) = pool.close().await {
            tracing::warn!(%error, "the store did not close cleanly");
        }
    }
}

/// Runs under the write lock, so that of two processes that start together one migrates and the other finds it done.
async fn migrate(writer: &DatabaseConnection) -> Result<()> {
    let transaction = sqlite::begin_writing(writer).await?;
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
