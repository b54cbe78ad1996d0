//! Many independent services, each broken by its last deploy, for `sentinel serve` with its real providers.
//!
//! Datadog, PagerDuty, GitHub and Slack are stand-ins that follow the real clock. Kubernetes is the API server that
//! `SENTINEL_TEST_CLUSTER` names. Include this module by `#[path]`, beside `support`.
//!
//! | to | use |
//! |---|---|
//! | Start a node | [`Fleet::serve`], or your own process with [`keys`] and [`Fleet::config`] |
//! | Let it ask for approval | [`go_live`], once for each store. It gives the token of [`ON_CALL`]. |
//! | Page it | [`Fleet::page`] |
//! | Upset a vendor | `hang`, `fail` and `behave` on one of [`Fleet::vendors`], and `take` for a fixed latency |
//! | See what a vendor was asked, and when | `arrivals` on one of them |
//! | Count rollbacks | [`Fleet::effective_patches`] |
//!
//! A service's errors end when Kubernetes shows its Deployment at [`GOOD`]. The stand-ins state quotas that no test
//! reaches. Slack's replies state none, so there SENTINEL keeps to the documented ones.

mod story;
mod workloads;

use std::{collections::BTreeMap, fs, path::Path};

use sentinel_services::kubernetes::Namespace;
use sentinel_stand_ins::{StandIn, Story, datadog::Datadog, github::GitHub, pagerduty::PagerDuty, setup, slack::Slack};
use serde_json::json;
use tempfile::TempDir;

use self::workloads::Workloads;
use crate::support::{OPERATOR, Server, WEBHOOK_SECRET, signature};

/// The PagerDuty user who is on call for every Incident. In Slack she is `alice`.
pub const ON_CALL: &str = "PALICE1";
/// The release that every service runs at first, and the one before it.
pub const BAD: &str = "v1.1.0";
pub const GOOD: &str = "v1.0.0";

const QUOTA: u64 = 10_000_000;

pub struct Fleet {
    /// Each is also the name of its Deployment and its repository.
    pub services: Vec<String>,
    pub pagerduty: PagerDuty,
    pub datadog: Datadog,
    pub github: GitHub,
    pub slack: Slack,
    workloads: Workloads,
    folder: TempDir,
}

/// A delivery for `POST /webhooks/pagerduty`.
#[derive(Debug, Clone)]
pub struct Page {
    /// The Investigation's `external_id`.
    pub incident: String,
    pub body: String,
    /// For the header `x-pagerduty-signature`.
    pub signature: String,
}

impl Fleet {
    pub fn start(size: usize) -> Self {
        Self::on(Namespace::create(), size)
    }

    /// In the control plane that has this folder.
    pub fn start_in(cluster: &Path, size: usize) -> Self {
        Self::on(Namespace::create_in(cluster), size)
    }

    fn on(namespace: Namespace, size: usize) -> Self {
        let services: Vec<_> = (0..size).map(|number| format!("orders-{number:02}")).collect();
        let folder = TempDir::new().unwrap();
        story::write(folder.path(), &services);
        let story = Story::in_folder(folder.path());
        let workloads = Workloads::deploy(namespace, &services, story.clone());
        fs::write(folder.path().join("kubeconfig"), workloads.namespace.kubeconfig().to_string()).unwrap();

        let (pagerduty, datadog) = (PagerDuty::start(&story), Datadog::start(&story));
        let (github, slack) = (GitHub::start(&story), Slack::start(&story));
        for (server, prefix) in [(&pagerduty.server, ""), (&datadog.server, "x-"), (&github.server, "x-")] {
            server.state(&format!("{prefix}ratelimit-limit"), QUOTA);
            server.state(&format!("{prefix}ratelimit-remaining"), QUOTA - 1);
        }
        datadog.server.state("x-ratelimit-reset", 60);
        Self { services, pagerduty, datadog, github, slack, workloads, folder }
    }

    /// A node's configuration. It ends inside `[rollback]`, so further keys of that table may follow, and then tables.
    pub fn config(&self) -> String {
        format!(
            r#"
            {}
            {}
            quota_percent = 100
            [[clusters]]
            name = "test"
            kubeconfig = {:?}
            namespaces = [{:?}]
            [rollback]
            verify_after_seconds = 6
            "#,
            setup::datadog_tables(&self.datadog),
            setup::tables(&self.pagerduty, &self.github, &self.slack),
            self.folder.path().join("kubeconfig"),
            self.namespace().name,
        )
    }

    /// Starts a node. `more` follows [`Self::config`], and `variables` overrule [`keys`].
    pub fn serve(&self, more: &str, variables: &[(&str, &str)]) -> Server {
        let (_, path) = tempfile::NamedTempFile::new_in(self.folder.path()).unwrap().keep().unwrap();
        fs::write(&path, format!("{}\n{more}\n", self.config())).unwrap();
        Server::start(&["--config", path.to_str().unwrap()], &[&keys()[..], variables].concat())
    }

    /// Opens Incident number `incident` on service number `service` in PagerDuty, now. Called again, it gives the same
    /// delivery.
    pub fn page(&self, incident: usize, service: usize) -> Page {
        let (incident, name) = (format!("QFLEET{incident:06}"), &self.services[service]);
        let title = format!("{name} fails its requests");
        let body = self.pagerduty.add_incident(&incident, &format!("PSERV{service:02}"), name, &title);
        Page { incident, signature: signature(WEBHOOK_SECRET, &body), body }
    }

    pub fn vendors(&self) -> [(&'static str, &StandIn); 4] {
        [
            ("pagerduty", &self.pagerduty.server),
            ("datadog", &self.datadog.server),
            ("github", &self.github.server),
            ("slack", &self.slack.server),
        ]
    }

    pub fn namespace(&self) -> &Namespace {
        &self.workloads.namespace
    }

    /// For each Deployment that has had any, the patches from SENTINEL that the API server's audit log shows as stored.
    ///
    /// # Panics
    /// If SENTINEL has made any other write.
    pub fn effective_patches(&self) -> BTreeMap<String, usize> {
        self.workloads.effective_patches()
    }
}

/// What a node needs to be let in by the stand-ins, and to let in our own requests.
pub fn keys() -> Vec<(&'static str, &'static str)> {
    let own = [("SENTINEL_API_TOKEN", OPERATOR), ("PAGERDUTY_WEBHOOK_SECRET", WEBHOOK_SECRET), setup::CHANNEL];
    [setup::KEYS, setup::DATADOG_KEYS, &own[..]].concat()
}

/// Switches the node's store to `live` mode, and gives a personal token of [`ON_CALL`].
pub fn go_live(node: &Server) -> String {
    let token = node.token(ON_CALL);
    let reply = node.post("/mode", &token, &json!({"mode": "live"}));
    assert_eq!(reply.status, 200, "{}", reply.text);
    token
}
