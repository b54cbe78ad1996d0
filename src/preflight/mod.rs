//! Whether an installation can investigate: cheaply for `/ready`, and by one real read of each provider on request.

pub mod filters;
pub mod receiver;
mod report;
pub mod services;

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use sentinel_domain::{Failure, FailureKind, Name, Redacted, text};
use sentinel_providers::source::{Preflight, Unready};
use sentinel_store::Store;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

pub use self::report::{Check, Connectivity, Outcome, Readiness, Verdict};

/// Longer than an Adapter takes to give up on a vendor, and shorter than a command waits for a reply.
const DEADLINE: Duration = Duration::from_secs(25);
/// A readiness probe does not wait long.
const CLUSTER_DEADLINE: Duration = Duration::from_secs(5);
/// Anyone may ask `/ready`, so the clusters are asked no more often than this.
const CLUSTER_MEMORY: Duration = Duration::from_secs(10);

/// How an installation stands with one provider.
pub enum Standing {
    /// With how to start using it.
    NotUsed(Redacted),
    Replayed,
    /// It is meant to be there, and cannot work.
    Incomplete(Unready),
    Vendor(Arc<dyn Preflight>),
    /// A vendor whose credential is in the store, under its name, once someone has installed the app.
    Installed(Arc<dyn Preflight>),
    Cluster(Arc<dyn Preflight>),
}

pub struct Preflights {
    providers: Vec<(Name, Standing)>,
    /// What production needs and this installation lacks.
    lacks: Vec<Redacted>,
    is_production: bool,
    /// When the clusters were last asked, and whether we had access.
    last_look: Mutex<Option<(Instant, bool)>>,
}

impl Preflights {
    pub fn new(providers: Vec<(Name, Standing)>, lacks: Vec<Redacted>, is_production: bool) -> Self {
        Self { providers, lacks, is_production, last_look: Mutex::default() }
    }

    pub fn in_use(&self) -> Vec<&Name> {
        let used = self.providers.iter().filter(|(_, standing)| !matches!(standing, Standing::NotUsed(_)));
        used.map(|(name, _)| name).collect()
    }

    /// What each half-configured provider lacks.
    pub fn incomplete(&self) -> Vec<Redacted> {
        let incomplete = self.providers.iter().filter_map(|(name, standing)| match standing {
            Standing::Incomplete(Unready { failure, .. }) => Some(text!("{name}: {}", failure.message)),
            _ => None,
        });
        incomplete.collect()
    }

    /// For anyone to see. It asks no vendor, and repeats nothing that a cluster said.
    pub async fn problems(&self, store: &Store) -> Vec<Redacted> {
        let mut problems = self.incomplete();
        if self.is_production {
            problems.extend_from_slice(&self.lacks);
            for (name, _) in self.providers.iter().filter(|(_, standing)| matches!(standing, Standing::Installed(_))) {
                if !store.install(name).await.is_ok_and(|install| install.is_some()) {
                    problems.push(text!("{name}: not installed yet; use /oauth/{name}/install"));
                }
            }
            if !self.has_cluster_access().await {
                problems.push("Kubernetes cannot be read; `sentinel doctor` says why".into());
            }
        }
        problems
    }

    /// One cluster's outage is when pages come, so it does not turn them away while another cluster answers.
    async fn has_cluster_access(&self) -> bool {
        let mut last = self.last_look.lock().await;
        if let Some((_, access)) = last.filter(|(at, _)| at.elapsed() < CLUSTER_MEMORY) {
            return access;
        }
        // A caller who hangs up has still had the turn.
        *last = Some((Instant::now(), last.is_some_and(|(_, access)| access)));
        let clusters = self.providers.iter().filter_map(|(_, standing)| match standing {
            Standing::Cluster(cluster) => Some(prove(cluster.as_ref(), CLUSTER_DEADLINE)),
            _ => None,
        });
        let proofs = join_all(clusters).await;
        let mut failures = proofs.iter().filter_map(|proof| proof.as_ref().err());
        let access = (proofs.is_empty() || proofs.iter().any(Result::is_ok))
            && failures.all(|unready| unready.failure.kind.is_transient());
        *last = Some((Instant::now(), access));
        access
    }

    /// Reads every provider at once, through the Adapters that Investigations use.
    pub async fn connectivity(&self) -> Connectivity {
        let check = async |(name, standing): &(Name, Standing)| {
            let outcome = match standing {
                Standing::NotUsed(fix) => Outcome::NotUsed { fix: fix.clone() },
                Standing::Replayed => Outcome::Replayed,
                Standing::Incomplete(unready) => unready.clone().into(),
                Standing::Vendor(provider) | Standing::Installed(provider) | Standing::Cluster(provider) => {
                    prove(provider.as_ref(), DEADLINE).await.map_or_else(Into::into, |detail| Outcome::Ready { detail })
                }
            };
            Check { name: name.clone(), outcome }
        };
        let providers = join_all(self.providers.iter().map(check)).await;
        let (mut problems, mut warnings) = (Vec::new(), Vec::new());
        if providers.iter().all(|check| matches!(check.outcome, Outcome::NotUsed { .. })) {
            problems.push("no provider is configured".into());
        }
        if self.is_production { &mut problems } else { &mut warnings }.extend_from_slice(&self.lacks);
        Connectivity::of(providers, problems, warnings)
    }
}

async fn prove(provider: &dyn Preflight, deadline: Duration) -> Result<Redacted, Unready> {
    timeout(deadline, provider.prove()).await.unwrap_or_else(|_| {
        Err(Unready {
            failure: Failure::new(FailureKind::Timeout, format!("no answer within {deadline:?}")),
            fix: "Check that it can be reached from here.".into(),
        })
    })
}
