//! The only kind of free text that can be stored, shown or sent on.

pub mod export;
mod known;
mod secrets;
mod sql;

use std::{borrow::Cow, fmt, ops::Deref};

pub use known::conceal;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most characters in one piece of stored text.
pub const MAX_TEXT_CHARS: usize = 2000;

/// How far past the limit the input is searched, so that a secret lying across the cut is still recognised.
const LOOK_AHEAD_CHARS: usize = 4000;

/// Text that is still changing after this many passes is masked whole.
const MAX_PASSES: usize = 8;

/// What stands in the place of a secret.
pub const MASK: &str = "[redacted]";

/// Free text on one line, bounded in length, with credentials, personal data and SQL literals masked.
///
/// Every way of making one redacts, deserializing included, and redacting twice changes nothing.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub struct Redacted(String);

impl Redacted {
    pub fn new(text: impl AsRef<str>) -> Self {
        Self::at_most(MAX_TEXT_CHARS, text)
    }

    /// Redacts, then shortens to `limit` characters.
    pub fn at_most(limit: usize, text: impl AsRef<str>) -> Self {
        let limit = limit.clamp(1, MAX_TEXT_CHARS);
        let mut text = one_line(text.as_ref(), limit + LOOK_AHEAD_CHARS);
        // A cut or a mask can leave something that looks like a secret, so repeat until nothing changes.
        for _ in 0..MAX_PASSES {
            let masked = known::mask(&text);
            let masked = secrets::mask(&masked);
            let masked = sql::mask(&masked);
            let next = shorten(&masked, limit);
            if next == text {
                return Self(text);
            }
            text = next.into_owned();
        }
        Self(shorten(MASK, limit).into_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Builds [`Redacted`] text as `format!` builds a `String`.
#[macro_export]
macro_rules! text {
    ($($argument:tt)*) => { $crate::Redacted::new(format!($($argument)*)) };
}

/// Control characters, and the invisible ones that reorder text, could disguise a line on a terminal or a card.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn one_line(text: &str, limit: usize) -> String {
    let text = text.trim_matches(|c: char| c.is_whitespace() || (is_unprintable(c) && c != '\x1b'));
    let mut text = Cow::Borrowed(text);
    if let Some(cut) = boundary(&text, limit) {
        // Half a secret would not be recognised, so a word that the cut splits is dropped, unless it is very long.
        let word = text[..cut].rfind([' ', '"', ',']).filter(|start| cut - start < LOOK_AHEAD_CHARS / 4);
        text = format!("{}…", &text[..word.map_or(cut, |start| start + 1)]).into();
    }
    // Loggers put colour codes between a name and its value, which would hide the pair from the rules.
    if text.contains('\x1b') {
        text = export::without_colour(&text).into_owned().into();
    }
    if text.contains(is_unprintable) {
        return text.replace(is_unprintable, " ").trim().to_owned();
    }
    text.trim().to_owned()
}

/// Where the text goes on after `chars` characters, if it does.
fn boundary(text: &str, chars: usize) -> Option<usize> {
    if text.len() <= chars { None } else { text.char_indices().nth(chars).map(|(at, _)| at) }
}

fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    let Some(cut) = boundary(text, limit).and_then(|_| boundary(text, limit - 1)) else { return text.into() };
    let split_mask = text.match_indices(MASK).map(|(at, _)| at).find(|at| *at < cut && cut < at + MASK.len());
    format!("{}…", &text[..split_mask.unwrap_or(cut)]).into()
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the redaction patterns are valid")
}

impl From<String> for Redacted {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for Redacted {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}
