//! The queue of writes. It has a lane for each urgency, so that no write waits behind a flood of lesser ones.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use sea_orm::{DatabaseConnection, DatabaseTransaction};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::Instant,
};

use crate::{StoreError, error::Result};

/// Callers wait for room beyond this many queued writes in one lane.
const LANE_LENGTH: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// An approval or a rollback waits for it.
    Urgent,
    /// Evidence, and whatever its sender would send again.
    Bulk,
}

#[derive(Debug, Clone, Copy)]
pub enum Lane {
    /// A node's lease, which must be renewed however busy the node is.
    Lease,
    /// A request waits for its answer.
    Asked,
    Of(Urgency),
}

#[derive(Debug, Clone)]
pub struct Writer {
    lanes: Lanes<mpsc::Sender<Job>>,
    stop: Arc<watch::Sender<bool>>,
}

#[derive(Debug, Clone)]
pub struct Lanes<T> {
    pub lease: T,
    pub asked: T,
    pub urgent: T,
    pub bulk: T,
}

pub type Queue = Lanes<Jobs>;

/// The far end of a lane.
pub struct Jobs {
    waiting: mpsc::Receiver<Job>,
    stop: watch::Receiver<bool>,
}

pub fn queue() -> (Writer, Queue) {
    let stop = watch::Sender::new(false);
    let [lease, asked, urgent, bulk] = [(); 4].map(|()| {
        let (sender, waiting) = mpsc::channel(LANE_LENGTH);
        (sender, Jobs { waiting, stop: stop.subscribe() })
    });
    let lanes = Lanes { lease: lease.0, asked: asked.0, urgent: urgent.0, bulk: bulk.0 };
    (Writer { lanes, stop: Arc::new(stop) }, Lanes { lease: lease.1, asked: asked.1, urgent: urgent.1, bulk: bulk.1 })
}

impl Writer {
    pub async fn submit<T, F>(&self, lane: Lane, operation: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'t> FnOnce(&'t DatabaseTransaction) -> BoxFuture<'t, Result<T>> + Send + 'static,
    {
        self.queue(lane, operation, Work::Part).await
    }

    /// For an operation that commits for itself, and leaves no transaction open however it ends.
    pub async fn submit_whole<T, F>(&self, lane: Lane, operation: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'t> FnOnce(&'t DatabaseConnection) -> BoxFuture<'t, Result<T>> + Send + 'static,
    {
        self.queue(lane, operation, Work::Whole).await
    }

    async fn queue<On: Sync, T, F>(&self, lane: Lane, operation: F, work: fn(Box<dyn Write<On>>) -> Work) -> Result<T>
    where
        T: Send + 'static,
        F: for<'t> FnOnce(&'t On) -> BoxFuture<'t, Result<T>> + Send + 'static,
    {
        let lane = match lane {
            Lane::Lease => &self.lanes.lease,
            Lane::Asked => &self.lanes.asked,
            Lane::Of(Urgency::Urgent) => &self.lanes.urgent,
            Lane::Of(Urgency::Bulk) => &self.lanes.bulk,
        };
        let (caller, answer) = oneshot::channel();
        let write = Box::new(Pending { operation: Some(operation), outcome: Err(StoreError::Closed), caller });
        lane.send(Job { work: work(write), asked_at: Instant::now() }).await.map_err(|_| StoreError::Closed)?;
        answer.await.unwrap_or(Err(StoreError::Closed))
    }

    /// Whether half of the bulk lane is taken, so that what can be sent again should leave the rest to what cannot.
    pub fn is_backed_up(&self) -> bool {
        self.lanes.bulk.capacity() <= LANE_LENGTH / 2
    }

    pub fn depth(&self) -> usize {
        [&self.lanes.asked, &self.lanes.urgent, &self.lanes.bulk].iter().map(|lane| LANE_LENGTH - lane.capacity()).sum()
    }

    /// Lets what is queued finish, and returns once the [`Queue`] has been dropped.
    pub async fn stop(&self) {
        self.stop.send_replace(true);
        self.stop.closed().await;
    }
}

impl Jobs {
    /// `None` once the lane is empty and nothing more can come.
    pub async fn next(&mut self) -> Option<Job> {
        tokio::select! {
            biased;
            _ = self.stop.wait_for(|stop| *stop) => self.waiting.close(),
            job = self.waiting.recv() => return job,
        }
        self.waiting.recv().await
    }

    pub fn waiting(&mut self) -> impl Iterator<Item = Job> {
        std::iter::from_fn(|| self.waiting.try_recv().ok())
    }
}

/// The latest time that the database could not be had. Whoever was waiting by then is told so at once, or the last in
/// a queue would wait out the failures of all before it.
#[derive(Default)]
pub struct Outage(std::cell::RefCell<Option<(Instant, StoreError)>>);

impl Outage {
    pub fn note(&self, error: &StoreError) {
        self.0.replace(Some((Instant::now(), error.clone())));
    }

    pub fn since(&self, asked_at: Instant) -> Option<StoreError> {
        self.0.borrow().as_ref().filter(|(at, _)| *at > asked_at).map(|(_, error)| error.clone())
    }
}

pub struct Job {
    pub work: Work,
    pub asked_at: Instant,
}

pub enum Work {
    Part(Part),
    Whole(Box<dyn Write<DatabaseConnection>>),
}

/// It runs in a transaction that the writer commits.
pub type Part = Box<dyn Write<DatabaseTransaction>>;

impl Work {
    pub fn answer(self, committed: Result<()>) {
        match self {
            Self::Part(write) => write.answer(committed),
            Self::Whole(write) => write.answer(committed),
        }
    }
}

/// A write, with the type of its answer hidden.
pub trait Write<On>: Send {
    fn run<'a>(&'a mut self, on: &'a On) -> BoxFuture<'a, Result<()>>;

    /// A refusal is held back until the commit too, since it may rest on what a neighbour wrote.
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Pending<T, F> {
    operation: Option<F>,
    outcome: Result<T>,
    caller: oneshot::Sender<Result<T>>,
}

impl<On: Sync, T, F> Write<On> for Pending<T, F>
where
    T: Send,
    F: for<'t> FnOnce(&'t On) -> BoxFuture<'t, Result<T>> + Send,
{
    fn run<'a>(&'a mut self, on: &'a On) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if let Some(operation) = self.operation.take() {
                let guarded = AssertUnwindSafe(async move { operation(on).await }).catch_unwind();
                self.outcome = guarded.await.unwrap_or_else(|_| Err(StoreError::Database("a write panicked".into())));
            }
            self.outcome.as_ref().map(|_| ()).map_err(Clone::clone)
        })
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        // The caller may have gone, which changes nothing.
        drop(self.caller.send(committed.and(self.outcome)));
    }
}
