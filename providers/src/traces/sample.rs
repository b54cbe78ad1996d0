//! Answers questions about spans and dependencies from a bounded number of searches.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use chrono::{SubsecRound, TimeDelta, Utc};
use futures_util::future::join_all;
use sentinel_domain::{
    ServiceName, Window,
    catalogue::Catalogue,
    evidence::{GapReason, Shortfall},
    figure::{count, listed},
    observation::{Dependency, Reading, Span},
};

use super::{
    scope::Scope,
    slices,
    store::{Haul, Page, Store},
};
use crate::{
    recent::Recent,
    source::{Answer, Question},
};

/// Where a search must name a service, a question about all of them searches for this many, and samples this many of
/// those that are too busy to be read whole.
const MOST_SEARCHED: usize = 16;
const MOST_SAMPLED: usize = 4;
const MOST_NAMED: usize = 8;
/// Spans are exported in batches, so those of a trace this young may still be arriving.
const SETTLING: TimeDelta = TimeDelta::seconds(10);
/// How far back traces are read to see who calls whom.
const CALLS_SINCE: TimeDelta = TimeDelta::hours(1);

pub struct Sampler {
    catalogue: Arc<Catalogue>,
    of_all: Recent<Window, Arc<Fleet>>,
    of_one: Recent<(String, Window), Arc<Haul>>,
    calls: Recent<Option<ServiceName>, Reading<Dependency>>,
}

/// What was read for all services.
struct Fleet {
    haul: Haul,
    /// The services that a search of their own would add little to. `None` stands for all.
    covered: Option<BTreeSet<String>>,
    /// Names the services that were not searched for, or not sampled.
    left_out: Option<Shortfall>,
}

impl Sampler {
    pub fn new(catalogue: Arc<Catalogue>) -> Self {
        Self { catalogue, of_all: Recent::default(), of_one: Recent::default(), calls: Recent::default() }
    }

    pub fn scope<'a>(&'a self, service: Option<&'a ServiceName>) -> Scope<'a> {
        Scope { catalogue: &self.catalogue, service }
    }

    pub async fn spans<S: Store>(&self, store: &S, question: &Question) -> Answer<Reading<Span>> {
        let (scope, window) = (self.scope(question.service.as_ref()), question.window);
        let Some(label) = scope.label() else {
            let fleet = self.fleet(store, window).await?;
            let mut reading = scope.spans(&fleet.haul);
            let can_tell = (S::IS_NEWEST_FIRST || !fleet.haul.is_sample) && fleet.left_out.is_none();
            let starts = reading.iter().map(|span| span.start.min(window.end));
            reading.newest = starts.max().filter(|_| can_tell && fleet.haul.gaps.is_empty());
            reading.gaps.extend(fleet.left_out.clone());
            return Ok(said_if_empty(reading, format!("{} has no traces in the window", S::NAME)));
        };
        let covers = |fleet: &Arc<Fleet>| fleet.covered.as_ref().is_none_or(|covered| covered.contains(label));
        let reading = match self.of_all.get(&window).filter(covers) {
            Some(fleet) => scope.spans(&fleet.haul),
            None => scope.spans(&*self.one(store, label, window).await?),
        };
        let nothing = format!(
            "{} has no traces of {label} in the window and the namespaces that count; \
             if its spans have another service name, set `telemetry` in its catalogue entry",
            S::NAME
        );
        Ok(said_if_empty(reading, nothing))
    }

    /// Who calls whom does not depend on the moment, so one search for each service will do.
    pub async fn dependencies(&self, store: &impl Store, service: Option<&ServiceName>) -> Answer<Reading<Dependency>> {
        if let Some(calls) = self.calls.get(&service.cloned()) {
            return Ok(calls);
        }
        let (scope, end) = (self.scope(service), Utc::now().trunc_subsecs(0) - SETTLING);
        let (labels, unsearched) = match scope.label() {
            Some(label) => (vec![Some(label.to_owned())], Vec::new()),
            None => self.searchable(store).await?,
        };
        let pages = search_each(store, &labels, Window::new(end - CALLS_SINCE, end)).await;
        let haul = Haul::gathered(join_all(pages.into_iter().map(async |page| fetch(store, page?).await)).await)?;
        let mut calls = scope.calls(&haul);
        calls.gaps.extend(left_out(&unsearched));
        if !haul.has_failed_part() {
            self.calls.keep(service.cloned(), calls.clone());
        }
        Ok(calls)
    }

    async fn one<S: Store>(&self, store: &S, label: &str, window: Window) -> Answer<Arc<Haul>> {
        let key = (label.to_owned(), window);
        if let Some(haul) = self.of_one.get(&key) {
            return Ok(haul);
        }
        let page = store.search(Some(label), window, S::PER_WINDOW).await?;
        let haul = Arc::new(read(store, Some(label), window, page).await?);
        if !haul.has_failed_part() {
            self.of_one.keep(key, haul.clone());
        }
        Ok(haul)
    }

