//! What each tool returns: Findings of the types that it can make, and what it could not see.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{context::Report, curve::Curve, evidence::Shortfall, finding::*};

pub trait ToolOutput: Serialize + JsonSchema + Send + 'static {
    fn into_parts(self) -> Parts;
}

/// An output that can say what it did not see.
pub trait Shortfalls {
    fn shortfalls(&mut self) -> &mut Vec<Shortfall>;
}

/// A typed output, taken apart for the audit trail.
pub enum Parts {
    Findings(Vec<Finding>, Vec<Shortfall>, Vec<Curve>),
    Report(Box<Report>),
}

impl ToolOutput for Report {
    fn into_parts(self) -> Parts {
        Parts::Report(Box::new(self))
    }
}

/// Each field is a `Vec` or an `Option` of one type of Finding. One that reads metrics has `+ curves`.
macro_rules! outputs {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? } $(+ $curves:ident)?)*) => {$(
        #[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub struct $name {
            $(pub $field: $type,)*
            pub shortfalls: Vec<Shortfall>,
            $(pub $curves: Vec<Curve>,)?
        }

        impl Shortfalls for $name {
            fn shortfalls(&mut self) -> &mut Vec<Shortfall> {
                &mut self.shortfalls
            }
        }

        impl ToolOutput for $name {
            fn into_parts(self) -> Parts {
                let findings = std::iter::empty()$(.chain(self.$field.into_iter().map(Finding::from)))*;
                let curves = std::iter::empty()$(.chain(self.$curves))?;
                Parts::Findings(findings.collect(), self.shortfalls, curves.collect())
            }
        }
    )*};
}

outputs! {
    MetricScan {
        anomalies: Vec<MetricAnomaly>,
        tolls: Vec<Toll>,
        waits: Vec<WaitsOnCallee>,
        steady: Vec<MetricsSteady>,
    } + curves
    TrafficScan { traffic: Option<Traffic> }
    VersionScan { comparison: Option<VersionComparison> }
    RecoveryScan { recovery: Option<Recovery> } + curves
    LogScan { patterns: Vec<LogPattern>, quiet: Vec<LogsQuiet>, departures: Vec<PathDeparture> }
    TraceScan {
        graph: Option<CallGraph>,
        slow: Vec<SlowOperation>,
        waits: Vec<WaitsOnCallee>,
        errors: Vec<ErrorOrigin>,
        steady: Vec<TracesSteady>,
        departures: Vec<PathDeparture>,
    }
    ProfileScan { comparison: Option<ProfileCompared> }
    ServiceLookup { listing: Option<ServiceListing> }
    Recollection { incidents: Vec<SimilarIncident> }
    RunbookScan { sections: Vec<RunbookSection> }
    DependencyScan { graph: Option<CallGraph> }
    WorkloadScan { unhealthy: Vec<UnhealthyWorkload>, healthy: Option<WorkloadsHealthy>, placement: Option<Placement> }
    StatementScan { slow: Vec<SlowStatement>, steady: Option<StatementsSteady> }
    IndexScan { check: Option<IndexCheck> }
    LockScan { locks: Vec<LockContention>, connections: Option<ConnectionShortage> }
    RuleScan { rules: Option<AlertRules> }
    UptimeScan { checks: Vec<UptimeHistory> }
    ObjectiveScan { objectives: Vec<ObjectiveStatus> }
    DashboardScan { dashboards: Vec<DashboardSnapshot> }
    EdgeScan { traffic: Option<EdgeTraffic> }
    QueueScan { queues: Vec<QueueDepth> }
    ChangeScan { changes: Vec<ChangeMade>, none: Option<NoChanges> }
    CommitScan { commits: Vec<CommitShipped> }
    PullRequestScan { pull_request: Option<PullRequestMerged>, direct: Option<DirectCommit> }
    DiffScan { summary: Option<DiffSummary> }
    AuthorLookup { author: Option<CommitAuthor> }
    BlameLookup { line: Option<LineBlamed> }
    DependencyChangeScan { changed: Option<DependenciesChanged> }
    ChangelogLookup { changelog: Option<Changelog> }
    PipelineScan { status: Option<PipelineStatus> }
    TestScan { results: Option<TestResults> }
    ConfigLookup { config: Option<DeploymentConfig> }
    HistoryLookup { history: Option<RolloutHistory> }
    StrategyCheck { strategy: Option<RolloutStrategy> }
    CapacityCheck { capacity: Option<RolloutCapacity> }
    TargetScan { target: Option<RollbackTarget>, none: Option<NoRollbackTarget> }
    WorkloadInspection { state: Option<WorkloadState> }
    TrialOutcome { trial: Option<RollbackTrial> }
    RollbackOutcome { receipt: Option<RollbackReceipt> }
    OnCallLookup { on_call: Option<OnCall> }
    ChatLookup { found: Option<ApproversInChat> }
    IncidentLogScan { history: Option<IncidentHistory> }
    PastIncidentScan { incidents: Vec<PastIncident> }
    AssetSearch { found: Option<AssetsFound> }
    AssetLookup { listed: Option<AssetListed> }
    LineageWalk { lineage: Option<Lineage> }
    SchemaLookup { schema: Option<AssetSchema> }
    SchemaScan { changes: Vec<ColumnChanged>, steady: Option<SchemaSteady> }
    AssertionScan { failing: Vec<AssertionFailing>, read: Option<AssertionsRead> }
    FreshnessScan { freshness: Option<Freshness> }
    QueryScan { read: Vec<ColumnRead>, unread: Vec<ColumnUnread> }
    OwnerLookup { owners: Option<AssetOwners> }
    MarkLookup { marks: Option<PiiMarks> }
    DocumentScan { earlier: Vec<EarlierPostMortem> }
    ColumnCommitScan { commits: Vec<ColumnCommit> }
    WriteBack { written: Option<WrittenBack> }
    Delivery { posted: Option<MessagePosted>, recorded: Option<MessageRecorded> }
}
