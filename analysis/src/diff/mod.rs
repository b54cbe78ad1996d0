//! What a diff adds that a symptom could be matched against, and what it does to a database.

mod migration;

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use sentinel_domain::{
    Name, Redacted, ServiceName,
    finding::{DiffOrigin, DiffSummary},
    observation::{FileDiff, Reading},
    tool::outputs::DiffScan,
};

use crate::{coverage, pattern, sql};

const MOST_FILES: usize = 30;
const MOST_STATEMENTS: usize = 10;
const MOST_MIGRATIONS: usize = 10;
const MOST_MESSAGES: usize = 30;
const MOST_MESSAGE_CHARS: usize = 200;

/// Lists at most 30 files, 10 statements, 10 migrations and 30 messages. A literal that only moved is not added, and
/// tests are left out, since nothing in them runs in production.
pub fn summarize(reading: &Reading<FileDiff>, service: ServiceName, version: Name, origin: DiffOrigin) -> DiffScan {
    // A commit may be empty, as those that mark a release often are. A pull request that merged never is.
    if reading.items.is_empty() && matches!(origin, DiffOrigin::PullRequest(_)) {
        return DiffScan { summary: None, shortfalls: vec![coverage::empty("changed files")] };
    }
    let (mut old, mut new) = (BTreeSet::new(), BTreeSet::new());
    for file in reading.iter().filter(|file| !is_test(&file.path)) {
        old.extend(literals(file, '-'));
        new.extend(literals(file, '+'));
    }
    let statements = |texts: &BTreeSet<String>| -> BTreeSet<_> {
        texts.iter().filter(|text| sql::is_statement(text)).map(|text| sql::statement(text)).collect()
    };
    let is_message = |text: &&String| !sql::is_statement(text) && text.split_whitespace().nth(1).is_some();
    let files: BTreeSet<Name> = reading.iter().map(|file| Name::new(&file.path)).collect();
    let mut migrations: Vec<_> =
        reading.iter().filter(|file| !is_test(&file.path)).filter_map(|file| migration::find(file, &old)).collect();
    migrations.sort_by_cached_key(|it| (it.hazard.is_none(), it.file.clone(), it.hazard.clone()));
    migrations.truncate(MOST_MIGRATIONS);
    let summary = DiffSummary {
        service,
        version,
        origin,
        files: files.into_iter().take(MOST_FILES).collect(),
        added_statements: statements(&new).difference(&statements(&old)).take(MOST_STATEMENTS).cloned().collect(),
        migrations,
        added_messages: new
            .difference(&old)
            .filter(is_message)
            .take(MOST_MESSAGES)
            .map(|text| Redacted::at_most(MOST_MESSAGE_CHARS, text))
            .collect(),
    };
    DiffScan { summary: Some(summary), shortfalls: Vec::new() }
}

fn is_test(path: &str) -> bool {
    static TEST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|/)(?:tests?|__tests__|spec|testdata)/|(?:^|/)test_|[._](?:test|spec)\.|\.md$"));
    TEST.is_match(path)
}

/// A removed SQL comment starts with `--- ` too, and is no header.
fn is_header(line: &str) -> bool {
    line.starts_with("+++ ") || line.starts_with("--- a/") || line.starts_with("--- /dev/null")
}

/// The string literals on one side of a patch. Unchanged lines count, because a literal may span several.
fn literals(file: &FileDiff, side: char) -> Vec<String> {
    let mut hunks = vec![String::new()];
    for line in file.patch.lines().filter(|line| !is_header(line)) {
        if line.starts_with("@@") {
            hunks.push(String::new());
        } else if let (Some(code), Some(hunk)) = (line.strip_prefix([side, ' ']), hunks.last_mut()) {
            hunk.extend([code, "\n"]);
        }
    }
    if file.path.ends_with(".sql") {
        // A semicolon in a line of comment ends no statement.
        let is_code = |line: &&str| !line.trim_start().starts_with("--");
        let scripts: Vec<String> =
            hunks.iter().map(|hunk| hunk.split_inclusive('\n').filter(is_code).collect()).collect();
        return scripts
            .iter()
            .flat_map(|script| script.split(';'))
            .filter(|it| sql::is_statement(it))
            .map(Into::into)
            .collect();
    }
    hunks.iter().flat_map(|hunk| strings(hunk)).collect()
}

/// Literals that only a `+` or white space divides are one.
fn strings(code: &str) -> Vec<String> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?m:(?:^|[ \t])(?://|# )[^\n]*)|(?s:"""(.*?)"""|'''(.*?)''')|`([^`]*)`|"#,
            r#""((?:[^"\\\n]|\\(?s:.))*)"|'((?:[^'\\\n]|\\.)*)'"#,
        ))
    });
    let (mut strings, mut previous_end) = (Vec::<String>::new(), 0);
    for found in LITERAL.captures_iter(code) {
        let Some(content) = found.iter().skip(1).flatten().next() else { continue };
        let whole = found.get_match();
        let content = content.as_str().replace("\\\n", " ").replace("\\n", " ").replace("\\t", " ");
        let content = content.replace("\\\"", "\"").replace("\\'", "'");
        let is_joined = code[previous_end..whole.start()].chars().all(|c| c.is_whitespace() || c == '+');
        match strings.last_mut().filter(|_| is_joined) {
            Some(last) => last.push_str(&content),
            None => strings.push(content),
        }
        previous_end = whole.end();
    }
    strings
}
