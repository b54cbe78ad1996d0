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

    /// Whether half of the queue is taken, so that what can be sent again should leave the rest to what cannot.
    pub fn is_backed_up(&self) -> bool {
        self.0.capacity() <= QUEUE_LENGTH / 2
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

#[cfg(test)]
mod tests {
    use sea_orm::{DbBackend, Statement};
    use tempfile::TempDir;

    use super::*;
    use crate::sqlite::Durability;

    /// Queues each script as one write before the writer starts, so that all are in one group. `refuse` and `panic`
    /// are steps like any SQL statement. Returns the answers, and the numbers left in the table.
    async fn one_group(scripts: &[&'static str]) -> (Vec<Result<()>>, Vec<i64>) {
        let folder = TempDir::new().unwrap();
        let pools = sqlite::connect(&folder.path().join("db"), Durability::Synced).await.unwrap();
        let schema = "CREATE TABLE t (n INTEGER PRIMARY KEY, padding BLOB); PRAGMA max_page_count = 20";
        pools.writer.execute_unprepared(schema).await.unwrap();

        let (writer, mut queue) = queue();
        let submit = |script: &'static str| {
            let mut answer = Box::pin(writer.submit(move |transaction| Box::pin(perform(transaction, script))));
            assert!(answer.as_mut().now_or_never().is_none());
            answer
        };
        let waiting: Vec<_> = scripts.iter().map(|script| submit(script)).collect();
        writer.0.send(Message::Stop).await.unwrap();
        queue.commit_until_stopped(&pools.writer).await;

        // Whatever befell that group, the next must work; and its caller's leaving must not stop it.
        drop(submit("INSERT INTO t (n) VALUES (99)"));
        writer.0.send(Message::Stop).await.unwrap();
        queue.commit_until_stopped(&pools.writer).await;

        let rows = pools.readers.query_all_raw(Statement::from_string(DbBackend::Sqlite, "SELECT n FROM t")).await;
        let numbers = rows.unwrap().iter().map(|row| row.try_get_by_index(0).unwrap()).collect();
        (futures_util::future::join_all(waiting).await, numbers)
    }

    async fn perform(transaction: &DatabaseTransaction, script: &str) -> Result<()> {
        for step in script.split("; ") {
            match step {
                "refuse" => return Err(StoreError::Conflict),
                "panic" => panic!("asked to"),
                sql => transaction.execute_unprepared(sql).await?,
            };
        }
        Ok(())
    }

    #[tokio::test]
    async fn a_write_that_is_refused_fails_or_panics_undoes_only_itself() {
        let (answers, numbers) = one_group(&[
            "INSERT INTO t (n) VALUES (1)",
            "INSERT INTO t (n) VALUES (2); refuse",
            "INSERT INTO t (n) VALUES (3); INSERT INTO t (n) VALUES (1)",
            "INSERT INTO t (n) VALUES (4)",
            "INSERT INTO t (n) VALUES (5); panic",
            "INSERT INTO t (n) VALUES (6)",
        ])
        .await;
        assert_eq!(answers.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, false, true, false, true]);
        assert_eq!(answers[1], Err(StoreError::Conflict));
        assert_eq!(numbers, [1, 4, 6, 99]);
    }

    #[tokio::test]
    async fn when_a_full_disk_takes_the_transaction_nothing_in_it_is_acknowledged() {
        let (answers, numbers) = one_group(&[
            "INSERT INTO t (n) VALUES (1)",
            "INSERT INTO t VALUES (2, zeroblob(1000000))",
            "INSERT INTO t (n) VALUES (3)",
        ])
        .await;
        assert_eq!(answers, vec![Err(StoreError::Database("database or disk is full".into())); 3]);
        assert_eq!(numbers, [99]);
    }

    #[tokio::test]
    async fn when_the_commit_itself_fails_nothing_in_it_is_acknowledged() {
        let (answers, numbers) = one_group(&[
            "INSERT INTO t (n) VALUES (1)",
            "CREATE TABLE u (n REFERENCES t DEFERRABLE INITIALLY DEFERRED); INSERT INTO u VALUES (7)",
        ])
        .await;
        assert_eq!(answers, vec![Err(StoreError::Database("FOREIGN KEY constraint failed".into())); 2]);
        assert_eq!(numbers, [99]);
    }
}
