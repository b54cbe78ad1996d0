//! One row of the table of routes: a handler, and what it takes and gives.

use actix_web::{FromRequest, Handler, Responder, Route, http::Method, web};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

pub struct Operation {
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
    pub summary: &'static str,
    pub route: Route,
    pub query: Option<Shape>,
    pub body: Option<Content>,
    pub replies: Vec<(u16, Option<Content>)>,
}

/// What a caller must show. It is the handler that checks, by its extractor or by the signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Anyone,
    /// Its sender's signature, or a state that this service gave out.
    Signed,
    /// A bearer token, or the dashboard's cookie.
    Reader,
    /// A bearer token.
    Token,
}

/// Schemas are made only when the document is asked for.
pub type Shape = fn(&mut SchemaGenerator) -> Schema;

pub struct Content {
    pub media_type: &'static str,
    pub shape: Shape,
}

impl Content {
    fn of<T: JsonSchema>(media_type: &'static str) -> Option<Self> {
        Some(Self { media_type, shape: SchemaGenerator::subschema_for::<T> })
    }
}

pub fn get<F, A>(path: &'static str, access: Access, handler: F, summary: &'static str) -> Operation
where
    F: Handler<A, Output: Responder + 'static>,
    A: FromRequest + 'static,
{
    Operation::new(Method::GET, path, access, web::get().to(handler), summary)
}

pub fn post<F, A>(path: &'static str, access: Access, handler: F, summary: &'static str) -> Operation
where
    F: Handler<A, Output: Responder + 'static>,
    A: FromRequest + 'static,
{
    Operation::new(Method::POST, path, access, web::post().to(handler), summary)
}

impl Operation {
    fn new(method: Method, path: &'static str, access: Access, route: Route, summary: &'static str) -> Self {
        Self { method, path, access, summary, route, query: None, body: None, replies: Vec::new() }
    }

    /// Each field of `T` is a parameter of the query.
    pub fn asks<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        Self { body: Content::of::<T>("application/json"), ..self }
    }

    /// A body whose fields its sender defines.
    pub fn takes_a_vendors(self, media_type: &'static str) -> Self {
        Self { body: Content::of::<serde_json::Map<String, serde_json::Value>>(media_type), ..self }
    }

    pub fn gives<T: JsonSchema>(self, status: u16) -> Self {
        self.replying(status, Content::of::<T>("application/json"))
    }

    pub fn gives_text(self, status: u16, media_type: &'static str) -> Self {
        self.replying(status, Content::of::<String>(media_type))
    }

    pub fn gives_nothing(self, status: u16) -> Self {
        self.replying(status, None)
    }

    fn replying(mut self, status: u16, content: Option<Content>) -> Self {
        self.replies.push((status, content));
        self
    }
}
