//! SQL without its data.
//!
//! Statements reach us cut short and in any dialect, and a literal must be removed from those too. So this is a
//! lexer that cannot fail, and only [`filters`] needs the text to parse.

mod filters;

use std::sync::LazyLock;

pub use filters::filters;
use regex::Regex;
use sentinel_domain::{Redacted, finding::Statement, redaction::export::masked};

use crate::pattern;

/// Later tokens are dropped, which also bounds the depth of what is parsed.
const MOST_TOKENS: usize = 1000;
const MOST_STATEMENT_CHARS: usize = 600;

const KEYWORDS: &str = "ALL ALTER AND ANY AS ASC BETWEEN BY CASE CONFLICT CREATE CROSS DELETE DESC DISTINCT DO ELSE END \
    EXISTS FOR FROM FULL GROUP HAVING ILIKE IN INNER INSERT INTERVAL INTO IS JOIN LEFT LIKE LIMIT LOCK NOT NULL OFFSET ON \
    OR ORDER OUTER RETURNING RIGHT SELECT SET TABLE THEN UNION UPDATE USING VALUES WHEN WHERE WITH";

/// PostgreSQL's other reserved words, which are names only in quotes.
const RESERVED: &str = "ANALYSE ANALYZE ARRAY ASYMMETRIC AUTHORIZATION BINARY BOTH CAST CHECK COLLATE COLLATION COLUMN \
    CONCURRENTLY CONSTRAINT CURRENT_CATALOG CURRENT_DATE CURRENT_ROLE CURRENT_SCHEMA CURRENT_TIME CURRENT_TIMESTAMP \
    CURRENT_USER DEFAULT DEFERRABLE EXCEPT FETCH FOREIGN FREEZE GRANT INITIALLY INTERSECT ISNULL LATERAL LEADING \
    LOCALTIME LOCALTIMESTAMP NATURAL NOTNULL ONLY OVERLAPS PLACING PRIMARY REFERENCES SESSION_USER SIMILAR SOME SYMMETRIC \
    SYSTEM_USER TABLESAMPLE TO TRAILING UNIQUE USER VARIADIC VERBOSE WINDOW";

/// A name as it must be written in a statement.
pub fn identifier(name: &str) -> String {
    let is_bare = is_plain(name) && !name.contains(char::is_uppercase) && !is_reserved(name);
    if is_bare { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// Whether some text is a statement, rather than a route or a sentence that begins with the same word.
pub fn is_statement(text: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?is-u)^(?:\s|\(|/\*(?u:.*?)\*/|--(?u:[^\n]*)\n)*(?:",
            r"select\s(?u:.*)\bfrom\s|select\s(?u:.*)['(]|insert\s+into\s|update\s(?u:.+)\sset\s|delete\s+from\s|",
            r"(?:replace|merge)\s+into\s|call\s+\w+\s*\(|with\s(?u:.+)\sas\s*\(|",
            r"(?:alter|create|drop|lock|truncate)\s+(?:table|index|user|role)\s)",
        ))
    });
    START.is_match(text)
}

/// Whether any text has a name as a whole word.
pub fn mentions(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word.eq_ignore_ascii_case(name))
}

pub fn statement(sql: &str) -> Statement {
    Statement(Redacted::at_most(MOST_STATEMENT_CHARS, spelled(&tokens(sql).0)))
}

/// As [`statement`], but not shortened, so that it can still be parsed.
pub fn without_literals(sql: &str) -> String {
    masked(&spelled(&tokens(sql).0))
}

/// One spelling for a statement: no comments, `?` for every literal and parameter, and one `?` for a list of them.
fn spelled(tokens: &[String]) -> String {
    let mut text = String::new();
    for (at, token) in tokens.iter().enumerate() {
        let previous = at.checked_sub(1).map_or("(", |at| tokens[at].as_str());
        let is_call = token == "(" && previous.starts_with(char::is_alphabetic) && !is_keyword(previous);
        let is_tight = matches!(previous, "(" | "." | "::") || matches!(token.as_str(), ")" | "," | "." | "::");
        if !is_call && !is_tight {
            text.push(' ');
        }
        text.push_str(token);
    }
    text
}

fn is_keyword(word: &str) -> bool {
    KEYWORDS.split_ascii_whitespace().any(|keyword| keyword.eq_ignore_ascii_case(word))
}

