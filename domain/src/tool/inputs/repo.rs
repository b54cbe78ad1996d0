//! What the `repo.*` tools take.

use crate::{Name, ServiceName, tool::outputs::*};

scans! {
    /// Lists deploys and configuration changes.
    GetDeployHistory = "repo.get_deploy_history", Changes -> ChangeScan;
    /// Lists feature-flag changes.
    GetFeatureFlags = "repo.get_feature_flags", Changes -> ChangeScan;
}

tools! {
    /// Lists the commits that a release shipped.
    GetRecentCommits = "repo.get_recent_commits", Code -> CommitScan {
        service: ServiceName,
        version: Name,
        previous_version: Option<Name>,
    } about |it| Some(&it.service);

    /// Finds the pull request that merged a commit.
    FetchPrMetadata = "repo.fetch_pr_metadata", Code -> PullRequestScan {
        service: ServiceName,
        version: Name,
        commit: Name,
    } about |it| Some(&it.service);

    /// Summarises the files, statements and messages that a pull request adds.
    DiffPullRequest = "repo.diff_pull_request", Code -> DiffScan {
        service: ServiceName,
        version: Name,
        number: u64,
    } about |it| Some(&it.service);

    /// Finds the last healthy revision before a bad release.
    GetRollbackTargets = "repo.get_rollback_targets", Cluster -> TargetScan {
        service: ServiceName,
        namespace: Option<Name>,
        bad_version: Name,
        previous_version: Option<Name>,
        /// Releases that other Evidence shows to have been unhealthy.
        unhealthy_versions: Vec<Name>,
    } about |it| Some(&it.service);
}
