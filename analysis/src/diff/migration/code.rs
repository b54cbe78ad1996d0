//! Judges a migration that is written in a framework's own terms.
//!
//! Frameworks spell the same few operations alike, so the patterns read code in lower case and without underscores:
//! `add_column`, `addColumn` and `AddColumn` are one word.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Hazard, Signs, sql};
use crate::pattern;

/// The worst thing that the code does.
pub fn hazard(code: &str, extension: &str) -> Option<Hazard> {
    static SIGNS: LazyLock<Signs> = LazyLock::new(|| {
        Signs::new(&[
            (Hazard::DropsTable, r"\b(?:drop ?table|droptableifexists|dropifexists|deletemodel)\b"),
            (Hazard::DropsColumn, r"\b(?:(?:drop ?|remove)(?:columns?|field|reference)|t\.remove)\b"),
            (Hazard::Renames, r"\brename(?:column|table|field|model|index)?\b"),
            (
                Hazard::ChangesColumn,
                r"\b(?:(?:alter|change)(?:column\w*|field)|modifydatatype)\b|(?:\.|->)(?:alter|change)\(",
            ),
            (Hazard::RequiresValue, r"\b(?:addnotnullconstraint|dropnullable)\b"),
            (Hazard::Constrains, r"\b(?:add|create)(?:unique|check|foreignkey|primarykey|constraint)(?:constraint)?\b"),
            (Hazard::RewritesData, r"\b(?:updateall|deleteall|destroyall|bulkupdate|bulkdelete|truncate)\b"),
            (Hazard::RewritesData, r"(?:\.|->|<)(?:update|delete|del)\b"),
            // Rails drops a table of the same name first.
            (Hazard::DropsTable, r"\bforce: *(?:true|:cascade)"),
        ])
    });
    static OPERATION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"\b(?:(createtable(?:ifnotexists)?|createmodel|schema::create)|(?:batch)?altertable|changetable|schema::table",
            r"|add(?:column|field|index|indexconcurrently)|createindex|(?:bulk)?insert|include(?:all)?)\b|\.table\(",
        ))
    });

    let (bare, scripts) = strip(code);
    let operations: Vec<_> = OPERATION.captures_iter(&bare).collect();
    // Each operation reaches to the next. Nothing in a new table can be in older code's way.
    let starts = operations.iter().map(|found| (found.get_match().start(), found.get(1).is_some()));
    let ends = starts.clone().map(|(start, _)| start).chain([bare.len()]);
    let on_old_tables = [(0, false)].into_iter().chain(starts).zip(ends).filter(|((_, is_new), _)| !is_new);
    let is_understood = !(operations.is_empty() && scripts.is_empty()) && calls_only_what_is_known(&bare, extension);

    (on_old_tables.filter_map(|((start, _), end)| judge_addition(bare.get(start..end)?)))
        .chain(SIGNS.worst(&bare))
        .chain(scripts.iter().filter_map(|script| sql::hazard(script)))
        .chain((!is_understood).then_some(Hazard::Unrecognised))
        .min()
}

/// The code without comments and literals, and the SQL that it runs. A call that runs anything but one whole literal
/// stays in the code, where it is not known.
fn strip(code: &str) -> (String, Vec<String>) {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let literal = r#"(?s:""".*?"""|'''.*?''')|`[^`]*`|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#;
        let runs = r"\b(?i:execute|exec|execcontext|query|raw|sql|runsql|statement)";
        let comment = r"(?://|#)[^\n]*|(?s:/\*.*?\*/|<!--.*?-->)";
        pattern(&format!(
            r"{comment}|{runs}(?:\(\s*(?:ctx,\s*|sql=)?({literal})\s*[,)]| +({literal})[ \t]*(?m:$))|({literal})"
        ))
    });
    let mut scripts = Vec::new();
    let bare = TOKEN.replace_all(code, |found: &Captures| {
        if let Some(script) = found.get(1).or(found.get(2)) {
            scripts.push(unquote(script.as_str()).replace("\\n", "\n").replace("\\\"", "\""));
        }
        match found.get(3).map(|literal| unquote(literal.as_str())) {
            Some("true") => "true",
            Some("false") => "false",
            Some(_) => "?",
            None => " ",
        }
    });
    (bare.to_lowercase().replace('_', ""), scripts)
}