fn is_reserved(word: &str) -> bool {
    is_keyword(word) || RESERVED.split_ascii_whitespace().any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// Whether a reserved word with no quotes can only be a name, by what stands around it.
fn stands_as_name(previous: &str, word: &str, rest: &str) -> bool {
    let is_by = || rest.split_whitespace().next().is_some_and(|next| next.eq_ignore_ascii_case("by"));
    let is_table = matches!(previous, "FROM" | "JOIN" | "INTO" | "UPDATE" | "TABLE")
        && ["order", "group"].iter().any(|it| it.eq_ignore_ascii_case(word));
    let qualifies = rest.strip_prefix('.').is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    previous == "." || qualifies || (is_table && !is_by())
}

/// The tokens, and whether they are all that the statement has.
fn tokens(sql: &str) -> (Vec<String>, bool) {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?s)\[redacted\]|--[^\n]*|/\*.*?(?:\*/|$)|[EeNnXxBb]?'(?:[^']|'')*'?|\$(?:[A-Za-z_][A-Za-z0-9_]*)?\$|",
            r#""(?:[^"]|"")*"?|`[^`]*`?|::|%\([A-Za-z0-9_]+\)[sd]|%[sdv]|[$#]?\{[^}]*\}|[$:@?][A-Za-z0-9_]*|"#,
            r"\.?[0-9](?:[eE][+-]|[0-9A-Za-z_.])*|[A-Za-z_[^\x00-\x7f]][A-Za-z0-9_$[^\x00-\x7f]]*|<=|>=|<>|!=|\|\||->>?|[!-~]",
        ))
    });
    let mut tokens: Vec<String> = Vec::new();
    let (mut rest, mut in_values, mut is_whole) = (sql, false, true);
    while let Some(found) = TOKEN.find(rest) {
        if tokens.len() >= MOST_TOKENS {
            return (tokens, false);
        }
        let token = found.as_str();
        rest = &rest[found.end()..];
        let previous = tokens.last().map_or("", String::as_str);
        let expects_value = in_values || is_operator(previous);
        let word = match token.as_bytes() {
            [b'-', b'-', ..] | [b'/', b'*', ..] | [b';'] => continue,
            [b'$', .., b'$'] => {
                rest = rest.split_once(token).map_or("", |(_, after)| after);
                None
            }
            // Dialects disagree on whether such a string ends here, so nothing after it can be told from data.
            _ if token.contains("\\'") || token.contains("\\\"") => {
                (rest, is_whole) = ("", false);
                None
            }
            // MySQL reads double quotes as a string, so they make a name only where no value can stand.
            [b'"', ..] if expects_value && !rest.starts_with('.') => None,
            [b'"' | b'`', ..] => Some(token.trim_matches(['"', '`'])).filter(|name| is_plain(name)),
            [b':', b':'] => Some(token),
            [b'$' | b':' | b'@' | b'?' | b'0'..=b'9', ..] | [b'.' | b'%' | b'{' | b'#' | b'[', _, ..] => None,
            _ if token.contains('\'') || ["true", "false"].iter().any(|it| it.eq_ignore_ascii_case(token)) => None,
            _ => Some(token),
        };
        match word {
            Some(word) if is_reserved(word) && (word != token || stands_as_name(previous, word, rest)) => {
                tokens.push(format!("\"{word}\""))
            }
            Some(word) if is_keyword(word) => {
                let word = word.to_ascii_uppercase();
                in_values = matches!(word.as_str(), "VALUES" | "IN") || (in_values && word == "NULL");
                tokens.push(word);
            }
            Some(word) => tokens.push(word.to_owned()),
            None => push_value(&mut tokens),
        }
    }
    (tokens, is_whole)
}

fn is_operator(token: &str) -> bool {
    matches!(token, "=" | "<" | ">" | "<=" | ">=" | "<>" | "!=" | "||" | "LIKE" | "ILIKE" | "BETWEEN" | "THEN" | "ELSE")
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_') && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn push_value(tokens: &mut Vec<String>) {
    if matches!(tokens.as_slice(), [.., before, sign] if sign == "-" && (is_operator(before) || before == "(" || before == ","))
    {
        tokens.pop();
    }
    if matches!(tokens.as_slice(), [.., open, value, comma] if open == "(" && value == "?" && comma == ",")
        && tokens.iter().rev().nth(3).is_some_and(|word| word == "IN" || word == "VALUES")
    {
        tokens.pop();
    } else {
        tokens.push("?".to_owned());
    }
}
