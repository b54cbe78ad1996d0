//! The shop's database, and the releases that query it.

use std::time::Duration;

use sentinel_services::{Postgres, process::eventually};
use sqlx::{PgPool, postgres::PgPoolOptions};

use crate::{EXPORT, ORDERS};

pub const DATABASE: &str = "shop";
/// SENTINEL's role, which can read no order.
pub const MONITOR: &str = "sentinel";
pub const CUSTOMERS: i32 = 200_000;

/// What `story/code.json` tells of each is what it does here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Release {
    First,
    Reworded,
    ByEmail,
}

impl Release {
    pub fn tag(self) -> &'static str {
        match self {
            Self::First => "v1.0.0",
            Self::Reworded => "v1.0.1",
            Self::ByEmail => "v1.1.0",
        }
    }

    /// Any other image behaves as the first.
    pub(super) fn of_image(image: &str) -> Self {
        [Self::Reworded, Self::ByEmail].into_iter().find(|it| image.ends_with(it.tag())).unwrap_or(Self::First)
    }

    pub(super) fn statement(self) -> &'static str {
        match self {
            Self::First | Self::Reworded => "SELECT id, total FROM orders WHERE user_id = $1",
            Self::ByEmail => "SELECT id, total FROM orders WHERE email = $1",
        }
    }

    pub(super) async fn count_orders(self, pool: &PgPool, customer: i32) -> sqlx::Result<usize> {
        let query = sqlx::query(self.statement());
        let query = match self {
            Self::First | Self::Reworded => query.bind(customer),
            Self::ByEmail => query.bind(format!("customer{customer}@example.com")),
        };
        Ok(query.fetch_all(pool).await?.len())
    }
}

/// A million orders, with an index on `user_id` and none on `email`.
pub fn stock(postgres: &Postgres) {
    postgres.execute("postgres", &format!("CREATE DATABASE {DATABASE}"));
    let schema = format!(
        "CREATE EXTENSION pg_stat_statements;
         CREATE TABLE orders (id bigint, user_id int NOT NULL, email text NOT NULL, total int NOT NULL);
         INSERT INTO orders SELECT n, n % {CUSTOMERS}, 'customer' || n % {CUSTOMERS} || '@example.com', n % 9000
           FROM generate_series(1, 1000000) n;
         ALTER TABLE orders ADD PRIMARY KEY (id);
         CREATE INDEX ON orders (user_id);
         CREATE ROLE {ORDERS} LOGIN;
         GRANT SELECT ON orders TO {ORDERS};
         ALTER ROLE {ORDERS} SET statement_timeout = '1s';
         ALTER ROLE {ORDERS} SET max_parallel_workers_per_gather = 0;
         CREATE ROLE {MONITOR} LOGIN IN ROLE pg_monitor;"
    );
    postgres.execute(DATABASE, &schema);
    postgres.execute(DATABASE, "VACUUM ANALYZE orders");
}

pub(super) fn pool(url: &str) -> PgPool {
    let options = PgPoolOptions::new().max_connections(10).acquire_timeout(Duration::from_secs(1));
    options.connect_lazy(&format!("{url}?application_name={ORDERS}")).unwrap()
}

/// Another client locks the table, and keeps the lock until the database stops.
pub fn lock_orders(postgres: &Postgres) {
    let url = format!("{}?application_name={EXPORT}", postgres.url("postgres", DATABASE));
    std::thread::spawn(move || {
        let export = "BEGIN; LOCK TABLE orders IN ACCESS EXCLUSIVE MODE; SELECT pg_sleep(86400)";
        actix_web::rt::System::new()
            .block_on(async { sqlx::raw_sql(export).execute(&PgPool::connect(&url).await?).await })
    });
    let held = "SELECT count(*) FROM pg_locks WHERE granted AND mode = 'AccessExclusiveLock' AND relation IS NOT NULL";
    eventually("the lock", || (postgres.execute(DATABASE, held) != "0").then_some(()));
}
