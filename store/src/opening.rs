//! The one row of a new Investigation, and the one round trip in which many are stored.
//!
//! One batch is written at a time, so its wait bounds how fast deliveries are acknowledged. That is why the row holds
//! its own key and first event, and why this is SQL for each database, sent straight to the driver, where the rest of
//! the store builds its queries.

use std::sync::LazyLock;

use sea_orm::{
    ActiveValue::Set,
    DatabaseConnection, DatabaseTransaction, DbBackend, EntityTrait, QueryTrait,
    sqlx::{self, Arguments, AssertSqlSafe, Executor, PgPool, SqlitePool, error::BoxDynError, sqlite::SqliteArguments},
};
use sentinel_domain::{InvestigationId, digest::word, event::Event, lifecycle::Status, trigger::Kind};

use crate::{
    Admission, Admitted,
    adoption::Wanted,
    codec::{FORMAT, encode, nanos},
    error::Result,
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
            watched_service: service.as_ref().filter(|_| kind == Kind::Watch).map(ToString::to_string),
            at: nanos(*at),
            active_since: nanos(at.checked_sub_signed(*head_start).unwrap_or(*at)),
            event: encode(&Event::Opened { trigger: trigger.clone(), alert: alert.clone() }),
        }
    }

    /// Stores it unless its key is taken, whether or not there is a Watch to join.
    pub async fn store(self, transaction: &DatabaseTransaction) -> Result<Admitted> {
        let row = investigations::ActiveModel {
            id: Set(self.id.to_string()),
            incident_id: Set(self.key.incident().map(Into::into)),
            other_key: Set(self.key.other().map(Into::into)),
            status: Set(self.status),
            summary: Set(self.summary),
            first_event: Set(Some(self.event)),
            watched_service: Set(self.watched_service),
            active_since: Set(Some(self.active_since)),
            created_at: Set(self.at),
            updated_at: Set(self.at),
            format: Set(FORMAT),
            epoch: Set(0),
            ..Default::default()
        };
        let holder = take_key(transaction, &self.key, &investigations::Entity::insert(row).into_query()).await?;
        Ok(Admitted { created: holder.is_none(), id: holder.unwrap_or(self.id) })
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
        DbBackend::Postgres => in_postgres(connection.get_postgres_connection_pool(), &openings).await,
        _ => in_sqlite(connection.get_sqlite_connection_pool(), openings).await,
    };
    Ok(ids?.unwrap_or_default())
}

/// The columns of `given`, with their types in PostgreSQL, in the order in which both databases bind them.
const GIVEN: [(&str, &str); 11] = [
    ("id", "text"),
    ("incident_id", "text"),
    ("other_key", "text"),
    ("status", "text"),
    ("summary", "text"),
    ("first_event", "text"),
    ("watched_service", "text"),
    ("active_since", "int8"),
    ("at", "int8"),
    ("wanted_service", "text"),
    ("wanted_since", "int8"),
];

/// What follows `INSERT`, for the rows of `given` that have no Watch to join.
fn from_given() -> String {
    let same = "id, incident_id, other_key, status, summary, first_event, watched_service, active_since";
    let no_watch = none_has(&format!(
        "it.watched_service = given.wanted_service AND it.created_at >= given.wanted_since AND it.status <> '{}'",
        word(Status::Failed)
    ));
    format!(
        "INTO investigations ({same}, created_at, updated_at, format, epoch)
         SELECT {same}, at, at, {FORMAT}, 0 FROM given WHERE {no_watch}"
    )
}

/// The limit keeps PostgreSQL from making a join of it, whose plan for a new store would read every row.
fn none_has(condition: &str) -> String {
    format!("(SELECT 1 FROM investigations AS it WHERE {condition} LIMIT 1) IS NULL")
}

