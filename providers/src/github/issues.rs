//! Issues, their labels and their comments.

use async_trait::async_trait;
use reqwest::Method;
use sentinel_domain::{
    Name, ServiceName,
    issue_triage::IssueUrl,
    observation::{self, Commit, IssueComment, PathContents, Project, Reading},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{GitHub, pages, repository::Repository, wire};
use crate::{
    failures::{malformed, permanent},
    http::Call,
    issues::{IssueTracker, Which},
    source::Answer,
};

const MOST_PAGES: usize = 10;
const A_FEW: usize = 15;
/// GitHub takes 256, with the repository's name.
const MOST_SEARCH_CHARS: usize = 100;

#[derive(Deserialize)]
struct Home {
    #[serde(flatten)]
    basics: wire::Home,
    archived: Option<bool>,
    has_issues: Option<bool>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub(super) enum Label {
    Named { name: Name },
    Bare(Name),
}

impl Label {
    pub fn name(&self) -> Name {
        let (Self::Named { name } | Self::Bare(name)) = self;
        name.clone()
    }
}

#[derive(Clone, Deserialize)]
struct Issue {
    html_url: String,
    title: Option<String>,
    body: Option<String>,
    state: Option<String>,
    labels: Option<Vec<Label>>,
    pull_request: Option<IgnoredAny>,
}

impl Issue {
    /// `None` for a pull request.
    fn observed(&self) -> Answer<Option<observation::Issue>> {
        if self.pull_request.is_some() {
            return Ok(None);
        }
        Ok(Some(observation::Issue {
            url: IssueUrl::parse(&self.html_url).ok_or_else(|| malformed("an issue's html_url is not an issue's"))?,
            title: self.title.clone().unwrap_or_default(),
            body: self.body.clone().unwrap_or_default(),
            is_open: self.state.as_deref() != Some("closed"),
            labels: self.labels.iter().flatten().map(Label::name).collect(),
        }))
    }

    fn all(issues: &[Self]) -> Answer<Vec<observation::Issue>> {
        issues.iter().filter_map(|it| it.observed().transpose()).collect()
    }
}

#[derive(Deserialize)]
struct Found {
    items: Vec<Issue>,
}

#[derive(Clone, Deserialize)]
struct Comment {
    id: u64,
    html_url: Option<String>,
    body: Option<String>,
}

impl GitHub {
    fn observed_comment(&self, comment: &Comment, repository: &Name, number: u64) -> IssueComment {
        let usual = || format!("{}/{repository}/issues/{number}#issuecomment-{}", self.web, comment.id);
        IssueComment {
            link: comment.html_url.clone().unwrap_or_else(usual),
            body: comment.body.clone().unwrap_or_default(),
        }
    }

    async fn edit(&self, repository: &Name, number: u64, fields: Value) -> Answer<()> {
        let call = on_issue(repository, number, &[]).method(Method::PATCH).json(&fields).write();
        self.rest.json::<IgnoredAny>(call).await.map(drop)
    }
}

/// Each of `rest` stays one segment, since a label may have a slash.
fn on_issue(repository: &Name, number: u64, rest: &[&str]) -> Call {
    let (repository, number) = (Repository::named(repository), number.to_string());
    Call::get([&repository.route(&["issues", &number])[..], rest].concat()).fresh()
}

#[async_trait]
impl IssueTracker for GitHub {
    fn repository_of(&self, service: &ServiceName) -> Answer<Name> {
        Ok(self.home_of(service)?.name)
    }

    async fn project(&self, name: &Name) -> Answer<Project> {
        let unseen = || permanent(format!("{name} does not exist, or our credentials may not see it"));
        let home = self.rest.json_unless::<Home>(&[404], Repository::named(name).get(&[]).fresh()).await?;
        let home = home.ok_or_else(unseen)?;
        let Home { basics: wire::Home { full_name, private }, archived, has_issues } = &home.body;
        let labels = Repository::named(full_name).get(&["labels"]).fresh();
        let labels = pages::all::<Vec<Label>>(&self.rest, labels, MOST_PAGES).await?;
        Ok(Project {
            name: full_name.clone(),
            is_private: *private == Some(true),
            takes_issues: *archived != Some(true) && *has_issues != Some(false),
            labels: labels.items.iter().map(Label::name).collect(),
        })
    }

    async fn issue(&self, repository: &Name, number: u64) -> Answer<Option<observation::Issue>> {
        let found = self.rest.json_unless::<Issue>(&[404, 410], on_issue(repository, number, &[])).await?;
        found.map_or(Ok(None), |it| it.body.observed())
    }

    async fn issues(&self, repository: &Name, which: Which) -> Answer<Reading<observation::Issue>> {
        let state = if which == Which::All { "all" } else { "open" };
        let call = Repository::named(repository).get(&["issues"]).query("state", state).fresh();
        let list = match which {
            Which::Latest => pages::until::<Vec<Issue>>(&self.rest, call.query("per_page", A_FEW), 1, |_| true).await?,
            Which::Open | Which::All => pages::all::<Vec<Issue>>(&self.rest, call, MOST_PAGES).await?,
        };
        Ok(Reading { truncated: list.truncated, ..Issue::all(&list.items)?.into_iter().collect() })
    }

    async fn search(&self, repository: &Name, words: &str) -> Answer<Vec<observation::Issue>> {
        // Without marks and capitals, no word is a qualifier or an operator that could reach another repository.
        let plain = words.to_lowercase().replace(|c: char| !c.is_alphanumeric() && c != '_', " ");
        let plain: String =
            plain.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MOST_SEARCH_CHARS).collect();
        let call = Call::get(["search", "issues"]).query("q", format!("repo:{repository} is:issue {plain}"));
        let mut found = Issue::all(&self.search.json::<Found>(call.query("per_page", A_FEW)).await?.body.items)?;
        found.retain(|issue| issue.url.is_in(repository));
        Ok(found)
    }

    async fn comments(&self, repository: &Name, number: u64) -> Answer<Vec<IssueComment>> {
        let call = on_issue(repository, number, &["comments"]);
        let list = pages::all::<Vec<Comment>>(&self.rest, call, MOST_PAGES).await?;
        Ok(list.items.iter().map(|it| self.observed_comment(it, repository, number)).collect())
    }

    async fn contents(&self, repository: &Name, path: &str) -> Answer<Option<PathContents>> {
        self.at_path(&Repository::named(repository), path).await
    }

    async fn history(&self, repository: &Name, path: &str) -> Answer<Vec<Commit>> {
        self.latest_commits(&Repository::named(repository), path, A_FEW).await
    }

    async fn create(&self, repository: &Name, title: &str, body: &str, labels: &[Name]) -> Answer<observation::Issue> {
        let fields = json!({"title": title, "body": body, "labels": labels});
        let call = Call::post(Repository::named(repository).route(&["issues"])).json(&fields).write();
        let made = self.rest.json::<Issue>(call).await?.body.observed()?;
        made.ok_or_else(|| malformed("it answered with a pull request"))
    }

    async fn add_comment(&self, repository: &Name, number: u64, body: &str) -> Answer<IssueComment> {
        let call = on_issue(repository, number, &["comments"]).method(Method::POST).json(&json!({"body": body}));
        Ok(self.observed_comment(&self.rest.json::<Comment>(call.write()).await?.body, repository, number))
    }

    async fn set_body(&self, repository: &Name, number: u64, body: &str) -> Answer<()> {
        self.edit(repository, number, json!({"body": body})).await
    }

    async fn add_labels(&self, repository: &Name, number: u64, labels: &[Name]) -> Answer<Vec<Name>> {
        let call = on_issue(repository, number, &["labels"]).method(Method::POST).json(&json!({"labels": labels}));
        Ok(self.rest.json::<Vec<Label>>(call.write()).await?.body.iter().map(Label::name).collect())
    }

    async fn remove_label(&self, repository: &Name, number: u64, label: &Name) -> Answer<()> {
        let call = on_issue(repository, number, &["labels", label]).method(Method::DELETE).write();
        self.rest.json_unless::<IgnoredAny>(&[404], call).await.map(drop)
    }

    async fn close_as_not_planned(&self, repository: &Name, number: u64) -> Answer<()> {
        self.edit(repository, number, json!({"state": "closed", "state_reason": "not_planned"})).await
    }
}
