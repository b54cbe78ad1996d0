//! An Investigation's events as server-sent events. They are read from the store, so any node can send them.

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use actix_web::{
    FromRequest, HttpRequest, HttpResponse,
    http::{StatusCode, header},
    web::{Bytes, Path, Query},
};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use sentinel_domain::{InvestigationId, digest::to_json};
use sentinel_store::{Position, StoreError};
use serde::Deserialize;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, timeout},
};

use super::{Problem, Shared, auth::Viewer};

/// On one node.
const MOST_STREAMS: usize = 256;
/// Another node's commits are not announced here.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Lets a burst of commits be read at once.
const LEAST_PAUSE: Duration = Duration::from_millis(50);
/// How often the credential is checked again, and a comment is sent, which also shows whether the client has gone.
const BEAT_EVERY: Duration = Duration::from_secs(5);
const COMMENT: &str = ":\n\n";

pub struct Streams(Arc<Semaphore>);

impl Default for Streams {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MOST_STREAMS)))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Resumption {
    /// The id of the last event that the client has. `Last-Event-ID` goes before it.
    #[schemars(with = "Option<u64>")]
    after: Option<String>,
}

pub async fn events(
    _: Viewer,
    service: Shared,
    id: Path<InvestigationId>,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let Query(Resumption { after }) = Query::from_query(request.query_string()).map_err(Problem::malformed)?;
    let in_header =
        request.headers().get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
    let after = in_header.into_iter().chain(after).find(|id| !id.is_empty()).map(|id| id.parse());
    let after = after.transpose().map_err(|_| Problem::malformed("an event's id is a whole number"))?;
    service.runtime_of(&id).store().summary(&id).await?.ok_or(StoreError::NotFound)?;
    let place = Arc::clone(&service.streams.0).try_acquire_owned().map_err(|_| {
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "busy", format!("this node has {MOST_STREAMS} streams open"))
    })?;

    let (id, after, beat_at) = (id.into_inner(), after.unwrap_or_default(), Instant::now());
    let follower = Follower { service, request, id, after, beat_at, _place: place };
    let texts = stream::unfold(follower, async |mut follower| Some((follower.next().await?, follower)));
    // A proxy may hold the headers back until there is a body.
    let texts = stream::iter([COMMENT.to_owned()]).chain(texts);
    Ok(HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .insert_header(("x-accel-buffering", "no"))
        .streaming(texts.map(|text| Ok::<_, Infallible>(Bytes::from(text)))))
}

struct Follower {
    service: Shared,
    request: HttpRequest,
    id: InvestigationId,
    after: Position,
    beat_at: Instant,
    _place: OwnedSemaphorePermit,
}

impl Follower {
    /// `None` ends the stream, and the client comes back to whichever node can serve it.
    async fn next(&mut self) -> Option<String> {
        while !self.service.is_draining.load(Ordering::Relaxed) {
            if self.beat_at.elapsed() >= BEAT_EVERY {
                self.beat_at = Instant::now();
                return Viewer::extract(&self.request).await.ok().map(|_| COMMENT.to_owned());
            }
            sleep(LEAST_PAUSE).await;
            let runtime = self.service.runtime_of(&self.id);
            let mut commits = runtime.subscribe();
            let events = runtime.store().events_after(&self.id, self.after).await.ok()?;
            if let Some((last, _)) = events.last() {
                self.after = *last;
                // JSON has no line break, so no text within an event can begin another.
                let texts = events.iter().map(|(at, record)| format!("id: {at}\ndata: {}\n\n", to_json(record)));
                return Some(texts.collect());
            }
            let announced = async { while commits.recv().await.is_ok_and(|commit| commit.id != self.id) {} };
            let _ = timeout(LOOK_EVERY, announced).await;
        }
        None
    }
}
