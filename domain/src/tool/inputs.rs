//! What each tool takes. Later tools take what earlier ones found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ToolInput, outputs::*};
use crate::{
    Digest, ExternalId, Metric, Name, Redacted, ServiceName, Time, Window,
    approval::ApprovalRequest,
    context::{Brief, Report},
    evidence::Source,
    finding::{ChangeMade, Statement, TableFilter},
    remediation::{Intent, Workload},
};

/// Where and when to look.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Focus {
    /// `None` looks across all services.
    pub service: Option<ServiceName>,
    pub namespace: Option<Name>,
    pub window: Window,
    pub alert_at: Time,
    /// When the fault began, once metrics have shown it.
    pub onset: Option<Time>,
}

/// Declares tools that take nothing but a [`Focus`].
macro_rules! scans {
    ($($(#[$doc:meta])* $name:ident = $tool:literal, $source:ident -> $output:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub struct $name {
            #[serde(flatten)]
            pub focus: Focus,
        }

        impl ToolInput for $name {
            const NAME: &'static str = $tool;
            const SOURCE: Source = Source::$source;
            type Output = $output;

            fn service(&self) -> Option<&ServiceName> {
                self.focus.service.as_ref()
            }

            fn window(&self) -> Option<Window> {
                Some(self.focus.window)
            }
        }
    )*};
}

scans! {
    /// Scores every metric for anomalies, and finds their onset.
    QueryMetricsRange = "observe.query_metrics_range", Metrics -> MetricScan;
    /// Scores latency and request rate for anomalies.
    FetchApmData = "observe.fetch_apm_data", Metrics -> MetricScan;
    /// Scores the error ratio for anomalies.
    GetErrorRateTimeseries = "observe.get_error_rate_timeseries", Metrics -> MetricScan;
    /// Scores CPU, throttling and memory for anomalies.
    GetMemoryCpuUsage = "observe.get_memory_cpu_usage", Metrics -> MetricScan;
    /// Scores the time spent waiting on other services, and network volume, for anomalies.
    GetNetworkLatency = "observe.get_network_latency", Metrics -> MetricScan;
    /// Finds log templates that are new or surging.
    FetchServiceLogs = "observe.fetch_service_logs", Logs -> LogScan;
    /// Finds where time is spent and where errors begin.
    GetDistributedTraces = "observe.get_distributed_traces", Traces -> TraceScan;
    /// Lists who calls whom.
    GetServiceDependencies = "observe.get_service_dependencies", Topology -> DependencyScan;
    /// Finds unhealthy workloads, nodes and namespaces.
    CheckPodHealth = "observe.check_pod_health", Cluster -> WorkloadScan;
    /// Lists deploys and configuration changes.
    GetDeployHistory = "repo.get_deploy_history", Changes -> ChangeScan;
    /// Lists feature-flag changes.
    GetFeatureFlags = "repo.get_feature_flags", Changes -> ChangeScan;
}

/// Declares any other tool. After `about` comes its service, and after `over` its window.
macro_rules! tools {
    ($(
        $(#[$doc:meta])*
        $name:ident = $tool:literal, $source:ident -> $output:ty {
            $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)?
        } about |$this:pat_param| $service:expr $(, over $window:ident)?;
    )*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl ToolInput for $name {
            const NAME: &'static str = $tool;
            const SOURCE: Source = Source::$source;
            type Output = $output;

            fn service(&self) -> Option<&ServiceName> {
                let $this = self;
                $service
            }

            $(fn window(&self) -> Option<Window> {
                Some(self.$window)
            })?
        }
    )*};
}