    async fn fleet<S: Store>(&self, store: &S, window: Window) -> Answer<Arc<Fleet>> {
        if let Some(fleet) = self.of_all.get(&window) {
            return Ok(fleet);
        }
        let (labels, mut unread) = self.searchable(store).await?;
        let (mut chosen, mut busy, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for (label, page) in labels.iter().zip(search_each(store, &labels, window).await) {
            match page {
                Ok(page) if page.is_full => busy.push((label.as_deref(), page)),
                Ok(page) => chosen.push((label.as_deref(), page)),
                Err(failure) => parts.push(Err(failure)),
            }
        }
        chosen.extend(widest(&mut busy));
        // Their pages are dropped. They hold only the newest traces, in which everything would look new.
        unread.splice(..0, busy.iter().filter_map(|(label, _)| label.map(str::to_owned)));

        let mut covered: BTreeSet<_> = chosen.iter().filter_map(|(label, _)| label.map(str::to_owned)).collect();
        parts.extend(join_all(chosen.into_iter().map(|(label, page)| read(store, label, window, page))).await);
        let mut haul = Haul::gathered(parts)?;
        haul.is_sample |= !unread.is_empty();
        let mut left_out = left_out(&unread);
        if labels == [None] && haul.is_sample {
            let is_common = |it: &&str| 2 * haul.traces.values().filter(|t| t.passes(it)).count() >= haul.traces.len();
            covered.extend(labels_in(&haul).into_iter().filter(is_common).map(str::to_owned));
            let detail = format!("only {} were read, which may miss quiet services", count(haul.traces.len(), "trace"));
            left_out = Some(Shortfall::new(GapReason::Truncated, detail));
        }
        let is_whole = labels == [None] && !haul.is_sample;
        let fleet = Arc::new(Fleet { haul, covered: (!is_whole).then_some(covered), left_out });
        if !fleet.haul.has_failed_part() {
            self.of_all.keep(window, fleet.clone());
        }
        Ok(fleet)
    }

    /// What to search for so as to see every service, and the services that there is no room for. Those in the catalogue
    /// come first, by priority.
    async fn searchable(&self, store: &impl Store) -> Answer<(Vec<Option<String>>, Vec<String>)> {
        let Some(mut labels) = store.labels().await? else { return Ok((vec![None], Vec::new())) };
        labels.sort_by_cached_key(|label| {
            let entry = self.catalogue.entry(&self.catalogue.labelled(label));
            (entry.is_none(), entry.and_then(|entry| entry.priority).unwrap_or(u8::MAX), label.clone())
        });
        labels.dedup();
        let rest = labels.split_off(labels.len().min(MOST_SEARCHED));
        Ok((labels.into_iter().map(Some).collect(), rest))
    }
}

async fn search_each<S: Store>(store: &S, labels: &[Option<String>], window: Window) -> Vec<Answer<Page>> {
    join_all(labels.iter().map(|label| store.search(label.as_deref(), window, S::PER_WINDOW))).await
}

async fn fetch(store: &impl Store, page: Page) -> Answer<Haul> {
    let is_sample = page.is_full;
    store.complete(page).await.map(|haul| Haul { is_sample, ..haul })
}

/// All of the window's traces if `page` has them all, and otherwise a sample.
async fn read(store: &impl Store, label: Option<&str>, window: Window, page: Page) -> Answer<Haul> {
    let settled = Utc::now() - SETTLING;
    let mut haul = if page.is_full { slices::sample(store, label, window).await? } else { fetch(store, page).await? };
    haul.traces.retain(|_, trace| trace.records.iter().all(|it| it.start < settled) || trace.looks_finished());
    Ok(haul)
}

/// Takes the services whose traces pass through the most others that are not reached yet.
fn widest<'a>(busy: &mut Vec<(Option<&'a str>, Page)>) -> Vec<(Option<&'a str>, Page)> {
    let mut taken: Vec<(Option<&str>, Page)> = Vec::new();
    while taken.len() < MOST_SAMPLED {
        let reached: BTreeSet<_> = taken.iter().flat_map(|(_, page)| labels_in(&page.haul)).collect();
        let gain = |at: &usize| Reverse(labels_in(&busy[*at].1.haul).difference(&reached).count());
        let Some(best) = (0..busy.len()).min_by_key(gain) else { break };
        taken.push(busy.remove(best));
    }
    taken
}

fn labels_in(haul: &Haul) -> BTreeSet<&str> {
    haul.traces.values().flat_map(|trace| &trace.records).map(|record| record.label.as_str()).collect()
}

fn left_out(labels: &[String]) -> Option<Shortfall> {
    let (all, some) = (count(labels.len(), "service"), listed(labels.iter().take(MOST_NAMED)));
    let such_as = if labels.len() > MOST_NAMED { ", among them" } else { ":" };
    let detail = format!("seen only where the traces of others pass through: {all}{such_as} {some}");
    (!labels.is_empty()).then(|| Shortfall::new(GapReason::Truncated, detail))
}

fn said_if_empty(mut reading: Reading<Span>, nothing: String) -> Reading<Span> {
    if reading.items.is_empty() {
        reading.gaps.push(Shortfall::new(GapReason::Empty, nothing));
    }
    reading
}
