//! One reading of the server's cumulative counters.

use std::collections::HashMap;

use chrono::Utc;
use sentinel_domain::Time;
use sqlx::{AssertSqlSafe, PgConnection, Row};

use super::{
    client::{Reads, query},
    encoding::{as_stored, lossy},
    sessions::{Login, ago},
};

pub(super) const MOST_STATEMENTS: usize = 10_000;
const MOST_TEXT_BYTES: usize = 8192;

/// The extension may be in any schema, and older than its server.
const EXTENSION: &str = "SELECT /* sentinel */ quote_ident(n.nspname) AS schema,
        has_schema_privilege(n.oid, 'usage') AS is_usable,
        EXISTS (SELECT FROM pg_settings WHERE name = 'pg_stat_statements.max') AS is_loaded,
        coalesce(current_setting('pg_stat_statements.track', true), '') = 'none'
            OR coalesce(current_setting('compute_query_id', true), '') = 'off' AS is_off,
        EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'pg_stat_statements_info') AS has_info,
        ARRAY(SELECT attname::text FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
            WHERE c.relnamespace = n.oid AND c.relname = 'pg_stat_statements') AS columns
    FROM pg_extension e JOIN pg_namespace n ON n.oid = e.extnamespace WHERE e.extname = 'pg_stat_statements'";
const SCANS: &str = "SELECT /* sentinel */ oid::int8, pg_stat_get_numscans(oid) FROM pg_class
    WHERE relkind IN ('r', 'm') AND oid >= 16384 AND relpersistence <> 't'
    ORDER BY greatest(reltuples, pg_stat_get_live_tuples(oid)) DESC, oid LIMIT 1000";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub login: Login,
    pub id: i64,
    pub is_top_level: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Totals {
    pub calls: u64,
    pub seconds: f64,
}

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub key: Key,
    pub totals: Totals,
    /// When the server began to count it, or failing that everything.
    pub counted_from: Option<Time>,
    /// The same moment by the server's clock. It changes when the totals start again.
    pub epoch: Option<Time>,
}

/// Why a server has no statistics of statements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lack {
    NotCreated,
    NotLoaded,
    TurnedOff,
    SchemaClosed,
}

