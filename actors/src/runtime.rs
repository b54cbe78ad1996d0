//! The way into the tree, from any thread. Every input is stored before it is acknowledged; waking is only a hint.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use chrono::{TimeDelta, Utc};
use sentinel_domain::{
    ContextId, Digest, InvestigationId, Name, NodeId, ServiceName,
    command::{Command, Verdict},
    event::{Event, Record},
    lifecycle::{Status, Summary},
    question::Answer,
    trigger::{Alert, Episode, Trigger},
};
use sentinel_engine::{Policy, StatusView};
use sentinel_providers::source::Sources;
use sentinel_store::{
    Admission, Admitted, Followed, Store, StoreError,
    redis::{Contact, Redis},
};
use tokio::{
    sync::{broadcast, watch},
    time::{Instant, timeout, timeout_at},
};

use crate::{
    Adapters, Cluster, Limits, Tree,
    census::Census,
    child::{AbortOnDrop, Child},
    dispatch::Dispatch,
    node::{Drain, Node},
    tally::Tally,
    upkeep::{self, Standing},
    waves::Waves,
};

const NODE_MAILBOX: usize = 1024;

/// A new Incident takes over a Watch on the same service that is at most this old.
const WATCH_ADOPTION: TimeDelta = TimeDelta::hours(1);

/// An Investigation of a service with priority N waits for a place as if it had come this much ÷ (N + 1) earlier. So
/// nothing waits for what comes more than this much after it.
const HEAD_START: TimeDelta = TimeDelta::minutes(20);

/// How long a person is kept waiting for the verdict on a command.
const VERDICT_DEADLINE: Duration = Duration::from_secs(20);

/// How often a waiter looks in the store, in case it has missed an announcement.
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct Shared {
    pub id: NodeId,
    pub cluster: Option<Cluster>,
    pub standing: watch::Sender<Standing>,
    /// How many more Investigations the Node would start on a hint.
    pub room: watch::Sender<usize>,
    pub tally: Tally,
    pub store: Store,
    pub sources: Arc<Sources>,
    pub policy: Arc<Policy>,
    pub limits: Limits,
    pub committed: broadcast::Sender<Arc<Committed>>,
    pub restarts: AtomicU64,
    pub waves: Waves,
}

impl Shared {
    pub fn redis(&self) -> Option<&Redis> {
        self.cluster.as_ref()?.redis.as_ref()
    }

    pub fn most_nodes(&self) -> usize {
        self.cluster.as_ref().map_or(1, |cluster| cluster.most_nodes.get().into())
    }
}

/// Events that have just been stored. A slow listener misses some, so these are for display; the store has them all.
#[derive(Debug)]
pub struct Committed {
    pub id: InvestigationId,
    pub context_id: ContextId,
    pub events: Vec<Event>,
}

#[derive(Debug, thiserror::Error)]
pub enum RuntimeError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the command is stored, but has not been decided yet; see the Investigation's status")]
    Undecided,
}

/// The tree runs until the last clone is dropped.
#[derive(Clone)]
pub struct Runtime {
    shared: Arc<Shared>,
    node: Arc<Child<Node>>,
    dispatch: Arc<Dispatch>,
    upkeep: Arc<[AbortOnDrop]>,
    census: Census,
}

