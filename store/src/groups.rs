//! Group commit, for SQLite's one writer. Whatever queued up during one commit goes into the next, so many writes share
//! one wait for the disk.

use sea_orm::{ConnectionTrait, DatabaseConnection};

use crate::{
    StoreError,
    error::Result,
    sqlite,
    writer::{Job, Outage, Part, Queue, Work},
};

/// Bounds how long one transaction keeps another process from writing.
const MOST_ASKED: usize = 240;
/// Of the urgent writes, and again of the bulk ones. It bounds how long a request waits for the group that is under way,
/// and every group has room for these.
const MOST_OF_A_LANE: usize = 8;

pub async fn commit_until_stopped(queue: &mut Queue, connection: &DatabaseConnection) {
    let outage = Outage::default();
    while let Some(mut group) = next_group(queue).await {
        // Those that commit for themselves go first.
        group.sort_by_key(|job| matches!(job.work, Work::Part(_)));
        let note = |committed: &Result<()>, writes: usize| {
            if let Err(error) = committed {
                tracing::error!(%error, writes, "a group of writes was not committed");
                if *error == StoreError::Busy {
                    outage.note(error);
                }
            }
        };
        let mut parts = Vec::with_capacity(group.len());
        for Job { work, asked_at } in group {
            match (outage.since(asked_at), work) {
                (Some(error), work) => work.answer(Err(error)),
                (None, Work::Part(write)) => parts.push(write),
                (None, Work::Whole(mut write)) => {
                    let committed = write.run(connection).await;
                    note(&committed, 1);
                    write.answer(committed);
                }
            }
        }
        if !parts.is_empty() {
            let committed = commit(connection, &mut parts).await;
            note(&committed, parts.len());
            parts.into_iter().for_each(|write| write.answer(committed.clone()));
        }
    }
}

async fn next_group(Queue { lease, asked, urgent, bulk }: &mut Queue) -> Option<Vec<Job>> {
    let first = tokio::select! {
        biased;
        Some(job) = lease.next() => job,
        Some(job) = asked.next() => job,
        Some(job) = urgent.next() => job,
        Some(job) = bulk.next() => job,
        else => return None,
    };
    let pressing = [first].into_iter().chain(lease.waiting()).chain(asked.waiting()).take(MOST_ASKED);
    Some(pressing.chain(urgent.waiting().take(MOST_OF_A_LANE)).chain(bulk.waiting().take(MOST_OF_A_LANE)).collect())
}

/// Each write has a savepoint, so its refusal or failure undoes only itself.
///
/// The savepoints are plain statements, not nested transactions. On a full disk SQLite may abandon the whole
/// transaction; a nested one would then quietly begin afresh, and writes that were lost would be acknowledged. Here the
/// savepoint is found to be gone, and the group fails.
async fn commit(connection: &DatabaseConnection, group: &mut [Part]) -> Result<()> {
    let transaction = sqlite::begin_writing(connection).await?;
    // A savepoint has every changed page copied, which a write that is alone can do without.
    if let [write] = group {
        return match write.run(&transaction).await {
            Ok(()) => Ok(transaction.commit().await?),
            // It fails if SQLite has abandoned the transaction already. The write's own error is its answer.
            Err(_) => transaction.rollback().await.or(Ok(())),
        };
    }
    transaction.execute_unprepared("SAVEPOINT write").await?;
    for write in group {
        match write.run(&transaction).await {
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

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use sea_orm::{DatabaseTransaction, DbBackend, Statement};
    use tempfile::TempDir;

    use super::*;
    use crate::{
        sqlite::Durability,
        writer::{self, Lane, Urgency},
    };

    /// Queues each script as one write before the writer starts, so that all are in one group. `refuse` and `panic`
    /// are steps like any SQL statement. Returns the answers, and the numbers left in the table.
    async fn one_group(scripts: &[&'static str]) -> (Vec<Result<()>>, Vec<i64>) {
        let folder = TempDir::new().unwrap();
        let pools = sqlite::connect(&folder.path().join("db"), Durability::Synced).await.unwrap();
        let schema = "CREATE TABLE t (n INTEGER PRIMARY KEY, padding BLOB); PRAGMA max_page_count = 20";
        pools.writer.execute_unprepared(schema).await.unwrap();

        let run = async |scripts: &[&'static str]| {
            let (writer, mut queue) = writer::queue();
            let submit = |script: &&'static str| {
                let script = *script;
                let mut answer =
                    Box::pin(writer.submit(Lane::Asked, move |transaction| Box::pin(perform(transaction, script))));
                assert!(answer.as_mut().now_or_never().is_none());
                answer
            };
            let waiting: Vec<_> = scripts.iter().map(submit).collect();
            assert!(writer.stop().now_or_never().is_none());
            commit_until_stopped(&mut queue, &pools.writer).await;
            futures_util::future::join_all(waiting).await
        };
        let answers = run(scripts).await;
        // Whatever befell that group, the next must work.
        run(&["INSERT INTO t (n) VALUES (99)"]).await;

        let rows = pools.readers.query_all_raw(Statement::from_string(DbBackend::Sqlite, "SELECT n FROM t")).await;
        let numbers = rows.unwrap().iter().map(|row| row.try_get_by_index(0).unwrap()).collect();
        (answers, numbers)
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
    async fn the_next_group_has_some_of_every_lane_however_many_came_first() {
        let (writer, mut queue) = writer::queue();
        let submit = |lane| {
            let write = tokio::task::unconstrained(writer.submit(lane, |_| Box::pin(async { Ok(()) })));
            assert!(write.now_or_never().is_none());
        };
        for lane in [Lane::Of(Urgency::Bulk), Lane::Of(Urgency::Urgent), Lane::Asked] {
            (0..300).for_each(|_| submit(lane));
        }
        submit(Lane::Lease);

        assert_eq!(next_group(&mut queue).await.unwrap().len(), 256);
        let left = [queue.lease, queue.asked, queue.urgent, queue.bulk].map(|mut lane| lane.waiting().count());
        assert_eq!(left, [0, 61, 292, 292]);
    }

    #[tokio::test]
    async fn a_write_that_is_alone_and_does_not_succeed_leaves_nothing() {
        for last in [
            "INSERT INTO t (n) VALUES (1); refuse",
            "INSERT INTO t (n) VALUES (1); INSERT INTO t VALUES (2, zeroblob(1000000))",
        ] {
            let (answers, numbers) = one_group(&[last]).await;
            assert!(answers[0].is_err() && numbers == [99], "{answers:?} {numbers:?}");
        }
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
