use sentinel_providers::source::{DatabaseSource, Preflight};

use super::*;

fn add_database(shop: &Shop, name: &str, encoding: &str) {
    shop.run(&format!("CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0"));
    shop.0.execute(name, "CREATE EXTENSION pg_stat_statements");
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn queries_and_names_in_another_encoding_hide_nothing() {
    let shop = Shop::open();
    add_database(&shop, "latin", "LATIN1");
    add_database(&shop, "bytes", "SQL_ASCII");
    let connect = async |role| PgConnection::connect(&shop.0.url(role, "latin")).await.unwrap();
    let mut holder = connect("postgres").await;
    for sql in [r#"CREATE ROLE "rôle" ROLE api"#, r#"CREATE DATABASE "café""#, "BEGIN"] {
        run(&mut holder, sql).await;
    }
    run(&mut holder, "SELECT pg_advisory_xact_lock(7), 'Müller' -- é").await;
    let mut waiter = connect("api").await;
    run(&mut waiter, r#"SET ROLE "rôle""#).await;
    run(&mut waiter, r#"SELECT 1 AS "größe""#).await;
    repeat(waiter, "SELECT pg_advisory_xact_lock(7)");
    shop.shows("SELECT count(*) FROM pg_locks WHERE NOT granted", "1").await;
    tokio::time::sleep(Duration::from_millis(1100)).await;

    for (home, alias) in [("shop", "größe"), ("latin", "größe"), ("bytes", "gr\u{fffd}\u{fffd}e")] {
        let (postgres, api) = (provider(&shop.0.url("monitor", home), Settings::default()), "api".into());
        postgres.prove().await.unwrap();
        let waits = postgres.lock_waits(&api, last_hour()).await.unwrap();
        assert_eq!(waits.items[0].holder_statement, "SELECT pg_advisory_xact_lock(7), 'M\u{fffd}ller' -- \u{fffd}");
        let statements = postgres.statements(&api, last_hour()).await.unwrap();
        assert!(statements.iter().any(|it| it.text.contains(alias)), "{home}: {statements:?}");
    }
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn a_text_that_the_server_cannot_convert_is_a_gap_in_statements_alone() {
    let shop = Shop::open();
    add_database(&shop, "bytes", "SQL_ASCII");
    let (postgres, api, mut session) = (shop.provider(), "api".into(), shop.session("api", "").await);
    postgres.connections(&api, last_hour()).await.unwrap();
    shop.0.execute(
        "bytes",
        r"SET client_encoding = 'SQL_ASCII'; SET pg_stat_statements.track = 'all';
        DO $$ BEGIN EXECUTE 'SELECT 1 AS m' || chr(252) || 'ller'; END $$",
    );
    run(&mut session, "SELECT id FROM items").await;
    let reading = postgres.statements(&api, last_hour()).await.unwrap();
    assert_eq!(reasons(&reading), [GapReason::Unreadable]);
    assert!(reading.gaps[0].detail.contains("another encoding"), "{reading:?}");
    assert!(postgres.table(&api, None, &"items".into(), last_hour()).await.unwrap().is_some());
}
