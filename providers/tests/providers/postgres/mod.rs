//! The PostgreSQL provider. Tests that are ignored read a real server, as a role that is only in `pg_monitor`.

mod connections;
mod encodings;
mod locks;
mod security;
mod setup;
mod statements;
mod tables;

use std::{sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use sentinel_domain::{Window, evidence::GapReason, observation::Reading};
use sentinel_providers::{
    gate::Ungated,
    postgres::{Postgres, Settings},
};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

/// A server with the database `shop`, in which the role `api` may use the table `items`.
struct Shop(sentinel_services::Postgres);

impl Shop {
    fn open() -> Self {
        Self::on(sentinel_services::Postgres::start())
    }

    fn on(server: sentinel_services::Postgres) -> Self {
        server.execute("postgres", "CREATE DATABASE shop");
        let schema = "CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE ROLE api LOGIN;
            CREATE EXTENSION pg_stat_statements;
            CREATE TABLE items (id int PRIMARY KEY, owner text) WITH (autovacuum_enabled = off);
            INSERT INTO items SELECT n, n FROM generate_series(1, 100) n; GRANT ALL ON items TO api";
        server.execute("shop", schema);
        Self(server)
    }

    fn run(&self, sql: &str) -> String {
        self.0.execute("shop", sql)
    }

    fn provider(&self) -> Postgres {
        provider(&self.0.url("monitor", "shop"), Settings::default())
    }

    async fn session(&self, role: &str, application: &str) -> PgConnection {
        PgConnection::connect(&format!("{}?application_name={application}", self.0.url(role, "shop"))).await.unwrap()
    }

    /// Waits until a query gives this.
    async fn shows(&self, sql: &str, expected: &str) {
        for _ in 0..600 {
            if self.run(sql) == expected {
                return;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("{sql} never gave {expected}");
    }
}

fn provider(url: &str, settings: Settings) -> Postgres {
    Postgres::connect(vec![(settings, url.into())], Arc::default(), &|_| Arc::new(Ungated)).unwrap()
}

async fn run(session: &mut PgConnection, sql: &str) {
    session.execute(AssertSqlSafe(sql.to_owned())).await.unwrap();
}

/// Runs a statement again and again, whether or not it fails, until the task is aborted.
fn repeat(mut session: PgConnection, sql: &'static str) -> tokio::task::JoinHandle<()> {
    tokio::spawn(async move {
        loop {
            let _ = session.execute(sql).await;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
}

fn last_hour() -> Window {
    Window::new(Utc::now() - TimeDelta::hours(1), Utc::now())
}

fn yesterday() -> Window {
    Window::new(Utc::now() - TimeDelta::hours(25), Utc::now() - TimeDelta::hours(24))
}

fn reasons<T>(reading: &Reading<T>) -> Vec<GapReason> {
    reading.gaps.iter().map(|gap| gap.reason).collect()
}
