//! What the `repo.*` tools take.

use crate::{Name, ServiceName, finding::StackFrame, tool::outputs::*};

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

    /// Summarises the files, statements and messages that a commit without a pull request adds.
    DiffCommit = "repo.diff_commit", Repository -> DiffScan {
        service: ServiceName,
        version: Name,
        commit: Name,
    } about |it| Some(&it.service);

    /// Names a commit's author and co-authors.
    GetCommitAuthor = "repo.get_commit_author", Repository -> AuthorLookup {
        service: ServiceName,
        commit: Name,
    } about |it| Some(&it.service);

    /// Finds the commit that last changed the line which a stack frame names.
    BlameFileLine = "repo.blame_file_line", Repository -> BlameLookup {
        service: ServiceName,
        version: Name,
        frame: StackFrame,
    } about |it| Some(&it.service);

    /// Lists the dependencies that a release added, removed or gave another version.
    CheckDependencyChanges = "repo.check_dependency_changes", Repository -> DependencyChangeScan {
        service: ServiceName,
        version: Name,
        previous_version: Name,
    } about |it| Some(&it.service);

    /// Reads a release's notes, and picks out their warnings.
    ReadChangelog = "repo.read_changelog", Repository -> ChangelogLookup {
        service: ServiceName,
        version: Name,
    } about |it| Some(&it.service);

    /// Says how the pipelines on a release's commit ended.
    ReadCiPipelineStatus = "repo.read_ci_pipeline_status", Repository -> PipelineScan {
        service: ServiceName,
        version: Name,
    } about |it| Some(&it.service);

    /// Says which tests and checks failed on a release's commit.
    FetchTestResults = "repo.fetch_test_results", Repository -> TestScan {
        service: ServiceName,
        version: Name,
    } about |it| Some(&it.service);

    /// Reads a Deployment's replicas, strategy, images, resources and probes, but never its environment.
    ReadDeploymentConfig = "repo.read_deployment_config", Cluster -> ConfigLookup {
        service: ServiceName,
        namespace: Option<Name>,
    } about |it| Some(&it.service);
}
