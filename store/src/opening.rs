//! The rows of a new Investigation, and the one round trip in which many are stored.
//!
//! One batch is written at a time, so its wait bounds how fast deliveries are acknowledged. That is why this is SQL
//! for each database, sent straight to the driver, where the rest of the store builds its queries.

use std::{fmt::Write, mem::take, sync::LazyLock};

use sea_orm::{
    ActiveValue::Set,
    DatabaseConnection, DatabaseTransaction, DbBackend, EntityTrait,
    sqlx::{self, Arguments, AssertSqlSafe, Executor, PgPool, SqlitePool, error::BoxDynError, sqlite::SqliteArguments},
};
use sentinel_domain::{ContextId, InvestigationId, digest::word, event::Event, lifecycle::Status, trigger::Kind};

use crate::{
    Admission, Admitted,
    adoption::Wanted,
    codec::{FORMAT, encode, nanos, time},
    error::Result,
    events,
    keys::{Key, take_key},
    tables::investigations,
};

/// It is encoded by the caller, and not on the writer's time.
pub(crate) struct Opening {
    pub key: Key,
    pub id: InvestigationId,
    pub wanted_watch: Option<Wanted>,
    status: String,
    summary: String,
    has_incident: bool,
    watched_service: Option<String>,
    at: i64,
    active_since: i64,
    event: String,
}

impl Opening {
    pub fn of(admission: &Admission) -> Self {
        let Admission { id, trigger, alert, summary, at, head_start, service, .. } = admission;
        let kind = trigger.kind();
        Self {
            key: Key::of(kind, trigger.external_id()),
            id: id.clone(),
            wanted_watch: Wanted::by(admission),
            status: word(summary.status),
            summary: encode(summary),
            has_incident: kind == Kind::Incident,
            watched_service: service.as_ref().filter(|_| kind == Kind::Watch).map(ToString::to_string),
            at: nanos(*at),
            active_since: nanos(at.checked_sub_signed(*head_start).unwrap_or(*at)),
            event: encode(&Event::Opened { trigger: trigger.clone(), alert: alert.clone() }),
        }
    }

    /// Stores it unless its key is taken, whether or not there is a Watch to join.
    pub async fn store(self, transaction: &DatabaseTransaction) -> Result<Admitted> {
        if let Some(holder) = take_key(transaction, &self.key, &self.id).await? {
            return Ok(Admitted { id: holder, created: false });
        }
        let row = investigations::ActiveModel {
            id: Set(self.id.to_string()),
            status: Set(self.status),
            summary: Set(self.summary),
            has_incident: Set(self.has_incident),
            watched_service: Set(self.watched_service),
            active_since: Set(Some(self.active_since)),
            created_at: Set(self.at),
            updated_at: Set(self.at),
            format: Set(FORMAT),
            epoch: Set(0),
            ..Default::default()
        };
        investigations::Entity::insert(row).exec_without_returning(transaction).await?;
        events::append(transaction, &self.id, &ContextId::parent(), 0, time(self.at), vec![self.event]).await?;
        Ok(Admitted { id: self.id, created: true })
    }

    fn wanted_service(&self) -> Option<&str> {
        self.wanted_watch.as_ref().map(|wanted| wanted.service.as_str())
    }

    fn wanted_since(&self) -> Option<i64> {
        self.wanted_watch.as_ref().map(|wanted| nanos(wanted.since))
    }
}

/// Commits those whose key is free and that have no Watch to join, and gives their ids, one to a line.
///
/// There must be some, each with another key. They must be in the order of their keys, so that two nodes never wait
/// for each other.
pub(crate) async fn store_all(connection: &DatabaseConnection, openings: Vec<Opening>) -> Result<String> {
    let ids = match connection.get_database_backend() {
        DbBackend::Postgres => in_postgres(connection.get_postgres_connection_pool(), openings).await,
        _ => in_sqlite(connection.get_sqlite_connection_pool(), openings).await,
    };
    Ok(ids?.unwrap_or_default())
}

const KEYS: &str = "external_keys (investigation_id, kind, external_id)";
const INVESTIGATIONS: &str = "investigations (id, status, summary, has_incident, watched_service, active_since, \
                              created_at, updated_at, format, epoch)";
const EVENTS: &str = "events (investigation_id, at, event, context_id, version, format)";

/// What follows the columns of [`EVENTS`] that differ from row to row.
static FIRST_EVENT: LazyLock<String> = LazyLock::new(|| format!("'{}', 1, {FORMAT}", ContextId::parent()));

/// The limit keeps PostgreSQL from making a join of it, whose plan for a new store would scan the table.
fn has_no_watch(service: &str, since: &str) -> String {
    let adoptable = format!("it.created_at >= {since} AND it.status <> '{}'", word(Status::Failed));
    format!("(SELECT 1 FROM investigations AS it WHERE it.watched_service = {service} AND {adoptable} LIMIT 1) IS NULL")
}

