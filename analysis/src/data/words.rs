//! The words and marks of SQL, with their places. Comments, strings and a template's tags are passed over whole.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::pattern;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Word<'a> {
    /// A name is without its quotes.
    pub text: &'a str,
    pub place: Range<usize>,
}

impl Word<'_> {
    pub fn is(&self, other: &str) -> bool {
        self.text.eq_ignore_ascii_case(other)
    }
}

pub(super) fn words(sql: &str) -> Vec<Word<'_>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?s)(?:--[^\n]*|/\*.*?(?:\*/|$)|\{#.*?(?:#\}|$))|('(?:[^']|'')*'?|\{[{%].*?(?:[%}]\}|$))|["`](\w+)["`]|([\w$]+|\S)"#,
        )
    });
    let token = |groups: regex::Captures<'_>| groups.iter().skip(1).flatten().next().map(|it| it.range());
    TOKEN.captures_iter(sql).filter_map(token).map(|place| Word { text: &sql[place.clone()], place }).collect()
}

/// A nested field is read by the last part of its path.
pub(super) fn leaf(column: &str) -> &str {
    column.rsplit('.').next().unwrap_or(column)
}