impl Lack {
    pub fn fix(self, database: &str) -> String {
        match self {
            Self::NotCreated => format!(
                "run CREATE EXTENSION pg_stat_statements in the database {database}, \
                 with pg_stat_statements in shared_preload_libraries"
            ),
            Self::NotLoaded => "add pg_stat_statements to shared_preload_libraries, and restart the server".into(),
            Self::TurnedOff => "set pg_stat_statements.track to top, and compute_query_id to auto".into(),
            Self::SchemaClosed => "GRANT USAGE on the schema of pg_stat_statements to SENTINEL's role".into(),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Counters {
    pub time: Time,
    pub statements: Result<Vec<Entry>, Lack>,
    /// Sequential scans of the largest tables in the URL's database, by OID.
    pub scans: HashMap<i64, u64>,
}

struct Extension {
    /// Quoted by the server.
    schema: String,
    has_info: bool,
    columns: Vec<String>,
}

async fn extension(connection: &mut PgConnection) -> sqlx::Result<Result<Extension, Lack>> {
    let Some(row) = query(EXTENSION).fetch_optional(connection).await? else { return Ok(Err(Lack::NotCreated)) };
    Ok(match (row.try_get("is_loaded")?, row.try_get("is_off")?, row.try_get("is_usable")?) {
        (false, _, _) => Err(Lack::NotLoaded),
        (_, true, _) => Err(Lack::TurnedOff),
        (_, _, false) => Err(Lack::SchemaClosed),
        _ => Ok(Extension {
            schema: row.try_get("schema")?,
            has_info: row.try_get("has_info")?,
            columns: row.try_get("columns")?,
        }),
    })
}

pub(super) fn read(connection: &mut PgConnection) -> Reads<'_, Counters> {
    Box::pin(async move {
        let scans = query(SCANS).fetch_all(&mut *connection).await?;
        let scans = scans.iter().map(|row| Ok((row.try_get(0)?, whole(row.try_get(1)?))));
        let scans = scans.collect::<sqlx::Result<_>>()?;
        let statements = match extension(connection).await? {
            Ok(extension) => Ok(entries(connection, &extension).await?),
            Err(lack) => Err(lack),
        };
        Ok(Counters { time: Utc::now(), statements, scans })
    })
}

pub(super) fn whole(count: i64) -> u64 {
    u64::try_from(count).unwrap_or(0)
}

/// Without their texts, which the server would have to read from a file.
async fn entries(connection: &mut PgConnection, extension: &Extension) -> sqlx::Result<Vec<Entry>> {
    let Extension { schema, has_info, columns } = extension;
    let has = |column| columns.iter().any(|it| it == column);
    let time = if has("total_exec_time") { "s.total_exec_time" } else { "s.total_time" };
    let top_level = if has("toplevel") { "s.toplevel" } else { "true" };
    let epoch = match (has("stats_since"), has_info) {
        (true, _) => "s.stats_since".to_owned(),
        (false, true) => format!("(SELECT stats_reset FROM {schema}.pg_stat_statements_info)"),
        (false, false) => "NULL::timestamptz".to_owned(),
    };
    let sql = format!(
        "SELECT /* sentinel */ r.rolname::text, d.datname::text, s.queryid, {top_level}, s.calls, {time}, {epoch},
            extract(epoch FROM clock_timestamp() - {epoch})::float8
        FROM {schema}.pg_stat_statements(false) s
            JOIN pg_roles r ON r.oid = s.userid JOIN pg_database d ON d.oid = s.dbid
        WHERE s.queryid IS NOT NULL AND s.calls > 0 ORDER BY {time} DESC LIMIT {MOST_STATEMENTS}"
    );
    as_stored(connection).await?;
    let rows = query(AssertSqlSafe(sql)).fetch_all(connection).await?;
    let now = Utc::now();
    let entries = rows.iter().map(|row| {
        let login = Login { role: lossy(row, 0)?, database: lossy(row, 1)? };
        Ok(Entry {
            key: Key { login, id: row.try_get(2)?, is_top_level: row.try_get(3)? },
            totals: Totals { calls: whole(row.try_get(4)?), seconds: row.try_get::<f64, _>(5)? / 1000.0 },
            epoch: row.try_get(6)?,
            counted_from: ago(now, row.try_get(7)?),
        })
    });
    entries.collect()
}

/// By database and query id.
pub(super) type Texts = HashMap<(String, i64), String>;

/// Some statement's text has no form in the encoding of the URL's database.
#[derive(Debug, Clone, Copy)]
pub(super) struct Unconvertible;

pub(super) fn texts(connection: &mut PgConnection, ids: Vec<i64>) -> Reads<'_, Result<Texts, Unconvertible>> {
    Box::pin(async move {
        let Ok(Extension { schema, .. }) = extension(connection).await? else { return Ok(Ok(Texts::new())) };
        // The extension gives these in the encoding of the URL's database.
        let text = format!("left(s.query, {MOST_TEXT_BYTES} + 1)");
        let sql = format!(
            "SELECT /* sentinel */ DISTINCT ON (s.dbid, s.queryid) d.datname::text, s.queryid,
                CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN textsend({text}) ELSE convert_to({text}, 'UTF8') END
            FROM {schema}.pg_stat_statements(true) s JOIN pg_database d ON d.oid = s.dbid
            WHERE s.queryid = ANY($1) AND s.query IS NOT NULL"
        );
        as_stored(connection).await?;
        let rows = match query(AssertSqlSafe(sql)).bind(ids).fetch_all(connection).await {
            Err(sqlx::Error::Database(it)) if matches!(it.code().as_deref(), Some("22021" | "22P05")) => {
                return Ok(Err(Unconvertible));
            }
            rows => rows?,
        };
        let texts = rows.iter().map(|row| Ok(((lossy(row, 0)?, row.try_get(1)?), bounded(&lossy(row, 2)?))));
        texts.collect::<sqlx::Result<_>>().map(Ok)
    })
}

/// A text that is cut ends in an open bracket, so that it cannot parse as a whole statement with fewer conditions.
fn bounded(text: &str) -> String {
    match text.get(..text.floor_char_boundary(MOST_TEXT_BYTES)) {
        Some(start) if start.len() < text.len() => format!("{start}\n("),
        _ => text.to_owned(),
    }
}
