//! The server's sessions, and which of them are a service's.

use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use sentinel_domain::{Name, Time};
use sqlx::{PgConnection, Row, postgres::PgRow};

use super::{
    client::{Reads, query},
    encoding::{as_stored, lossy},
};

/// Times are read as ages, since the server's clock need not agree with ours.
const SESSIONS: &str = "SELECT /* sentinel */ a.pid, a.usename::text AS role, a.datname::text AS database,
        coalesce(a.application_name, '') AS application, coalesce(a.state, '') AS state,
        coalesce(a.backend_type, 'client backend') = 'client backend' AS is_client, a.pid = pg_backend_pid() AS is_ours,
        CASE WHEN a.xact_start IS NOT NULL THEN substr(textsend(a.query), 1, 4096) END AS statement,
        extract(epoch FROM clock_timestamp() - a.backend_start)::float8 AS session_age,
        extract(epoch FROM clock_timestamp() - a.xact_start)::float8 AS transaction_age,
        extract(epoch FROM clock_timestamp() - a.query_start)::float8 AS statement_age,
        CASE WHEN NOT r.rolsuper THEN r.rolconnlimit END AS role_limit, d.datconnlimit AS database_limit
    FROM pg_stat_activity a LEFT JOIN pg_roles r ON r.oid = a.usesysid JOIN pg_database d ON d.oid = a.datid
    ORDER BY a.pid LIMIT 20000";
/// Not `pg_has_role`, by which a superuser is a member of every role.
const MEMBERSHIPS: &str = "WITH /* sentinel */ RECURSIVE held(who, what) AS (
        SELECT member, roleid FROM pg_auth_members WHERE member IN (SELECT usesysid FROM pg_stat_activity)
        UNION SELECT who, roleid FROM held JOIN pg_auth_members ON member = what)
    SELECT pg_get_userbyid(who)::text, pg_get_userbyid(what)::text FROM held ORDER BY who DESC, what LIMIT 20000";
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
    /// Each role that is logged in, with each that it is a member of, directly or not.
    pub memberships: Vec<(String, String)>,
    /// Whether our role may see what other roles run.
    pub sees_all: bool,
    /// The connections that roles without privileges may have between them.
    pub slots: u32,
}

pub(super) fn read(connection: &mut PgConnection) -> Reads<'_, Activity> {
    Box::pin(async move {
        let server = query(SERVER).fetch_one(&mut *connection).await?;
        as_stored(connection).await?;
        let memberships = query(MEMBERSHIPS).fetch_all(&mut *connection).await?;
        let memberships = memberships.iter().map(|row| Ok((lossy(row, 0)?, lossy(row, 1)?)));
        let memberships = memberships.collect::<sqlx::Result<_>>()?;
        let rows = query(SESSIONS).fetch_all(connection).await?;
        let now = Utc::now();
        Ok(Activity {
            sessions: rows.iter().map(|row| session(row, now)).collect::<Result<_, _>>()?,
            memberships,
            sees_all: server.try_get("sees_all")?,
            slots: u32::try_from(server.try_get::<i32, _>("slots")?).unwrap_or(0),
        })
    })
}

fn session(row: &PgRow, now: Time) -> sqlx::Result<Session> {
    let limit = |column| row.try_get::<Option<i32>, _>(column).map(|limit| u32::try_from(limit?).ok());
    Ok(Session {
        pid: row.try_get("pid")?,
        login: Login { role: lossy(row, "role")?, database: lossy(row, "database")? },
        application: lossy(row, "application")?,
        is_client: row.try_get("is_client")?,
        is_ours: row.try_get("is_ours")?,
        is_idle: row.try_get::<&str, _>("state")?.starts_with("idle"),
        statement: lossy(row, "statement")?,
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
