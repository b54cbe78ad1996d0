//! A store in a temporary folder or a database of its own, and short ways to make what goes into it.

use std::{env, ops::Deref, path::PathBuf};

use sea_orm::{ConnectOptions, ConnectionTrait, Database, DatabaseConnection};
use sentinel_domain::{
    ContextId, InvestigationId, Time,
    approval::Principal,
    command::Command,
    event::Event,
    lifecycle::{Status, Summary, Timer, TimerKind},
    trigger::{Alert, Incident, Trigger},
};
use sentinel_store::{Admission, Admitted, Commit, EntryId, Epoch, Standing, Store, StoreError, Urgency};
use tempfile::TempDir;

/// The variable that has the address of a PostgreSQL server, when the tests are to run on one.
pub const SERVER: &str = "SENTINEL_TEST_POSTGRES";
pub const NODE: &str = "node";
pub const ROOMY: u64 = u64::MAX;

pub struct Fixture {
    url: String,
    pub store: Store,
    folder: TempDir,
}

impl Deref for Fixture {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl Fixture {
    pub async fn new() -> Self {
        Self::prepared(async |_| {}).await
    }

    /// `prepare` is given the URL of the empty database, before the store opens it.
    pub async fn prepared(prepare: impl AsyncFnOnce(&str)) -> Self {
        let folder = TempDir::new().unwrap();
        let Ok(address) = env::var(SERVER) else {
            let path = folder.path().join("store.db");
            prepare(&format!("sqlite://{}?mode=rwc", path.display())).await;
            return Self {
                store: Store::open_scratch(&path).await.unwrap(),
                url: format!("sqlite://{}", path.display()),
                folder,
            };
        };
        let (server, name) = (format!("postgres://postgres@{address}"), folder.path().file_name().unwrap().display());
        let connection = Database::connect(format!("{server}/postgres")).await.unwrap();
        connection.execute_unprepared(&format!("CREATE DATABASE \"{name}\"")).await.unwrap();
        let url = format!("{server}/{name}");
        prepare(&url).await;
        Self { store: Store::open_postgres(url.parse().unwrap()).await.unwrap(), url, folder }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("store.db")
    }

    /// As another process would.
    pub async fn open_again(&self) -> Result<Store, StoreError> {
        if self.is_postgres() {
            Store::open_postgres(self.url.parse().unwrap()).await
        } else {
            Store::open(&self.url).await
        }
    }

    pub async fn admit(&self, admission: Admission) -> Result<Admitted, StoreError> {
        self.store.admit(admission, ROOMY).await
    }

    pub async fn claim(&self, id: &InvestigationId) -> Option<Epoch> {
        self.store.claim(id, &NODE.into(), at(0), Urgency::Bulk).await.unwrap()
    }

    /// A connection that goes round the store.
    pub async fn connect(&self) -> DatabaseConnection {
        Database::connect(ConnectOptions::new(&self.url)).await.unwrap()
    }

    pub async fn sql(&self, statement: &str) {
        let connection = self.connect().await;
        connection.execute_unprepared(statement).await.unwrap();
        connection.close().await.unwrap();
    }

    /// Admits an Incident and claims its Investigation. Both have this name.
    pub async fn own(&self, name: &str) -> Owned {
        let id = self.admit(incident(name, 0)).await.unwrap().id;
        Owned { epoch: self.claim(&id).await.unwrap(), id }
    }

    pub async fn send(&self, id: &InvestigationId, second: i64) -> EntryId {
        self.deliver(id, collect_again(), None, at(second)).await.unwrap()
    }

    pub async fn commands(&self, id: &InvestigationId) -> Vec<Command> {
        self.inbox(id).await.unwrap().into_iter().map(|entry| entry.command).collect()
    }

    pub async fn unsettled(&self, id: &InvestigationId) -> Vec<EntryId> {
        self.inbox(id).await.unwrap().into_iter().map(|entry| entry.id).collect()
    }

    pub async fn swept(&self, second: i64, limit: usize) -> Vec<String> {
        self.due(&NODE.into(), at(second), limit).await.unwrap().iter().map(|due| due.id.to_string()).collect()
    }
}

pub struct Owned {
    pub id: InvestigationId,
    pub epoch: Epoch,
}

impl Owned {
    /// A commit to the Parent's context that changes nothing.
    pub fn commit(&self, expected_version: u64) -> Commit {
        Commit {
            id: self.id.clone(),
            epoch: self.epoch,
            context: ContextId::parent(),
            expected_version,
            at: at(1),
            events: vec![],
            standing: None,
            settled: vec![],
            require_empty_inbox: false,
            open_request: None,
            leave_workload: None,
            memory: None,
            urgency: Urgency::Bulk,
        }
    }

    pub fn standing(&self, status: Status, active: bool, timers: &[i64]) -> Option<Standing> {
        let kinds = [TimerKind::CollectAgain, TimerKind::ApprovalExpiry];
        Some(Standing {
            summary: Summary { status, ..incident(&self.id, 0).summary },
            active,
            timers: kinds.into_iter().zip(timers).map(|(kind, second)| Timer { kind, due: at(*second) }).collect(),
        })
    }
}

/// Runs on a runtime that ends when the future does.
pub fn briefly<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// Has nanoseconds, as a real clock's times do.
pub fn at(second: i64) -> Time {
    Time::from_timestamp(1_800_000_000 + second, 123_456_789).unwrap()
}

pub fn incident(name: &str, second: i64) -> Admission {
    admission(name, Trigger::Incident(Incident { id: name.into(), url: None }), second)
}

pub fn watch(name: &str, second: i64) -> Admission {
    admission(name, Trigger::Watch { id: name.into() }, second)
}

fn admission(name: &str, trigger: Trigger, second: i64) -> Admission {
    let alert = Alert { title: "Latency is high".into(), at: at(second), service: None, namespace: None, signal: None };
    let summary = Summary::opened(&trigger, &alert);
    let service = Some("api".into());
    Admission {
        id: name.into(),
        trigger,
        alert,
        summary,
        at: at(second),
        head_start: chrono::TimeDelta::zero(),
        service,
        adopt_watch_since: None,
    }
}

/// An event that can be told from the others.
pub fn event(number: i64) -> Event {
    Event::ClockSet { to: at(number) }
}

pub fn collect_again() -> Command {
    Command::CollectAgain { by: Principal::Operator }
}

pub fn with_status(status: Option<Status>) -> sentinel_store::Selection {
    sentinel_store::Selection { status, ..Default::default() }
}
