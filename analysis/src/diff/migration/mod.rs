//! Database migrations in a pull request, and whether older code can live with them.
//!
//! The judgement errs one way: a migration has no hazard only if all of it is recognised as additive.

mod code;
mod forward;
mod sql;

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use sentinel_domain::{Name, finding::Migration, observation::FileDiff};

use self::forward::Forward;
use crate::pattern;

/// The worst comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hazard {
    DropsTable,
    DropsColumn,
    Renames,
    ChangesColumn,
    RequiresValue,
    Constrains,
    RewritesData,
    Drops,
    Unrecognised,
    Unreadable,
}

impl Hazard {
    /// Completes "migration FILE …".
    fn words(self) -> &'static str {
        match self {
            Self::DropsTable => "drops a table",
            Self::DropsColumn => "drops a column",
            Self::Renames => "renames part of the schema",
            Self::ChangesColumn => "changes a column's type or definition",
            Self::RequiresValue => "makes a column NOT NULL that older code may not fill",
            Self::Constrains => "adds a constraint",
            Self::RewritesData => "rewrites or deletes data",
            Self::Drops => "drops part of the schema",
            Self::Unrecognised => "does something that is not known to be additive",
            Self::Unreadable => "has no diff that could be read",
        }
    }
}

/// Patterns, each with the hazard that it shows.
struct Signs(Vec<(Hazard, Regex)>);

impl Signs {
    fn new(signs: &[(Hazard, &str)]) -> Self {
        Self(signs.iter().map(|(hazard, source)| (*hazard, pattern(source))).collect())
    }

    fn worst(&self, text: &str) -> Option<Hazard> {
        self.0.iter().filter(|(_, sign)| sign.is_match(text)).map(|(hazard, _)| *hazard).min()
    }
}

/// `None` if the change to this file migrates nothing. `old_literals` are those from before the pull request.
pub fn find(file: &FileDiff, old_literals: &BTreeSet<String>) -> Option<Migration> {
    static BACKWARD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[./](?:down|undo|rollback)\.(?:sql|cql)$|/u\d[\d._]*__[^/]*\.sql$"));

    let path = format!("/{}", file.path.to_lowercase());
    if BACKWARD.is_match(&path) {
        return None;
    }
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_sql = matches!(extension, "sql" | "psql" | "pgsql" | "cql" | "ddl");
    let Forward { added, with_context } = Forward::of(&file.patch);

    let hazard = if !is_migration(&path) {
        let ddl: Vec<String> = if is_sql {
            sql::statements(&added).into_iter().filter(|statement| sql::has_ddl(statement)).collect()
        } else {
            let literals = with_context.iter().flat_map(|hunk| super::strings(hunk));
            literals.filter(|literal| !old_literals.contains(literal) && sql::has_ddl(literal)).collect()
        };
        ddl.iter().map(|script| sql::hazard(script)).reduce(worse)?
    } else if !file.patch.lines().any(|line| line.starts_with(['+', '-']) && !super::is_header(line)) {
        Some(Hazard::Unreadable)
    } else if added.trim().is_empty() {
        return None;
    } else if is_sql {
        sql::hazard(&added)
    } else {
        code::hazard(&added, extension)
    };
    Some(Migration { file: Name::new(&file.path), hazard: hazard.map(|hazard| hazard.words().into()) })
}

fn worse(one: Option<Hazard>, other: Option<Hazard>) -> Option<Hazard> {
    one.into_iter().chain(other).min()
}

fn is_migration(path: &str) -> bool {
    static CONVENTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"/(?:(?:[^/]*[._-])?migrations?|(?:post_)?migrate|db/changelogs?|alembic/versions|liquibase|flyway|evolutions)/",
            r"|/(?:v\d[\d._]*|r)__[^/]*\.(?:sql|java|kt)$|[./]up\.(?:sql|cql)$|/db\.changelog[^/]*$|/drizzle/[^/]*\.sql$",
        ))
    });
    // What the tools keep beside the migrations.
    static HOUSEKEEPING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"/(?:__init__\.py|env\.py|(?:main|embed)\.go|(?:main|lib|mod)\.rs|\.[^/]*|readme[^/]*|meta/[^/]*\.json)$",
            r"|(?:\.(?:toml|lock|sum|ini|mako|txt|properties|designer\.cs)|modelsnapshot\.cs)$",
        ))
    });
    CONVENTION.is_match(path) && !HOUSEKEEPING.is_match(path)
}