impl Runtime {
    /// Starts the tree on this thread, which must run an actix `System`, and resumes whatever is unfinished.
    /// The node joins the cluster that `adapters` are of, if any.
    pub fn start(store: Store, sources: Sources, adapters: Adapters, policy: Policy, limits: Limits) -> Self {
        let catalogue = sources.catalogue.clone().unwrap_or_default();
        let files_action_items = sources.issues.as_ref().is_some_and(|it| it.settings.file_action_items);
        let policy = Arc::new(Policy { catalogue, background: sources.background(), files_action_items, ..policy });
        let (committed, restarts) = (broadcast::Sender::new(1024), AtomicU64::new(0));
        let cluster = adapters.cluster().cloned();
        let shared = Arc::new(Shared {
            id: uuid::Uuid::new_v4().simple().to_string()[..12].into(),
            standing: watch::Sender::new(if cluster.is_some() { Standing::Out } else { Standing::In }),
            room: watch::Sender::new(usize::from(cluster.is_none())),
            tally: Tally::default(),
            sources: Arc::new(sources),
            cluster,
            store,
            policy,
            limits,
            committed,
            restarts,
            waves: Waves::default(),
        });
        let (node, _) = Child::start::<(), _>(NODE_MAILBOX, |_, _| Node::new(Arc::clone(&shared)));
        let census = Census { shared: Arc::clone(&shared), node: node.mailbox.clone(), adapters };
        let (dispatch, upkeep) =
            (Arc::new(Dispatch::start(&shared, node.mailbox.clone())), upkeep::start(&shared, &census).into());
        Self { shared, node: Arc::new(node), dispatch, upkeep, census }
    }

    /// Starts nothing more unless a person asks, and waits until whatever runs here has come to rest.
    pub async fn drain(&self) {
        let _ = self.node.mailbox.ask(Drain).await;
    }

    /// Stops the tree and gives up the lease, so that other nodes resume at once whatever was still running.
    pub async fn hand_over(&self) -> Result<(), StoreError> {
        self.node.stop();
        self.upkeep.iter().for_each(|task| task.0.abort());
        if self.shared.cluster.is_none() {
            return Ok(());
        }
        self.store().leave_cluster(&self.shared.id).await
    }

    pub fn node_id(&self) -> &NodeId {
        &self.shared.id
    }

    /// `None` if this node has no Redis.
    pub fn redis_contact(&self) -> Option<Contact> {
        self.shared.redis().map(Redis::contact)
    }

    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// As it was configured. The modes that have been switched are in the store.
    pub fn policy(&self) -> &Policy {
        &self.shared.policy
    }

    pub fn sources(&self) -> &Arc<Sources> {
        &self.shared.sources
    }

    /// Finds or creates the one Investigation for a trigger. An Incident is matched to a Watch on `service`.
    pub async fn admit(
        &self,
        trigger: Trigger,
        alert: Alert,
        service: Option<ServiceName>,
    ) -> Result<Admitted, StoreError> {
        let admitted =
            self.store().admit(self.admission(trigger, alert, service), self.shared.limits.most_active).await?;
        // A Watch that was taken over has mail, which the sweep finds.
        if admitted.created {
            self.shared.tally.opened(&admitted.id);
            self.dispatch.has_work(&admitted.id);
        }
        Ok(admitted)
    }

    /// Stores a delivery of alerts in one transaction, and gives the Watches of the episodes that still fire.
    /// A new one is opened with what `investigated` makes of the episode's alert.
    pub async fn follow_episodes(
        &self,
        episodes: Vec<Episode>,
        investigated: impl Fn(Alert) -> Alert,
    ) -> Result<Followed, StoreError> {
        let with_admission = |episode: Episode| {
            let key = episode.firing().next().map_or(&episode.topic, |firing| &firing.key);
            let watch = Trigger::Watch { id: key.id("alert").into() };
            // Spelled as a PagerDuty service's name would be, whatever the telemetry's spelling.
            let service = episode.alert.service.as_ref().map(|name| self.policy().catalogue.meant(name));
            let admission = self.admission(watch, investigated(episode.alert.clone()), service);
            (episode, admission)
        };
        let episodes = episodes.into_iter().map(with_admission).collect();
        let followed = self.store().follow_episodes(episodes, self.shared.limits.backlog).await?;
        followed.watches.iter().filter(|watch| watch.created).for_each(|watch| self.dispatch.has_work(&watch.id));
        Ok(followed)
    }

