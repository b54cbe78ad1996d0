//! Findings: what a tool reduces raw source material to. Each is typed, bounded and redacted, and its `Display` is
//! the claim that a person reads.

mod catalogue;
mod changes;
mod data;
mod database;
mod deployment;
mod logs;
mod lore;
mod metrics;
mod monitors;
mod operations;
mod people;
mod placement;
mod profiles;
mod repository;
mod traces;
mod workloads;

use std::fmt;

pub use catalogue::*;
pub use changes::*;
pub use data::*;
pub use database::*;
pub use deployment::*;
pub use logs::*;
pub use lore::*;
pub use metrics::*;
pub use monitors::*;
pub use operations::*;
pub use people::*;
pub use placement::*;
pub use profiles::*;
pub use repository::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use traces::*;
pub use workloads::*;

use crate::ServiceName;

/// One of the types that a [`Finding`] can hold.
pub trait FindingType: Into<Finding> {
    fn within(finding: &Finding) -> Option<&Self>;
}

/// Lets the macro below read a `service` field whether or not it is optional.
trait About {
    fn about(&self) -> Option<&ServiceName>;
}

impl About for ServiceName {
    fn about(&self) -> Option<&ServiceName> {
        Some(self)
    }
}

impl About for Option<ServiceName> {
    fn about(&self) -> Option<&ServiceName> {
        self.as_ref()
    }
}

macro_rules! findings {
    ($($name:ident),* $(,)?) => {
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "type", rename_all = "snake_case")]
        pub enum Finding {
            $($name(Box<$name>),)*
        }

        impl Finding {
            /// The service that it is about, unless it is about several.
            pub fn service(&self) -> Option<&ServiceName> {
                match self {
                    $(Self::$name(finding) => finding.service.about(),)*
                }
            }
        }

        impl fmt::Display for Finding {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$name(finding) => finding.fmt(f),)*
                }
            }
        }

        $(
            impl From<$name> for Finding {
                fn from(finding: $name) -> Self {
                    Self::$name(Box::new(finding))
                }
            }

            impl FindingType for $name {
                fn within(finding: &Finding) -> Option<&Self> {
                    match finding {
                        Finding::$name(finding) => Some(finding),
                        _ => None,
                    }
                }
            }
        )*
    };
}

findings! {
    // metrics
    MetricAnomaly,
    MetricsSteady,
    Toll,
    Traffic,
    VersionComparison,
    Recovery,
    // logs
    LogPattern,
    LogsQuiet,
    // traces
    CallGraph,
    SlowOperation,
    WaitsOnCallee,
    ErrorOrigin,
    TracesSteady,
    PathDeparture,
    // profiles
    ProfileCompared,
    // workloads
    UnhealthyWorkload,
    WorkloadsHealthy,
    Placement,
    // changes
    ChangeMade,
    NoChanges,
    CommitShipped,
    PullRequestMerged,
    DiffSummary,
    // catalogue
    ServiceListing,
    // lore
    SimilarIncident,
    RunbookSection,
    // monitors
    AlertRules,
    UptimeHistory,
    ObjectiveStatus,
    DashboardSnapshot,
    EdgeTraffic,
    QueueDepth,
    // repository
    DirectCommit,
    CommitAuthor,
    LineBlamed,
    DependenciesChanged,
    Changelog,
    PipelineStatus,
    TestResults,
    // deployment
    DeploymentConfig,
    RolloutHistory,
    RolloutStrategy,
    RolloutCapacity,
    // database
    SlowStatement,
    StatementsSteady,
    IndexCheck,
    LockContention,
    ConnectionShortage,
    // data
    AssetListed,
    AssetsFound,
    Lineage,
    AssetOwners,
    PiiMarks,
    AssetSchema,
    ColumnChanged,
    SchemaSteady,
    AssertionFailing,
    AssertionsRead,
    Freshness,
    ColumnRead,
    ColumnUnread,
    ColumnCommit,
    EarlierPostMortem,
    WrittenBack,
    // people
    OnCall,
    ApproversInChat,
    IncidentHistory,
    PastIncident,
    MessagePosted,
    MessageRecorded,
    // operations
    WorkloadState,
    RollbackTarget,
    NoRollbackTarget,
    RollbackTrial,
    RollbackReceipt,
}

/// The Findings of one type in some Evidence, each with the Evidence that holds it.
pub fn found<'a, F: FindingType + 'a>(
    evidence: impl IntoIterator<Item = &'a crate::evidence::Evidence>,
) -> impl Iterator<Item = (&'a crate::evidence::Evidence, &'a F)> {
    evidence.into_iter().filter_map(|evidence| Some((evidence, F::within(&evidence.finding)?)))
}
