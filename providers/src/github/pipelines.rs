//! The repository of the data pipelines: its commits, its models, and a draft pull request on a branch of our own.

use std::sync::Arc;

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::try_join_all;
use reqwest::Method;
use sentinel_domain::{
    Name, Window,
    observation::{PathContents, PipelineCommit, Reading, SourceFile},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{GitHub, contents::File, repository::Repository, wire};
use crate::{
    catalog::{Draft, PipelineSource, is_model_of},
    failures::{malformed, permanent},
    http::Call,
    source::{Answer, Provider},
};

const MOST_COMMITS: usize = 30;
const MOST_FOLDERS: usize = 50;

pub struct Pipelines {
    github: Arc<GitHub>,
    repository: Repository,
    /// The folder that holds the models.
    models: Name,
}

impl Pipelines {
    pub fn new(github: Arc<GitHub>, repository: &Name, models: Name) -> Self {
        Self { github, repository: Repository::named(repository), models }
    }

    async fn read(&self, call: Call) -> Answer<Value> {
        Ok(self.github.rest.json::<Value>(call.fresh()).await?.body.clone())
    }

    fn write(&self, route: &[&str], body: &Value) -> Call {
        Call::post(self.repository.route(route)).json(body).write()
    }
}

impl Provider for Pipelines {
    fn name(&self) -> &'static str {
        "github"
    }
}

#[async_trait]
impl PipelineSource for Pipelines {
    fn repository(&self) -> Name {
        self.repository.name.clone()
    }

    async fn commits(&self, window: Window) -> Answer<Reading<PipelineCommit>> {
        let stamp = |time: sentinel_domain::Time| time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
        let call =
            self.repository.get(&["commits"]).query("since", stamp(window.start)).query("until", stamp(window.end));
        let listed = self.github.rest.json::<Vec<wire::Commit>>(call.query("per_page", MOST_COMMITS)).await?;
        let whole = async |commit: &wire::Commit| -> Answer<_> {
            let files = self.github.commit_files(&self.repository, &commit.sha).await?;
            Ok(PipelineCommit { commit: commit.observed(&self.repository)?, files: files.iter().cloned().collect() })
        };
        let commits = try_join_all(listed.body.iter().map(whole)).await?;
        Ok(Reading { truncated: commits.len() >= MOST_COMMITS, ..commits.into_iter().collect() })
    }

    async fn models(&self, tables: &[&str]) -> Answer<Vec<SourceFile>> {
        let (mut paths, mut files, mut at) = (vec![format!("{}/", self.models.trim_matches('/'))], Vec::new(), 0);
        while let Some(path) = paths.get(at).cloned() {
            at += 1;
            match self.github.at_path(&self.repository, &path).await? {
                Some(PathContents::Text(text)) => {
                    files.push(SourceFile { path: path.trim_start_matches('/').to_owned(), text })
                }
                Some(PathContents::Folder(names)) => {
                    let has_room = paths.len() < MOST_FOLDERS;
                    let is_wanted = |name: &&String| (has_room && name.ends_with('/')) || is_model_of(name, tables);
                    paths.extend(names.iter().filter(is_wanted).take(MOST_FOLDERS).map(|name| format!("{path}{name}")));
                }
                Some(PathContents::Unreadable) | None => {}
            }
        }
        Ok(files)
    }

    async fn propose(&self, Draft { branch, title, body, files }: &Draft) -> Answer<String> {
        let (repository, rest, branch) = (&self.repository, &self.github.rest, branch.name());
        let text = |value: &Value| {
            value.as_str().map(str::to_owned).ok_or_else(|| malformed("a field of its reply is missing"))
        };
        let head = format!("{}:{branch}", repository.owner());
        let earlier = self.read(repository.get(&["pulls"]).query("head", &head).query("state", "all")).await?;
        if let Some(earlier) = earlier.get(0) {
            return text(&earlier["html_url"]);
        }
        let base = text(&self.read(repository.get(&[])).await?["default_branch"])?;
        if base == branch {
            return Err(permanent(format!("{branch} is the default branch, which is never written to")));
        }
        let sha = text(&self.read(repository.get(&["git", "ref", "heads", &base])).await?["object"]["sha"])?;
        // An earlier attempt may have made it.
        let make = self.write(&["git", "refs"], &json!({"ref": format!("refs/heads/{branch}"), "sha": sha}));
        rest.json_unless::<IgnoredAny>(&[422], make).await?;

        for (SourceFile { path, text: before }, after) in files {
            let file = rest.json::<File>(repository.get(&["contents", path]).query("ref", branch).fresh()).await?;
            match file.body.text(path)? {
                Some(now) if now == *after => continue,
                Some(now) if now == *before => {}
                _ => return Err(permanent(format!("someone has changed {path} meanwhile"))),
            }
            // Without `branch`, GitHub would commit to the default one.
            let change = json!({"message": title, "content": BASE64_STANDARD.encode(after), "sha": file.body.sha, "branch": branch});
            rest.json::<IgnoredAny>(self.write(&["contents", path], &change).method(Method::PUT)).await?;
        }
        let pull = json!({"title": title, "body": body, "head": branch, "base": base, "draft": true});
        text(&rest.json::<Value>(self.write(&["pulls"], &pull)).await?.body["html_url"])
    }
}
