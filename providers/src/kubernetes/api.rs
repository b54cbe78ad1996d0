//! One request to an API server: through the gate, within a deadline and a size, with its status judged once.

use std::{error::Error, iter, sync::Arc, time::Duration};

use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::{AuthError, Body};
use sentinel_domain::{Failure, FailureKind};
use serde_json::Value;

use super::{Cluster, Connection};
use crate::{
    failures::{malformed, permanent},
    gate::{Access, Measured},
    source::{Answer, Freshness},
};

const MAX_REPLY_BYTES: usize = 32 << 20;

pub struct Call {
    pub method: Method,
    /// With its query, and already encoded.
    pub path: String,
    /// The content type, and the content.
    pub body: Option<(&'static str, Value)>,
}

pub struct Response {
    pub status: StatusCode,
    pub body: Vec<u8>,
    pub retry_after: Option<Duration>,
}

impl Cluster {
    /// `read` runs within the attempt, so that the gate's retries and breaker see what it makes of the reply.
    pub(super) async fn call<T: Clone + Send + Sync + 'static>(
        &self,
        access: Access,
        call: Call,
        read: impl Fn(Response) -> Answer<T> + Send + Sync + 'static,
    ) -> Answer<T> {
        let shared = Arc::new((self.connection.clone(), call, read));
        let attempt = move || {
            let shared = shared.clone();
            async move {
                let (connection, call, read) = &*shared;
                let response = tokio::time::timeout(connection.deadline, exchange(connection, call)).await;
                let response = response.map_err(|_| timed_out())??;
                // An expired list must be asked for again.
                let bytes = (response.status != StatusCode::GONE).then_some(response.body.len());
                read(response).map(|value| Measured { value, bytes })
            }
        };
        self.gate.call_measured(access, attempt).await
    }

    /// Every read of one path must use the same `read`, since they may share its result.
    pub(super) async fn get<T: Clone + Send + Sync + 'static>(
        &self,
        path: String,
        freshness: Freshness,
        read: impl Fn(Response) -> Answer<T> + Send + Sync + 'static,
    ) -> Answer<T> {
        let access = match freshness {
            Freshness::Shared => Access::Read { key: path.clone() },
            Freshness::Fresh => Access::FreshRead,
        };
        self.call(access, Call { method: Method::GET, path, body: None }, read).await
    }
}

async fn exchange(connection: &Connection, call: &Call) -> Answer<Response> {
    let request = Request::builder().method(&call.method).uri(&call.path);
    let request = match &call.body {
        Some((kind, body)) => request.header(header::CONTENT_TYPE, *kind).body(body.to_string().into_bytes().into()),
        None => request.body(Body::empty()),
    };
    let request = request.map_err(|error| permanent(format!("no such request: {error}")))?;
    let (head, body) = connection.client.send(request).await.map_err(|error| broken(&error))?.into_parts();
    let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(|error| broken(&*error))?;
    let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
    Ok(Response { status: head.status, body: body.to_bytes().into(), retry_after: seconds.map(Duration::from_secs) })
}

/// The request may have arrived, so none of these reads as a refusal.
fn broken(error: &(dyn Error + 'static)) -> Failure {
    let causes = || iter::successors(Some(error), |&error| error.source());
    let is_timeout = |error: &std::io::Error| error.kind() == std::io::ErrorKind::TimedOut;
    if causes().any(|cause| cause.is::<LengthLimitError>()) {
        malformed(format!("the reply is larger than {MAX_REPLY_BYTES} bytes"))
    } else if causes().any(|cause| cause.is::<AuthError>()) {
        // The library's message can quote a credential plugin's output.
        Failure::new(FailureKind::Retryable, "our token could not be renewed")
    } else if causes().any(|cause| cause.downcast_ref().is_some_and(is_timeout)) {
        timed_out()
    } else {
        let cause = causes().last().unwrap_or(error);
        Failure::new(FailureKind::Retryable, format!("the connection to the API server failed: {cause}"))
    }
}

fn timed_out() -> Failure {
    Failure::new(FailureKind::Timeout, "the API server did not answer in time")
}

impl Response {
    /// The body of a success.
    pub fn json(&self) -> Answer<Value> {
        if !self.status.is_success() {
            return Err(self.failure());
        }
        serde_json::from_slice(&self.body).map_err(|error| malformed(format!("the reply is not JSON: {error}")))
    }

    /// The `Status` object with which the API server explains a refusal. A proxy's error page has none.
    pub fn explanation(&self) -> Option<Value> {
        serde_json::from_slice(&self.body).ok().filter(|status: &Value| status["kind"] == "Status")
    }

    pub fn failure(&self) -> Failure {
        let kind = match self.status.as_u16() {
            401 | 403 => FailureKind::Authorization,
            429 => FailureKind::RateLimit,
            408 | 504 => FailureKind::Timeout,
            // A proxy's 499 says only that one side hung up.
            499..=599 => FailureKind::Retryable,
            400..=498 => FailureKind::Permanent,
            _ => FailureKind::MalformedOutput,
        };
        let stated = self.explanation().and_then(|status| Some(status["message"].as_str()?.to_owned()));
        let message = stated.unwrap_or_else(|| format!("the API server answered {}", self.status));
        Failure { retry_after: self.retry_after, ..Failure::new(kind, message) }
    }
}
