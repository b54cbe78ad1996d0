//! A story's repositories. Each has one line of commits, whose pull requests were squashed or rebased.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use super::ENVIRONMENT;
use crate::Story;

type Time = DateTime<Utc>;

pub(super) struct Repository {
    pub id: u64,
    pub name: String,
    /// Oldest first. A commit is known by its place here.
    pub commits: Vec<Value>,
    /// Each tag and its commit, oldest first.
    pub tags: Vec<(String, usize)>,
    pulls: Vec<Value>,
    /// Oldest first.
    pub deployments: Vec<Deployment>,
}

pub(super) struct Deployment {
    pub began: Time,
    pub environment: &'static str,
    pub task: String,
    pub reference: String,
    pub commit: usize,
}

impl Repository {
    pub fn all(story: &Story) -> Vec<Self> {
        let mut listed = list(&story.json("code.json")["repositories"]);
        if let Some(pipelines) = story.json("catalog.json").get_mut("repository") {
            for commit in pipelines["commits"].as_array_mut().into_iter().flatten() {
                let patches = commit["patches"].as_object().into_iter().flatten();
                commit["files"] = patches.map(|(path, patch)| json!({"path": path, "patch": patch})).collect();
            }
            listed.push(pipelines.take());
        }
        listed.iter().zip(900..).map(|(entry, id)| Self::new(story, entry, id)).collect()
    }

    fn new(story: &Story, entry: &Value, id: u64) -> Self {
        let mut commits = list(&entry["commits"]);
        commits.sort_by_key(|commit| time(&commit["time"]));
        let place = |sha: &Value| commits.iter().position(|commit| commit["sha"] == *sha).unwrap();
        let releases = list(&entry["releases"]);
        let mut tags: Vec<_> =
            releases.iter().map(|it| (text(&it["version"]).to_owned(), place(&it["commit"]))).collect();
        tags.sort_by_key(|(_, at)| *at);
        let (name, pulls) = (text(&entry["name"]).to_owned(), list(&entry["pull_requests"]));
        let mut repository = Self { id, name, commits, tags, pulls, deployments: Vec::new() };

        let services = list(&entry["services"]);
        for service in &services {
            let task = if services.len() > 1 { format!("deploy:{}", text(service)) } else { "deploy".to_owned() };
            repository.deploy(story, service, &task);
        }
        repository.deployments.sort_by_key(|deployment| deployment.began);
        repository
    }

    /// The story's deploys of the service, after a much earlier one of the release that it starts with.
    fn deploy(&mut self, story: &Story, service: &Value, task: &str) {
        let mut rows = story.rows("changes.jsonl");
        rows.retain(|row| row["service"] == *service && row["kind"] == "deploy");
        let mut deploys: Vec<_> =
            rows.iter().map(|row| (time(&row["time"]), text(&row["version"]).to_owned())).collect();
        let first = match rows.first() {
            Some(row) => row["previous_version"].as_str().map(|version| (time(&row["time"]), version.to_owned())),
            None => self.tags.last().map(|(tag, _)| (story.alert_at(), tag.clone())),
        };
        deploys.extend(first.map(|(next, version)| (next - TimeDelta::days(30), version)));
        for (began, reference) in deploys {
            let Some(commit) = self.find(&reference) else { continue };
            for (environment, began) in [("staging", began - TimeDelta::minutes(2)), (ENVIRONMENT, began)] {
                self.deployments.push(Deployment {
                    began,
                    environment,
                    task: task.to_owned(),
                    reference: reference.clone(),
                    commit,
                });
            }
        }
    }

    /// By tag, by branch or by the start of a sha.
    pub fn find(&self, name: &str) -> Option<usize> {
        let tagged = self.tags.iter().find(|(tag, _)| tag == name.strip_prefix("tags/").unwrap_or(name)).map(|it| it.1);
        let by_sha = || (0..self.commits.len()).find(|at| name.len() >= 7 && self.sha(*at).starts_with(name));
        tagged.or_else(by_sha).or(self.commits.len().checked_sub(1).filter(|_| matches!(name, "main" | "heads/main")))
    }

    pub fn sha(&self, at: usize) -> &str {
        text(&self.commits[at]["sha"])
    }

    pub fn time(&self, at: usize) -> Time {
        time(&self.commits[at]["time"])
    }

    pub fn pull(&self, number: &str) -> Option<&Value> {
        self.pulls.iter().find(|pull| pull["number"].as_u64() == number.parse().ok())
    }

    pub fn pull_of(&self, at: usize) -> Option<&Value> {
        self.pulls.iter().find(|pull| pull["number"] == self.commits[at]["pull_request"])
    }

    pub fn last_commit_of(&self, pull: &Value) -> Option<usize> {
        self.commits.iter().rposition(|commit| commit["pull_request"] == pull["number"])
    }

    /// A pull request's files are all in its last commit.
    pub fn files(&self, at: usize) -> Vec<Value> {
        let pull = self.pull_of(at).filter(|pull| self.last_commit_of(pull) == Some(at));
        files_of(pull.unwrap_or(&self.commits[at]))
    }

    /// The subjects of the commits since the tag before.
    pub fn notes(&self, at: usize) -> String {
        let since = self.tags.iter().map(|(_, place)| place + 1).filter(|next| *next <= at).max().unwrap_or(0);
        self.commits[since..=at]
            .iter()
            .map(|it| format!("* {}\r\n", text(&it["message"]).lines().next().unwrap_or_default()))
            .collect()
    }

    /// A line that a patch added is its commit's, and any other of the first 200 is the first commit's.
    pub fn blame(&self, at: usize, path: &str) -> Vec<Value> {
        let mut owners = Vec::new();
        for commit in 0..=at {
            for file in self.files(commit).iter().filter(|file| file["filename"] == path) {
                owners.resize(owners.len().max(200), 0);
                for line in added_lines(text(&file["patch"])) {
                    owners.resize(owners.len().max(line), 0);
                    owners[line - 1] = commit;
                }
            }
        }
        let mut end = 0;
        let range = |run: &[usize]| {
            end += run.len();
            let commit = &self.commits[run[0]];
            let author = json!({"name": commit["author"], "user": {"login": commit["author"]}});
            let commit = json!({"oid": commit["sha"], "committedDate": commit["time"], "message": commit["message"], "author": author});
            json!({"startingLine": end + 1 - run.len(), "endingLine": end, "commit": commit})
        };
        owners.chunk_by(|one, next| one == next).map(range).collect()
    }
}

pub(super) fn files_of(pull: &Value) -> Vec<Value> {
    let shown = |file: &Value| {
        let changes = text(&file["patch"]).lines().filter(|line| line.starts_with(['+', '-'])).count();
        let mut shown = json!({"filename": file["path"], "status": "modified", "changes": changes});
        if file["patch"].is_string() {
            shown["patch"] = file["patch"].clone();
        }
        shown
    };
    list(&pull["files"]).iter().map(shown).collect()
}

fn added_lines(patch: &str) -> Vec<usize> {
    let (mut added, mut next) = (Vec::new(), 1);
    for line in patch.lines().filter(|line| !line.starts_with(['-', '\\'])) {
        if line.starts_with("@@") {
            next = line.split('+').nth(1).and_then(|it| it.split([',', ' ']).next()?.parse().ok()).unwrap_or(1).max(1);
            continue;
        }
        added.extend(line.starts_with('+').then_some(next));
        next += 1;
    }
    added
}

pub(super) fn stamp(time: Time, seconds_later: i64) -> String {
    (time + TimeDelta::seconds(seconds_later)).to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn time(value: &Value) -> Time {
    text(value).parse().unwrap()
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}
