//! Fields of JSON whose types drift and which may be null anywhere. One that is of no use is `None`.

use sentinel_domain::{Name, Time};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::timestamp;

/// Text with something to see in it, without its padding.
pub fn words(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !Name::new(text).is_empty())
}

/// Those of a list. Anything else has none, such as the null that some APIs give for an empty one.
pub fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The year 1, which stands for no time, is refused like any other that is out of range.
pub fn time(value: &Value) -> Option<Time> {
    timestamp::parse(value.as_str()?).ok()
}

/// Reads null as nothing. Without `default` beside it the field must still be there.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(value: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(value)?.unwrap_or_default())
}
