//! Cuts a file into its top-level JSON objects, and mends what people and loggers commonly get wrong in them.
//!
//! Objects may be one to a line, spread over lines or wrapped in an array. Comments, trailing commas, `NaN`, and raw
//! control characters or half a surrogate pair in a string are mended. Line breaks are kept, so that the parser's
//! errors still point to the right line. Everything else is left for the parser to judge.

use super::Lines;
use crate::bundle::{
    error::{Flaw, quote},
    limits::{MAX_NESTING, in_mib},
};

/// Calls `each` with every object's first line number and its text.
pub fn read(lines: &mut Lines<'_>, mut each: impl FnMut(u64, &str) -> Result<(), Flaw>) -> Result<(), Flaw> {
    let limit = lines.shape.record_bytes();
    let mut scanner = Scanner::default();
    while let Some((number, line)) = lines.next_line()? {
        let mut rest = line;
        while !rest.is_empty() {
            if scanner.depth == 0 {
                rest = scanner.between_objects(number, rest)?;
            } else {
                rest = scanner.within_object(number, rest)?;
                if scanner.depth == 0 {
                    each(scanner.first_line, &scanner.object)?;
                }
            }
        }
        if scanner.depth > 0 {
            scanner.object.push('\n');
            if scanner.object.len() > limit {
                let cause = format!("the object that starts here is not closed within the limit of {}", in_mib(limit));
                return Err(Flaw::at(scanner.first_line, cause));
            }
        }
    }
    match scanner.array_line {
        _ if scanner.depth > 0 => Err(Flaw::at(scanner.first_line, "the object that starts here is never closed")),
        Some(line) => Err(Flaw::at(line, "the array that starts here is never closed")),
        None => Ok(()),
    }
}

/// Each method takes one step along a line, and returns the rest of it.
#[derive(Default)]
struct Scanner {
    object: String,
    first_line: u64,
    depth: usize,
    /// Where the array around the objects opened, while it is open.
    array_line: Option<u64>,
}

impl Scanner {
    fn between_objects<'a>(&mut self, number: u64, rest: &'a str) -> Result<&'a str, Flaw> {
        let rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        match rest.as_bytes() {
            [] | [b'#', ..] | [b'/', b'/', ..] => return Ok(""),
            [b'[', ..] if self.array_line.is_none() => self.array_line = Some(number),
            [b']', ..] if self.array_line.is_some() => self.array_line = None,
            [b'{', ..] => {
                self.object.clear();
                self.object.push('{');
                (self.first_line, self.depth) = (number, 1);
            }
            _ => return Err(Flaw::at(number, format!("expected a JSON object, but found {}", quote(rest)))),
        }
        Ok(&rest[1..])
    }

    fn within_object<'a>(&mut self, number: u64, rest: &'a str) -> Result<&'a str, Flaw> {
        let rest = self.copy_until(rest, |byte| matches!(byte, b'"' | b'{' | b'[' | b'}' | b']' | b'/' | b'N'));
        match rest.as_bytes() {
            [] | [b'/', b'/', ..] => return Ok(""),
            [b'"', ..] => {
                let unclosed = || Flaw::at(number, "a string is not closed before the end of the line");
                return self.string(&rest[1..]).ok_or_else(unclosed);
            }
            [b'N', b'a', b'N', ..] => {
                self.object.push_str("null");
                return Ok(&rest[3..]);
            }
            [b'{' | b'[', ..] if self.depth == MAX_NESTING => {
                return Err(Flaw::at(number, format!("JSON is nested deeper than the limit of {MAX_NESTING} levels")));
            }
            [b'{' | b'[', ..] => self.depth += 1,
            [b'}' | b']', ..] => {
                self.depth -= 1;
                if let Some(comma) = self.object.trim_end().strip_suffix(',').map(str::len) {
                    self.object.remove(comma);
                }
            }
            _ => {}
        }
        self.object.push_str(&rest[..1]);
        Ok(&rest[1..])
    }

    /// Copies a string whose opening quote has been taken. `None` if the line ends first.
    fn string<'a>(&mut self, mut rest: &'a str) -> Option<&'a str> {
        self.object.push('"');
        loop {
            rest = self.copy_until(rest, |byte| matches!(byte, b'"' | b'\\' | ..b' '));
            let (mended, taken) = match rest.as_bytes() {
                [] | [b'\\'] => return None,
                [b'"', ..] => {
                    self.object.push('"');
                    return Some(&rest[1..]);
                }
                [b'\\', b'"' | b'\\', ..] => (None, 2),
                [b'\\', ..] => match (code_unit(rest), rest.get(6..).and_then(code_unit)) {
                    (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (None, 12),
                    (Some(0xd800..0xe000), _) => (Some(0xfffd), 6),
                    _ => (None, 1),
                },
                [control, ..] => (Some(u16::from(*control)), 1),
            };
            let (copied, after) = rest.split_at_checked(taken)?;
            match mended {
                Some(unit) => self.object.push_str(&format!("\\u{unit:04x}")),
                None => self.object.push_str(copied),
            }
            rest = after;
        }
    }

    /// `stops` must pick only ASCII bytes, which are whole characters.
    fn copy_until<'a>(&mut self, rest: &'a str, stops: impl Fn(u8) -> bool) -> &'a str {
        let (copied, rest) = rest.split_at(rest.bytes().position(stops).unwrap_or(rest.len()));
        self.object.push_str(copied);
        rest
    }
}

/// The value of the `\uXXXX` that starts `text`.
fn code_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}
