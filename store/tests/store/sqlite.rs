//! What is particular to a file.

use std::{fs, sync::Barrier, thread};

use futures_util::{FutureExt, future::join_all};
use sea_orm::{ConnectionTrait, TransactionTrait};
use sentinel_store::{Store, StoreError};
use tempfile::TempDir;

use crate::{
    firings::episode,
    support::{Fixture, briefly, incident},
};

#[tokio::test]
async fn alerts_leave_the_second_half_of_the_bulk_lane_to_evidence() {
    let store = Fixture::new().await;
    let owned = store.own("owned").await;
    let outsider = store.connect().await;
    outsider.execute_unprepared("BEGIN IMMEDIATE").await.unwrap();
    // The writer takes at most 33 out of the queue before it waits for the lock.
    let mut waiting: Vec<_> =
        (0..800).map(|_| Box::pin(tokio::task::unconstrained(store.commit(owned.commit(1))))).collect();
    waiting.iter_mut().for_each(|write| assert!(write.as_mut().now_or_never().is_none()));
    assert_eq!(store.follow_episodes(vec![episode("a")], 10).await, Err(StoreError::Overloaded));

    outsider.close().await.unwrap();
    join_all(waiting).await;
    assert!(store.follow_episodes(vec![episode("a")], 10).await.unwrap().watches[0].created);
}

#[tokio::test]
async fn closing_finishes_queued_writes_and_leaves_one_whole_file() {
    let store = Fixture::new().await;
    store.ping().await.unwrap();
    // Polled once, so that it is queued, and then dropped.
    let _ = store.write_note_once("queued", "value").now_or_never();
    join_all([store.close(), store.close()]).await;
    assert_eq!(store.ping().await, Err(StoreError::Closed));
    assert_eq!(store.admit(incident("late", 0)).await, Err(StoreError::Closed));

    let copy = store.path().with_file_name("copy.db");
    fs::copy(store.path(), &copy).unwrap();
    assert_eq!(Store::open_scratch(&copy).await.unwrap().read_note("queued").await, Ok(Some("value".into())));
}

#[test]
fn openers_that_race_to_create_the_file_all_succeed() {
    for _ in 0..10 {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("new/store.db");
        let start = Barrier::new(4);
        let open_and_write = || {
            start.wait();
            briefly(async { Store::open_scratch(&path).await?.write_note_once("key", "mine").await }).unwrap()
        };
        let firsts = thread::scope(|scope| [(); 4].map(|()| scope.spawn(open_and_write)).map(|t| t.join().unwrap()));
        assert_eq!(firsts.into_iter().filter(|first| *first).count(), 1);
    }
}

#[tokio::test]
async fn a_locked_database_still_reads_and_refuses_writes_as_busy() {
    let store = Fixture::new().await;
    let owned = store.own("a").await;
    let locker = store.connect().await.begin().await.unwrap();
    locker.execute_unprepared("DELETE FROM tokens").await.unwrap();

    assert_eq!(store.history(&owned.id).await.unwrap().len(), 1);
    assert_eq!(store.admit(incident("b", 0)).await, Err(StoreError::Busy));
    locker.rollback().await.unwrap();
    assert!(store.admit(incident("b", 0)).await.unwrap().created);
}

#[cfg(unix)]
#[tokio::test]
async fn any_path_is_taken_as_typed_and_made_private() {
    use std::os::unix::fs::PermissionsExt;

    let folder = TempDir::new().unwrap();
    let file = folder.path().join("new folder/100%41 ünï?a=b#c:@'.db").display().to_string();
    let store = Store::open(&format!("sqlite://{file}")).await.unwrap();
    store.write_note_once("key", "value").await.unwrap();
    for suffix in ["", "-wal", "-shm"] {
        assert_eq!(fs::metadata(format!("{file}{suffix}")).unwrap().permissions().mode() & 0o777, 0o600, "{suffix}");
    }

    let to_root = "../".repeat(std::env::current_dir().unwrap().components().count());
    for url in [format!(" SQLite://{file}\r\n"), format!("sqlite:{file}?mode=rwc"), format!("sqlite://{to_root}{file}")]
    {
        assert_eq!(Store::open(&url).await.unwrap().read_note("key").await, Ok(Some("value".into())), "{url}");
    }
}

#[tokio::test]
async fn an_unusable_url_is_explained_without_its_password() {
    for (url, reason) in [
        ("mysql://app:hunter2@db.invalid/app", "is for mysql"),
        ("hunter2:hunter2@db.invalid/app", "has no scheme that this build knows"),
        ("host=db.invalid password=hunter2", "has no scheme"),
        ("", "has no scheme"),
        ("sqlite://", "names no file"),
        ("sqlite::memory:", "names a database in memory, which would lose what was acknowledged"),
    ] {
        let message = Store::open(url).await.unwrap_err().to_string();
        assert_eq!(
            message,
            format!("the database URL {reason}; write it as sqlite://PATH or postgres://USER@HOST/DATABASE")
        );
    }
}

#[tokio::test]
async fn a_path_that_cannot_be_a_store_is_named_and_left_alone() {
    let folder = TempDir::new().unwrap();
    let notes = folder.path().join("notes.txt");
    fs::write(&notes, "not a database\n".repeat(100)).unwrap();
    for (path, reason) in
        [(folder.path(), "it is a folder"), (&notes, "file is not a database"), (&notes.join("store.db"), "directory")]
    {
        let message = Store::open_scratch(path).await.unwrap_err().to_string();
        assert!(message.contains(&path.display().to_string()) && message.contains(reason), "{message}");
    }
    assert_eq!(fs::read_to_string(&notes).unwrap(), "not a database\n".repeat(100));
}
