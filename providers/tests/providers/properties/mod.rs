//! What holds of our parsers for any input: valid input in every form reads the same, and damaged input does no harm.

mod alerts;
mod bundle_damage;
mod bundle_forms;
mod chat;
mod signatures;
mod times;
mod webhooks;

use chrono::Datelike;
use proptest::prelude::*;
use sentinel_domain::{Time, trigger::Alert};

use crate::generated::SECRET;

/// A microsecond of the years 2000 to 2099.
fn time() -> impl Strategy<Value = Time> {
    (946_684_800_000_000..4_102_444_800_000_000i64).prop_map(|micros| Time::from_timestamp_micros(micros).unwrap())
}

/// Whether the store can hold it, with room for arithmetic.
fn is_in_range(time: Time) -> bool {
    (1970..2200).contains(&time.year())
}

fn is_sound(Alert { title, at, service, namespace, .. }: &Alert) -> bool {
    let texts = [Some(title.as_str()), service.as_deref(), namespace.as_deref()];
    !texts.contains(&Some("")) && !title.contains(SECRET) && is_in_range(*at)
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

/// JSON as Slack and GitHub put it in a form.
fn form(payload: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair("payload", payload).finish()
}
