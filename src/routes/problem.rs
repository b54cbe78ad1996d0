//! A refusal or a failure, as a reply: `{"error": "in words", "reason": "for_scripts"}`.

use actix_web::{
    HttpResponse, ResponseError,
    http::{StatusCode, header},
};
use schemars::JsonSchema;
use sentinel_actors::RuntimeError;
use sentinel_domain::{Redacted, approval::Refusal, digest::to_json};
use sentinel_store::StoreError;
use serde::Serialize;

#[derive(Debug, Serialize, thiserror::Error, JsonSchema)]
#[error("{error}")]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    error: Redacted,
    reason: String,
}

impl Problem {
    pub fn new(status: StatusCode, reason: &str, error: impl ToString) -> Self {
        Self { status, error: Redacted::at_most(400, error.to_string()), reason: reason.to_owned() }
    }

    pub fn malformed(error: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "malformed", error)
    }

    pub fn bad_signature(error: impl ToString) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "bad_signature", error)
    }

    pub fn failed(error: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "failed", error)
    }

    /// Senders of alerts try again only after a 5xx, so whatever may pass is a 503 to them.
    pub fn for_a_sender(self) -> Self {
        let may_pass = self.status.is_server_error()
            || matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
        Self { status: if may_pass { StatusCode::SERVICE_UNAVAILABLE } else { self.status }, ..self }
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        match self.status {
            StatusCode::UNAUTHORIZED => response.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                response.insert_header((header::RETRY_AFTER, "5"))
            }
            _ => &mut response,
        };
        response.json(self)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        let (status, reason) = match &error {
            StoreError::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            StoreError::BadCursor => (StatusCode::BAD_REQUEST, "malformed"),
            StoreError::KeyTaken(_) => (StatusCode::CONFLICT, "wrong_state"),
            StoreError::InboxFull => (StatusCode::TOO_MANY_REQUESTS, "inbox_full"),
            StoreError::TooManyChanges => (StatusCode::TOO_MANY_REQUESTS, "too_many_changes"),
            StoreError::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
            error if error.is_unavailable() => (StatusCode::SERVICE_UNAVAILABLE, "store_unavailable"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "store_failed"),
        };
        // A storm's refusals are counted in the metrics, and would flood the log.
        if status.is_server_error() && error != StoreError::Overloaded {
            tracing::error!(%error, "a request failed on the store");
        }
        Self::new(status, reason, error)
    }
}

impl From<RuntimeError> for Problem {
    fn from(error: RuntimeError) -> Self {
        match error {
            RuntimeError::Store(error) => error.into(),
            RuntimeError::Undecided => Self::new(StatusCode::SERVICE_UNAVAILABLE, "undecided", error),
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Malformed { .. } => StatusCode::BAD_REQUEST,
            Refusal::NoApproverCredential
            | Refusal::AnotherApprover
            | Refusal::NotOnCall
            | Refusal::NotAnOwner
            | Refusal::NeedsPerson => StatusCode::FORBIDDEN,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, to_json(&refusal)["reason"].as_str().unwrap_or_default(), refusal)
    }
}