fn unquote(literal: &str) -> &str {
    let inside = |quote: &str| literal.strip_prefix(quote)?.strip_suffix(quote);
    ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find_map(inside).unwrap_or(literal)
}

/// Judges an operation that adds to a table which older code uses.
fn judge_addition(operation: &str) -> Option<Hazard> {
    static NO_EFFECT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\bunique *[:=] *false|default(?:value|to)? *[:=(] *(?:nil|null|none)\b"));
    static CONSTRAINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(?:(?:unique|primary|foreign|check)(?:key)?(?:constraint|field)?|references|constrained|onetoonefield)\b",
        )
    });
    static NEXT_COLUMN: LazyLock<Regex> = LazyLock::new(|| pattern(r";|\n\s*\w+\.|<column\b|- column:"));
    static NOT_NULL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(?:allow)?null(?:able)? *[:=(] *false|\bnotnull(?:able)?\("));
    // A bare `default=` is Python's: the application fills it in, and the database does not keep it.
    static DEFAULT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(?:default[:(]|defaultto\(|defaultvalue|(?:server|db)default *=)"));
    static NULLABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bnull *= *true|->nullable\((?:true)?\)"));

    let operation = NO_EFFECT.replace_all(operation, "");
    let is_unfilled = |column: &str| !DEFAULT.is_match(column) && !NULLABLE.is_match(column);
    // In Django and Laravel a column is NOT NULL unless it says otherwise.
    let is_required = |column: &&str| {
        NOT_NULL.is_match(column) || (column.contains("->") && !column.contains("->index(") && column.contains('$'))
    };
    let is_field = operation.starts_with("addfield") && !operation.contains("manytomanyfield");
    if (is_field && is_unfilled(&operation)) || NEXT_COLUMN.split(&operation).filter(is_required).any(is_unfilled) {
        return Some(Hazard::RequiresValue);
    }
    CONSTRAINT.is_match(&operation).then_some(Hazard::Constrains)
}

fn calls_only_what_is_known(code: &str, extension: &str) -> bool {
    static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)(?:<\w+>)? *\("));
    // Ruby needs no brackets, so the first word of a statement is a call, as is any word after a dot.
    static RUBY_CALL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)(?:^|[;{|]|\bdo\b)[ \t]*(\w+)(?:[ \t(!]|$)|\.([a-z]\w*)|(\w+)\("));
    static ELEMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"<([\w:]+)"));
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+):(?:\s|$)"));
    static KNOWN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            // The frame of a migration.
            r"^(?:class|def|end|function|func|async|if|import|return|require|then|promise|init|up(?:grade|\d\w*)?|migration",
            r"|addmigration(?:context)?|swappabledependency|disableddltransaction|databasechangelog|changeset|id|author",
            r"|comment|include(?:all)?|file|path|relativetochangelogfile|change|f",
            // Operations that add.
            r"|create(?:table(?:ifnotexists)?|model|index)?|(?:batch)?altertable|changetable|table|(?:bulk)?insert",
            r"|add(?:column|field|index|indexconcurrently)|index|columns?|(?:table|index|schema)?name|type|value",
            // Types.
            r"|(?:char|text|boolean|date|datetime|time|decimal|float|email|url|slug|uuid|json|binary|file|image|duration|manytomany|onetoone|\w*auto|\w*integer)field",
            r"|(?:big|small|tiny|unsigned|unsignedbig)?(?:int|integer|increments)|string|(?:long)?text|(?:var)?char",
            r"|unicode|bool(?:ean)?|float|double|decimal|numeric|date|time|datetime|timestamps?|(?:large)?binary|jsonb?|uuid|enum",
            // What is said of a column.
            r"|(?:not)?null(?:able)?|default(?:to|value\w*)?|now|unsigned|after|autoincrement|constraints|constrained",
            r"|(?:unique|primary|foreign|check)(?:key)?(?:constraint)?|references|intable|on(?:delete|update)?)$",
        ))
    });
    let calls = match extension {
        "rb" | "exs" => &RUBY_CALL,
        "xml" => &ELEMENT,
        "yaml" | "yml" => &KEY,
        _ => &CALL,
    };
    calls.captures_iter(code).all(|found| found.iter().skip(1).flatten().all(|word| KNOWN.is_match(word.as_str())))
}
