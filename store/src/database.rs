//! The store's own thread, which owns every connection.
//!
//! A pool times its waits and takes connections back on whichever runtime uses it. Keeping that on one runtime of our
//! own means that a caller's runtime may stall, pause its clock or end without harm to any other caller.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use futures_util::future::BoxFuture;
use sea_orm::{
    DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, EntityTrait, Select, sqlx::postgres::PgConnectOptions,
};
use tokio::{
    runtime::{self, Handle},
    sync::{Semaphore, oneshot, watch},
    time::{sleep, timeout},
};

use crate::{
    StoreError,
    error::Result,
    groups, postgres,
    schema::migrate,
    sqlite::{self, Durability},
    writer::{self, Lane, Queue, Writer},
};

/// How often a server is tried until it has been reached for the first time.
const TRY_EVERY: Duration = Duration::from_millis(500);

/// A migration may lose a deadlock with a node of the earlier build, which takes its locks in several orders.
const MIGRATION_TRIES: u32 = 5;

/// Connections for reading.
pub const READERS: u32 = 5;

#[derive(Debug, Clone)]
pub struct Database {
    writer: Writer,
    readers: DatabaseConnection,
    /// One fewer than there are readers.
    turns: Arc<Semaphore>,
    runtime: Handle,
    /// Why the database is not yet known to have this build's schema.
    migrated: watch::Receiver<Result<()>>,
}

type Opened = oneshot::Sender<Result<Database>>;

impl Database {
    pub async fn open_file(path: PathBuf, durability: Durability) -> Result<Self> {
        let file = path.clone();
        Self::start(async move |opened| serve_file(&file, durability, opened).await).await.map_err(
            |error| match error {
                StoreError::Database(reason) => StoreError::CannotOpen { path, reason },
                other => other,
            },
        )
    }

    pub async fn open_server(options: PgConnectOptions) -> Result<Self> {
        Self::start(async move |opened| serve_server(options, opened).await).await
    }

