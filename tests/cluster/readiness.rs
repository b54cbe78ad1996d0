//! What a node needs in order to be ready, and how it reaches it.

use std::fs;

use sentinel_services::Postgres;
use sentinel_stand_ins::tls;
use serde_json::{Value, json};

use crate::{backing::*, support::*};

fn ready_when(node: &Server, status: u16, wanted: impl Fn(&Value) -> bool) {
    let look = || Some(node.send("GET", "/ready", &[], "")).filter(|it| it.status == status && wanted(&it.body));
    eventually("/ready to change", look);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn production_needs_postgres_always_and_redis_once() {
    let mut backing = Backing::start();
    backing.postgres.stop();
    backing.redis.stop();
    let node = backing.node(GOLDEN, &[("SENTINEL_ENV", "production")]);
    let (no_store, no_redis) = ("the store cannot be written", "Redis has never been reached; the log says why");
    ready_when(&node, 503, |it| it["problems"] == json!([no_store, no_redis]));
    assert_eq!((node.get("/health").status, node.deliver(&webhook("triggered", "Q1")).status), (200, 503));
    assert!(node.log().contains("Redis cannot be reached") && node.log().contains("PostgreSQL cannot be reached"));

    backing.postgres.start_again();
    ready_when(&node, 503, |it| it["problems"] == json!([no_redis]));
    backing.redis.start_again();
    ready_when(&node, 200, |it| *it == json!({"status": "ready", "problems": []}));

    backing.redis.stop();
    ready_when(&node, 200, |it| it["degraded"] == json!(["Redis is lost"]));
    node.status_when(&node.incident("triggered", "Q1"), "waiting_for_approval");
    assert!(node.get("/metrics").text.contains("\nsentinel_redis_up 0\n"));
    backing.redis.start_again();
    ready_when(&node, 200, |it| it["degraded"].is_null());

    backing.postgres.stop();
    ready_when(&node, 503, |it| it["problems"] == json!([no_store]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_store_is_reached_over_tls_with_a_password_that_is_never_shown() {
    let (own, other) = (tls::Issued::new(), tls::Issued::new());
    let rules = "hostssl all app 127.0.0.1/32 scram-sha-256\nhost all postgres 127.0.0.1/32 trust\n";
    let files = [("server.crt", &*own.certificate), ("server.key", &own.key), ("pg_hba.conf", rules)];
    let server = Postgres::with_files(&["ssl=on", "password_encryption=scram-sha-256"], &files);
    server.execute("postgres", "CREATE ROLE app LOGIN PASSWORD 'hunter2/hunter2'");
    server.execute("postgres", "CREATE DATABASE app OWNER app");

    let authority = ConfigFile::of("");
    for (password, mode, trusted, expected) in [
        ("hunter2%2Fhunter2", "verify-full", &own, "up to date"),
        ("hunter2%2Fhunter2", "verify-full", &other, "invalid peer certificate"),
        ("hunter2%2Fhunter2", "require", &other, "invalid peer certificate"),
        ("hunter2%2Fhunter2", "disable", &own, "no pg_hba.conf entry"),
        ("hunter2", "verify-full", &own, "password authentication failed"),
        ("hunter2/hunter2", "verify-full", &own, "percent-encode"),
    ] {
        fs::write(authority.path(), &trusted.authority).unwrap();
        let url =
            server.url(&format!("app:{password}"), &format!("app?sslmode={mode}&sslrootcert={}", authority.path()));
        let ran = finish(sentinel().env("DATABASE_URL", url).arg("migrate"));
        let said = ran.stdout + &ran.stderr;
        assert!(said.contains(expected) && !said.contains("hunter2"), "{mode}: {said}");
        assert_eq!(ran.code == 0, expected == "up to date");
    }
}
