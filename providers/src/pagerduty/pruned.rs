//! Reads the few keys of a document that are wanted. Building all the rest would be most of a delivery's cost.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Objects keep only `keys`, at any depth. An array becomes null.
pub(super) fn parse(json: &str, keys: &'static [&'static str]) -> serde_json::Result<Value> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let value = Keeping(keys).deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

#[derive(Clone, Copy)]
struct Keeping(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Keeping {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Keeping {
    type Value = Value;

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Value::Null)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(key) = entries.next_key_seed(Among(self.0))? {
            match key {
                Some(key) => drop(kept.insert(key.to_owned(), entries.next_value_seed(self)?)),
                None => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        Ok(kept.into())
    }
}

/// A key, if it is one of these.
struct Among(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Among {
    type Value = Option<&'static str>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        reader.deserialize_str(self)
    }
}

impl Visitor<'_> for Among {
    type Value = Option<&'static str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.0.iter().copied().find(|wanted| *wanted == key))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_wanted_keys_are_kept_and_the_rest_must_still_be_json() {
        let json = r#"{"a": {"\u0062": "x\n", "c": {"a": 1}, "a": 1, "a": -2.5}, "b": [{"a": true}]}"#;
        assert_eq!(parse(json, &["a", "b"]).unwrap(), json!({"a": {"a": -2.5, "b": "x\n"}, "b": null}));
        for broken in [r#"{"c": [1,]}"#, r#"{"a": 1} x"#, &r#"{"a":"#.repeat(100_000)] {
            assert!(parse(broken, &["a"]).is_err());
        }
    }
}
