//! What the property tests of every crate share: the seed, odd text, and JSON that is respelt or damaged.
#![allow(dead_code, reason = "each suite uses a part of it")]

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::Value;

/// It stands in [`odd_text`] as a password, so nothing that is kept may hold it.
pub const SECRET: &str = "opensesame";

/// The same cases on every run. `PROPTEST_RNG_SEED` chooses others, and `PROPTEST_CASES` how many.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..ProptestConfig::default() }
}

/// Text of what escapes, ends, hides or overflows something in one format or another.
pub fn odd_text() -> impl Strategy<Value = String> {
    let pieces = concat!(
        "a¦api¦0¦-1¦é¦İ¦ß¦日本¦🙂¦e\u{301}¦٣¦ ¦\u{a0}¦\u{200b}¦\u{feff}¦\u{202e}¦\u{2028}¦",
        "\0¦\t¦\n¦\r¦\x1b[31m¦\"¦'¦\\¦\\u¦,¦;¦:¦/¦|¦-¦.¦{¦}¦[¦]¦<¦>¦&¦%¦+¦#¦@¦$¦null¦NaN¦1e999¦",
        " password=opensesame ",
    );
    let piece = select(Vec::from_iter(pieces.split('¦')));
    prop_oneof![
        8 => prop::collection::vec(piece.clone(), 0..6).prop_map(|pieces| pieces.concat()),
        1 => (piece, 200..300usize).prop_map(|(piece, times)| piece.repeat(times)),
    ]
}

/// Times at the edge of what can be held, and past it.
pub fn odd_time() -> impl Strategy<Value = &'static str> {
    select(vec![
        "0001-01-01T00:00:00Z",
        "1969-12-31T23:59:59Z",
        "1970-01-01T00:00:00+14:00",
        "2016-12-31T23:59:60Z",
        "2026-02-30T00:00:00Z",
        "2199-12-31T23:59:59.9999999Z",
        "9999-12-31T23:59:59-23:59",
        "+262142-12-31T23:59:59Z",
        "4102444799.9999999",
        "1.7e9",
    ])
}

fn odd_json() -> impl Strategy<Value = String> {
    let values = concat!(
        "null true false [] {} [null] 0 -0 -1 0.5 1e-320 1e308 1e999 4294967296 1773496930000000 ",
        "9223372036854775807 -9223372036854775808 18446744073709551615 18446744073709551616",
    );
    prop_oneof![
        2 => select(Vec::from_iter(values.split(' '))).prop_map(str::to_owned),
        2 => odd_text().prop_map(|text| quoted(&text)),
        1 => select(vec!["", " ", "\u{200b}"]).prop_map(quoted),
        1 => odd_time().prop_map(quoted),
    ]
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// One of the ways of writing the same JSON.
#[derive(Debug, Clone)]
pub struct Spelling {
    turn: usize,
    is_reversed: bool,
    gap: &'static str,
    is_ascii: bool,
}

pub fn spelling() -> impl Strategy<Value = Spelling> {
    (0..9usize, any::<bool>(), select(vec!["", " ", "\t", "\n", "\r\n  "]), any::<bool>())
        .prop_map(|(turn, is_reversed, gap, is_ascii)| Spelling { turn, is_reversed, gap, is_ascii })
}

impl Spelling {
    pub fn of(&self, value: &Value) -> String {
        let gap = self.gap;
        let inside = |parts: Vec<String>| format!("{gap}{}{gap}", parts.join(&format!(",{gap}")));
        match value {
            Value::Array(items) => format!("[{}]", inside(items.iter().map(|item| self.of(item)).collect())),
            Value::Object(fields) => {
                let entries = fields.iter().map(|(key, value)| format!("{}:{gap}{}", quoted(key), self.of(value)));
                format!("{{{}}}", inside(self.reordered(entries.collect())))
            }
            Value::String(text) if self.is_ascii => {
                format!("\"{}\"", String::from_iter(text.encode_utf16().map(|unit| format!("\\u{unit:04X}"))))
            }
            scalar => scalar.to_string(),
        }
    }

    pub fn reordered<T>(&self, mut items: Vec<T>) -> Vec<T> {
        let turn = self.turn % items.len().max(1);
        items.rotate_left(turn);
        if self.is_reversed {
            items.reverse();
        }
        items
    }
}

#[derive(Debug, Clone)]
enum Harm {
    Dropped,
    Replaced(String),
    /// A second item, or a second value for the same key.
    Followed(String),
    Doubled,
    InAList,
    InAString,
}

/// Harm to a few values of a document, wherever they are in it. What comes of it still has JSON's syntax.
#[derive(Debug, Clone)]
pub struct Damage(Vec<(Index, Harm)>);

pub fn damage() -> impl Strategy<Value = Damage> {
    let harm = prop_oneof![
        3 => odd_json().prop_map(Harm::Replaced),
        1 => odd_json().prop_map(Harm::Followed),
        2 => select(vec![Harm::Dropped, Harm::Doubled, Harm::InAList, Harm::InAString]),
    ];
    prop::collection::vec((any::<Index>(), harm), 1..4).prop_map(Damage)
}

impl Damage {
    pub fn to(&self, document: &Value) -> String {
        self.write(document, 0, size(document)).pop().unwrap_or_default()
    }

    /// What stands in the place of `value`, which is number `place` of the document's `places`.
    fn write(&self, value: &Value, place: usize, places: usize) -> Vec<String> {
        let mut next = place + 1;
        let mut part = |value: &Value| {
            let place = next;
            next += size(value);
            self.write(value, place, places)
        };
        let text = match value {
            Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().flat_map(part)).join(",")),
            Value::Object(fields) => {
                let entries = fields.iter().flat_map(|(key, value)| {
                    part(value).into_iter().map(move |text| format!("{}:{text}", quoted(key)))
                });
                format!("{{{}}}", Vec::from_iter(entries).join(",\n"))
            }
            scalar => scalar.to_string(),
        };
        match self.0.iter().find(|(at, _)| at.index(places) == place).map(|(_, harm)| harm) {
            None => vec![text],
            Some(Harm::Dropped) => vec![],
            Some(Harm::Replaced(other)) => vec![other.clone()],
            Some(Harm::Followed(other)) => vec![text, other.clone()],
            Some(Harm::Doubled) => vec![text.clone(), text],
            Some(Harm::InAList) => vec![format!("[{text}]")],
            Some(Harm::InAString) => vec![quoted(&text)],
        }
    }
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum::<usize>(),
        Value::Object(fields) => fields.values().map(size).sum(),
        _ => 0,
    }
}

/// Each way in which a program logs a password of several words, with `VALUE` for it.
pub const CREDENTIALS: [&str; 7] = [
    r#"password="VALUE""#,
    r#"db_password: "VALUE""#,
    r#"{"client_secret":"VALUE"}"#,
    r#"body="{\"token\":\"VALUE\"}""#,
    "{'api_key': 'VALUE'}",
    "<password>VALUE</password>",
    "ALTER ROLE app WITH PASSWORD 'VALUE'",
];

/// Each of its words has a `Z`, which nothing around it does.
pub fn passphrase() -> impl Strategy<Value = String> {
    "[a-z0-9]{0,3}Z[a-z0-9é!#]{0,4}( [a-z0-9]{0,3}Z[a-z0-9é!#]{0,4}){0,3}"
}
