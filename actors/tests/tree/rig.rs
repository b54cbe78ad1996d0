use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use sentinel_actors::{AdapterLimits, Adapters, Limits, NodeTree, Runtime};
use sentinel_domain::{
    InvestigationId,
    approval::{ApprovalCommand, Decision, Principal},
    catalogue::{Catalogue, Entry},
    command::{Command, Verdict},
    event::Event,
    lifecycle::Mode,
    observation::{LogLine, Reading},
    trigger::{Alert, Incident, Trigger},
};
use sentinel_engine::{Pace, Policy, StatusView};
use sentinel_providers::{
    bundle::{Bundle, Directory},
    replay::{self, MemoryJournal},
    source::{Answer, LogSource, Provider, Question},
};
use sentinel_store::Store;
use tempfile::TempDir;
use tokio::sync::watch;

/// Triage reads the logs of all services, and a Service Investigator those of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Parent,
    AnyInvestigator,
    Investigator(&'static str),
}

/// What happens to one kind of reader of the logs.
pub struct Trap {
    reader: Reader,
    panics: AtomicUsize,
    pub stalled: watch::Sender<bool>,
    /// How many have been caught.
    pub caught: watch::Sender<usize>,
}

impl Trap {
    pub fn panicking(reader: Reader, times: usize) -> Arc<Self> {
        Arc::new(Self {
            reader,
            panics: times.into(),
            stalled: watch::Sender::new(false),
            caught: watch::Sender::new(0),
        })
    }

    pub fn stalling(reader: Reader) -> Arc<Self> {
        let trap = Self::panicking(reader, 0);
        trap.stalled.send_replace(true);
        trap
    }

    pub async fn catches(&self, readers: usize) {
        self.caught.subscribe().wait_for(|caught| *caught >= readers).await.unwrap();
    }
}

struct TrappedLogs(Arc<dyn LogSource>, Arc<Trap>);

impl Provider for TrappedLogs {
    fn name(&self) -> &'static str {
        "trapped"
    }
}

#[async_trait]
impl LogSource for TrappedLogs {
    async fn lines(&self, question: &Question) -> Answer<Reading<LogLine>> {
        let Self(logs, trap) = self;
        let is_caught = match (trap.reader, question.service.as_deref()) {
            (Reader::Parent, None) | (Reader::AnyInvestigator, Some(_)) => true,
            (Reader::Investigator(wanted), Some(service)) => wanted == service,
            _ => false,
        };
        if is_caught {
            trap.caught.send_modify(|caught| *caught += 1);
            trap.stalled.subscribe().wait_for(|stalled| !stalled).await.unwrap();
            assert!(trap.panics.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_err(), "asked to panic");
        }
        logs.lines(question).await
    }
}

pub struct Rig {
    pub bundle: Arc<Bundle>,
    pub policy: Policy,
    pub limits: Limits,
    pub services: Vec<Entry>,
    cluster: Arc<MemoryJournal>,
    folder: TempDir,
}

impl Rig {
    pub fn new(scenario: &str) -> Self {
        let bundle =
            Bundle::load(&Directory(format!("{}/../scenarios/{scenario}", env!("CARGO_MANIFEST_DIR")).into())).unwrap();
        let policy = Policy {
            collect_again_after: Vec::new(),
            ..Policy::new(Mode::Live, Pace::Replay { start: bundle.alert.at })
        };
        let limits = Limits {
            restart_backoff: Duration::from_millis(1),
            sweep_every: Duration::from_millis(20),
            ..Limits::default()
        };
        Self {
            bundle: Arc::new(bundle),
            policy,
            limits,
            services: Vec::new(),
            cluster: Arc::default(),
            folder: TempDir::new().unwrap(),
        }
    }

    /// Starts a node. Every node of one rig has the same store and the same cluster.
    pub async fn node(&self, trap: Option<&Arc<Trap>>) -> Node {
        let store = Store::open_scratch(&self.folder.path().join("store.db")).await.unwrap();
        let adapters = Adapters::default();
        let gates = |source| adapters.start(format!("{source}"), &AdapterLimits::replay());
        let mut sources = replay::sources(Arc::clone(&self.bundle), self.cluster.clone(), &gates);
        if let Some(trap) = trap {
            sources.logs = Some(Arc::new(TrappedLogs(sources.logs.unwrap(), Arc::clone(trap))));
        }
        if !self.services.is_empty() {
            sources.catalogue = Some(Arc::new(Catalogue::new("production".into(), self.services.clone()).unwrap()));
        }
        let runtime = Runtime::start(store, sources, adapters, self.policy.clone(), self.limits.clone());
        Node { runtime, alert: self.bundle.alert.clone() }
    }
}

pub struct Node {
    pub runtime: Runtime,
    pub alert: Alert,
}

impl Node {
    pub async fn admit(&self, incident: &str) -> InvestigationId {
        let trigger = Trigger::Incident(Incident { id: incident.into(), url: None });
        self.runtime.admit(trigger, self.alert.clone(), None).await.unwrap().id
    }

    pub async fn settled(&self, id: &InvestigationId) -> StatusView {
        self.runtime.settled(id).await.unwrap()
    }

    pub async fn finished(&self, id: &InvestigationId) -> StatusView {
        self.runtime.reaches(id, |status| status.is_finished()).await.unwrap()
    }

    pub async fn decide(&self, waiting: &StatusView, decision: Decision) -> Verdict {
        let (request_id, approver_id) =
            (waiting.rollback_request().cloned().unwrap().request.id, waiting.authorized_approvers[0].clone());
        let by = Principal::Person { name: "someone".into(), approver: Some(approver_id.clone()) };
        let command = ApprovalCommand { request_id, approver_id, decision };
        self.runtime.ask(&waiting.id, Command::Decide { by, command }).await.unwrap()
    }

    pub async fn count(&self, id: &InvestigationId, wanted: impl Fn(&Event) -> bool) -> usize {
        self.runtime.store().history(id).await.unwrap().iter().filter(|record| wanted(&record.event)).count()
    }

    pub async fn tree_when(&self, wanted: impl Fn(&NodeTree) -> bool) -> NodeTree {
        loop {
            let tree = self.runtime.tree().await.own;
            if wanted(&tree) {
                return tree;
            }
            several_sweeps().await;
        }
    }
}

/// Long enough for the tree to do anything that it wrongly would.
pub async fn several_sweeps() {
    tokio::time::sleep(Duration::from_millis(100)).await;
}

/// The deadline only keeps a test that hangs from hanging the suite.
pub fn run(test: impl Future<Output = ()>) {
    actix::System::new()
        .block_on(async { tokio::time::timeout(Duration::from_secs(300), test).await.expect("the test hung") });
}
