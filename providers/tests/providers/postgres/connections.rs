use sentinel_analysis::database::connections;
use sentinel_domain::tool::inputs::CheckDbLocks;
use sentinel_providers::source::DatabaseSource;

use super::*;

async fn shortage(postgres: &Postgres) -> Option<String> {
    let input = CheckDbLocks { service: "api".into(), window: last_hour() };
    let reading = postgres.connections(&input.service, input.window).await.unwrap();
    connections(&reading, &input).connections.map(|it| it.to_string())
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn a_full_server_says_who_filled_it_or_at_least_that_it_is_full() {
    let settings = ["max_connections=13", "shared_preload_libraries=pg_stat_statements"];
    let shop = Shop::on(sentinel_services::Postgres::with_settings(&settings));
    shop.run("CREATE ROLE job LOGIN");
    let (postgres, mut sessions) = (shop.provider(), vec![shop.session("api", "").await]);
    // The server's end of the last `psql` may outlive it, and holds a connection until it has gone.
    let lingering = "SELECT 1 FROM pg_stat_activity WHERE usename = 'postgres' AND datname IS NOT NULL";
    while sessions[0].fetch_optional(lingering).await.unwrap().is_some() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    assert_eq!(shortage(&postgres).await, None);
    for _ in 0..8 {
        sessions.push(shop.session("job", "reports").await);
    }
    let expected = "postgres has 10 of 10 connections in use: \
        reports holds 8 (8 idle), role api holds 1 (1 idle) and sentinel holds 1 (0 idle)";
    assert_eq!(shortage(&postgres).await.unwrap(), expected);

    let late =
        provider(&shop.0.url("monitor", "shop"), Settings { services: vec!["api".into()], ..Settings::default() });
    assert_eq!(shortage(&late).await.unwrap(), "postgres refuses new connections, having none to spare");
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn a_limit_on_the_services_role_counts_and_one_on_ours_does_not() {
    let shop = Shop::open();
    shop.run("ALTER ROLE api CONNECTION LIMIT 2");
    let _sessions = [shop.session("api", "api").await, shop.session("api", "api").await];
    let expected = "role api on postgres has 2 of 2 connections in use: api holds 2 (2 idle)";
    assert_eq!(shortage(&shop.provider()).await.unwrap(), expected);

    shop.run("ALTER ROLE monitor CONNECTION LIMIT 0");
    assert!(shop.provider().connections(&"shop".into(), last_hour()).await.is_err());
}

#[tokio::test]
async fn a_bundle_replays_its_connections_totals_and_partial_indexes() {
    use crate::support::{at, one, stamp, window};
    let file = serde_json::json!({
        "statements": [{"service": "api", "text": "SELECT 1", "samples": [],
            "earlier": {"until": stamp(-60), "calls": 9, "mean_ms": 500}}],
        "tables": [{"name": "items", "rows": 1, "indexes": [{"name": "some", "columns": ["a"], "is_partial": true}]}],
        "connections": [{"service": "web", "limited": "other"}, {"service": "api", "limited": "main",
            "count": {"used": 9, "limit": 9, "holders": [{"name": "job", "sessions": 8, "idle": 7}]}}],
    });
    let database = one("database.json", file.to_string()).replay().sources.database.unwrap();
    let input = CheckDbLocks { service: "api".into(), window: window(-600, 0) };
    let (api, window) = (&input.service, input.window);
    let found = connections(&database.connections(api, window).await.unwrap(), &input).connections;
    assert_eq!(found.unwrap().to_string(), "main has 9 of 9 connections in use: job holds 8 (7 idle)");
    let earlier = database.statements(api, window).await.unwrap().items[0].earlier.unwrap();
    assert_eq!((earlier.from, earlier.until, earlier.calls, earlier.mean_seconds), (None, at(-60), 9, 0.5));
    assert!(database.table(api, None, &"items".into(), window).await.unwrap().unwrap().indexes[0].is_partial);
}
