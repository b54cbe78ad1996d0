//! PostgreSQL's own statistics: statements, tables, locks and connections, read by a role in `pg_monitor`.

mod client;
mod connections;
mod counters;
mod encoding;
mod handshake;
mod history;
mod locks;
mod parameters;
mod preflight;
mod roles;
mod server;
mod sessions;
mod settings;
mod statements;
mod tables;
mod track;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use secrecy::SecretString;
use sentinel_domain::{
    Name, ServiceName, Window,
    catalogue::Catalogue,
    evidence::{GapReason, Shortfall},
    observation::{ConnectionUse, LockWait, Reading, StatementStats, Table},
};
pub use settings::{Settings, SettingsError};

use self::{
    client::Client,
    server::{Server, is_present},
    sessions::Owner,
};
use crate::{
    failures::permanent,
    http::Gates,
    source::{Answer, DatabaseSource, Provider},
};

pub struct Postgres {
    servers: Vec<Server>,
    catalogue: Arc<Catalogue>,
}

impl Postgres {
    /// Each server comes with its URL, and gets a gate of its name. Nothing is sent yet.
    pub fn connect(
        servers: Vec<(Settings, SecretString)>,
        catalogue: Arc<Catalogue>,
        gates: Gates<'_>,
    ) -> Result<Self, SettingsError> {
        let mut made: Vec<Server> = Vec::new();
        for (settings, url) in servers {
            if made.iter().any(|server| server.settings.name == settings.name) {
                return Err(SettingsError::Repeated(settings.name));
            }
            let (interval, options) = (settings.interval()?, settings.options(&url)?);
            let client = Client::new(settings.name.clone(), options, gates(&settings.name));
            made.push(Server { settings, interval, client, history: Default::default(), sampling: Default::default() });
        }
        Ok(Self { servers: made, catalogue })
    }

    /// Builds the history that questions are answered from. It never returns.
    pub async fn keep_sampling(&self) {
        let sampling = self.servers.iter().map(|server| async {
            loop {
                // A failure leaves a hole in the history. One that lasts is reported by the next question or preflight.
                let _ = server.sample().await;
                tokio::time::sleep(server.interval).await;
            }
        });
        join_all(sampling).await;
        std::future::pending().await
    }

    fn owners(&self, service: &ServiceName) -> Vec<(&Server, Owner)> {
        let owner = |server: &Server| {
            let is_listed = server.settings.services.iter().any(|it| it.eq_ignore_ascii_case(service));
            Owner::new([service, self.catalogue.label_of(service)], is_listed.then(|| server.client.home()))
        };
        self.servers.iter().map(|server| (server, owner(server))).collect()
    }
}

/// One answer out of each server's. It is `None` if every server answered that the service is not there.
fn joined<T>(answers: Vec<Answer<Option<Reading<T>>>>) -> Answer<Option<Reading<T>>> {
    let (mut whole, mut failures) = (None::<Reading<T>>, Vec::new());
    for answer in answers {
        match (answer, &mut whole) {
            (Err(failure), _) => failures.push(failure),
            (Ok(part), None) => whole = part,
            (Ok(None), Some(_)) => {}
            (Ok(Some(part)), Some(whole)) => whole.absorb(part),
        }
    }
    let Some(mut whole) = whole else { return failures.into_iter().next().map_or(Ok(None), Err) };
    whole.gaps.extend(failures.iter().map(|it| Shortfall::new(GapReason::Failed(it.kind), &*it.message)));
    Ok(Some(whole))
}

impl Provider for Postgres {
    fn name(&self) -> &'static str {
        "postgres"
    }
}

#[async_trait]
impl DatabaseSource for Postgres {
    async fn statements(&self, service: &ServiceName, window: Window) -> Answer<Reading<StatementStats>> {
        let owners = self.owners(service);
        let answers = join_all(owners.iter().map(|(server, owner)| server.statements(service, owner, window))).await;
        Ok(joined(answers)?.unwrap_or_else(|| {
            let detail = format!(
                "no PostgreSQL role, database or application is named {service}; \
                 if it uses one, list it under `services` in [[postgres]]"
            );
            Reading::lacking(Shortfall::new(GapReason::NotOffered, detail))
        }))
    }

    async fn table(
        &self,
        service: &ServiceName,
        schema: Option<&Name>,
        name: &Name,
        window: Window,
    ) -> Answer<Option<Table>> {
        if !is_present(window) {
            let message = format!("PostgreSQL shows only the present indexes of {name}, and the window is past");
            return Err(permanent(message));
        }
        let owners = self.owners(service);
        let answers = join_all(owners.iter().map(|(server, owner)| server.tables(owner, schema, name, window))).await;
        let (mut found, mut unasked) = (Vec::new(), None);
        for (answer, (server, owner)) in answers.into_iter().zip(&owners) {
            match answer {
                Ok(tables) => found.extend(tables),
                Err(failure) if server.databases(owner).await.is_empty() => unasked = Some(failure),
                Err(failure) => return Err(failure),
            }
        }
        unasked.filter(|_| found.is_empty()).map_or_else(|| tables::one_of(found), Err)
    }

    async fn lock_waits(&self, service: &ServiceName, window: Window) -> Answer<Reading<LockWait>> {
        let owners = self.owners(service);
        let answers = join_all(owners.iter().map(|(server, owner)| server.lock_waits(service, owner, window))).await;
        Ok(joined(answers)?.unwrap_or_else(|| Reading::from_iter([])))
    }

    async fn connections(&self, service: &ServiceName, window: Window) -> Answer<Reading<ConnectionUse>> {
        let owners = self.owners(service);
        let answers = join_all(owners.iter().map(|(server, owner)| server.connections(service, owner, window))).await;
        Ok(joined(answers)?.unwrap_or_else(|| Reading::from_iter([])))
    }
}
