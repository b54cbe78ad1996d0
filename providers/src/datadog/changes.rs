//! Deploys and changes of configuration and flags, from events that have a `change` tag.

use std::collections::HashMap;

use async_trait::async_trait;
use chrono::TimeDelta;
use sentinel_domain::{
    Name, Time, Window,
    evidence::{GapReason, Shortfall},
    observation::{Change, ChangeKind, Reading},
};
use serde::Deserialize;

use super::{
    Datadog,
    search::{self, PAGE, Page, iso, moved, note},
    tags::{Scope, Tags},
};
use crate::{
    failures::gap,
    http::{Call, Pages},
    source::{Answer, ChangeSource, Question},
};

pub const CHANGES: &str = "change:(deploy OR config OR flag)";
const MOST_PAGES: usize = 5;
/// An environment with no change for this long is taken not to record them.
const MEMORY: TimeDelta = TimeDelta::days(30);

#[derive(Deserialize)]
struct Event {
    #[serde(default, deserialize_with = "search::time")]
    timestamp: Option<Time>,
    #[serde(default)]
    tags: Tags,
}

#[async_trait]
impl ChangeSource for Datadog {
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>> {
        let (scope, window) = (self.scope(question.service.as_ref())?, question.window);
        let first = events(&scope.search(), window, PAGE);
        let (mut changes, mut gaps, mut pages) = (Vec::new(), Vec::new(), Pages::at_most(MOST_PAGES));
        let mut next = Some(first.clone());
        while let Some(call) = next {
            let page = &self.events.json::<Page<Event>>(call).await?.body;
            page.note_gap(&mut gaps)?;
            changes.extend(page.records().flat_map(|event| event.changes(&scope)));
            let cursor = page.cursor().filter(|_| page.records().next().is_some());
            next = pages.next(cursor)?.map(|cursor| first.clone().query("page[cursor]", cursor));
        }
        changes.retain(|change| window.contains(change.time));
        changes.sort_by(|a, b| (a.time, &a.service, a.kind, &a.version).cmp(&(b.time, &b.service, b.kind, &b.version)));
        changes.dedup();
        infer_previous_versions(&mut changes);

        let mut newest = changes.last().map(|change| change.time);
        if changes.is_empty() {
            // No change is a finding only where changes are recorded at all.
            let any = events(&scope.search_all(), Window::new(moved(window.end, -MEMORY), window.end), 1);
            match self.events.json::<Page<Event>>(any).await {
                Ok(page) => newest = page.body.records().filter(|it| it.kind().is_some()).find_map(|it| it.timestamp),
                Err(failure) => note(&mut gaps, gap("earlier changes", &failure)),
            }
            let detail = format!("no Datadog event of the last 30 days matches {} {CHANGES}", scope.search_all());
            gaps.extend((newest.is_none() && gaps.is_empty()).then(|| Shortfall::new(GapReason::Empty, detail)));
        }
        Ok(Reading { truncated: pages.truncated(), newest, gaps, ..Reading::from_iter(changes) })
    }
}

/// Newest first, so that a limit cuts off the oldest. Unlike the POST form, this route takes an OAuth token.
fn events(scope: &str, window: Window, limit: usize) -> Call {
    Call::get(["api", "v2", "events"])
        .query("filter[query]", format!("{scope} {CHANGES}"))
        .query("filter[from]", iso(window.start))
        .query("filter[to]", iso(window.end))
        .query("sort", "-timestamp")
        .query("page[limit]", limit)
}

fn infer_previous_versions(changes: &mut [Change]) {
    let mut running = HashMap::new();
    for deploy in changes.iter_mut().filter(|change| change.kind == ChangeKind::Deploy) {
        let before = running.insert(deploy.service.clone(), deploy.version.clone()).flatten();
        let replaced = before.filter(|before| Some(before) != deploy.version.as_ref());
        deploy.previous_version = deploy.previous_version.take().or(replaced);
    }
}

impl Event {
    fn kind(&self) -> Option<ChangeKind> {
        self.tags.values("change").find_map(|kind| match kind {
            "deploy" => Some(ChangeKind::Deploy),
            "config" => Some(ChangeKind::Config),
            "flag" => Some(ChangeKind::Flag),
            _ => None,
        })
    }

    /// One for each service that it is tagged with.
    fn changes(&self, scope: &Scope<'_>) -> Vec<Change> {
        const MOST_SERVICES: usize = 100;
        let Some((time, kind)) = self.timestamp.zip(self.kind()) else { return Vec::new() };
        let services = self.tags.values("service").filter(|tag| scope.tag().is_none_or(|asked| asked.is(tag)));
        let change = |tag| Change {
            time,
            service: scope.named(tag),
            kind,
            version: self.tags.value("version").map(Name::new),
            previous_version: self.tags.value("previous_version").map(Name::new),
            instances: self.tags.values("pod_name").map(Name::new).collect(),
            by_sentinel: false,
            namesakes_in: Vec::new(),
            setting: None,
        };
        services.take(MOST_SERVICES).map(change).collect()
    }
}
