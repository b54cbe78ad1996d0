//! GitHub, against its stand-in.

mod app;
mod builds;
mod code;
mod comment;
mod contract;
mod deployments;
mod failures;
mod manifests;
mod releases;
mod setting_files;

use std::{fmt::Debug, fs, sync::Arc};

use chrono::TimeDelta;
use sentinel_domain::{
    Failure, FailureKind, Name, ServiceName, Time, Window,
    catalogue::{Catalogue, Entry},
    observation::Reading,
};
use sentinel_providers::{
    gate::{Gate, Ungated},
    github::{GitHub, Settings},
    http::{Credential, Keys, Network},
    source::{Answer, Note, Question},
};
use sentinel_stand_ins::{Response, Story, github as stand_in};
use serde_json::{Value, json};

struct Rig {
    stand_in: stand_in::GitHub,
    story: Story,
    /// The story's alert.
    now: Time,
    _folder: Option<tempfile::TempDir>,
}

impl Rig {
    fn of(story: Story) -> Self {
        Self { stand_in: stand_in::GitHub::start(&story), now: story.alert_at(), story, _folder: None }
    }

    /// `acme/web`: commit 1 is v1.0.0; 2 squashed #1; 3 to 7 rebased #2; 8, pushed directly, is v1.1.0; 9 squashed #3
    /// and is `api-v2.0.0`. v1.0.0 was deployed 5 hours ago, and v1.1.0 one hour ago.
    fn new() -> Self {
        let commit = |n: usize| {
            let pull = [None, Some(1), Some(2), Some(2), Some(2), Some(2), Some(2), None, Some(3)][n - 1];
            json!({"sha": sha(n), "time": format!("2026-01-0{n}T00:00:00Z"), "author": format!("dev{n}"),
                "message": format!("Change {n}"), "pull_request": pull})
        };
        let file = |path: &str| json!({"path": path, "patch": "@@ -3,2 +3,2 @@\n same\n-old\n+new"});
        let pull = |number: u64, files: Value| json!({"number": number, "title": format!("Pull {number}"), "author": "ann", "files": files});
        let tags = [("v1.0.0", 1), ("0.9", 1), ("api-v1.0.0", 2), ("v1.1.0", 8), ("latest", 8), ("api-v2.0.0", 9)];
        let code = json!({"repositories": [{
            "name": "acme/web", "services": ["web"],
            "releases": tags.map(|(version, n)| json!({"version": version, "commit": sha(n)})),
            "commits": (1..=9).map(commit).collect::<Vec<_>>(),
            "pull_requests": [
                pull(1, json!([file("site/page.rs"), {"path": "site/logo.png"}])),
                pull(2, json!([file("api/main.rs"), file("api-docs/index.md"), file("site/menu.rs")])),
                pull(3, json!([file("site/page.rs")])),
            ],
        }]});
        let deploy = |hour, version, previous| json!({"time": format!("2026-01-10T{hour}:00:00Z"), "service": "web", "kind": "deploy", "version": version, "previous_version": previous});
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("incident.json", json!({"at": "2026-01-10T20:00:00Z"}).to_string()),
            ("code.json", code.to_string()),
            ("changes.jsonl", format!("{}\n{}", deploy(15, "v1.0.0", "0.9"), deploy(19, "v1.1.0", "v1.0.0"))),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let rig = Self::of(Story::in_folder(folder.path()));
        Self { _folder: Some(folder), ..rig }
    }

    fn settings(&self) -> Settings {
        Settings {
            url: Some(self.stand_in.server.url().parse().unwrap()),
            owner: Some("acme".into()),
            ..Settings::default()
        }
    }

    fn github(&self) -> GitHub {
        self.with(vec![Entry::named("web")])
    }

    fn with(&self, entries: Vec<Entry>) -> GitHub {
        connect(&self.settings(), token(stand_in::TOKEN), entries)
    }

    /// A path that ends in one of these gets that reply, and any other the usual one.
    fn reply<const N: usize>(&self, replies: [(&str, Response); N]) {
        let replies = replies.map(|(end, response)| (end.to_owned(), response));
        self.stand_in.server.intercept(move |request, usual| {
            replies
                .iter()
                .find(|(end, _)| request.path.ends_with(end))
                .map_or_else(|| usual(request), |it| it.1.clone())
        });
    }

    /// How many requests had this in their path.
    fn asked(&self, part: &str) -> usize {
        self.stand_in.server.requests().iter().filter(|request| request.path.contains(part)).count()
    }

    fn ago(&self, minutes: i64) -> Time {
        self.now - TimeDelta::minutes(minutes)
    }

    fn last(&self, minutes: i64, service: Option<&str>) -> Question {
        Question { service: service.map(Into::into), window: Window::new(self.ago(minutes), self.now) }
    }
}

fn connect(settings: &Settings, credential: Arc<dyn Credential>, entries: Vec<Entry>) -> GitHub {
    GitHub::connect(settings, credential, &Network::default(), catalogue(entries), &ungated).unwrap()
}

fn catalogue(entries: Vec<Entry>) -> Arc<Catalogue> {
    Arc::new(Catalogue::new(stand_in::ENVIRONMENT.into(), entries).unwrap())
}

fn ungated(_: &str) -> Arc<dyn Gate> {
    Arc::new(Ungated)
}

fn token(token: &str) -> Arc<dyn Credential> {
    Arc::new(Keys::bearer(token.to_owned().into()))
}

fn in_repository(service: &str, repository: &str) -> Entry {
    Entry { repository: Some(repository.into()), ..Entry::named(service) }
}

/// A service in a folder of `acme/web`, with tags of its own.
fn api() -> Entry {
    Entry { path: Some("./api/".into()), tag_prefix: Some("api-".into()), ..in_repository("api", "acme/web") }
}

fn web() -> ServiceName {
    "web".into()
}

fn sha(n: usize) -> Name {
    format!("abc{n}").repeat(10).into()
}

fn note(marker: &str, lines: &[&str]) -> Note {
    Note { marker: marker.into(), lines: lines.iter().map(|line| (*line).into()).collect() }
}

fn ok(body: Value) -> Response {
    Response::json(200, &body)
}

fn refusal(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"message": message}))
}

fn each<T, U>(reading: &Reading<T>, part: impl Fn(&T) -> U) -> Vec<U> {
    reading.iter().map(part).collect()
}

fn has_gap<T>(reading: &Reading<T>, words: &str) -> bool {
    reading.gaps.iter().any(|gap| gap.detail.contains(words))
}

#[track_caller]
fn fails<T: Debug>(answer: Answer<T>, kind: FailureKind, words: &str) -> Failure {
    let failure = answer.unwrap_err();
    assert!(failure.kind == kind && failure.message.contains(words), "expected {kind}: {words}, got {failure}");
    failure
}
