//! Group commit. Whatever queued up during one commit goes into the next, so many writes share one wait for the disk.

use std::panic::AssertUnwindSafe;

use futures_util::{FutureExt, future::BoxFuture};
use sea_orm::{ConnectionTrait, DatabaseConnection, DatabaseTransaction};
use tokio::sync::{mpsc, oneshot};

use crate::{StoreError, error::Result, sqlite};

/// Callers wait for room beyond this many queued writes.
const QUEUE_LENGTH: usize = 1024;

/// Bounds how long one transaction keeps another process from writing.
const MAX_GROUP: usize = 256;

#[derive(Debug, Clone)]
pub struct Writer(mpsc::Sender<Message>);

pub struct Queue(mpsc::Receiver<Message>);

enum Message {
    Write(Box<dyn Job>),
    Stop,
}

pub fn queue() -> (Writer, Queue) {
    let (sender, receiver) = mpsc::channel(QUEUE_LENGTH);
    (Writer(sender), Queue(receiver))
}

impl Writer {
    pub async fn submit<T, F>(&self, operation: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'t> FnOnce(&'t DatabaseTransaction) -> BoxFuture<'t, Result<T>> + Send + 'static,
    {
        let (caller, answer) = oneshot::channel();
        let job = Pending { operation: Some(operation), outcome: Err(StoreError::Closed), caller };
        self.0.send(Message::Write(Box::new(job))).await.map_err(|_| StoreError::Closed)?;
        answer.await.unwrap_or(Err(StoreError::Closed))
    }

    /// Returns once the [`Queue`] has been dropped.
    pub async fn stop(&self) {
        if self.0.send(Message::Stop).await.is_ok() {
            self.0.closed().await;
        }
    }
}

impl Queue {
    pub async fn commit_until_stopped(&mut self, connection: &DatabaseConnection) {
        let mut messages = Vec::new();
        let mut stopping = false;
        while !stopping && self.0.recv_many(&mut messages, MAX_GROUP).await > 0 {
            let mut group = Vec::with_capacity(messages.len());
            for message in messages.drain(..) {
                match message {
                    Message::Write(job) => group.push(job),
                    Message::Stop => stopping = true,
                }
            }
            if group.is_empty() {
                continue;
            }
            let committed = commit(connection, &mut group).await;
            if let Err(error) = &committed {
                tracing::error!(%error, writes = group.len(), "a group of writes was not committed");
            }
            for job in group {
                job.answer(committed.clone());
            }
        }
    }
}

/// Each write has a savepoint, so its refusal or failure undoes only itself.
///
/// The savepoints are plain statements, not nested transactions. On a full disk SQLite may abandon the whole
/// transaction; a nested one would then quietly begin afresh, and writes that were lost would be acknowledged. Here the
/// savepoint is found to be gone, and the group fails.
async fn commit(connection: &DatabaseConnection, group: &mut [Box<dyn Job>]) -> Result<()> {
    let transaction = sqlite::begin_writing(connection).await?;
    transaction.execute_unprepared("SAVEPOINT write").await?;
    for job in group {
        match job.run(&transaction).await {
            Ok(()) => {
                transaction.execute_unprepared("RELEASE SAVEPOINT write; SAVEPOINT write").await?;
            }
            Err(error) => {
                if let Err(lost) = transaction.execute_unprepared("ROLLBACK TO SAVEPOINT write").await {
                    return Err(if error.is_unavailable() { error } else { lost.into() });
                }
            }
        }
    }
    Ok(transaction.commit().await?)
}

/// A write, with the type of its answer hidden.
trait Job: Send {
    fn run<'a>(&'a mut self, transaction: &'a DatabaseTransaction) -> BoxFuture<'a, Result<()>>;

    /// A refusal is held back until the commit too, since it may rest on what a neighbour wrote.
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Pending<T, F> {
    operation: Option<F>,
    outcome: Result<T>,
    caller: oneshot::Sender<Result<T>>,
}

impl<T, F> Job for Pending<T, F>
where
    T: Send,
    F: for<'t> FnOnce(&'t DatabaseTransaction) -> BoxFuture<'t, Result<T>> + Send,
{
    fn run<'a>(&'a mut self, transaction: &'a DatabaseTransaction) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if let Some(operation) = self.operation.take() {
                let guarded = AssertUnwindSafe(async move { operation(transaction).await }).catch_unwind();
                self.outcome = guarded.await.unwrap_or_else(|_| Err(StoreError::Database("a write panicked".into())));
            }
            self.outcome.as_ref().map(|_| ()).map_err(Clone::clone)
        })
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        // The caller may have gone, which changes nothing.
        drop(self.caller.send(committed.and(self.outcome)));
    }
}
