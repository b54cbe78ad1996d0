//! The server's sessions, and which of them are a service's.

use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use sentinel_domain::{Name, Time};
use sqlx::{PgConnection, Row, postgres::PgRow};

use super::client::{Reads, query};

/// Times are read as ages, since the server's clock need not agree with ours.
const SESSIONS: &str = "SELECT /* sentinel */ a.pid, a.usename::text AS role, a.datname::text AS database,
        coalesce(a.application_name, '') AS application, coalesce(a.state, '') AS state,
        coalesce(a.backend_type, 'client backend') = 'client backend' AS is_client, a.pid = pg_backend_pid() AS is_ours,
        CASE WHEN a.xact_start IS NULL THEN '' ELSE coalesce(left(a.query, 4096), '') END AS statement,
        extract(epoch FROM clock_timestamp() - a.backend_start)::float8 AS session_age,
        extract(epoch FROM clock_timestamp() - a.xact_start)::float8 AS transaction_age,
        extract(epoch FROM clock_timestamp() - a.query_start)::float8 AS statement_age,
        CASE WHEN NOT r.rolsuper THEN r.rolconnlimit END AS role_limit, d.datconnlimit AS database_limit
    FROM pg_stat_activity a LEFT JOIN pg_roles r ON r.oid = a.usesysid JOIN pg_database d ON d.oid = a.datid
    ORDER BY a.pid LIMIT 20000";
const SERVER: &str = "SELECT /* sentinel */ pg_has_role('pg_read_all_stats', 'usage') AS sees_all,
        current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
            - coalesce(current_setting('reserved_connections', true)::int, 0) AS slots";

/// All that the server's statistics say of who ran a statement.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Login {
    pub role: String,
    pub database: String,
}

#[derive(Debug, Clone)]
pub(super) struct Session {
    pub pid: i32,
    pub login: Login,
    pub application: String,
    pub is_client: bool,
    pub is_ours: bool,
    pub is_idle: bool,
    /// The latest of its open transaction.
    pub statement: String,
    pub began: Option<Time>,
    pub transaction_began: Option<Time>,
    pub statement_began: Option<Time>,
    pub role_limit: Option<u32>,
    pub database_limit: Option<u32>,
}

impl Session {
    /// What a person would look for it by.
    pub fn name(&self) -> Name {
        match (Name::new(&self.application), self.login.role.as_str()) {
            (application, _) if !application.is_empty() => application,
            (_, "") => "a background process".into(),
            (_, role) => format!("role {role}").into(),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Activity {
    pub sessions: Vec<Session>,
    /// Whether our role may see what other roles run.
    pub sees_all: bool,
    /// The connections that roles without privileges may have between them.
    pub slots: u32,
}

pub(super) fn read(connection: &mut PgConnection) -> Reads<'_, Activity> {
    Box::pin(async move {
        let server = query(SERVER).fetch_one(&mut *connection).await?;
        let rows = query(SESSIONS).fetch_all(connection).await?;
        let now = Utc::now();
        Ok(Activity {
            sessions: rows.iter().map(|row| session(row, now)).collect::<Result<_, _>>()?,
            sees_all: server.try_get("sees_all")?,
            slots: u32::try_from(server.try_get::<i32, _>("slots")?).unwrap_or(0),
        })
    })
}

fn session(row: &PgRow, now: Time) -> sqlx::Result<Session> {
    let limit = |column| row.try_get::<Option<i32>, _>(column).map(|limit| u32::try_from(limit?).ok());
    let role = row.try_get::<Option<String>, _>("role")?.unwrap_or_default();
    Ok(Session {
        pid: row.try_get("pid")?,
        login: Login { role, database: row.try_get("database")? },
        application: row.try_get("application")?,
        is_client: row.try_get("is_client")?,
        is_ours: row.try_get("is_ours")?,
        is_idle: row.try_get::<&str, _>("state")?.starts_with("idle"),
        statement: row.try_get("statement")?,
        began: ago(now, row.try_get("session_age")?),
        transaction_began: ago(now, row.try_get("transaction_age")?),
        statement_began: ago(now, row.try_get("statement_age")?),
        role_limit: limit("role_limit")?,
        database_limit: limit("database_limit")?,
    })
}

pub(super) fn ago(now: Time, seconds: Option<f64>) -> Option<Time> {
    now.checked_sub_signed(TimeDelta::try_milliseconds((seconds?.max(0.0) * 1000.0) as i64)?)
}

/// How a service is recognised on one server.
pub(super) struct Owner {
    names: BTreeSet<String>,
    /// The URL's database, if the entry lists the service.
    listed_in: Option<String>,
}

impl Owner {
    pub fn new(names: [&str; 2], listed_in: Option<&str>) -> Self {
        let names = names.into_iter().map(folded).filter(|name| !name.is_empty()).collect();
        Self { names, listed_in: listed_in.map(str::to_owned) }
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.names.contains(&folded(name))
    }

    /// Others may use such a database too, so this counts only where no role or application has the service's name.
    pub fn lives_in(&self, database: &str) -> bool {
        self.is_called(database) || self.listed_in.as_deref() == Some(database)
    }

    pub fn sessions<'a>(&self, activity: &'a Activity) -> Vec<&'a Session> {
        let clients = || activity.sessions.iter().filter(|it| it.is_client && !it.is_ours);
        let named: Vec<_> =
            clients().filter(|it| self.is_called(&it.application) || self.is_called(&it.login.role)).collect();
        if named.is_empty() { clients().filter(|it| self.lives_in(&it.login.database)).collect() } else { named }
    }
}

fn folded(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}
