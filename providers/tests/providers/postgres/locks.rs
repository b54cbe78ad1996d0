use sentinel_domain::observation::LockWait;
use sentinel_providers::source::DatabaseSource;

use super::*;

const WAITING: &str = "SELECT count(*) FROM pg_locks WHERE NOT granted";
const READ: &str = "SELECT * FROM items";

/// A session that has run this in a transaction, more than a second ago.
async fn holder(shop: &Shop, statements: &[&str]) -> PgConnection {
    let mut session = shop.session("postgres", "export").await;
    for sql in ["BEGIN"].iter().chain(statements) {
        run(&mut session, sql).await;
    }
    tokio::time::sleep(Duration::from_millis(1100)).await;
    session
}

async fn the_wait(postgres: &Postgres) -> LockWait {
    let reading = postgres.lock_waits(&"api".into(), last_hour()).await.unwrap();
    assert!(reading.items.len() == 1 && reading.gaps.is_empty(), "{reading:?}");
    LockWait::clone(&reading.items[0])
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn the_holder_of_each_kind_of_lock_is_named_from_another_database() {
    let shop = Shop::open();
    shop.run(
        "CREATE TABLE parts (a int) PARTITION BY LIST (a); CREATE TABLE one PARTITION OF parts DEFAULT;
        INSERT INTO parts VALUES (1); GRANT ALL ON parts TO api",
    );
    let postgres = provider(&shop.0.url("monitor", "postgres"), Settings::default());
    for (held, wanted, table) in [
        ("LOCK TABLE items IN ACCESS EXCLUSIVE MODE", READ, "items"),
        ("UPDATE items SET owner = 'x'", "UPDATE items SET owner = 'y' WHERE id = 1", "items"),
        ("INSERT INTO items VALUES (0)", "INSERT INTO items VALUES (0)", "items"),
        ("LOCK TABLE one", "SELECT * FROM parts", "parts"),
        ("SELECT pg_advisory_xact_lock(7)", "SELECT pg_advisory_xact_lock(7)", "an advisory key"),
    ] {
        let mut holder = holder(&shop, &[held]).await;
        let waiters = [repeat(shop.session("api", "").await, wanted), repeat(shop.session("api", "").await, wanted)];
        shop.shows(WAITING, "2").await;
        let wait = the_wait(&postgres).await;
        assert_eq!(
            (&*wait.table, wait.waiting_sessions, &*wait.holder, &*wait.holder_statement),
            (table, 2, "export", held)
        );
        assert!(postgres.lock_waits(&"search".into(), last_hour()).await.unwrap().items.is_empty());
        let past = postgres.lock_waits(&"api".into(), yesterday()).await.unwrap();
        assert_eq!((past.items.len(), reasons(&past)), (0, vec![GapReason::Unreadable]));
        waiters.iter().for_each(|waiter| waiter.abort());
        run(&mut holder, "ROLLBACK").await;
        shop.shows("SELECT count(*) FROM pg_stat_activity WHERE usename = 'api'", "0").await;
    }
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn a_lock_is_found_and_dated_though_its_waiters_keep_timing_out() {
    let shop = Shop::open();
    shop.run("ALTER ROLE api SET statement_timeout = '1s'");
    let mut holder = holder(&shop, &[]).await;
    let before = Utc::now();
    run(&mut holder, "LOCK TABLE items").await;
    repeat(shop.session("api", "").await, READ);
    let postgres = shop.provider();
    for _ in 0..10 {
        let wait = the_wait(&postgres).await;
        assert!(wait.since >= before - TimeDelta::milliseconds(10), "the lock is younger than its transaction");
        tokio::time::sleep(Duration::from_millis(210)).await;
    }
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn behind_a_waiting_migration_the_reader_at_the_head_is_the_holder() {
    let shop = Shop::open();
    let _reader = holder(&shop, &[READ]).await;
    let before = Utc::now();
    repeat(shop.session("postgres", "migrate").await, "ALTER TABLE items ADD b int");
    shop.shows(WAITING, "1").await;
    repeat(shop.session("api", "").await, READ);
    shop.shows(WAITING, "2").await;
    let wait = the_wait(&shop.provider()).await;
    assert_eq!((&*wait.holder, &*wait.holder_statement, wait.waiting_sessions), ("export", READ, 1));
    assert!(wait.since >= before, "it blocked nobody until the migration came");
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn a_prepared_transaction_can_be_the_holder() {
    let shop = Shop::on(sentinel_services::Postgres::with_settings(&["max_prepared_transactions=1"]));
    holder(&shop, &["LOCK TABLE items", "PREPARE TRANSACTION 'left'"]).await;
    repeat(shop.session("api", "").await, READ);
    shop.shows(WAITING, "1").await;
    assert_eq!(&*the_wait(&shop.provider()).await.holder, "a prepared transaction");
}
