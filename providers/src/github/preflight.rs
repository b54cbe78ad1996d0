//! Proves that the credentials can read code. `GET /user` would not do: it refuses an installation's token.

use async_trait::async_trait;
use sentinel_domain::{Failure, FailureKind, Redacted, text};
use serde::{Deserialize, de::IgnoredAny};

use super::{GitHub, wire};
use crate::{
    failures::permanent,
    http::Call,
    source::{Answer, Preflight, Unready},
};

/// One service without a repository should not make a node unready.
const MOST_TRIED: usize = 3;

#[derive(Deserialize)]
struct Limits {
    #[serde(rename = "resources")]
    _resources: IgnoredAny,
}

#[async_trait]
impl Preflight for GitHub {
    async fn prove(&self) -> Result<Redacted, Unready> {
        self.read_something().await.map_err(|failure| Unready { fix: fix(&failure).into(), failure })
    }
}

impl GitHub {
    async fn read_something(&self) -> Answer<Redacted> {
        let known = self.repositories();
        for repository in known.iter().take(MOST_TRIED) {
            if let Some(home) = self.rest.json_unless::<wire::Home>(&[404], repository.get(&[]).fresh()).await? {
                // Any token may read that much. An empty repository answers 409.
                let call = repository.get(&["commits"]).query("per_page", 1).fresh();
                self.rest.json_unless::<Vec<wire::Commit>>(&[409], call).await?;
                return Ok(text!("read the commits of {}", home.body.full_name));
            }
        }
        if let Some(first) = known.first() {
            return Err(first.unseen());
        }
        // Enterprise Server has this route only while its rate limits are on.
        match self.rest.json_unless::<Limits>(&[404], Call::get(["rate_limit"]).fresh()).await? {
            Some(_) => Ok("read the credentials' rate limit; no service names a repository".into()),
            None => Err(permanent("it has no rate limit to read, and no service names a repository")),
        }
    }
}

fn fix(failure: &Failure) -> &'static str {
    match failure.kind {
        FailureKind::Authorization => {
            "Check GITHUB_TOKEN, or the App's id, key and installation. They must be allowed to read the repositories' contents."
        }
        FailureKind::RateLimit => "Wait for GitHub's quota to reset, or raise quota_percent in [github].",
        FailureKind::Permanent | FailureKind::PermissionDenied => {
            "Name a repository that the credentials can see in a [[services]] entry, and check GITHUB_API_URL."
        }
        FailureKind::MalformedOutput => "Check GITHUB_API_URL. For Enterprise Server it ends in /api/v3.",
        FailureKind::Retryable | FailureKind::Timeout => "Check GITHUB_API_URL, the proxy and GitHub's status.",
    }
}