tools! {
    /// Counts the requests that a service took, and failed, over a window.
    MeasureTraffic = "observe.measure_traffic", Metrics -> TrafficScan {
        service: ServiceName,
        window: Window,
    } about |it| Some(&it.service), over window;

    /// Compares how a deployed version fares with how the one before it did.
    CompareVersions = "observe.compare_versions", Metrics -> VersionScan {
        deploy: ChangeMade,
        /// When the next deploy replaced it, if one did.
        replaced_at: Option<Time>,
        window: Window,
    } about |it| Some(&it.deploy.service), over window;

    /// Compares one signal before the fault, during it and after a mitigation, on a read of its own.
    VerifyRecovery = "observe.verify_recovery", Metrics -> RecoveryScan {
        service: ServiceName,
        metric: Metric,
        window: Window,
        onset: Time,
        /// When the mitigation began.
        mitigated_at: Time,
        /// When it was fully in place. Only later samples count as after.
        settled_at: Time,
    } about |it| Some(&it.service), over window;

    /// Finds the statements that slowed down, and the columns that they filter on.
    CheckDbSlowQueries = "observe.check_db_slow_queries", Database -> StatementScan {
        service: ServiceName,
        window: Window,
        /// Without one, it is taken from the statistics.
        onset: Option<Time>,
        /// Statements that slow spans named. They come first.
        statements: Vec<Statement>,
    } about |it| Some(&it.service), over window;

    /// Checks whether an index serves a statement's filter.
    CheckDbIndexes = "observe.check_db_indexes", Database -> IndexScan {
        service: ServiceName,
        filter: TableFilter,
        window: Window,
    } about |it| Some(&it.service), over window;

    /// Finds locks that a service's sessions wait for.
    CheckDbLocks = "observe.check_db_locks", Database -> LockScan {
        service: ServiceName,
        window: Window,
    } about |it| Some(&it.service), over window;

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

    /// Reads a Deployment's identity, template hash and rollout progress, on a read of its own.
    InspectWorkload = "infra.inspect_workload", Cluster -> WorkloadInspection {
        service: ServiceName,
        namespace: Option<Name>,
        /// Once it is known, the service's Deployment is not searched for again.
        workload: Option<Workload>,
    } about |it| Some(&it.service);

    /// Asks the cluster whether our credentials may patch a Deployment.
    CheckRollbackPermission = "infra.check_rollback_permission", Cluster -> TrialOutcome {
        service: ServiceName,
        workload: Workload,
    } about |it| Some(&it.service);

    /// Has the cluster judge a rollback's patch, admission included, and store nothing.
    DryRunRollback = "infra.dry_run_rollback", Cluster -> TrialOutcome {
        service: ServiceName,
        workload: Workload,
        target_template: Digest,
    } about |it| Some(&it.service);

    /// Runs a Service Investigator in an isolated, read-only context bound to one service.
    SpawnServiceInvestigator = "infra.spawn_service_investigator", Investigator -> Report {
        brief: Brief,
    } about |it| it.brief.mission.service();

    /// Works out the blast radius in an isolated, read-only context.
    AssessBlastRadius = "infra.assess_blast_radius", Investigator -> Report {
        brief: Brief,
    } about |it| it.brief.mission.service();

    /// Works out whether a rollback is safe, in an isolated, read-only context bound to one service.
    AssessRollbackReadiness = "infra.assess_rollback_readiness", Investigator -> Report {
        brief: Brief,
    } about |it| it.brief.mission.service();

    /// Carries out one approved rollback. It reads first, and its patch can apply only once.
    RollbackDeployment = "infra.rollback_deployment", Cluster -> RollbackOutcome {
        intent: Intent,
    } about |it| Some(&it.intent.service);

    /// Looks up who is on call for an Incident's escalation policy, on a read of its own.
    GetOnCall = "comms.get_oncall", Paging -> OnCallLookup {
        incident: ExternalId,
    } about |_| None;

    /// Posts an update to the internal incident channel.
    PostToSlack = "comms.post_to_slack", Chat -> Delivery {
        /// Identifies the message, so that a retry can find the first copy.
        marker: Name,
        headline: Redacted,
        lines: Vec<Redacted>,
    } about |_| None;

    /// Posts an Approval Request to the internal incident channel.
    RequestApproval = "comms.request_approval", Chat -> Delivery {
        request: ApprovalRequest,
    } about |it| Some(&it.request.service);
}
