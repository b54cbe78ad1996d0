//! The changes that were posted to SENTINEL, read as one with whatever else records changes.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use async_trait::async_trait;
use chrono::TimeDelta;
use futures_util::future::{OptionFuture, join};
use sentinel_domain::{
    Failure, ServiceName, Window,
    evidence::{GapReason, Shortfall, Source},
    observation::{Change, ChangeKind, Reading},
};

use crate::{
    changes::{NOT_IN_A_CLUSTER, NOT_IN_GITHUB},
    failures::gap,
    source::{Answer, ChangeSource, Provider, Question},
};

const NAME: &str = "posted";
/// How far apart two records may date the deploy of one version: one at its start, and one when its rollout is over.
const ROLLOUT: TimeDelta = TimeDelta::minutes(15);
/// How far apart they may date a change that they do not call by the same name.
const MOMENT: TimeDelta = TimeDelta::minutes(2);

/// Where posted changes are kept.
#[async_trait]
pub trait Postbox: Send + Sync {
    /// In time order. `newest` is that of any service up to the window's end, and `None` if there is none.
    async fn posted(&self, question: &Question) -> Answer<Reading<Change>>;
}

pub struct WithPosted {
    others: Option<Arc<dyn ChangeSource>>,
    postbox: Arc<dyn Postbox>,
    joined_name: &'static str,
    /// Until something has been posted, Evidence comes from the others alone, and says so.
    is_used: AtomicBool,
}

impl WithPosted {
    pub fn new(others: Option<Arc<dyn ChangeSource>>, postbox: Arc<dyn Postbox>) -> Self {
        // A provider's name lasts as long as the process, which makes one of these.
        let joined_name = others.as_ref().map_or(NAME, |others| format!("{}+{NAME}", others.name()).leak());
        Self { others, postbox, joined_name, is_used: AtomicBool::new(false) }
    }

    /// A side that fails is a gap, unless the other has nothing to give.
    fn merge(
        &self,
        others: Option<Answer<Reading<Change>>>,
        posted: Answer<Reading<Change>>,
    ) -> Answer<Reading<Change>> {
        let failed = |what: &str, failure: Failure| gap(&format!("{what} could not be read"), &failure);
        let (mut whole, posted) = match (others, posted) {
            (None, Err(failure)) | (Some(Err(failure)), Err(_)) => return Err(failure),
            (Some(Ok(others)), Err(failure)) => (others, Reading::lacking(failed("the posted changes", failure))),
            (others, Ok(posted)) if posted.newest.is_none() => {
                return others.unwrap_or_else(|| {
                    Ok(Reading::lacking(Shortfall::new(GapReason::NotConfigured, "none was posted")))
                });
            }
            (None, Ok(posted)) => (Reading { newest: posted.newest, ..Reading::from_iter([]) }, posted),
            (Some(others), Ok(posted)) => {
                (others.unwrap_or_else(|it| Reading::lacking(failed("the other records of changes", it))), posted)
            }
        };
        self.is_used.fetch_or(posted.newest.is_some(), Ordering::Relaxed);
        if posted.iter().any(|change| change.kind == ChangeKind::Flag) {
            whole.gaps.retain(|gap| ![NOT_IN_A_CLUSTER, NOT_IN_GITHUB].contains(&gap.detail.as_str()));
        }
        whole.truncated |= posted.truncated;
        whole.gaps.extend(posted.gaps);
        whole.items = counted_once(whole.items, posted.items);
        Ok(whole)
    }
}

impl Provider for WithPosted {
    fn name(&self) -> &'static str {
        self.others.as_ref().filter(|_| !self.is_used.load(Ordering::Relaxed)).map_or(self.joined_name, |it| it.name())
    }

    fn is_live(&self) -> bool {
        self.others.as_ref().is_none_or(|others| others.is_live())
    }

    fn is_in_use(&self) -> bool {
        self.others.is_some() || self.is_used.load(Ordering::Relaxed)
    }

    fn link(&self, source: Source, service: &ServiceName, window: Window) -> Option<String> {
        self.others.as_ref()?.link(source, service, window)
    }
}

#[async_trait]
impl ChangeSource for WithPosted {
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>> {
        let others = OptionFuture::from(self.others.as_ref().map(|others| others.changes(question)));
        let (others, posted) = join(others, self.postbox.posted(question)).await;
        self.merge(others, posted)
    }

    async fn settings(&self, question: &Question) -> Answer<Reading<Change>> {
        let others = OptionFuture::from(self.others.as_ref().map(|others| others.settings(question)));
        let (others, posted) = join(others, self.postbox.posted(question)).await;
        self.merge(others, posted)
    }
}

/// The other record's account stands, since a rollback goes by the cluster's names. A posted one fills in what it lacks.
fn counted_once(recorded: Vec<Arc<Change>>, posted: Vec<Arc<Change>>) -> Vec<Arc<Change>> {
    // Each change, and whether it has been posted. Those of one service and kind are in time order.
    let mut known: HashMap<_, Vec<(Arc<Change>, bool)>> = HashMap::new();
    for change in recorded {
        known.entry((change.service.clone(), change.kind)).or_default().push((change, false));
    }
    known.values_mut().for_each(|changes| changes.sort_by_key(|(it, _)| it.time));
    for change in posted {
        let known = known.entry((change.service.clone(), change.kind)).or_default();
        // Only its neighbours in time can be it: with another change between them, a version was deployed again.
        let place = known.partition_point(|(it, _)| it.time <= change.time);
        let near = place.saturating_sub(1)..known.len().min(place + 1);
        let echoes = known[near].iter_mut().filter(|(it, was_posted)| is_same(it, &change, *was_posted));
        match echoes.min_by_key(|(it, _)| (it.version != change.version, (it.time - change.time).abs())) {
            Some((first, was_posted)) => {
                *was_posted = true;
                let first = Arc::make_mut(first);
                first.version = first.version.take().or(change.version.clone());
                first.setting = first.setting.take().or(change.setting.clone());
                if first.instances.is_empty() {
                    first.instances.clone_from(&change.instances);
                }
            }
            None => known.insert(place, (change, true)),
        }
    }
    let mut all: Vec<_> = known.into_values().flatten().map(|(change, _)| change).collect();
    all.sort_by(|a, b| (a.time, &a.service, a.kind).cmp(&(b.time, &b.service, b.kind)));
    all
}

fn is_same(known: &Change, posted: &Change, was_posted: bool) -> bool {
    let apart = (known.time - posted.time).abs();
    if known.kind != ChangeKind::Deploy {
        return !was_posted && apart <= MOMENT && name(known).zip(name(posted)).is_none_or(|(a, b)| a == b);
    }
    if known.version.is_some() && known.version == posted.version {
        return apart <= ROLLOUT;
    }
    // One may give a tag and the other a commit. If they have any name in common, they name releases alike.
    let ours = [&posted.version, &posted.previous_version];
    let is_comparable = [&known.version, &known.previous_version].iter().any(|it| it.is_some() && ours.contains(it));
    !was_posted && apart <= MOMENT && (!is_comparable || known.version.is_none() || posted.version.is_none())
}

/// Without its folder or its kind, from the setting or else from a version of the form `name=value`.
fn name(change: &Change) -> Option<&str> {
    let in_version = || Some(change.version.as_ref()?.split_once('=')?.0);
    change.setting.as_ref().map(|it| it.name.as_str()).or_else(in_version)?.rsplit('/').next()
}
