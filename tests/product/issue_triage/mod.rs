//! Issue triage, against a GitHub stand-in.

mod action_items;
mod contract;
mod model;
mod publication;
mod webhook;

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering},
};

use sentinel_stand_ins::{
    Request, Response, Story,
    github::{self, GitHub, Issue},
    model::{Model, Says},
    slack::{self, Slack},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const REPORT: &str = "The cart is lost on sign-in, and the coupon field is hard to find.";
const BRIEF: &str = "Confirmed.\n\n## Agent Brief\nKeep the cart.";

struct Desk {
    github: GitHub,
    slack: Slack,
    repository: String,
    folder: TempDir,
    config: String,
}

impl Desk {
    fn new() -> Self {
        let story = Story::built_in("golden_path");
        let (github, slack) = (GitHub::start(&story), Slack::start(&story));
        let repository = "shop/payment-service".to_owned();
        let config = format!("[slack]\nurl = '{}'\nchannel = '{}'\n", slack.url(), slack::CHANNEL_ID);
        Self { github, slack, repository, config, folder: TempDir::new().unwrap() }
    }

    fn with(mut self, model: &Model) -> Self {
        self.config += &model.entry("main", "openai");
        self
    }

    fn add(&self, title: &str, labels: &[&str]) -> Issue {
        self.github.tracker().add(&self.repository, title, "As its author wrote it.", labels).clone()
    }

    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        path.display().to_string()
    }

    fn variables(&self) -> [(&'static str, String); 4] {
        [
            ("GITHUB_API_URL", self.github.server.url()),
            ("GITHUB_TOKEN", github::TOKEN.to_owned()),
            ("SLACK_BOT_TOKEN", slack::BOT_TOKEN.to_owned()),
            ("SENTINEL_CONFIG", self.file("sentinel.toml", &self.config)),
        ]
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        let mut command = sentinel();
        command.current_dir(&self.folder).env("HOME", self.folder.path()).envs(self.variables());
        finish(command.args(["triage", "--repo", &self.repository]).args(arguments))
    }

    /// Of the issue, or else of the Report. Without a recommendation, the model is asked.
    fn triage(&self, issue: Option<&Issue>, recommendation: Option<&Value>, flags: &[&str]) -> Ran {
        let mut arguments = match issue {
            Some(issue) => vec!["--issue".to_owned(), issue.number.to_string()],
            None => vec!["--report".to_owned(), self.file("report.txt", REPORT)],
        };
        if let Some(recommendation) = recommendation {
            arguments.extend(["--recommendation".to_owned(), self.file("given.json", recommendation.to_string())]);
        }
        self.run(&[&Vec::from_iter(arguments.iter().map(String::as_str)), flags, &["--json"]].concat())
    }

    fn serve(&self, variables: &[(&str, &str)]) -> Server {
        let own = self.variables();
        Server::start(
            &[],
            &[&Vec::from_iter(own.iter().map(|(name, value)| (*name, value.as_str()))), variables].concat(),
        )
    }

    fn issues(&self) -> Vec<Issue> {
        self.github.tracker().issues.clone()
    }

    /// Each as its method and what follows `/issues`.
    fn writes(&self) -> Vec<String> {
        let writes = self.github.server.requests().into_iter().filter(|it| it.method != "GET");
        writes.map(|it| format!("{} {}", it.method, it.path.split_once("/issues").unwrap().1)).collect()
    }

    /// The write at this place, counted from now and from 0, is answered so. `lands` has it carried out all the same.
    fn spoil_write(&self, place: usize, lands: bool, response: Response) {
        let seen = AtomicUsize::new(0);
        self.github.server.intercept(move |request: &Request, usual| {
            if request.method == "GET" || seen.fetch_add(1, Ordering::SeqCst) != place {
                return usual(request);
            }
            lands.then(|| usual(request));
            response.clone()
        });
    }

    fn told(&self) -> String {
        self.slack.messages().iter().map(|it| it.words()).collect::<Vec<_>>().join("\n")
    }
}

fn recommendation(state: &str, issues: Value) -> Value {
    json!({"category": "bug", "state": state, "issues": issues, "investigation": "Read cart.rs."})
}

fn one(state: &str) -> Value {
    recommendation(state, json!([{"title": "Cart is lost", "body": BRIEF}]))
}

fn commenting(mut recommendation: Value, url: &str) -> Value {
    recommendation["comments"] = json!([{"url": url, "body": "Reported again."}]);
    recommendation
}

fn recommends(recommendation: &Value) -> Says {
    Says::default().and_calls("recommend", recommendation)
}

/// The script is told how many turns there have been.
fn scripted(script: impl Fn(usize) -> Says + Send + Sync + 'static) -> Model {
    let turns = AtomicUsize::new(0);
    Model::start(move |_| script(turns.fetch_add(1, Ordering::SeqCst)))
}

fn unavailable() -> Response {
    Response::text(502, "text/plain", "Bad Gateway")
}
