//! The Adapter: one actor for each endpoint, through which every request to it passes.

mod breaker;
mod budgets;
mod lane;
mod limiter;
mod limits;
mod memory;
mod sharing;

use std::{
    rc::Rc,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use async_trait::async_trait;
use futures_util::future::join_all;
pub use limits::AdapterLimits;
use sentinel_domain::{Failure, FailureKind};
use sentinel_providers::{
    errand::Errand,
    gate::{Budget, Gate, Reply, Request},
};
use tokio::sync::oneshot;

use self::{budgets::Budgets, lane::Lane, memory::Memory, sharing::Sharing};
use crate::{
    Cluster,
    child::Child,
    mailbox::{Letter, Mailbox},
    tree::AdapterView,
};

/// Requests waiting or under way. Further callers wait for a place.
const MAILBOX: usize = 1024;
const RESERVED_MAILBOX: usize = 128;

/// The Adapters of one node.
#[derive(Clone, Default)]
pub struct Adapters {
    endpoints: Arc<Mutex<Vec<Arc<Endpoint>>>>,
    memory: Memory,
    cluster: Option<Cluster>,
}

impl Adapters {
    /// For a node of this cluster, whose limits they share.
    pub fn of(cluster: Option<Cluster>) -> Self {
        Self { cluster, ..Self::default() }
    }

    pub(crate) fn cluster(&self) -> Option<&Cluster> {
        self.cluster.as_ref()
    }

    /// Starts an endpoint's Adapter on this thread, which must run an actix `System`.
    pub fn start(&self, endpoint: impl Into<String>, limits: &AdapterLimits) -> Arc<dyn Gate> {
        let (endpoint, cluster) = (endpoint.into(), self.cluster().filter(|_| limits.is_shared));
        let [ordinary, reserved] =
            [Lane::ordinary, Lane::reserved].map(|lane| Rc::new(lane(&endpoint, limits, cluster)));
        let budgets = cluster.map(|cluster| Budgets::new(&endpoint, cluster));
        let sharing = Sharing::new(&endpoint, self.memory.clone());
        let adapter = Adapter { endpoint, ordinary, reserved, sharing: sharing.clone() };
        let (adapter, _) = Child::start::<(), _>(MAILBOX, |_, _| adapter);
        let reserved = adapter.mailbox.sibling(RESERVED_MAILBOX);
        let endpoint = Arc::new(Endpoint { adapter, reserved, budgets, sharing });
        self.endpoints.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&endpoint));
        endpoint
    }

    pub(crate) async fn describe(&self) -> Vec<AdapterView> {
        let endpoints = self.endpoints.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let describe = async |endpoint: &Arc<Endpoint>| {
            let requests = endpoint.adapter.mailbox.depth() + endpoint.reserved.depth();
            endpoint.adapter.mailbox.sibling(1).ask(Describe).await.map(|view| AdapterView { requests, ..view })
        };
        join_all(endpoints.iter().map(describe)).await.into_iter().flatten().collect()
    }
}

struct Endpoint {
    adapter: Child<Adapter>,
    /// Places that ordinary reads cannot take.
    reserved: Mailbox<Adapter>,
    budgets: Option<Budgets>,
    sharing: Sharing,
}

#[async_trait]
impl Gate for Endpoint {
    async fn run(&self, request: Request) -> Result<Reply, Failure> {
        let errand = Errand::current();
        let mailbox = if request.access.is_reserved(errand) { &self.reserved } else { &self.adapter.mailbox };
        let answer = mailbox.ask(|caller| Run(request, errand, caller)).await;
        answer.unwrap_or_else(|_| Err(Failure::new(FailureKind::Retryable, "its adapter has stopped")))
    }

    async fn draw(&self, budget: Budget) -> Result<(), Duration> {
        match &self.budgets {
            Some(budgets) => budgets.draw(budget).await,
            None => Ok(()),
        }
    }

    fn recall(&self, key: &str) -> Option<Reply> {
        self.sharing.recall(key, Errand::current())
    }
}

type Caller = oneshot::Sender<Result<Reply, Failure>>;

struct Adapter {
    endpoint: String,
    ordinary: Rc<Lane>,
    /// So that an approval never queues behind Evidence or trips over its failures.
    reserved: Rc<Lane>,
    sharing: Sharing,
}

struct Run(Request, Option<Errand>, Caller);

struct Describe(oneshot::Sender<AdapterView>);

impl Actor for Adapter {
    type Context = Context<Self>;
}

impl Handler<Letter<Run>> for Adapter {
    type Result = ();

    /// Sharing comes first, so that a read which joins another costs the endpoint nothing.
    fn handle(&mut self, letter: Letter<Run>, context: &mut Context<Self>) {
        let Letter { message: Run(request, errand, caller), place } = letter;
        let Some(flight) = self.sharing.join(&request, errand, caller) else { return };
        let is_ordinary = !request.access.is_reserved(errand);
        let lane = Rc::clone(if is_ordinary { &self.ordinary } else { &self.reserved });
        let run = async move { lane.run(request, is_ordinary && errand.is_some()).await };
        context.spawn(run.into_actor(self).map(move |outcome, adapter, context| {
            drop(place);
            if let Some(kept_for) = adapter.sharing.land(flight, &outcome) {
                context.run_later(kept_for, |adapter, _| adapter.sharing.expire());
            }
        }));
    }
}

impl Handler<Letter<Describe>> for Adapter {
    type Result = ();

    fn handle(&mut self, Letter { message: Describe(asker), .. }: Letter<Describe>, _: &mut Context<Self>) {
        let waits = [&self.ordinary, &self.reserved].map(|lane| lane.waits());
        let _ = asker.send(AdapterView {
            endpoint: self.endpoint.clone(),
            requests: 0,
            breaker: self.ordinary.breaker_state(),
            reserved_breaker: self.reserved.breaker_state(),
            limiter_waits: waits.iter().map(|it| it.count).sum(),
            limiter_wait_seconds: waits.iter().map(|it| it.time.as_secs_f64()).sum(),
            attempts: self.ordinary.attempts() + self.reserved.attempts(),
            rate_limit: self.ordinary.rate_limit(),
            shared_reads: self.sharing.count(),
        });
    }
}

#[cfg(test)]
mod tests;
