use std::{fs, sync::Barrier, thread};

use futures_util::{FutureExt, future::join_all};
use sea_orm::{ConnectionTrait, TransactionTrait};
use sentinel_domain::event::FORMAT_VERSION;
use sentinel_store::{Commit, Store, StoreError};
use tempfile::TempDir;

use crate::support::{Fixture, event, incident};

/// Runs on a runtime that ends when the future does.
fn briefly<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

#[tokio::test]
async fn everything_is_there_after_reopening() {
    let mut store = Fixture::new().await;
    let owned = store.own("a").await;
    let entry = store.send(&owned.id, 0).await;
    store.commit(Commit { events: vec![event(1)], ..owned.commit(1) }).await.unwrap();
    assert_eq!(store.write_note_once("key", "first").await, Ok(true));
    let history = store.history(&owned.id).await.unwrap();
    store.close().await.unwrap();

    store.store = Store::open(&store.url()).await.unwrap();
    assert_eq!(store.history(&owned.id).await, Ok(history));
    assert_eq!(store.unsettled(&owned.id).await, [entry]);
    assert!(store.claim(&owned.id).await.unwrap() > owned.epoch);
    assert_eq!(store.write_note_once("key", "second").await, Ok(false));
    assert_eq!(store.read_note("key").await, Ok(Some("first".into())));
    assert_eq!(store.read_note("other").await, Ok(None));
}

#[tokio::test]
async fn closing_finishes_queued_writes_and_leaves_one_whole_file() {
    let store = Fixture::new().await;
    store.ping().await.unwrap();
    // Polled once, so that it is queued, and then dropped.
    let _ = store.admit(incident("queued", 0)).now_or_never();
    assert_eq!(join_all([store.close(), store.close()]).await, [Ok(()), Ok(())]);
    assert_eq!(store.ping().await, Err(StoreError::Closed));
    assert_eq!(store.admit(incident("late", 0)).await, Err(StoreError::Closed));

    let copy = store.path().with_file_name("copy.db");
    fs::copy(store.path(), &copy).unwrap();
    assert_eq!(Store::open_scratch(&copy).await.unwrap().history(&"queued".into()).await.unwrap().len(), 1);
}

#[test]
fn the_store_outlives_the_runtimes_that_open_and_call_it() {
    let store = briefly(Fixture::new());
    thread::scope(|scope| {
        for name in ["a", "b", "c", "d", "e", "f"] {
            let store = &store;
            scope.spawn(move || {
                let owned = briefly(store.own(name));
                for version in 1..10 {
                    briefly(store.commit(Commit { events: vec![event(0)], ..owned.commit(version) })).unwrap();
                    assert_eq!(briefly(store.history(&owned.id)).unwrap().len() as u64, version + 1);
                }
            });
        }
    });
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
        ("postgres://app:hunter2@db.invalid/app", "is for postgres, and this build supports only SQLite"),
        ("hunter2:hunter2@db.invalid/app", "has no scheme that this build knows"),
        ("host=db.invalid password=hunter2", "has no scheme"),
        ("", "has no scheme"),
        ("sqlite://", "names no file"),
        ("sqlite::memory:", "names a database in memory, which would lose what was acknowledged"),
    ] {
        let message = Store::open(url).await.unwrap_err().to_string();
        assert_eq!(message, format!("the database URL {reason}; write it as sqlite://PATH"));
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

#[tokio::test]
async fn a_later_format_is_refused_on_reading_and_on_opening() {
    let store = Fixture::new().await;
    let id = store.own("a").await.id;
    store.send(&id, 0).await;
    let later = i64::from(FORMAT_VERSION) + 1;
    for table in ["events", "inbox", "investigations"] {
        store.sql(&format!("UPDATE {table} SET format = format + 1")).await;
    }
    store.sql("UPDATE formats SET version = version + 1").await;

    assert_eq!(store.history(&id).await, Err(StoreError::LaterFormat(later)));
    assert_eq!(store.inbox(&id).await, Err(StoreError::LaterFormat(later)));
    assert_eq!(store.summary(&id).await, Err(StoreError::LaterFormat(later)));
    assert_eq!(Store::open(&store.url()).await.unwrap_err(), StoreError::LaterFormat(later));
}

#[tokio::test]
async fn an_unknown_migration_is_refused_by_name() {
    let store = Fixture::new().await;
    store.sql("INSERT INTO seaql_migrations VALUES ('m9999_future', 0)").await;
    assert_eq!(Store::open(&store.url()).await.unwrap_err(), StoreError::LaterSchema("m9999_future".into()));
}