async fn in_postgres(pool: &PgPool, openings: &[Opening]) -> sqlx::Result<Option<String>> {
    static STATEMENTS: LazyLock<[String; 2]> = LazyLock::new(|| ["", "ON CONFLICT DO NOTHING"].map(statement));
    fn column<'a, T>(openings: &'a [Opening], value: impl Fn(&'a Opening) -> T) -> Vec<T> {
        openings.iter().map(value).collect()
    }

    let run = async |statement: &'static String| {
        let query = sqlx::query_scalar(statement.as_str())
            .bind(column(openings, |it| it.id.as_str()))
            .bind(column(openings, |it| it.key.incident()))
            .bind(column(openings, |it| it.key.other()))
            .bind(column(openings, |it| it.status.as_str()))
            .bind(column(openings, |it| it.summary.as_str()))
            .bind(column(openings, |it| it.event.as_str()))
            .bind(column(openings, |it| it.watched_service.as_deref()))
            .bind(column(openings, |it| it.active_since))
            .bind(column(openings, |it| it.at))
            .bind(column(openings, Opening::wanted_service))
            .bind(column(openings, Opening::wanted_since));
        // `fetch_one` would return with the row, which comes before the commit.
        Ok(query.fetch_all(pool).await?.pop().flatten())
    };
    // Only a key that another node is storing at this moment needs the slower statement.
    let [alone, in_a_race] = &*STATEMENTS;
    match run(alone).await {
        Err(sqlx::Error::Database(refusal)) if refusal.is_unique_violation() => run(in_a_race).await,
        ids => ids,
    }
}

/// A repeat is left out beforehand. The index would have it wait for whoever is changing the row that has its key,
/// and that may be a node that is paused.
fn statement(on_conflict: &str) -> String {
    let lists = GIVEN.iter().zip(1..).map(|((name, kind), number)| format!("UNNEST(${number}::{kind}[]) AS {name}"));
    let [incident_is_free, other_is_free] = ["incident_id", "other_key"]
        .map(|key| format!("(given.{key} IS NULL OR {})", none_has(&format!("it.{key} = given.{key}"))));
    format!(
        "WITH given AS (SELECT {}),
         stored AS (INSERT {} AND {incident_is_free} AND {other_is_free} {on_conflict} RETURNING id)
         SELECT string_agg(id, chr(10)) FROM stored",
        lists.collect::<Vec<_>>().join(", "),
        from_given(),
    )
}

async fn in_sqlite(pool: &SqlitePool, openings: Vec<Opening>) -> sqlx::Result<Option<String>> {
    // Rows of nulls fill the list up to one of a few lengths, so that the script is seldom prepared again.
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

fn values_of(openings: Vec<Opening>, empty_rows: usize) -> Result<SqliteArguments, BoxDynError> {
    let mut values = SqliteArguments::default();
    for it in openings {
        let (wanted_service, wanted_since) = (it.wanted_service().map(str::to_owned), it.wanted_since());
        values.add(it.id.as_str())?;
        values.add(it.key.incident())?;
        values.add(it.key.other())?;
        values.add(it.status)?;
        values.add(it.summary)?;
        values.add(it.event)?;
        values.add(it.watched_service)?;
        values.add(it.active_since)?;
        values.add(it.at)?;
        values.add(wanted_service)?;
        values.add(wanted_since)?;
    }
    (0..empty_rows * GIVEN.len()).try_for_each(|_| values.add(None::<i64>))?;
    Ok(values)
}

/// The rows that were added are the last of the table. `RETURNING` would cost a message from the driver for each.
fn script(rows: usize) -> String {
    static INSERT: LazyLock<String> = LazyLock::new(from_given);
    let names = GIVEN.map(|(name, _)| name).join(", ");
    let row = format!("({}?)", "?,".repeat(GIVEN.len() - 1));
    format!(
        "BEGIN IMMEDIATE;
         WITH given ({names}) AS (VALUES {}{row})
         INSERT OR ROLLBACK {} AND id IS NOT NULL ON CONFLICT DO NOTHING;
         SELECT group_concat(id, char(10)) FROM (SELECT id FROM investigations ORDER BY rowid DESC LIMIT changes());
         COMMIT",
        format!("{row},").repeat(rows - 1),
        *INSERT,
    )
}
