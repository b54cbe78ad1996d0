//! Several records of changes, read as one.
//!
//! Each of them sees the same deploy at another moment and may give it another name, so deploys are never mixed: those
//! of a service all come from one record.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use chrono::TimeDelta;
use futures_util::future::join_all;
use sentinel_domain::{
    FailureKind, ServiceName, Window,
    evidence::{GapReason, Shortfall, Source},
    observation::{Change, ChangeKind, Reading},
};

use crate::source::{Answer, ChangeSource, Provider, Question};

/// The gaps in every answer from a cluster and from GitHub, which a record of settings fills.
pub(crate) const NOT_IN_A_CLUSTER: &str = "a cluster records deploys, but neither configuration nor flag changes";
pub(crate) const NOT_IN_GITHUB: &str = "GitHub keeps no history of configuration or flags";

/// How long before and after our rollback another record may date it. Clocks differ, and pods take time to report.
const ECHO: (TimeDelta, TimeDelta) = (TimeDelta::minutes(1), TimeDelta::minutes(30));

/// What a record holds beside deploys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Beside {
    Nothing,
    /// Which deploys were our own rollbacks.
    Rollbacks,
    /// Configuration and flag changes.
    Settings,
}

pub struct Record {
    pub source: Arc<dyn ChangeSource>,
    pub beside: Beside,
}

pub struct Joined {
    name: &'static str,
    /// Those that give deploys come first, the most trusted leading.
    records: Vec<Record>,
    giving_deploys: usize,
}

impl Joined {
    /// `deploys_from` names providers. `None` if no record has anything to give.
    pub fn new(mut records: Vec<Record>, deploys_from: &[&str]) -> Option<Self> {
        let rank = |record: &Record| deploys_from.iter().position(|name| *name == record.source.name());
        records.retain(|record| rank(record).is_some() || record.beside != Beside::Nothing);
        records.sort_by_key(|record| rank(record).unwrap_or(usize::MAX));
        let giving_deploys = records.iter().filter_map(rank).count();
        // A provider's name lasts as long as the process, which makes one of these.
        let name = records.iter().map(|record| record.source.name()).collect::<Vec<_>>().join("+").leak();
        (!records.is_empty()).then_some(Self { name, records, giving_deploys })
    }
}

impl Provider for Joined {
    fn name(&self) -> &'static str {
        self.name
    }

    fn is_live(&self) -> bool {
        self.records.iter().all(|record| record.source.is_live())
    }

    fn link(&self, source: Source, service: &ServiceName, window: Window) -> Option<String> {
        self.records.iter().find_map(|record| record.source.link(source, service, window))
    }
}

#[async_trait]
impl ChangeSource for Joined {
    /// A record that fails is a gap, unless they all do.
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>> {
        let answers = join_all(self.records.iter().map(|record| record.source.changes(question))).await;
        if let Some(Err(first)) = answers.first()
            && answers.iter().all(Result::is_err)
        {
            return Err(first.clone());
        }
        let (mut whole, mut rollbacks) = (Reading::from_iter([]), Vec::new());
        let mut chosen: HashMap<ServiceName, usize> = HashMap::new();
        let is_whole = answers.iter().all(Result::is_ok);
        for (rank, (record, answer)) in self.records.iter().zip(answers).enumerate() {
            // What a record does not know is no gap if none of its answer would be used.
            let is_outranked = question.service.as_ref().is_some_and(|service| chosen.contains_key(service));
            let is_unused = is_outranked && record.beside == Beside::Nothing;
            let reading = match answer {
                Ok(reading) => reading,
                Err(failure) if is_unused && failure.kind == FailureKind::Permanent => continue,
                Err(failure) => {
                    let detail =
                        format!("the changes in {} could not be read: {}", record.source.name(), failure.message);
                    whole.gaps.push(Shortfall::new(GapReason::Failed(failure.kind), detail));
                    continue;
                }
            };
            let gives_deploys = rank < self.giving_deploys;
            if !is_unused {
                whole.truncated |= reading.truncated;
                whole.gaps.extend(reading.gaps);
            }
            whole.newest = whole.newest.max(reading.newest.filter(|_| gives_deploys && is_whole));
            for change in reading.items {
                if change.kind != ChangeKind::Deploy
                    || gives_deploys && *chosen.entry(change.service.clone()).or_insert(rank) == rank
                {
                    whole.items.push(change);
                } else if change.by_sentinel {
                    rollbacks.push(change);
                }
            }
        }
        whole.items.sort_by_key(|change| change.time);
        rollbacks.into_iter().for_each(|rollback| claim(&mut whole.items, rollback));
        if self.records.iter().any(|record| record.beside == Beside::Settings) {
            whole.gaps.retain(|gap| ![NOT_IN_A_CLUSTER, NOT_IN_GITHUB].contains(&gap.detail.as_str()));
        }
        if self.giving_deploys == 0 {
            whole.gaps.push(Shortfall::new(GapReason::Empty, "no source in `deploys_from` is configured"));
        }
        Ok(whole)
    }
}

/// Marks the deploy as which another record saw our rollback: the first soon after it, if that is of the rollback's
/// version or returns to an earlier one. Without such a deploy the rollback itself is listed.
fn claim(changes: &mut Vec<Arc<Change>>, rollback: Arc<Change>) {
    let is_deploy = |change: &Change| change.kind == ChangeKind::Deploy && change.service == rollback.service;
    let soon = rollback.time - ECHO.0..=rollback.time + ECHO.1;
    let is_echo = |at: usize| {
        let Some(version) = &changes[at].version else { return false };
        let earlier = changes[..at].iter().filter(|change| is_deploy(change));
        let mut known =
            earlier.flat_map(|change| [&change.version, &change.previous_version]).chain([&rollback.version]);
        Some(version) != rollback.previous_version.as_ref() && known.any(|known| known.as_ref() == Some(version))
    };
    let first = changes.iter().position(|change| is_deploy(change) && soon.contains(&change.time));
    match first.filter(|at| is_echo(*at)) {
        Some(at) => Arc::make_mut(&mut changes[at]).by_sentinel = true,
        None => changes.insert(changes.partition_point(|change| change.time <= rollback.time), rollback),
    }
}