    /// Starts the thread. It ends on [`Self::close`], or when the last clone is dropped.
    async fn start(serve: impl AsyncFnOnce(Opened) + Send + 'static) -> Result<Self> {
        let (opened, opening) = oneshot::channel();
        let run = move || match runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime.block_on(serve(opened)),
            Err(error) => drop(opened.send(Err(StoreError::Database(error.to_string())))),
        };
        match thread::Builder::new().name("store".to_owned()).spawn(run) {
            Ok(_) => opening.await.unwrap_or(Err(StoreError::Closed)),
            Err(error) => Err(StoreError::Database(error.to_string())),
        }
    }

    pub fn backend(&self) -> DbBackend {
        self.readers.get_database_backend()
    }

    /// Runs `operation` ahead of the actors' writes, and returns once it is committed. An error undoes all that it did.
    pub async fn write<T: Send + 'static>(
        &self,
        operation: impl for<'t> FnOnce(&'t DatabaseTransaction) -> BoxFuture<'t, Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.write_in(Lane::Asked, operation).await
    }

    pub async fn write_in<T: Send + 'static>(
        &self,
        lane: Lane,
        operation: impl for<'t> FnOnce(&'t DatabaseTransaction) -> BoxFuture<'t, Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.migrated.borrow().clone()?;
        self.writer.submit(lane, operation).await
    }

    /// As [`Self::write`], for an operation that commits for itself.
    pub async fn write_whole<T: Send + 'static>(
        &self,
        operation: impl for<'t> FnOnce(&'t DatabaseConnection) -> BoxFuture<'t, Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.migrated.borrow().clone()?;
        self.writer.submit_whole(Lane::Asked, operation).await
    }

    pub fn is_backed_up(&self) -> bool {
        self.writer.is_backed_up()
    }

    pub fn queued_writes(&self) -> usize {
        self.writer.depth()
    }

    /// Runs a query on the read pool. Rows are parsed by the caller, so that parsing never holds up the writer.
    pub async fn read<T, F>(&self, query: impl FnOnce(DatabaseConnection) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, DbErr>> + Send + 'static,
    {
        let turns = Arc::clone(&self.turns);
        let in_turn = |readers| {
            let query = query(readers);
            async move {
                let _turn = turns.acquire().await;
                query.await
            }
        };
        self.read_at_once(in_turn).await
    }

    /// As [`Self::read`], ahead of the others. It is for the small reads that a delivery waits for.
    pub async fn read_at_once<T, F>(&self, query: impl FnOnce(DatabaseConnection) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, DbErr>> + Send + 'static,
    {
        self.migrated.borrow().clone()?;
        let (query, is_remote) = (query(self.readers.clone()), self.backend() == DbBackend::Postgres);
        let read = async move {
            Ok(if is_remote {
                timeout(postgres::DEADLINE, query).await.map_err(|_| postgres::silent())??
            } else {
                query.await?
            })
        };
        match self.runtime.spawn(read).await {
            Ok(rows) => rows,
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

    /// Runs a task on the store's thread, until the store is closed.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    pub async fn close(&self) {
        self.writer.stop().await;
    }
}

async fn serve_file(path: &Path, durability: Durability, opened: Opened) {
    let sqlite::Pools { writer, readers } = match sqlite::connect(path, durability).await {
        Ok(pools) => pools,
        Err(error) => return drop(opened.send(Err(error))),
    };
    // The writer goes last, because the last connection folds the write-ahead log into the file.
    let pools = vec![readers.clone(), writer.clone()];
    if let Err(error) = async { migrate(sqlite::begin_writing(&writer).await?).await }.await {
        close(pools).await;
        return drop(opened.send(Err(error)));
    }
    let (mut queue, _) = announce(opened, readers, Ok(()));
    groups::commit_until_stopped(&mut queue, &writer).await;
    close(pools).await;
    // Whoever asked to stop waits for this.
    drop(queue);
}

/// A server that is down may come up, so that is no reason to refuse. One that turns us away is.
async fn serve_server(options: PgConnectOptions, opened: Opened) {
    let pools = postgres::Pools::new(options);
    let attempt = async || {
        let mut tries = 1..MIGRATION_TRIES;
        loop {
            match migrate(pools.begin_migrating().await?).await {
                Err(StoreError::Busy) if tries.next().is_some() => {
                    tracing::warn!("a migration gave way, and starts again")
                }
                migrated => return migrated,
            }
        }
    };
    let first = attempt().await;
    if let Err(error) = &first
        && !matches!(error, StoreError::Unreachable(_))
    {
        close(pools.into_all()).await;
        return drop(opened.send(Err(error.clone())));
    }
    let (mut queue, migrated) = announce(opened, pools.readers.clone(), first);
    let keep_trying = async {
        while migrated.borrow().is_err() {
            sleep(TRY_EVERY).await;
            drop(migrated.send_replace(attempt().await));
        }
        std::future::pending().await
    };
    tokio::select! {
        () = pools.commit_until_stopped(&mut queue) => {}
        () = keep_trying => {}
    }
    drop(migrated.send_replace(Err(StoreError::Closed)));
    // A server that has gone would not say goodbye.
    let _ = timeout(Duration::from_secs(1), close(pools.into_all())).await;
    drop(queue);
}

fn announce(opened: Opened, readers: DatabaseConnection, migrated: Result<()>) -> (Queue, watch::Sender<Result<()>>) {
    let ((writer, queue), (told, migrated)) = (writer::queue(), watch::channel(migrated));
    let turns = Arc::new(Semaphore::new(READERS as usize - 1));
    drop(opened.send(Ok(Database { writer, readers, turns, runtime: Handle::current(), migrated })));
    (queue, told)
}

async fn close(pools: Vec<DatabaseConnection>) {
    for pool in pools {
        if let Err(error) = pool.close().await {
            tracing::warn!(%error, "the store did not close cleanly");
        }
    }
}
