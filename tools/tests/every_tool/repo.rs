//! The tools that read changes, commits and pull requests.

use sentinel_domain::{finding::*, tool::inputs::*};

use crate::{background::Background, case::*};

const MERGED: &str = "0ad93057acd0422c73f12a48c189c440cd484878";
const PUSHED: &str = "6033c9badba9a4ad9ebf401e86dc1db4e5457a25";

pub fn cases() -> Vec<Case> {
    let (version, previous) = (|| "v2.15.0".into(), || Some("v2.14.0".into()));
    let of_commit =
        |sha: &str| Case::of(FetchPrMetadata { service: payment(), version: version(), commit: sha.into() });
    let targets = GetRollbackTargets {
        service: payment(),
        namespace: None,
        bad_version: version(),
        previous_version: previous(),
        unhealthy_versions: Vec::new(),
    };
    vec![
        Case::of(GetDeployHistory { focus: focus(&payment()) })
            .claims(&["payment-service had a deploy at 14:23:48 UTC: v2.14.0 → v2.15.0"]),
        Case::of(GetFeatureFlags { focus: focus("checkout-service") })
            .claims(&["checkout-service had a flag change at 14:20:20 UTC: gift-wrap-banner=on"]),
        Case::of(GetRecentCommits { service: payment(), version: version(), previous_version: previous() })
            .finds(|it: &CommitShipped| *it.sha == *MERGED && it.author.as_str() == "carol"),
        of_commit(MERGED).finds(|it: &PullRequestMerged| it.number == 847),
        of_commit(PUSHED).only_gap("has no pull request, so its diff was not read"),
        of_commit(PUSHED)
            .on(Background::default().beside(replayed(&GOLDEN)))
            .claims(&["commit 6033c9badb reached payment-service v2.15.0 without a pull request"]),
        Case::of(DiffPullRequest { service: payment(), version: version(), number: 847 })
            .finds(|it: &DiffSummary| it.added_statements.iter().any(|sql| sql.0.contains("WHERE user_id"))),
        Case::of(targets)
            .claims(&["Deployment shop/payment-service can go back from v2.15.0 (revision 8) to v2.14.0 (revision 7)"]),
    ]
}
