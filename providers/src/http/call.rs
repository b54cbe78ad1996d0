//! One request, before it has a host or a credential.

use reqwest::{Method, Url};
use serde_json::Value;

use super::BaseUrl;
use crate::{
    failures::malformed,
    source::{Answer, Freshness},
};

/// It is a read that may be shared, whatever its method, until it is said to be otherwise.
#[derive(Clone)]
pub struct Call {
    pub(super) method: Method,
    target: Target,
    query: Vec<(String, String)>,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: Option<String>,
    pub(super) kind: Kind,
}

#[derive(Clone)]
enum Target {
    Path(Vec<String>),
    Link(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Read(Freshness),
    Write,
}

impl Call {
    /// Each part of `path` stays one segment, so outside text may go there.
    pub fn get(path: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::to(Target::Path(path.into_iter().map(|part| part.as_ref().to_owned()).collect()))
    }

    pub fn post(path: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { method: Method::POST, ..Self::get(path) }
    }

    /// Gets a link that the API gave, such as that to a next page. One that leads elsewhere is a malformed reply.
    pub fn follow(link: impl Into<String>) -> Self {
        Self::to(Target::Link(link.into()))
    }

    fn to(target: Target) -> Self {
        let kind = Kind::Read(Freshness::Shared);
        Self { method: Method::GET, target, query: Vec::new(), headers: Vec::new(), body: None, kind }
    }

    /// As [`Self::follow`], and as fresh as this read.
    pub fn next_page(&self, link: impl Into<String>) -> Self {
        Self { kind: self.kind, ..Self::follow(link) }
    }

    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.query.push((name.to_owned(), value.to_string()));
        self
    }

    /// It takes the place of the dialect's header of that name.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Names the tenant in this header, if there is one.
    pub fn tenant(self, header: &'static str, tenant: Option<&str>) -> Self {
        match tenant {
            Some(tenant) => self.header(header, tenant),
            None => self,
        }
    }

    pub fn json(self, body: &Value) -> Self {
        Self { body: Some(body.to_string()), ..self }.header("content-type", "application/json; charset=utf-8")
    }

    pub fn form<'a>(self, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self { body: Some(body), ..self }.header("content-type", "application/x-www-form-urlencoded")
    }

    pub fn freshness(self, freshness: Freshness) -> Self {
        Self { kind: Kind::Read(freshness), ..self }
    }

    pub fn fresh(self) -> Self {
        self.freshness(Freshness::Fresh)
    }

    /// It is attempted once. After a transient failure it may or may not have happened.
    pub fn write(self) -> Self {
        Self { kind: Kind::Write, ..self }
    }

    pub(super) fn url(&self, base: &BaseUrl) -> Answer<Url> {
        let elsewhere = || malformed(format!("it gave a link that leaves {base}"));
        let mut url = match &self.target {
            Target::Path(segments) => base.join(segments)?,
            Target::Link(link) => base.own(link).ok_or_else(elsewhere)?,
        };
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        Ok(url)
    }
}
