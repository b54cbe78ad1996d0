//! JSON files: flat records, which are read like a table's rows, and nested documents, which are read by serde.

use std::{borrow::Cow, fmt};

use sentinel_domain::Time;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error as _, MapAccess, Visitor},
};
use serde_json::value::RawValue;

pub use super::json_objects::read as objects;
use super::{Cell, Field, Lines};
use crate::bundle::error::{Cause, Flaw, quote};

/// Calls `each` with every object's values, in the order of `fields`.
pub fn records<const N: usize>(
    lines: &mut Lines<'_>,
    fields: [Field; N],
    mut each: impl FnMut([Cell<'_>; N]) -> Result<(), Cause>,
) -> Result<(), Flaw> {
    objects(lines, |line, text| each(record(line, text, fields)?.0).map_err(|cause| Flaw::at(line, cause)))
}

/// One object's values in the order of `fields`, and the slice of `text` that each came from.
pub fn record<const N: usize>(line: u64, text: &str, fields: [Field; N]) -> Result<([Cell<'_>; N], [&str; N]), Flaw> {
    let Entries(entries) = parse(line, text)?;
    let mut cells = fields.map(|field| Cell { field: field.name, text: None, nested: false });
    let mut places = [text; N];
    for ((cell, place), field) in cells.iter_mut().zip(&mut places).zip(fields) {
        let found = field.find(entries.iter().map(|(key, _)| key.as_str())).map_err(|cause| Flaw::at(line, cause))?;
        if let Some((_, raw)) = found.and_then(|at| entries.get(at)) {
            *place = raw.get();
            *cell = to_cell(field.name, raw).map_err(|cause| Flaw::at(line_of(line, text, place), cause))?;
        }
    }
    Ok((cells, places))
}

/// Reads a file that holds exactly one object.
pub fn single<T>(lines: &mut Lines<'_>, read: impl Fn(u64, &str) -> Result<T, Flaw>) -> Result<T, Flaw> {
    let mut found = None;
    objects(lines, |line, text| {
        if found.is_some() {
            return Err(Flaw::at(line, "a second JSON object starts here, but the file must hold only one"));
        }
        found = Some(read(line, text)?);
        Ok(())
    })?;
    found.ok_or_else(|| Flaw::at(1, "the file is empty, but must hold a JSON object"))
}

pub fn document<T: DeserializeOwned>(lines: &mut Lines<'_>) -> Result<T, Flaw> {
    single(lines, |line, text| parse(line, text))
}

/// Parses text that starts on the file's line `line`.
pub fn parse<'a, T: Deserialize<'a>>(line: u64, text: &'a str) -> Result<T, Flaw> {
    serde_json::from_str(text).map_err(|error| Flaw::at(line + lines_above(text, &error), cause(&error)))
}

/// serde places a bad last value at the bracket that follows it, which is often on the next line.
fn lines_above(text: &str, error: &serde_json::Error) -> u64 {
    let above = error.line().saturating_sub(1);
    let at_bracket = text.lines().nth(above).is_some_and(|line| line.trim_start().starts_with(['}', ']']));
    above.saturating_sub(usize::from(error.is_data() && at_bracket)) as u64
}

/// The file's line on which `part` starts, where `part` is a slice of `text` and `text` starts on line `line`.
pub fn line_of(line: u64, text: &str, part: &str) -> u64 {
    let offset = part.as_ptr().addr().saturating_sub(text.as_ptr().addr());
    line + text.bytes().take(offset).filter(|byte| *byte == b'\n').count() as u64
}

fn cause(error: &serde_json::Error) -> Cause {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    // serde quotes the whole of a string that it did not expect.
    match message.strip_prefix("invalid type: string \"").and_then(|rest| rest.rsplit_once("\", expected ")) {
        Some((found, expected)) => format!("found the text {}, but expected {expected}", quote(found)),
        None if error.is_data() => message.to_owned(),
        None => format!("not valid JSON: {message}"),
    }
}

/// A number keeps its digits, so that a version written as 1.10 is not read as 1.1.
fn to_cell<'a>(field: &'static str, raw: &'a RawValue) -> Result<Cell<'a>, Cause> {
    let raw = raw.get();
    let text = match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(plain) if !plain.contains('\\') => Some(Cow::Borrowed(plain)),
        Some(_) => Some(Cow::Owned(serde_json::from_str(raw).map_err(|error| cause(&error))?)),
        None => (raw != "null").then_some(Cow::Borrowed(raw)),
    };
    Ok(Cell { field, text, nested: raw.starts_with(['{', '[']) })
}

/// The items of a JSON array. A single value is a list of one.
pub fn items<'a>(cell: &'a Cell<'a>) -> Result<Vec<Cell<'a>>, Cause> {
    if !cell.nested {
        return Ok(cell.given().cloned().into_iter().collect());
    }
    let items: Vec<&RawValue> = serde_json::from_str(cell.trimmed()).map_err(|_| cell.refuse("is not a list"))?;
    items.into_iter().map(|item| to_cell(cell.field, item)).collect()
}

/// An object's entries. A map would hide a key that is given twice.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// Reads one value of a document as it would be read in a record. `what` names it in a message.
pub fn scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    what: &'static str,
    read: impl FnOnce(&Cell<'de>) -> Result<T, Cause>,
) -> Result<T, D::Error> {
    to_cell(what, <&RawValue>::deserialize(deserializer)?).and_then(|cell| read(&cell)).map_err(D::Error::custom)
}

/// As [`scalar`], for a value that may not be null or empty.
fn required<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    what: &'static str,
    read: impl FnOnce(&Cell<'de>) -> Result<T, Cause>,
) -> Result<T, D::Error> {
    scalar(deserializer, what, |cell| match cell.trimmed() {
        "" => Err(format!("found nothing, but expected a {what}")),
        _ => read(cell),
    })
}

/// A name in a document.
pub struct Named<T>(pub T);

impl<'de, T: for<'t> From<&'t str>> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        required(deserializer, "name", Cell::name).map(Self)
    }
}

/// A time in a document.
#[derive(Clone, Copy)]
pub struct When(pub Time);

impl<'de> Deserialize<'de> for When {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        required(deserializer, "time", Cell::time).map(Self)
    }
}

/// A number that is not negative, which may be written as text.
#[derive(Clone, Copy)]
pub struct Amount(pub f64);

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        required(deserializer, "number", |cell| {
            let amount = cell.words()?.parse().ok().filter(|amount| (0.0..f64::INFINITY).contains(amount));
            amount.map(Self).ok_or_else(|| cell.refuse("is not a number of zero or more"))
        })
    }
}

/// A whole number, which may be written as text or with `.0`.
#[derive(Clone, Copy)]
pub struct Count<T = u64>(pub T);

impl<'de, T: TryFrom<u64>> Deserialize<'de> for Count<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        required(deserializer, "number", |cell| {
            let count = whole_number(cell.words()?).ok_or_else(|| cell.refuse("is not a whole number of zero or more"));
            T::try_from(count?).map(Self).map_err(|_| cell.refuse("is too large"))
        })
    }
}

pub fn whole_number(text: &str) -> Option<u64> {
    const EXACT_IN_A_FLOAT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..EXACT_IN_A_FLOAT).contains(number);
    text.parse().ok().filter(is_whole).map(|number| number as u64)
}
