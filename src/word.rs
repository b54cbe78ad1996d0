//! A plain enum's name, as the API spells it.

use sentinel_domain::digest::to_json;
use serde::Serialize;

pub fn word(variant: &impl Serialize) -> String {
    to_json(variant).as_str().unwrap_or_default().to_owned()
}
