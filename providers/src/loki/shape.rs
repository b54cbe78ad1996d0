//! What the repeats of one message have in common, as a pattern that a query can leave out.

use std::{cmp::Reverse, collections::BTreeMap};

use regex::Regex;

use super::{
    api::Entry,
    line::{self, ERRORS, MESSAGES},
};
use crate::labels::{literally, quoted};

/// A word with a digit, and what hangs on it, as in an id, a time or an address.
const VALUE: &str = r"\w*\d[\w.:-]*";
/// A pattern stops once it is this long.
const MOST_BYTES: usize = 240;
/// A pattern with fewer letters would match other messages too.
const FEWEST_LETTERS: usize = 8;
/// A message floods a page if it has one line in this many.
const FLOOD: usize = 20;

pub struct Shape {
    pattern: String,
    matcher: Regex,
}

impl Shape {
    /// The messages that fill the page, the commonest first.
    pub fn flooding(entries: &[Entry]) -> impl Iterator<Item = Self> {
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        entries.iter().filter_map(|entry| pattern(&entry.text)).for_each(|it| *counts.entry(it).or_default() += 1);
        let mut floods: Vec<_> = counts.into_iter().filter(|(_, lines)| lines * FLOOD >= entries.len()).collect();
        floods.sort_by_key(|(_, lines)| Reverse(*lines));
        floods.into_iter().filter_map(|(pattern, _)| {
            // In RE2 these classes are ASCII's.
            let matcher = Regex::new(&pattern.replace(VALUE, &format!("(?-u:{VALUE})"))).ok()?;
            Some(Self { pattern, matcher })
        })
    }

    /// Whether [`Self::exclusion`] leaves the line out.
    pub fn matches(&self, entry: &Entry) -> bool {
        self.matcher.is_match(&entry.text)
    }

    /// The LogQL line filter.
    pub fn exclusion(&self) -> String {
        format!(" !~ {}", quoted(&self.pattern))
    }
}

/// Of a structured line only the message and the error count, since its other fields vary freely.
fn pattern(text: &str) -> Option<String> {
    let fields = line::fields(text).unwrap_or_default();
    let written = |keys: &[&str]| {
        let value = line::first(&fields, keys)?;
        let in_quotes = serde_json::to_string(value).ok()?;
        Some([in_quotes, format!("={value}")].into_iter().find_map(|it| Some((text.find(&it)?, it))))
    };
    let parts: Option<Vec<_>> = [written(&MESSAGES), written(&ERRORS)].into_iter().flatten().collect();
    let mut pattern = Pattern::default();
    match parts.filter(|parts| !parts.is_empty()) {
        Some(mut parts) => {
            parts.sort();
            for (index, (_, part)) in parts.iter().enumerate() {
                pattern.push(if index > 0 { ".*" } else { "" });
                pattern.add(part);
            }
        }
        None => {
            pattern.push("^");
            pattern.add(text);
            pattern.push("$");
        }
    }
    (pattern.letters >= FEWEST_LETTERS).then_some(pattern.text)
}

#[derive(Default)]
struct Pattern {
    text: String,
    letters: usize,
    is_full: bool,
}

impl Pattern {
    fn push(&mut self, piece: &str) {
        self.is_full |= self.text.len() + piece.len() > MOST_BYTES;
        if !self.is_full {
            self.text.push_str(piece);
        }
    }

    fn add(&mut self, mut text: &str) {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        while let Some(first) = text.chars().next().filter(|_| !self.is_full) {
            let run = |is_in: &dyn Fn(char) -> bool| text.split_at(text.find(|c| !is_in(c)).unwrap_or(text.len()));
            let (word, rest) = if is_word(first) { run(&is_word) } else { text.split_at(first.len_utf8()) };
            if word.contains(|c: char| c.is_ascii_digit()) {
                text = run(&|c| is_word(c) || ".:-".contains(c)).1;
                self.push(VALUE);
            } else {
                text = rest;
                self.push(&literally(word));
                self.letters += if self.is_full { 0 } else { word.chars().filter(|c| c.is_alphabetic()).count() };
            }
        }
    }
}
