//! What the nodes of a cluster have in common.

use sentinel_services::{Postgres, Redis};
use serde_json::Value;

use crate::support::*;

pub const GOLDEN: &[&str] = &["--scenario", "golden_path"];

pub struct Backing {
    pub postgres: Postgres,
    pub redis: Redis,
}

impl Backing {
    pub fn start() -> Self {
        Self { postgres: Postgres::with_settings(&[]), redis: Redis::start() }
    }

    pub fn node(&self, arguments: &[&str], more: &[(&str, &str)]) -> Server {
        let (postgres, redis) = (self.postgres.url("postgres", "postgres"), self.redis.url());
        Server::start(arguments, &[&[("DATABASE_URL", &*postgres), ("REDIS_URL", &redis)], more].concat())
    }

    /// The rows, with `|` between their fields.
    pub fn query(&self, sql: &str) -> String {
        self.postgres.execute("postgres", sql)
    }
}

pub fn tree(node: &Server) -> Value {
    node.get("/supervision").body
}
