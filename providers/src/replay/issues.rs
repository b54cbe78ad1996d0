//! A replayed issue tracker. It takes issues and comments, and keeps nothing of them but their markers and labels.

use async_trait::async_trait;
use sentinel_domain::{
    Name, ServiceName,
    issue_triage::IssueUrl,
    observation::{Commit, Issue, IssueComment, PathContents, Project, Reading},
};

use super::endpoint::Endpoint;
use crate::{
    failures::permanent,
    issues::{IssueTracker, Marker, Settings, Which},
    source::Answer,
};

/// No such host can exist.
pub(super) const HOST: &str = "replay.invalid";

fn unplayed<T>() -> Answer<T> {
    Err(permanent("a replay only files issues and comments on them"))
}

fn markers(body: &str) -> &str {
    &body[..body.len() - Marker::text_of(body).len()]
}

fn issue(repository: &Name, place: usize, (body, labels): (String, Vec<Name>)) -> Answer<Issue> {
    let url = IssueUrl::parse(&format!("https://{HOST}/{repository}/issues/{}", place + 1));
    let url = url.ok_or_else(|| permanent(format!("{repository} is not OWNER/NAME")))?;
    Ok(Issue { url, title: String::new(), body, is_open: true, labels })
}

fn comment(repository: &Name, number: u64, place: usize, body: String) -> IssueComment {
    IssueComment { link: format!("https://{HOST}/{repository}/issues/{number}#issuecomment-{}", place + 1), body }
}

#[async_trait]
impl IssueTracker for Endpoint {
    fn repository_of(&self, _: &ServiceName) -> Answer<Name> {
        unplayed()
    }

    async fn project(&self, name: &Name) -> Answer<Project> {
        Ok(Project {
            name: name.clone(),
            is_private: true,
            takes_issues: true,
            labels: vec![Settings::default().file_as],
        })
    }

    async fn issue(&self, repository: &Name, number: u64) -> Answer<Option<Issue>> {
        Ok(self.issues(repository, Which::All).await?.iter().find(|it| it.url.number() == number).cloned())
    }

    async fn issues(&self, repository: &Name, _: Which) -> Answer<Reading<Issue>> {
        self.replay
            .shelf("issues")
            .await?
            .into_iter()
            .enumerate()
            .rev()
            .map(|(place, it)| issue(repository, place, it))
            .collect()
    }

    async fn comments(&self, repository: &Name, number: u64) -> Answer<Vec<IssueComment>> {
        let kept = self.replay.shelf(&format!("comments-{number}")).await?;
        Ok(kept.into_iter().enumerate().map(|(place, body)| comment(repository, number, place, body)).collect())
    }

    async fn create(&self, repository: &Name, _: &str, body: &str, labels: &[Name]) -> Answer<Issue> {
        self.begin_write().await?;
        let kept = (markers(body).to_owned(), labels.to_vec());
        issue(repository, self.replay.shelve("issues", &kept).await?, kept)
    }

    async fn add_comment(&self, repository: &Name, number: u64, body: &str) -> Answer<IssueComment> {
        self.begin_write().await?;
        let place = self.replay.shelve(&format!("comments-{number}"), &markers(body)).await?;
        Ok(comment(repository, number, place, body.to_owned()))
    }

    async fn search(&self, _: &Name, _: &str) -> Answer<Vec<Issue>> {
        unplayed()
    }

    async fn contents(&self, _: &Name, _: &str) -> Answer<Option<PathContents>> {
        unplayed()
    }

    async fn history(&self, _: &Name, _: &str) -> Answer<Vec<Commit>> {
        unplayed()
    }

    async fn set_body(&self, _: &Name, _: u64, _: &str) -> Answer<()> {
        unplayed()
    }

    async fn add_labels(&self, _: &Name, _: u64, _: &[Name]) -> Answer<Vec<Name>> {
        unplayed()
    }

    async fn remove_label(&self, _: &Name, _: u64, _: &Name) -> Answer<()> {
        unplayed()
    }

    async fn close_as_not_planned(&self, _: &Name, _: u64) -> Answer<()> {
        unplayed()
    }
}
