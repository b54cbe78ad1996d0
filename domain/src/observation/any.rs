//! An observation of whichever kind, for the one job that treats them all alike: a capture.

use std::sync::Arc;

use super::*;
use crate::Name;

/// A type that an [`Observation`] can hold.
pub trait Observed: Sized + 'static {
    fn wrap(item: Arc<Self>) -> Observation;

    fn within(observation: &Observation) -> Option<&Arc<Self>>;
}

macro_rules! observations {
    ($($kind:ident),* $(,)?) => {
        #[derive(Debug, Clone)]
        pub enum Observation {
            $($kind(Arc<$kind>)),*
        }

        $(impl Observed for $kind {
            fn wrap(item: Arc<Self>) -> Observation {
                Observation::$kind(item)
            }

            fn within(observation: &Observation) -> Option<&Arc<Self>> {
                if let Observation::$kind(item) = observation { Some(item) } else { None }
            }
        })*
    };
}

observations! {
    Series, LogLine, Span, Dependency, Change, KubeObject, StatementStats, Table, LockWait, Commit, PullRequest,
    FileDiff, AlertRule, UptimeCheck, Objective, Panel, EdgeRequests, Queue, ReleaseCommit, ReleaseNotes,
    DependencyChange, BuildRun, Name, ConnectionUse, Stack,
}

impl Observation {
    pub fn of(item: impl Observed) -> Self {
        Observed::wrap(Arc::new(item))
    }
}
