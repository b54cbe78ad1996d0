//! The literals of SQL that is quoted in other text, such as a log line or an error.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::{MASK, pattern};

/// From the start of a statement to a semicolon or the end of the sentence, outside quotes.
pub(super) fn mask(text: &str) -> Cow<'_, str> {
    // Prose says "select … from" too, but puts no clause after the table.
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?-u:\b)(?:SELECT |WHERE |(?i-u:select )[ -~]+?(?i-u: from )[^ ]+ (?:[A-Za-z0-9_]+ )?",
            r"(?i-u:where|join|inner|left) |(?i-u:(?:insert|replace|merge) into |delete from )|",
            r"(?i-u:update )[^ ]+(?i-u: set ))",
        ))
    });
    // In turn: a string in single quotes; one in double quotes, or a number, where a value is compared; a list's
    // start; a number in a list; a list's end; the statement's end.
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?:[ (,=<>|\[][EeNnXx]?)'(?<text>(?:[^'\\…]|''|\\.)*)'?|",
            r#"(?:[=<>]|(?i-u: like| between| and)) ?(?:\\?"(?<word>[^"\\…]+)\\?"(?<dot>\.)?|(?<number>-?[0-9]+(?:\.[0-9]+)?)(?-u:\b))|"#,
            r"(?<list>(?i-u: values| in) ?)\(|[(,] ?(?<item>-?[0-9]+(?:\.[0-9]+)?)(?-u:\b)|(?<close>\)) [A-Za-z]|(?<end>;|\. )",
        ))
    });

    let (mut masked, mut copied, mut at) = (String::new(), 0, 0);
    while let Some(start) = START.find_at(text, at) {
        let mut in_list = false;
        at = start.start();
        loop {
            let Some(part) = PART.captures_at(text, at) else {
                at = text.len();
                break;
            };
            // What ends these two matches may begin the next.
            at = part.name("list").or(part.name("close")).unwrap_or(part.get_match()).end();
            in_list = part.name("list").is_some() || (in_list && part.name("close").is_none());
            if part.name("end").is_some() {
                break;
            }
            let word = part.name("word").filter(|_| part.name("dot").is_none());
            let literal = part.name("text").or(word).or(part.name("number")).or(part.name("item").filter(|_| in_list));
            if let Some(literal) = literal.filter(|it| !it.is_empty()) {
                masked.extend([&text[copied..literal.start()], MASK]);
                copied = literal.end();
            }
        }
    }
    if copied == 0 { text.into() } else { (masked + &text[copied..]).into() }
}
