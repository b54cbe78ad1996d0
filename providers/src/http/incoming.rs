//! One request on the wire, and its reply as it arrives.

use std::mem;

use reqwest::{
    Url,
    header::{HeaderMap, HeaderValue},
};
use secrecy::ExposeSecret;
use sentinel_domain::{Failure, FailureKind};

use super::{Call, Keys, Response, Transport, network::root_cause};
use crate::{failures::oversized, source::Answer};

const MOST_REPLY_BYTES: usize = 16 << 20;

/// A reply whose headers have come.
pub(crate) struct Incoming<'a> {
    transport: &'a Transport,
    keys: &'a Keys,
    reply: reqwest::Response,
    received: usize,
}

impl Transport {
    /// Follows no redirect.
    pub(crate) async fn open<'a>(&'a self, call: &Call, keys: &'a Keys) -> Answer<Incoming<'a>> {
        self.open_at(call.url(&self.base)?, call, &[], keys).await
    }

    /// The call's own headers take the place of the `usual` ones.
    pub(super) async fn open_at<'a>(
        &'a self,
        url: Url,
        call: &Call,
        usual: &[(&'static str, &'static str)],
        keys: &'a Keys,
    ) -> Answer<Incoming<'a>> {
        let mut request = self.client.request(call.method.clone(), url).headers(headers(usual, call, keys)?);
        if let Some(body) = &call.body {
            request = request.body(body.clone());
        }
        let reply = request.send().await.map_err(|error| self.unreachable(error))?;
        Ok(Incoming { transport: self, keys, reply, received: 0 })
    }

    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let kind = if error.is_timeout() { FailureKind::Timeout } else { FailureKind::Retryable };
        Failure::new(kind, format!("no answer from {}: {}", self.base.host(), root_cause(&error.without_url())))
    }
}

impl Incoming<'_> {
    pub fn status(&self) -> u16 {
        self.reply.status().as_u16()
    }

    pub fn is_success(&self) -> bool {
        self.reply.status().is_success()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.reply.headers().get(name)?.to_str().ok()
    }

    pub fn is_event_stream(&self) -> bool {
        self.header("content-type").is_some_and(|it| it.starts_with("text/event-stream"))
    }

    /// `None` at the end. It fails once the whole reply is known to be over `most_bytes`.
    pub async fn chunk(&mut self, most_bytes: usize) -> Answer<Option<Vec<u8>>> {
        if self.reply.content_length().is_some_and(|length| length > most_bytes as u64) {
            return Err(oversized(most_bytes));
        }
        let chunk = self.reply.chunk().await.map_err(|error| self.transport.unreachable(error))?;
        self.received += chunk.as_ref().map_or(0, |it| it.len());
        if self.received > most_bytes { Err(oversized(most_bytes)) } else { Ok(chunk.map(Vec::from)) }
    }

    /// Takes our own keys out of a part of the reply.
    pub fn scrub(&self, text: String) -> String {
        self.keys.scrub(text)
    }

    pub async fn whole(mut self) -> Answer<Response> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk(MOST_REPLY_BYTES).await? {
            bytes.extend(chunk);
        }
        let body = String::from_utf8(bytes).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into());
        Ok(Response { status: self.status(), headers: mem::take(self.reply.headers_mut()), body: self.scrub(body) })
    }
}

fn headers(usual: &[(&'static str, &'static str)], call: &Call, keys: &Keys) -> Answer<HeaderMap> {
    let value = |name: &str, text: &str, kind| {
        let unfit = |_| Failure::new(kind, format!("the value for its {name} header has a line break or the like"));
        HeaderValue::from_str(text).map_err(unfit)
    };
    let mut headers = HeaderMap::new();
    let own = call.headers.iter().map(|(name, text)| (*name, text.as_str()));
    for (name, text) in usual.iter().copied().chain(own) {
        headers.insert(name, value(name, text, FailureKind::Permanent)?);
    }
    for key in &keys.0 {
        let text = format!("{}{}", key.prefix, key.secret.expose_secret());
        let mut secret = value(key.header, &text, FailureKind::Authorization)?;
        secret.set_sensitive(true);
        headers.insert(key.header, secret);
    }
    Ok(headers)
}
