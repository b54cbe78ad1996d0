//! The failures that every provider words alike.

use sentinel_domain::{
    Failure, FailureKind,
    evidence::{GapReason, Shortfall},
};

const OVERSIZED: &str = "the reply is over";

pub fn permanent(message: impl AsRef<str>) -> Failure {
    Failure::new(FailureKind::Permanent, message)
}

/// An error that a store of traces states inside a success.
pub fn reported(error: &str) -> Failure {
    Failure::new(FailureKind::Retryable, format!("it reports an error: {error}"))
}

pub fn malformed(message: impl AsRef<str>) -> Failure {
    Failure::new(FailureKind::MalformedOutput, message)
}

pub fn unreadable(cause: &str) -> Failure {
    malformed(format!("the reply cannot be read: {cause}"))
}

pub fn oversized(most_bytes: usize) -> Failure {
    malformed(format!("{OVERSIZED} {} MiB", most_bytes >> 20))
}

/// Whether it is [`oversized`], so that asking for less may help.
pub fn is_oversized(failure: &Failure) -> bool {
    failure.kind == FailureKind::MalformedOutput && failure.message.starts_with(OVERSIZED)
}

/// One part of an answer could not be had.
pub fn gap(what: &str, failure: &Failure) -> Shortfall {
    Shortfall::new(GapReason::Failed(failure.kind), format!("{what}: {}", failure.message))
}
