//! The four vendors and a cluster, on loopback, with the configuration and the variables that lead to them.

use sentinel_stand_ins::{
    Request, Response, StandIn, Story, datadog::Datadog, github::GitHub, pagerduty::PagerDuty, setup, slack::Slack,
};
use serde_json::{Value, json};

use crate::support::*;

pub struct Site {
    pub pagerduty: PagerDuty,
    pub datadog: Datadog,
    pub github: GitHub,
    pub slack: Slack,
    pub cluster: StandIn,
    kubeconfig: ConfigFile,
}

fn tokens() -> Vec<(&'static str, &'static str)> {
    let own = [("SENTINEL_API_TOKEN", OPERATOR), ("PAGERDUTY_WEBHOOK_SECRET", WEBHOOK_SECRET)];
    [setup::KEYS, setup::DATADOG_KEYS, &own[..]].concat()
}

impl Site {
    pub fn start() -> Self {
        Self::of(&Story::built_in("golden_path"))
    }

    pub fn of(story: &Story) -> Self {
        let objects = story.json("kubernetes.json");
        let cluster = StandIn::start(move |request| list(&objects, request));
        Self {
            pagerduty: PagerDuty::start(story),
            datadog: Datadog::start(story),
            github: GitHub::start(story),
            slack: Slack::start(story),
            kubeconfig: kubeconfig(&cluster),
            cluster,
        }
    }

    pub fn vendors(&self) -> [(&'static str, &StandIn); 4] {
        [
            ("pagerduty", &self.pagerduty.server),
            ("datadog", &self.datadog.server),
            ("github", &self.github.server),
            ("slack", &self.slack.server),
        ]
    }

    pub fn requests_to_vendors(&self) -> usize {
        self.vendors().iter().map(|(_, server)| server.requests().len()).sum()
    }

    /// `more` comes first in the file, and `changes` overrule the variables. An empty one unsets a variable.
    fn with<T>(&self, more: &str, changes: &[(&str, &str)], then: impl FnOnce(&[(&str, &str)]) -> T) -> T {
        let (pagerduty, datadog, slack) = (self.pagerduty.server.url(), self.datadog.server.url(), self.slack.url());
        let config = ConfigFile::of(&format!(
            "{more}\n[pagerduty]\nurl = '{pagerduty}'\n[datadog]\nurl = '{datadog}'\n[slack]\nurl = '{slack}'\n\
             [github]\nowner = 'shop'"
        ));
        let github = self.github.server.url();
        let places = [
            ("SENTINEL_CONFIG", config.path()),
            ("KUBECONFIG", self.kubeconfig.path()),
            ("GITHUB_API_URL", &github),
            setup::CHANNEL,
        ];
        then(&[&tokens()[..], &places[..], changes].concat())
    }

    pub fn serve(&self, more: &str, arguments: &[&str], changes: &[(&str, &str)]) -> Server {
        self.with(more, changes, |variables| Server::start(arguments, variables))
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.with("", &[], |variables| finish(sentinel().envs(variables.iter().copied()).args(arguments)))
    }

    pub fn doctor(&self, more: &str, arguments: &[&str], changes: &[(&str, &str)]) -> Ran {
        self.run_with(more, &[&["doctor"], arguments].concat(), changes)
    }

    /// Panics if it prints a secret or an e-mail address, or leaves a file behind.
    pub fn run_with(&self, more: &str, arguments: &[&str], changes: &[(&str, &str)]) -> Ran {
        let folder = tempfile::tempdir().unwrap();
        let ran = self.with(more, changes, |variables| {
            finish(sentinel().current_dir(&folder).envs(variables.iter().copied()).args(arguments))
        });
        for secret in tokens().into_iter().map(|(_, secret)| secret).chain(["@example.com"]) {
            assert!(!ran.stdout.contains(secret) && !ran.stderr.contains(secret), "{}{}", ran.stdout, ran.stderr);
        }
        assert_eq!(files_in(folder.path()), Vec::<std::path::PathBuf>::new());
        ran
    }
}

pub fn kubeconfig(cluster: &StandIn) -> ConfigFile {
    let document = json!({
        "current-context": "prod",
        "contexts": [{"name": "prod", "context": {"cluster": "prod"}}],
        "clusters": [{"name": "prod", "cluster": {"server": cluster.url()}}],
    });
    ConfigFile::of(&document.to_string())
}

/// Answers every request as a list, of the kind that its path ends in.
pub fn list(objects: &Value, request: &Request) -> Response {
    let is_asked_for = |object: &&Value| {
        let has = |selector: &str, value_of: &dyn Fn(&str) -> Value| {
            let terms = request.parameter(selector).unwrap_or_default();
            terms.split(',').filter_map(|term| term.split_once('=')).all(|(key, value)| value_of(key) == value)
        };
        request.path.ends_with(&format!("/{}s", text(&object["kind"]).to_lowercase()))
            && has("fieldSelector", &|_| object["metadata"]["name"].clone())
            && has("labelSelector", &|label| object["metadata"]["labels"][label].clone())
    };
    Response::json(200, &json!({"items": items(&objects["items"]).iter().filter(is_asked_for).collect::<Vec<_>>()}))
}

/// The document of a command that exits with this status.
#[track_caller]
pub fn report(ran: &Ran, code: i32) -> Value {
    assert_eq!(ran.code, code, "{}{}", ran.stdout, ran.stderr);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(report["status"], if code == 0 { "ready" } else { "not_ready" });
    report
}

#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    items(list).iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("{name} is not in {list}"))
}

pub fn failed(report: &Value) -> Vec<&str> {
    items(&report["providers"]).iter().filter(|it| it["status"] == "failed").map(|it| text(&it["name"])).collect()
}