    /// Stores a command, once for each `dedupe` key, without waiting for its verdict.
    pub async fn tell(&self, id: &InvestigationId, command: Command, dedupe: Digest) -> Result<(), StoreError> {
        self.store().deliver(id, command, Some(dedupe), Utc::now()).await?;
        self.dispatch.has_mail(id);
        Ok(())
    }

    /// Stores a person's command, and waits for its verdict.
    pub async fn ask(&self, id: &InvestigationId, command: Command) -> Result<Verdict, RuntimeError> {
        let entry = self.store().deliver(id, command, None, Utc::now()).await?;
        tracing::info!(investigation_id = %id, "a command is stored");
        self.dispatch.is_asked(id);
        let verdict = self.until(id, async || self.store().verdict(entry).await);
        Ok(timeout(VERDICT_DEADLINE, verdict).await.map_err(|_| RuntimeError::Undecided)??)
    }

    /// Waits for the answer to a question that was accepted. `None` if it has not come by the deadline.
    pub async fn answer_to(
        &self,
        id: &InvestigationId,
        question: &Name,
        deadline: Instant,
    ) -> Result<Option<Answer>, StoreError> {
        let look = async || Ok(self.status(id).await?.answer_to(question).cloned());
        timeout_at(deadline, self.until(id, look)).await.ok().transpose()
    }

    /// Waits until the Investigation has finished or needs a person.
    pub async fn settled(&self, id: &InvestigationId) -> Result<StatusView, StoreError> {
        self.reaches(id, |status| status != Status::Running).await
    }

    pub async fn reaches(
        &self,
        id: &InvestigationId,
        wanted: impl Fn(Status) -> bool,
    ) -> Result<StatusView, StoreError> {
        let look = async || {
            let listed = self.store().summary(id).await?.ok_or(StoreError::NotFound)?;
            Ok(wanted(listed.summary.status).then_some(()))
        };
        self.until(id, look).await?;
        self.status(id).await
    }

    pub async fn status(&self, id: &InvestigationId) -> Result<StatusView, StoreError> {
        self.status_from(id, &self.store().history(id).await?).await
    }

    /// For a caller that has read the history already.
    pub async fn status_from(&self, id: &InvestigationId, history: &[Record]) -> Result<StatusView, StoreError> {
        let mut status = StatusView::of(id.clone(), history).ok_or(StoreError::NotFound)?;
        if status.link.is_some() {
            status.link = self.store().link_of(id).await?.or(status.link);
        }
        Ok(status)
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Committed>> {
        self.shared.committed.subscribe()
    }

    pub async fn tree(&self) -> Tree {
        self.census.of_the_cluster().await
    }

    fn admission(&self, trigger: Trigger, alert: Alert, service: Option<ServiceName>) -> Admission {
        let (id, at) = (InvestigationId::new(uuid::Uuid::now_v7().to_string()), Utc::now());
        let summary = Summary::opened(&trigger, &alert);
        let adopt_watch_since = matches!(trigger, Trigger::Incident(_)).then(|| at - WATCH_ADOPTION);
        let priority = service.as_ref().and_then(|service| self.policy().catalogue.entry(service)?.priority);
        let head_start = priority.map_or(TimeDelta::zero(), |priority| HEAD_START / (i32::from(priority) + 1));
        Admission { id, trigger, alert, summary, at, head_start, service, adopt_watch_since }
    }

    /// Looks after each of the Parent's commits until there is something to see.
    async fn until<T>(
        &self,
        id: &InvestigationId,
        look: impl AsyncFn() -> Result<Option<T>, StoreError>,
    ) -> Result<T, StoreError> {
        let (mut commits, parent) = (self.subscribe(), ContextId::parent());
        loop {
            if let Some(found) = look().await? {
                return Ok(found);
            }
            let next = async { while commits.recv().await.is_ok_and(|it| it.id != *id || it.context_id != parent) {} };
            let _ = timeout(LOOK_EVERY, next).await;
        }
    }
}
