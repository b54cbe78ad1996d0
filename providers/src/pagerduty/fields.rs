//! How PagerDuty's objects are identified and named. A field that is of no use is `None`.

use sentinel_domain::{Name, name::is_exact};
use serde_json::Value;

use crate::fields::words;

pub(super) fn id(value: &Value) -> Option<Name> {
    let text = words(value).map(str::to_owned).or_else(|| value.as_u64().map(|number| number.to_string()))?;
    is_exact(&text).then(|| text.into())
}

/// What an object, or a reference to one, is called.
pub(super) fn label(object: &Value) -> Option<&str> {
    words(&object["name"]).or_else(|| words(&object["summary"]))
}
