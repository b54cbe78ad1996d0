//! The only kind of free text that can be stored, shown or sent on.

use std::{borrow::Cow, fmt, ops::Deref, sync::LazyLock};

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most characters in one piece of stored text.
pub const MAX_TEXT_CHARS: usize = 2000;

/// How far past the limit the input is searched, so that a secret lying across the cut is still recognised.
const LOOK_AHEAD_CHARS: usize = 4000;

const MASK: &str = "[redacted]";

/// Free text on one line, bounded in length, with credentials and personal data masked.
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
        for _ in 0..8 {
            let next = shorten(&mask(&text), limit);
            if next == text {
                break;
            }
            text = next;
        }
        Self(text)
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
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

fn one_line(text: &str, limit: usize) -> String {
    let spaced: String = text.chars().take(limit).map(|c| if is_unprintable(c) { ' ' } else { c }).collect();
    spaced.trim().to_owned()
}

fn shorten(text: &str, limit: usize) -> String {
    let mut ends = text.char_indices().map(|(at, _)| at).skip(limit - 1);
    let (Some(cut), Some(_)) = (ends.next(), ends.next()) else { return text.to_owned() };
    let split_mask = text.match_indices(MASK).map(|(at, _)| at).find(|at| *at < cut && cut < at + MASK.len());
    format!("{}…", &text[..split_mask.unwrap_or(cut)])
}

/// Each alternative has one group, which is the part to mask.
const SECRETS: &[&str] = &[
    r"(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$))",
    r"://([^ /:@]*:[^ /]*)@",
    r#"(?i-u:authorization)\\?["']? *[=:] *\\?["']?(?:[A-Za-z]{3,10} +(?:token=)?)?([^ "',;…]+)"#,
    r"(?-u:\b)(?i-u:bearer) +([A-Za-z0-9._~+/=-]{12,})",
    concat!(
        r"(?i-u:passw(?:or)?d|pwd|passphrase|secret|token|credentials?|cookie|signature|",
        r#"(?:api|app|access|account|private|secret|signing|routing)[_-]?key)\\?["']? *"#,
        r#"(?:[=:] *\\?"([^"…]+)|[=:] *'([^'…]+)|= *([^ "',;&…]+)|: *([^ "',;&…]*[0-9_!@#$%^*+/=-][^ "',;&…]*))"#,
    ),
    r#"(?i-u:passw(?:or)?d|passphrase)["']? *: *([^ "',;&…]+)"#,
    r"(?-u:\b)((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{30,})",
    r"(?-u:\b)((?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|sk-|[sr]k_live_|sentinel_)[A-Za-z0-9_-]{20,})",
    r"(?-u:\b)(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
    r"hooks\.slack\.com/services/([A-Za-z0-9/]+)",
    r"([A-Za-z0-9._%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,})(?-u:\b)",
];

fn mask(text: &str) -> String {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| pattern(&SECRETS.join("|")));
    static CARD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u:\b)[2-6](?:[ -]?[0-9]){12,18}(?-u:\b)"));

    let masked = SECRET.replace_all(text, |found: &Captures<'_>| {
        let whole = found.get_match();
        let secret = found.iter().skip(1).flatten().next().unwrap_or(whole);
        format!("{}{MASK}{}", &text[whole.start()..secret.start()], &text[secret.end()..whole.end()])
    });
    let masked: Cow<'_, str> =
        CARD.replace_all(
            &masked,
            |found: &Captures<'_>| {
                if passes_luhn(&found[0]) { MASK.to_owned() } else { found[0].to_owned() }
            },
        );
    masked.into_owned()
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the redaction patterns are valid")
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10));
    let sum: u32 = digits.enumerate().map(|(at, d)| if at % 2 == 1 { d * 2 % 10 + d / 5 } else { d }).sum();
    sum.is_multiple_of(10)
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
