//! Redis, which hands out work and holds the limits that nodes share. Nothing that is kept there is needed: every call
//! may come back empty, and the caller then does without.

mod limits;
mod streams;

use std::{sync::Arc, time::Duration};

use redis::{AsyncConnectionConfig, Client, RedisError, RedisResult, aio::MultiplexedConnection};
pub use streams::{Nudges, Offer, Offers};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};

const CONNECT_DEADLINE: Duration = Duration::from_secs(2);
const REPLY_DEADLINE: Duration = Duration::from_secs(2);
const RECONNECT_AFTER: Duration = Duration::from_millis(200);
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// It never quotes the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error(
    "it is not a URL like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS; percent-encode / ? # @ in a password"
)]
pub struct BadUrl;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contact {
    NeverMade,
    Made,
    Lost,
}

/// A handle on one server. It reconnects by itself, on the runtime that made it, until the last clone is dropped.
#[derive(Clone)]
pub struct Redis {
    client: Client,
    line: watch::Sender<Line>,
    _keeper: Arc<JoinSet<()>>,
}

struct Line {
    contact: Contact,
    connection: Option<MultiplexedConnection>,
    /// Counts connections, so that the late failure of an old one does not take down its successor.
    number: u64,
}

impl Redis {
    /// Returns after the first try, whatever came of it.
    pub async fn connect(url: &str) -> Result<Self, BadUrl> {
        let client = Client::open(url.trim()).map_err(|_| BadUrl)?;
        let (line, mut changes) = watch::channel(Line { contact: Contact::NeverMade, connection: None, number: 0 });
        let mut keeper = JoinSet::new();
        keeper.spawn(keep_connected(client.clone(), line.clone()));
        let _ = changes.changed().await;
        Ok(Self { client, line, _keeper: Arc::new(keeper) })
    }

    pub fn contact(&self) -> Contact {
        self.line.borrow().contact
    }

    pub fn is_in_contact(&self) -> bool {
        self.line.borrow().connection.is_some()
    }

    /// `None` at once while there is no contact. Any failure counts as its loss.
    async fn ask<T, F: Future<Output = RedisResult<T>>>(
        &self,
        question: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Option<T> {
        let (connection, number) = {
            let line = self.line.borrow();
            (line.connection.clone()?, line.number)
        };
        question(connection).await.inspect_err(|error| lose(&self.line, number, error)).ok()
    }
}

async fn keep_connected(client: Client, line: watch::Sender<Line>) {
    let mut changes = line.subscribe();
    for number in 1.. {
        let mut connection = match open(&client).await {
            Ok(connection) => connection,
            Err(error) => {
                if number == 1 {
                    tracing::warn!(%error, "Redis cannot be reached, and is tried until it can");
                    line.send_modify(|_| {});
                }
                sleep(RECONNECT_AFTER).await;
                continue;
            }
        };
        line.send_replace(Line { contact: Contact::Made, connection: Some(connection.clone()), number });
        tracing::info!("connected to Redis");
        while timeout(CHECK_EVERY, changes.wait_for(|line| line.connection.is_none())).await.map(drop).is_err() {
            if let Err(error) = check(&mut connection).await {
                lose(&line, number, &error);
            }
        }
        sleep(RECONNECT_AFTER).await;
    }
}

async fn open(client: &Client) -> RedisResult<MultiplexedConnection> {
    let deadlines = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(CONNECT_DEADLINE))
        .set_response_timeout(Some(REPLY_DEADLINE));
    let mut connection = client.get_multiplexed_async_connection_with_config(&deadlines).await?;
    check(&mut connection).await?;
    Ok(connection)
}

/// A replica, or a server that is out of memory, answers a ping but can hold no limit.
async fn check(connection: &mut MultiplexedConnection) -> RedisResult<()> {
    let script = "return redis.call('SET', KEYS[1], 1, 'PX', 10000)";
    redis::cmd("EVAL").arg(script).arg(1).arg("sentinel:check").query_async(connection).await
}

fn lose(line: &watch::Sender<Line>, number: u64, error: &RedisError) {
    line.send_if_modified(|line| {
        let is_news = line.number == number && line.connection.take().is_some();
        if is_news {
            tracing::warn!(%error, "Redis is lost; this node sweeps for work and keeps to its part of each limit");
            line.contact = Contact::Lost;
        }
        is_news
    });
}
