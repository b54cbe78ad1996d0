//! Issues and labels. A number that is a story's pull request is answered as one.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::{Asked, Drafts, error, history::Repository, ok};
use crate::Response;

/// Numbers are shared with pull requests, and no story has so many.
const FIRST_NUMBER: usize = 10_001;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issue {
    pub repository: String,
    pub number: usize,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    /// With the reason.
    pub closed: Option<String>,
}

impl Issue {
    pub fn url(&self) -> String {
        format!("https://github.com/{}/issues/{}", self.repository, self.number)
    }

    fn shown_labels(&self) -> Value {
        self.labels.iter().map(|name| json!({"name": name})).collect()
    }

    pub fn shown(&self) -> Value {
        json!({"id": 8_000_000_000 + self.number, "number": self.number, "html_url": self.url(), "title": self.title,
            "body": self.body, "labels": self.shown_labels(), "state": if self.closed.is_some() { "closed" } else { "open" },
            "user": {"login": "reporter"}, "updated_at": "2026-01-01T00:00:00Z"})
    }
}

pub struct Tracker {
    pub issues: Vec<Issue>,
    /// Every repository has the same.
    pub labels: Vec<String>,
    pub is_private: bool,
    /// Without it, labels are dropped and no error is given.
    pub may_label: bool,
    /// The default branch, as paths and texts.
    pub files: Vec<(String, String)>,
    pub drafts: Drafts,
}

impl Default for Tracker {
    fn default() -> Self {
        let labels = ["Bug", "enhancement", "area/api", "in-progress", "needs-triage", "Needs-Info", "wontfix"];
        let (issues, files, drafts) = Default::default();
        Self { issues, files, drafts, labels: labels.map(str::to_owned).into(), is_private: true, may_label: true }
    }
}

impl Tracker {
    pub fn add(&mut self, repository: &str, title: &str, body: &str, labels: &[&str]) -> &mut Issue {
        let [repository, title, body] = [repository, title, body].map(str::to_owned);
        let (number, labels) = (FIRST_NUMBER + self.issues.len(), labels.iter().map(|it| (*it).to_owned()).collect());
        self.issues.push(Issue { repository, number, title, body, labels, closed: None });
        self.issues.last_mut().unwrap()
    }

    pub(super) fn has(&self, repository: &Repository, number: &str) -> bool {
        self.issues.iter().any(|it| it.repository == repository.name && it.number.to_string() == number)
    }

    /// Every word of the query that is no qualifier must be in the title or the body.
    pub(super) fn search(&self, query: &str) -> Option<Response> {
        let (qualifiers, words): (Vec<_>, Vec<_>) = query.split(' ').partition(|word| word.contains(':'));
        let is_found = |it: &&Issue| {
            let text = format!("{} {}", it.title, it.body).to_lowercase();
            qualifiers.contains(&&*format!("repo:{}", it.repository)) && words.iter().all(|word| text.contains(word))
        };
        let items: Vec<_> = self.issues.iter().filter(is_found).map(Issue::shown).collect();
        ok(json!({"total_count": items.len(), "incomplete_results": false, "items": items}))
    }
}

pub(super) fn route(
    tracker: &Mutex<Tracker>,
    repository: &Repository,
    route: &[&str],
    asked: &Asked<'_>,
) -> Option<Response> {
    let (mut tracker, body) = (tracker.lock().unwrap(), asked.request.json());
    let text = |field: &str| body[field].as_str().unwrap_or_default();
    let given = body["labels"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let labels: Vec<_> = given.filter(|_| tracker.may_label).collect();
    if text("body").chars().count() > 65_536 || text("title").chars().count() > 256 {
        return Some(error(422, "Validation Failed"));
    }
    let (number, rest) = match (asked.request.method.as_str(), route) {
        ("GET", ["labels"]) => {
            return Some(asked.page(tracker.labels.iter().map(|name| json!({"name": name})).collect(), |page| page));
        }
        ("GET", ["issues"]) => {
            let all = asked.parameter("state").as_deref() == Some("all");
            let listed = tracker.issues.iter().rev().filter(|it| it.repository == repository.name);
            return Some(
                asked.page(listed.filter(|it| all || it.closed.is_none()).map(Issue::shown).collect(), |page| page),
            );
        }
        ("POST", ["issues"]) => {
            return Some(Response::json(
                201,
                &tracker.add(&repository.name, text("title"), text("body"), &labels).shown(),
            ));
        }
        ("GET", ["issues", number]) if repository.pull(number).is_some() => {
            let url = format!("https://github.com/{}/pull/{number}", repository.name);
            return ok(json!({"html_url": url, "state": "open", "pull_request": {"html_url": url}}));
        }
        (_, ["issues", number, rest @ ..]) => (number, rest),
        _ => return None,
    };
    let issue =
        tracker.issues.iter_mut().find(|it| it.repository == repository.name && it.number.to_string() == *number)?;
    match (asked.request.method.as_str(), rest) {
        ("GET", []) => {}
        ("PATCH", []) => {
            for (field, own) in [("title", &mut issue.title), ("body", &mut issue.body)] {
                body[field].as_str().into_iter().for_each(|given| given.clone_into(own));
            }
            if text("state") == "closed" {
                issue.closed = Some(text("state_reason").to_owned());
            }
        }
        ("POST", ["labels"]) => {
            let new: Vec<_> = labels.iter().filter(|it| !issue.labels.iter().any(|own| own == *it)).collect();
            issue.labels.extend(new.into_iter().map(|it| (*it).to_owned()));
            return ok(issue.shown_labels());
        }
        ("DELETE", ["labels", name]) => {
            issue.labels.remove(issue.labels.iter().position(|it| it == name)?);
            return ok(issue.shown_labels());
        }
        _ => return None,
    }
    ok(issue.shown())
}
