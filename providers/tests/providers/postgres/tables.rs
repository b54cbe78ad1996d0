use sentinel_domain::{Name, observation::Table};
use sentinel_providers::source::{Answer, DatabaseSource};

use super::*;

async fn table(postgres: &Postgres, service: &str, schema: Option<&str>, name: &str) -> Answer<Option<Table>> {
    postgres.table(&service.into(), schema.map(Name::new).as_ref(), &name.into(), last_hour()).await
}

/// Each index's columns, with `?` after a partial one.
fn keys(table: Answer<Option<Table>>) -> String {
    let keys = table.unwrap().unwrap().indexes.into_iter().map(|index| {
        let columns: Vec<&str> = index.columns.iter().map(Name::as_str).collect();
        format!("{}{}", columns.join(","), if index.is_partial { "?" } else { "" })
    });
    let mut keys: Vec<_> = keys.collect();
    keys.sort();
    keys.join(" ")
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn every_kind_of_index_is_listed_while_every_table_is_locked() {
    let shop = Shop::open();
    shop.run(
        r#"CREATE TABLE "order" (a int, b int, c text, d int, e int, f int, "G" int, h int);
        CREATE INDEX ON "order" (b, a) INCLUDE (d); CREATE INDEX ON "order" (lower(c), a);
        CREATE INDEX ON "order" (d) WHERE a > 0; CREATE INDEX ON "order" USING brin (e, f); CREATE INDEX ON "order" ("G");
        CREATE INDEX broken ON "order" (h); UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'broken'::regclass;
        CREATE TABLE parts (a int, b int, c int) PARTITION BY LIST (a);
        CREATE TABLE one PARTITION OF parts FOR VALUES IN (1); CREATE TABLE two PARTITION OF parts FOR VALUES IN (2);
        CREATE INDEX ON parts (a); CREATE INDEX ON one (b); CREATE INDEX ON one (c); CREATE INDEX ON two (c);
        INSERT INTO parts VALUES (1, 1, 1), (2, 2, 2), (2, 3, 3); ANALYZE one, two;
        CREATE TABLE "Mixed" (a int PRIMARY KEY); CREATE TABLE "x'; DROP TABLE items; --" (b int PRIMARY KEY);
        CREATE VIEW seen AS SELECT * FROM items"#,
    );
    let (postgres, _session, mut holder) =
        (shop.provider(), shop.session("api", "").await, shop.session("postgres", "").await);
    run(&mut holder, r#"BEGIN; LOCK TABLE items, "order", parts, "Mixed" IN ACCESS EXCLUSIVE MODE"#).await;
    postgres.statements(&"api".into(), last_hour()).await.unwrap();

    for (name, expected) in [
        ("order", "(expression),a G b,a d? e f"),
        ("parts", "a b? c"),
        ("ITEMS", "id"),
        ("Mixed", "a"),
        ("x'; DROP TABLE items; --", "b"),
    ] {
        assert_eq!(keys(table(&postgres, "api", None, name).await), expected, "{name}");
    }
    assert_eq!(table(&postgres, "api", None, "parts").await.unwrap().unwrap().rows, 3);
    for name in ["mixed", "item%", "items' OR '1'='1", "\"", "\\", &"é".repeat(200)] {
        assert_eq!(table(&postgres, "api", None, name).await, Ok(None), "{name}");
        assert_eq!(table(&postgres, "api", Some(name), "items").await, Ok(None), "{name}");
    }
    assert!(table(&postgres, "api", None, "seen").await.unwrap_err().message.contains("is a view"));
    assert!(postgres.table(&"api".into(), None, &"items".into(), yesterday()).await.is_err());
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn a_table_is_looked_up_in_the_services_own_database_and_schema() {
    let shop = Shop::open();
    shop.run("CREATE DATABASE billing");
    shop.0.execute("billing", "CREATE TABLE items (cost int PRIMARY KEY)");
    shop.run(
        "CREATE SCHEMA old; CREATE TABLE old.items (day int PRIMARY KEY); INSERT INTO old.items VALUES (1); ANALYZE;
        CREATE ROLE archive LOGIN; ALTER ROLE archive SET search_path = old, public;
        CREATE SCHEMA other; CREATE TABLE old.notes (a int PRIMARY KEY); CREATE TABLE other.notes (a int)",
    );
    let (postgres, _api, _archive) =
        (shop.provider(), shop.session("api", "").await, shop.session("archive", "").await);
    for (service, schema, expected) in
        [("api", None, "id"), ("api", Some("old"), "day"), ("archive", None, "day"), ("billing", None, "cost")]
    {
        assert_eq!(keys(table(&postgres, service, schema, "items").await), expected, "{service}");
    }
    let unclear = table(&postgres, "api", None, "notes").await.unwrap_err();
    assert!(unclear.message.contains("different indexes in shop.old, shop.other"), "{unclear}");
    assert_eq!(table(&postgres, "search", None, "items").await, Ok(None));
}