async fn in_postgres(pool: &PgPool, openings: Vec<Opening>) -> sqlx::Result<Option<String>> {
    static STATEMENT: LazyLock<String> = LazyLock::new(|| {
        let (has_no_watch, first_event) = (has_no_watch("given.service", "given.since"), &*FIRST_EVENT);
        format!(
            "WITH given AS (SELECT * FROM UNNEST($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) AS given
                 (id, kind, external_id, service, since, status, summary, has_incident, watched, active_since, at, event)),
             taken AS (INSERT INTO {KEYS} SELECT id, kind, external_id FROM given WHERE {has_no_watch}
                 ON CONFLICT DO NOTHING RETURNING investigation_id AS id),
             won AS (SELECT * FROM given WHERE id = ANY(ARRAY(SELECT id FROM taken))),
             listed AS (INSERT INTO {INVESTIGATIONS}
                 SELECT id, status, summary, has_incident, watched, active_since, at, at, {FORMAT}, 0 FROM won),
             opened AS (INSERT INTO {EVENTS} SELECT id, at, event, {first_event} FROM won)
             SELECT string_agg(id, chr(10)) FROM taken"
        )
    });
    fn column<'a, T>(openings: &'a [Opening], value: impl Fn(&'a Opening) -> T) -> Vec<T> {
        openings.iter().map(value).collect()
    }

    let query = sqlx::query_scalar(STATEMENT.as_str())
        .bind(column(&openings, |it| it.id.as_str()))
        .bind(column(&openings, |it| &*it.key.kind))
        .bind(column(&openings, |it| it.key.external_id.as_str()))
        .bind(column(&openings, Opening::wanted_service))
        .bind(column(&openings, Opening::wanted_since))
        .bind(column(&openings, |it| it.status.as_str()))
        .bind(column(&openings, |it| it.summary.as_str()))
        .bind(column(&openings, |it| it.has_incident))
        .bind(column(&openings, |it| it.watched_service.as_deref()))
        .bind(column(&openings, |it| it.active_since))
        .bind(column(&openings, |it| it.at))
        .bind(column(&openings, |it| it.event.as_str()));
    // `fetch_one` would return with the row, which comes before the commit.
    Ok(query.fetch_all(pool).await?.pop().flatten())
}

async fn in_sqlite(pool: &SqlitePool, openings: Vec<Opening>) -> sqlx::Result<Option<String>> {
    // Rows of nulls fill the lists up to one of a few lengths, so that the script is seldom prepared again.
    let given = openings.len();
    let rows = if (9..=64).contains(&given) { given.next_multiple_of(8) } else { given.next_power_of_two() };
    let values = values_of(openings, rows - given).map_err(sqlx::Error::Encode)?;
    let query = sqlx::query_scalar_with(AssertSqlSafe(script(rows)), values);
    let mut connection = pool.acquire().await?;
    let ids = query.fetch_all(&mut *connection).await;
    if ids.is_err() {
        // It fails if the transaction never began, or if SQLite has abandoned it.
        drop(connection.execute("ROLLBACK").await);
    }
    Ok(ids?.pop().flatten())
}

/// In the order in which [`script`] takes them.
fn values_of(mut openings: Vec<Opening>, empty_rows: usize) -> Result<SqliteArguments, BoxDynError> {
    let (mut values, given) = (SqliteArguments::default(), openings.len() as i64);
    macro_rules! list {
        ($it:ident => $($value:expr),*) => {
            let before = values.len();
            for $it in &mut openings {
                $(values.add($value)?;)*
            }
            let columns = (values.len() - before) / openings.len();
            (0..empty_rows * columns).try_for_each(|_| values.add(None::<i64>))?;
        };
    }
    list!(it => &*it.id, &*it.key.kind, &*it.key.external_id, it.wanted_service(), it.wanted_since());
    list!(it => &*it.id, take(&mut it.status), take(&mut it.summary), it.has_incident,
        it.watched_service.take(), it.active_since, it.at);
    values.add(given)?;
    list!(it => &*it.id, it.at, take(&mut it.event));
    values.add(given)?;
    Ok(values)
}

/// Each statement takes the rows that the one before it added, which are the last of their table. If all were added,
/// it need not look.
fn script(rows: usize) -> String {
    let values = |columns: usize| {
        let row = format!("({}?)", "?,".repeat(columns - 1));
        format!("(VALUES {}{row}) WHERE column1 IS NOT NULL", format!("{row},").repeat(rows - 1))
    };
    let added = |id: &str, table: &str| format!("(SELECT {id} FROM {table} ORDER BY rowid DESC LIMIT changes())");
    let mut script = format!(
        "BEGIN IMMEDIATE; INSERT OR ROLLBACK INTO {KEYS} SELECT column1, column2, column3 FROM {} AND {} \
         ON CONFLICT DO NOTHING;",
        values(5),
        has_no_watch("column4", "column5"),
    );
    for (into, rest, columns, earlier) in [
        (INVESTIGATIONS, &format!("column7, {FORMAT}, 0"), 7, added("investigation_id", "external_keys")),
        (EVENTS, &FIRST_EVENT, 3, added("id", "investigations")),
    ] {
        let given = values(columns);
        let _ = write!(
            script,
            "INSERT OR ROLLBACK INTO {into} SELECT *, {rest} FROM {given} AND (changes() = ? OR column1 IN {earlier});"
        );
    }
    script + &format!("SELECT group_concat(id, char(10)) FROM {}; COMMIT", added("id", "investigations"))
}
