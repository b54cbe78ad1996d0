//! Two streams of hints. An offer goes to one node, through a consumer group; a nudge goes to all.

use std::time::Duration;

use redis::{
    AsyncCommands, RedisResult,
    aio::MultiplexedConnection,
    streams::{
        StreamAutoClaimOptions, StreamAutoClaimReply, StreamId, StreamMaxlen, StreamReadOptions, StreamReadReply,
    },
};
use sentinel_domain::{InvestigationId, NodeId};
use tokio::time::{Instant, sleep};

use super::{RECONNECT_AFTER, Redis, open};

const OFFERS: &str = "sentinel:offers";
const NUDGES: &str = "sentinel:nudges";
const GROUP: &str = "nodes";
const FIELD: &str = "investigation";

/// Older entries are dropped. The sweep finds what they were about.
const LENGTH: StreamMaxlen = StreamMaxlen::Approx(10_000);
/// How long one read waits for an entry, in milliseconds. It must be well within the deadline for a reply.
const BLOCK: usize = 500;
/// An offer that a node took this long ago and has not answered goes to another.
const ABANDONED_AFTER: Duration = Duration::from_secs(2);
const RECLAIM_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    pub id: InvestigationId,
    entry: String,
}

impl Redis {
    /// Offers each to whichever node has room, and says whether it could.
    pub async fn offer(&self, ids: &[InvestigationId]) -> bool {
        self.add(OFFERS, ids).await
    }

    /// Tells every node that each has mail.
    pub async fn nudge(&self, ids: &[InvestigationId]) {
        self.add(NUDGES, ids).await;
    }

    async fn add(&self, stream: &str, ids: &[InvestigationId]) -> bool {
        let mut all = redis::pipe();
        for id in ids {
            all.xadd_maxlen(stream, LENGTH, "*", &[(FIELD, id.as_str())]).ignore();
        }
        ids.is_empty() || self.ask(async |mut redis| all.exec_async(&mut redis).await).await.is_some()
    }

    /// The offer is dealt with, whether or not the Investigation was there to be claimed.
    pub async fn answer(&self, offer: Offer) {
        self.ask(async |mut redis| redis.xack::<_, _, _, ()>(OFFERS, GROUP, &[offer.entry]).await).await;
    }

    pub fn offers_for(&self, node: &NodeId) -> Offers {
        Offers { reader: Reader::on(self), node: node.clone(), reclaimed_at: None }
    }

    pub fn nudges(&self) -> Nudges {
        Nudges { reader: Reader::on(self), last: None }
    }

    /// Forgets the consumers that have no offer in hand and are none of `nodes`.
    pub async fn keep_consumers(&self, nodes: &[NodeId]) {
        let forget = async |mut redis: MultiplexedConnection| {
            let consumers: redis::streams::StreamInfoConsumersReply = match redis.xinfo_consumers(OFFERS, GROUP).await {
                Ok(consumers) => consumers,
                // There is no group after a flush.
                Err(error) if error.code().is_some() => return Ok(()),
                Err(error) => return Err(error),
            };
            for gone in consumers.consumers {
                if gone.pending == 0 && nodes.iter().all(|node| node.as_str() != gone.name) {
                    let _: RedisResult<()> = redis.xgroup_delconsumer(OFFERS, GROUP, gone.name).await;
                }
            }
            Ok(())
        };
        self.ask(forget).await;
    }
}

/// A read that blocks holds up its connection, so each reader has its own.
struct Reader {
    redis: Redis,
    connection: Option<MultiplexedConnection>,
}

impl Reader {
    fn on(redis: &Redis) -> Self {
        Self { redis: redis.clone(), connection: None }
    }

    /// Gives the connection, and whether it is new. It waits for as long as there is none to be had.
    async fn take(&mut self) -> (MultiplexedConnection, bool) {
        if let Some(connection) = self.connection.take() {
            return (connection, false);
        }
        loop {
            if self.redis.is_in_contact()
                && let Ok(connection) = open(&self.redis.client).await
            {
                return (connection, true);
            }
            sleep(RECONNECT_AFTER).await;
        }
    }

    /// Keeps the connection only if it has served.
    async fn put_back<T>(&mut self, connection: MultiplexedConnection, read: RedisResult<Vec<T>>) -> Vec<T> {
        match read {
            Ok(entries) => {
                self.connection = Some(connection);
                entries
            }
            Err(error) => {
                tracing::debug!(%error, "a stream could not be read");
                sleep(RECONNECT_AFTER).await;
                Vec::new()
            }
        }
    }
}

pub struct Offers {
    reader: Reader,
    node: NodeId,
    reclaimed_at: Option<Instant>,
}

impl Offers {
    /// Up to `most` offers, new or abandoned. It may give none, after a short wait.
    pub async fn next(&mut self, most: usize) -> Vec<Offer> {
        let (mut connection, is_new) = self.reader.take().await;
        if is_new {
            // A flush or a restart takes the group away. If it is still there this fails, and otherwise the read will.
            let _: RedisResult<()> = connection.xgroup_create_mkstream(OFFERS, GROUP, "0").await;
        }
        let read = self.read(&mut connection, most).await;
        let entries = self.reader.put_back(connection, read).await;
        entries.into_iter().map(|entry| Offer { id: about(&entry), entry: entry.id }).collect()
    }

    async fn read(&mut self, connection: &mut MultiplexedConnection, most: usize) -> RedisResult<Vec<StreamId>> {
        if self.reclaimed_at.is_none_or(|at| at.elapsed() >= RECLAIM_EVERY) {
            self.reclaimed_at = Some(Instant::now());
            let (idle, options) = (ABANDONED_AFTER.as_millis() as u64, StreamAutoClaimOptions::default().count(most));
            let abandoned: StreamAutoClaimReply =
                connection.xautoclaim_options(OFFERS, GROUP, self.node.as_str(), idle, "0", options).await?;
            if !abandoned.claimed.is_empty() {
                return Ok(abandoned.claimed);
            }
        }
        let options = StreamReadOptions::default().group(GROUP, self.node.as_str()).count(most).block(BLOCK);
        Ok(entries(connection.xread_options(&[OFFERS], &[">"], &options).await?))
    }
}

pub struct Nudges {
    reader: Reader,
    last: Option<String>,
}

impl Nudges {
    /// The Investigations that have had mail since the last call. It may give none, after a short wait.
    pub async fn next(&mut self) -> Vec<InvestigationId> {
        let (mut connection, is_new) = self.reader.take().await;
        let after = self.last.take().filter(|_| !is_new).unwrap_or_else(|| "$".to_owned());
        let options = StreamReadOptions::default().count(256).block(BLOCK);
        let read = connection.xread_options(&[NUDGES], &[&after], &options).await.map(entries);
        let entries = self.reader.put_back(connection, read).await;
        self.last = Some(entries.last().map_or(after, |entry| entry.id.clone()));
        entries.iter().map(about).collect()
    }
}

fn entries(reply: Option<StreamReadReply>) -> Vec<StreamId> {
    reply.into_iter().flat_map(|reply| reply.keys).flat_map(|stream| stream.ids).collect()
}

/// An entry that is not ours names no Investigation, and so claims none.
fn about(entry: &StreamId) -> InvestigationId {
    entry.get::<String>(FIELD).unwrap_or_default().into()
}
