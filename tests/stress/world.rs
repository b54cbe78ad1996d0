//! The cluster, what it depends on, and the faults that befall them.

use std::{
    collections::BTreeSet,
    env, fs,
    path::Path,
    sync::{Mutex, RwLock},
    thread::sleep,
    time::{Duration, Instant},
};

use sentinel_services::{Postgres, Redis};

use crate::{
    NODES, SERVICES,
    backing::{Backing, tree},
    fleet::{Fleet, go_live},
    schedule::{NodeFault, RedisFault, Step, VendorFault},
    support::*,
};

/// The pauses outlast a breaker, as the usual ones do.
const SETTINGS: &str = "[investigations]\ncollect_again_after_seconds = [20, 40]";

pub struct World {
    // The nodes end before what they use.
    nodes: Vec<Mutex<Server>>,
    /// Apart from the nodes, so that one can be addressed while it is being upset.
    urls: Vec<Mutex<String>>,
    postgres: RwLock<Postgres>,
    redis: Mutex<Redis>,
    pub fleet: Fleet,
    /// The token of the person on call.
    pub token: String,
    pub began: Instant,
}

#[derive(Debug)]
pub struct Takeover {
    pub signal: &'static str,
    /// The Investigations that the node had in flight.
    pub moved: usize,
    /// From just before the signal until another node had the last of them.
    pub took: Duration,
}

impl World {
    pub fn start() -> Self {
        let (fleet, Backing { postgres, redis }) = (Fleet::start(SERVICES), Backing::start());
        let (store, shared) = (postgres.url("postgres", "postgres"), redis.url());
        let variables = [("DATABASE_URL", &*store), ("REDIS_URL", &shared), ("SENTINEL_ENV", "production")];
        let nodes = at_once(NODES, |_| fleet.serve(SETTINGS, &variables));
        Self {
            token: go_live(&nodes[0]),
            urls: nodes.iter().map(|node| node.url().to_owned().into()).collect(),
            nodes: nodes.into_iter().map(Mutex::new).collect(),
            postgres: postgres.into(),
            redis: redis.into(),
            fleet,
            began: Instant::now(),
        }
    }

    pub fn url(&self, node: usize) -> String {
        self.urls[node % NODES].lock().unwrap().clone()
    }

    /// It waits while PostgreSQL is down.
    pub fn query(&self, sql: &str) -> String {
        self.postgres.read().unwrap().execute("postgres", sql)
    }

    pub fn upset_nodes(&self, steps: &[Step<NodeFault>]) -> Vec<Takeover> {
        let mut takeovers = Vec::new();
        for Step { after, fault, lasts } in steps {
            sleep(*after);
            match *fault {
                NodeFault::Kill(number) => {
                    let mut node = self.nodes[number].lock().unwrap();
                    takeovers.push(self.take_out(&node, "KILL"));
                    sleep(*lasts);
                    keep_log(&node);
                    node.restart();
                    *self.urls[number].lock().unwrap() = node.url().to_owned();
                }
                NodeFault::Pause(number) => {
                    let node = self.nodes[number].lock().unwrap();
                    takeovers.push(self.take_out(&node, "STOP"));
                    sleep(*lasts);
                    node.signal("CONT");
                }
                NodeFault::CrashPostgres => {
                    let mut postgres = self.postgres.write().unwrap();
                    postgres.stop();
                    sleep(*lasts);
                    postgres.start_again();
                }
            }
        }
        takeovers
    }

    /// Returns once the node's lease has lapsed and none of its work is left with it.
    fn take_out(&self, node: &Server, signal: &'static str) -> Takeover {
        let id = text(&tree(node)["node"]).to_owned();
        let in_flight = || {
            let owned = format!("SELECT id FROM investigations WHERE owner = '{id}' AND active_since IS NOT NULL");
            self.query(&owned).lines().map(str::to_owned).collect::<BTreeSet<_>>()
        };
        let signalled_at = Instant::now();
        node.signal(signal);
        let moved = in_flight().len();
        eventually("the work to move", || in_flight().is_empty().then_some(()));
        let took = signalled_at.elapsed();

        let lapsed = format!("SELECT lease_until < extract(epoch FROM now()) * 1e9 FROM nodes WHERE id = '{id}'");
        eventually("the lease to lapse", || (self.query(&lapsed) != "f").then_some(()));
        Takeover { signal, moved, took }
    }

    /// Gives the start and the end of each loss.
    pub fn upset_redis(&self, steps: &[Step<RedisFault>]) -> Vec<(Instant, Instant)> {
        let mut redis = self.redis.lock().unwrap();
        let lose = |Step { after, fault, lasts }: &Step<_>| {
            sleep(*after);
            let lost_at = Instant::now();
            match fault {
                RedisFault::Flush => assert_eq!(redis.execute(&["FLUSHALL"]), "OK"),
                RedisFault::Restart => {
                    redis.stop();
                    sleep(*lasts);
                    redis.start_again();
                }
            }
            (lost_at, Instant::now())
        };
        steps.iter().map(lose).collect()
    }

    pub fn upset_vendors(&self, steps: &[Step<VendorFault>]) {
        for Step { after, fault, lasts } in steps {
            sleep(*after);
            let (VendorFault::Hang(name) | VendorFault::Fail(name)) = fault;
            let (_, vendor) = self.fleet.vendors().into_iter().find(|(own, _)| own == name).unwrap();
            match fault {
                VendorFault::Hang(_) => vendor.hang(),
                VendorFault::Fail(_) => vendor.fail(),
            }
            sleep(*lasts);
            vendor.behave();
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.nodes.iter().for_each(|node| keep_log(&node.lock().unwrap_or_else(|it| it.into_inner())));
    }
}

/// In the folder that `SENTINEL_STRESS_LOGS` names, if any.
fn keep_log(node: &Server) {
    if let Some(folder) = env::var_os("SENTINEL_STRESS_LOGS") {
        fs::create_dir_all(&folder).unwrap();
        fs::write(Path::new(&folder).join(format!("{}.log", node.process_id())), node.log()).unwrap();
    }
}
