//! Whether each server answers, and shows our role all that is read from it.

use async_trait::async_trait;
use futures_util::future::join_all;
use sentinel_domain::{Failure, FailureKind, Redacted, figure::count};
use sqlx::{PgConnection, Row};

use super::{
    Postgres,
    client::{Reads, is_full, query},
    counters,
    handshake::Obstacle,
    server::Server,
};
use crate::source::{Preflight, Unready};

const OLDEST_VERSION: i32 = 13;
const ABOUT: &str = "SELECT /* sentinel */ current_setting('server_version_num')::int / 10000,
    current_setting('is_superuser') = 'on'";

#[async_trait]
impl Preflight for Postgres {
    async fn prove(&self) -> Result<Redacted, Unready> {
        let proofs = join_all(self.servers.iter().map(Server::prove)).await;
        Ok(Redacted::new(proofs.into_iter().collect::<Result<Vec<_>, _>>()?.join("; ")))
    }
}

impl Server {
    async fn prove(&self) -> Result<String, Unready> {
        let (name, home) = (&self.settings.name, self.client.home());
        let unready = |kind, what: &str, fix: String| Unready {
            failure: Failure::new(kind, format!("{name} {what}")),
            fix: Redacted::new(fix),
        };
        let (version, is_superuser) = self.client.read(home, about).await.map_err(|it| self.unreached(it))?;
        if version < OLDEST_VERSION {
            let fix = format!("use PostgreSQL {OLDEST_VERSION} or later");
            return Err(unready(FailureKind::Permanent, &format!("is PostgreSQL {version}"), fix));
        }
        let activity = self.activity().await.map_err(|it| self.unreached(it))?;
        if !activity.sees_all {
            return Err(unready(FailureKind::Authorization, "hides what other roles run", self.grant()));
        }
        let counters = self.client.read(home, counters::read).await.map_err(|it| self.unreached(it))?;
        let statements = counters
            .statements
            .map_err(|lack| unready(FailureKind::Permanent, "counts no statements", lack.fix(home)))?;
        let (statements, sessions) =
            (count(statements.len() as u64, "statement"), count(activity.sessions.len() as u64, "session"));
        let warning = if is_superuser { " (warning: as a superuser; a role in pg_monitor is enough)" } else { "" };
        Ok(format!("read {statements} and {sessions} of {name}, PostgreSQL {version}{warning}"))
    }

    fn unreached(&self, failure: Failure) -> Unready {
        if let Some(obstacle) = Obstacle::told_by(&failure) {
            return Unready { failure, fix: Redacted::new(obstacle.fix) };
        }
        let variable = self.settings.variable();
        let fix = match failure.kind {
            _ if is_full(&failure) => "end idle sessions on the server, or raise its max_connections".to_owned(),
            FailureKind::Authorization => format!(
                "check the role and password in {variable}, that pg_hba.conf admits it, and that it may CONNECT; {}",
                self.grant()
            ),
            FailureKind::Permanent => format!("check the database, sslmode and sslrootcert in {variable}"),
            _ => format!("check the host and port in {variable}, and that PostgreSQL can be reached there"),
        };
        Unready { failure, fix: Redacted::new(fix) }
    }
}

fn about(connection: &mut PgConnection) -> Reads<'_, (i32, bool)> {
    Box::pin(async move {
        let row = query(ABOUT).fetch_one(connection).await?;
        Ok((row.try_get(0)?, row.try_get(1)?))
    })
}
