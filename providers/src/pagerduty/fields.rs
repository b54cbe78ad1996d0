//! PagerDuty's fields, whose types drift and which may be null anywhere. One that is of no use is `None`.

use sentinel_domain::{Name, Time};
use serde_json::Value;

use crate::timestamp;

pub(super) fn words(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

/// An id that a [`Name`] would have to alter is refused, because two different ids could become one.
pub(super) fn id(value: &Value) -> Option<Name> {
    let text = words(value).map(str::to_owned).or_else(|| value.as_u64().map(|number| number.to_string()))?;
    Some(Name::new(&text)).filter(|name| name.as_str() == text)
}

pub(super) fn time(value: &Value) -> Option<Time> {
    timestamp::parse(value.as_str()?).ok()
}

/// What an object, or a reference to one, is called.
pub(super) fn label(object: &Value) -> Option<&str> {
    words(&object["name"]).or_else(|| words(&object["summary"]))
}
