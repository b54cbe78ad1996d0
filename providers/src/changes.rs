//! Several records of changes, read as one.
//!
//! Each of them sees the same deploy at another moment and may give it another name, so deploys are never mixed: those
//! of a service all come from one record.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use async_trait::async_trait;
use chrono::TimeDelta;
use futures_util::future::{OptionFuture, join_all};
use sentinel_domain::{
    ServiceName, Window,
    evidence::{GapReason, Shortfall, Source},
    observation::{Change, ChangeKind, Reading},
};

use crate::{
    failures::gap,
    source::{Answer, ChangeSource, History, Provider, Question},
};

/// The gaps in every answer from a cluster and from GitHub, which a record of settings fills.
pub(crate) const NOT_IN_A_CLUSTER: &str =
    "a cluster records deploys and edits of ConfigMaps, but neither other configuration nor flag changes";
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
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>> {
        // A record of deploys alone is asked only for what those before it leave open.
        let waits = |rank: usize| rank > 0 && self.records[rank].beside == Beside::Nothing;
        let mut answers = self.ask(question, |rank| !waits(rank)).await;
        let mut covered = BTreeSet::new();
        for (rank, (record, answer)) in self.records.iter().zip(&mut answers).enumerate() {
            if waits(rank) && !question.service.as_ref().is_some_and(|service| covered.contains(service)) {
                *answer = Some(record.source.history(question, &covered).await);
            }
            if let Some(Ok(history)) = answer {
                covered.append(&mut history.covers);
            }
        }
        self.join(answers)
    }

    async fn settings(&self, question: &Question) -> Answer<Reading<Change>> {
        let answers = self.ask(question, |rank| self.records[rank].beside != Beside::Nothing).await;
        let is_unasked = answers.iter().all(Option::is_none);
        let mut whole = self.join(answers)?;
        whole.gaps.extend(is_unasked.then(|| Shortfall::new(GapReason::Empty, NOT_IN_GITHUB)));
        Ok(whole)
    }
}

/// One for each record, and `None` for a record that was not asked.
type Answers = Vec<Option<Answer<History>>>;

impl Joined {
    async fn ask(&self, question: &Question, is_asked: impl Fn(usize) -> bool) -> Answers {
        let none = BTreeSet::new();
        let mut asked = Vec::new();
        for (rank, record) in self.records.iter().enumerate() {
            asked.push(OptionFuture::from(is_asked(rank).then(|| record.source.history(question, &none))));
        }
        join_all(asked).await
    }

    /// A record that fails is a gap, unless all that were asked do.
    fn join(&self, answers: Answers) -> Answer<Reading<Change>> {
        if let Some(Err(first)) = answers.iter().flatten().next()
            && answers.iter().flatten().all(Result::is_err)
        {
            return Err(first.clone());
        }
        let (mut whole, mut rollbacks) = (Reading::from_iter([]), Vec::new());
        let mut chosen: HashMap<ServiceName, usize> = HashMap::new();
        let is_whole = answers.iter().flatten().all(Result::is_ok);
        for (rank, (record, answer)) in self.records.iter().zip(answers).enumerate() {
            let Some(answer) = answer else { continue };
            let reading = match answer {
                Ok(history) => history.changes,
                Err(failure) => {
                    let what = format!("the changes in {} could not be read", record.source.name());
                    whole.gaps.push(gap(&what, &failure));
                    continue;
                }
            };
            let gives_deploys = rank < self.giving_deploys;
            whole.truncated |= reading.truncated;
            whole.gaps.extend(reading.gaps);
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
