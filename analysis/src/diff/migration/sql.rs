//! Judges SQL by its words, since no one parser reads every dialect's DDL.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Hazard, Signs};
use crate::pattern;

/// The worst thing that a script does.
pub fn hazard(script: &str) -> Option<Hazard> {
    // Dialects disagree on whether this ends a string, so what follows it may be misread.
    let ambiguous = script.contains("\\'").then_some(Hazard::Unrecognised);
    statements(script).iter().filter_map(|statement| judge(statement)).chain(ambiguous).min()
}

/// In lower case and on one line each, without comments, literals or quoted names.
pub fn statements(script: &str) -> Vec<String> {
    // MySQL runs a comment that starts with `/*!`, so that one stays.
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"--[^\n]*|(?s:/\*(?:[^!].*?)??\*/)|('[^']*')|("[^"\n]*"|`[^`\n]*`|\[\w+\])|(?mi:^[ \t]*(go)[ \t]*$)"#)
    });
    let bare = NOISE.replace_all(script, |found: &Captures| match (found.get(1), found.get(2), found.get(3)) {
        (Some(_), ..) => "?",
        (_, Some(_), _) => "name",
        (.., Some(_)) => ";",
        _ => " ",
    });
    let tidy = |statement: &str| statement.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    bare.split(';').map(tidy).filter(|statement| !statement.is_empty()).collect()
}

/// Strict enough that a message such as "create table failed" is not DDL.
pub fn has_ddl(text: &str) -> bool {
    static DDL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:alter table (?:if exists )?(?:only )?\S+ (?:add|drop|rename|alter|modify|change)\b",
            r"|create table (?:if not exists )?[^\s(]+ ?(?:\(|as select\b)",
            r"|create (?:unique )?index (?:\S+ ){0,5}on [^(]+\(|rename table \S+ to ",
            r"|(?:drop (?:table|index|view|schema|type)|truncate table) (?:concurrently )?(?:if exists )?",
            r"[^\s:,]+(?:, ?[^\s:,]+)*(?: on \S+)?(?: cascade| restrict)?$)",
        ))
    });
    let is_ddl = |statement: &String| DDL.is_match(statement) && !statement.ends_with(" failed");
    statements(text).iter().any(is_ddl)
}

fn judge(statement: &str) -> Option<Hazard> {
    // Sought anywhere, because some dialects need no semicolon between statements.
    static SIGNS: LazyLock<Signs> = LazyLock::new(|| {
        Signs::new(&[
            (Hazard::DropsTable, r"\bdrop table\b"),
            (Hazard::DropsColumn, r"\bdrop column\b|^alter table \S+ drop \w+$"),
            (Hazard::Renames, r"\b(?:sp_)?rename\b"),
            (
                Hazard::ChangesColumn,
                r"\balter (?:column )?\S+ (?:set data )?type\b|^alter table \S+ (?:modify|change)\b",
            ),
            (Hazard::RequiresValue, r"\bset not null\b"),
            (Hazard::Constrains, r"\bcreate unique\b|\badd (?:constraint|unique|primary|foreign|check|exclude)\b"),
            (Hazard::RewritesData, r"^(?:update|delete|merge|replace)\b|\b(?:truncate|delete from|update \S+ set)\b"),
            (Hazard::RewritesData, r"\b(?:do|duplicate key) update\b|^insert (?:or replace|overwrite)\b"),
            (Hazard::Drops, r"\bdrop\b"),
            (Hazard::Unrecognised, r".\b(?:alter|create|exec|execute|revoke)\b|[{}]"),
        ])
    });
    static ADDITIVE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:create (?:table|(?:nonclustered |fulltext )?index|sequence|type|schema|extension|view)|insert|comment on)\b",
            r"|^(?:begin|commit|end|start)(?: transaction)?$|^set (?:local )?(?:\w+_timeout|search_path|names)\b",
        ))
    });
    static ALTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^alter table (?:if exists )?(?:only )?\S+ (.+)"));

    SIGNS.worst(statement).or_else(|| match ALTER.captures(statement).and_then(|found| found.get(1)) {
        Some(actions) => split_actions(actions.as_str()).filter_map(judge_action).min(),
        None => (!ADDITIVE.is_match(statement)).then_some(Hazard::Unrecognised),
    })
}

/// Splits at the commas outside brackets.
fn split_actions(actions: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let divides = move |c| {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    };
    actions.split(divides).map(str::trim)
}

fn judge_action(action: &str) -> Option<Hazard> {
    static CONSTRAINT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:unique|primary key|check|references)\b"));

    let has_default = action.contains(" default ") && !action.contains(" default null");
    // A bracket adds several columns at once, and one's default must not vouch for another.
    if !action.starts_with("add ") || action.starts_with("add (") || action.starts_with("add column (") {
        Some(Hazard::Unrecognised)
    } else if action.contains(" not null") && !has_default {
        Some(Hazard::RequiresValue)
    } else {
        CONSTRAINT.is_match(action).then_some(Hazard::Constrains)
    }
}
