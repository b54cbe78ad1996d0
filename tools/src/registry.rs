//! Every tool that there is.

use futures_util::{FutureExt, future::BoxFuture};
use sentinel_domain::{
    Time,
    tool::{ToolCall, inputs::*},
};

use crate::{Contract, Handle, Permission, handle::Ended, tool::Tool};

pub(crate) struct Entry {
    name: &'static str,
    pub permission: Permission,
    contract: fn() -> Contract,
    pub run: for<'a> fn(&'a Handle, &'a ToolCall, Time) -> BoxFuture<'a, Ended>,
}

const fn entry<T: Tool>() -> Entry {
    Entry {
        name: T::NAME,
        permission: T::PERMISSION,
        contract: Contract::of::<T>,
        run: |handle, call, at| handle.run::<T>(call, at).boxed(),
    }
}

const TOOLS: &[Entry] = &[
    entry::<QueryMetricsRange>(),
    entry::<FetchApmData>(),
    entry::<GetErrorRateTimeseries>(),
    entry::<GetMemoryCpuUsage>(),
    entry::<GetNetworkLatency>(),
    entry::<MeasureTraffic>(),
    entry::<CompareVersions>(),
    entry::<VerifyRecovery>(),
    entry::<FetchServiceLogs>(),
    entry::<GetDistributedTraces>(),
    entry::<GetServiceDependencies>(),
    entry::<CheckPodHealth>(),
    entry::<CheckDbSlowQueries>(),
    entry::<CheckDbIndexes>(),
    entry::<CheckDbLocks>(),
    entry::<FetchAlertingRules>(),
    entry::<CheckUptimeHistory>(),
    entry::<CheckServiceObjectives>(),
    entry::<ReadDashboardSnapshot>(),
    entry::<FetchCdnLogs>(),
    entry::<ReadQueueDepth>(),
    entry::<ReadFlameGraph>(),
    entry::<LookUpService>(),
    entry::<RecallIncidents>(),
    entry::<MatchRunbook>(),
    entry::<GetDeployHistory>(),
    entry::<GetFeatureFlags>(),
    entry::<GetRecentCommits>(),
    entry::<FetchPrMetadata>(),
    entry::<DiffPullRequest>(),
    entry::<GetRollbackTargets>(),
    entry::<DiffCommit>(),
    entry::<GetCommitAuthor>(),
    entry::<BlameFileLine>(),
    entry::<CheckDependencyChanges>(),
    entry::<ReadChangelog>(),
    entry::<ReadCiPipelineStatus>(),
    entry::<FetchTestResults>(),
    entry::<ReadDeploymentConfig>(),
    entry::<SpawnServiceInvestigator>(),
    entry::<AssessBlastRadius>(),
    entry::<AssessRollbackReadiness>(),
    entry::<InspectWorkload>(),
    entry::<ReadRolloutHistory>(),
    entry::<CheckRolloutStrategy>(),
    entry::<CheckRolloutCapacity>(),
    entry::<CheckRollbackPermission>(),
    entry::<DryRunRollback>(),
    entry::<RollbackDeployment>(),
    entry::<GetOnCall>(),
    entry::<FindApproversInSlack>(),
    entry::<ReadIncidentLog>(),
    entry::<FindPastIncidents>(),
    entry::<ShowCard>(),
    entry::<PostToSlack>(),
    entry::<RequestApproval>(),
    entry::<CloseApprovalRequest>(),
    entry::<AddIncidentNote>(),
    entry::<CommentOnPullRequest>(),
    entry::<FileIssue>(),
    entry::<OpenDraftPullRequest>(),
    entry::<FindColumnCommits>(),
    entry::<SearchCatalog>(),
    entry::<GetEntity>(),
    entry::<GetLineage>(),
    entry::<GetSchema>(),
    entry::<GetSchemaHistory>(),
    entry::<GetAssertions>(),
    entry::<GetOperations>(),
    entry::<GetQueries>(),
    entry::<GetOwners>(),
    entry::<GetPiiMarks>(),
    entry::<GetPostMortems>(),
    entry::<WritePostMortem>(),
    entry::<WriteAssertion>(),
    entry::<ApplyProposal>(),
];

pub fn contracts() -> Vec<Contract> {
    TOOLS.iter().map(|entry| (entry.contract)()).collect()
}

/// Only the exact name finds a tool.
pub(crate) fn find(name: &str) -> Option<&'static Entry> {
    TOOLS.iter().find(|entry| entry.name == name)
}
