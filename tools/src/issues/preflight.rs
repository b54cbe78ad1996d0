//! Checks every target before anything is written. It only reads.

use sentinel_domain::{
    issue_triage::{IssueUrl, Recommendation, State},
    observation::Issue,
};
use sentinel_providers::{issues::Marker, source::Answer};

use super::{Cleared, Desk, marker, refusal};

impl Desk {
    /// `run` is the same for every attempt to publish this recommendation.
    pub async fn preflight<'a>(&'a self, run: &'a str, recommendation: &'a mut Recommendation) -> Answer<Cleared<'a>> {
        for comment in recommendation.comments() {
            self.target(comment.target(), Some(marker(run, "comment", comment.key()))).await?;
        }
        let target = match recommendation.existing() {
            Some((url, entry)) => {
                let ours = (entry.applied_state() == State::Wontfix).then(|| marker(run, "entry", entry.key()));
                Some(self.target(url, ours).await?)
            }
            None => None,
        };
        Ok(Cleared { desk: self, run, recommendation, target })
    }

    /// A closed one will do only if an earlier attempt has left this marker there.
    async fn target(&self, url: &IssueUrl, earlier: Option<Marker>) -> Answer<Issue> {
        let foreign = || refusal(format!("{url} is not in {}", self.project.name));
        if !url.is_in(&self.project.name) && !url.is_in(&self.known_as) {
            return Err(foreign());
        }
        let issue = self.issue(url.number()).await?;
        match earlier {
            _ if issue.url.host() != url.host() => Err(foreign()),
            _ if issue.is_open => Ok(issue),
            Some(marker) if self.comment_with(&marker, url.number()).await?.is_some() => Ok(issue),
            _ => Err(refusal(format!("{url} is closed"))),
        }
    }
}
