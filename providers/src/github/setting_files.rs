//! Commits to the files that hold a service's configuration and flags, as changes.
//!
//! Only the paths that the catalogue lists are read. Other such files may be built into an image, and so change nothing
//! until a deploy.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::SecondsFormat;
use futures_util::{FutureExt, StreamExt, stream};
use sentinel_domain::{
    Name, ServiceName, Window,
    evidence::{GapReason, Shortfall},
    figure::count,
    observation::{Change, ChangeKind, Reading, Setting, Uptake},
};
use tokio::time::sleep;

use super::{GitHub, pages, repository::tidy, wire};
use crate::{
    failures::gap,
    source::{Answer, ChangeSource, Provider, Question},
};

/// Each costs a request.
const MOST_PATHS: usize = 40;
const PATHS_AT_ONCE: usize = 8;
/// Triage waits for the answer.
const TIME_BUDGET: Duration = Duration::from_secs(10);

pub struct SettingFiles {
    github: Arc<GitHub>,
    paths: Vec<(ServiceName, ChangeKind, Name)>,
}

impl SettingFiles {
    /// `None` if the catalogue lists no such path.
    pub fn of(github: Arc<GitHub>) -> Option<Self> {
        let mut entries: Vec<_> = github.catalogue.entries().collect();
        entries.sort_by_key(|entry| entry.priority.unwrap_or(u8::MAX));
        let mut paths = Vec::new();
        for entry in entries {
            for (kind, listed) in [(ChangeKind::Config, &entry.config_paths), (ChangeKind::Flag, &entry.flag_paths)] {
                paths.extend(listed.iter().map(|path| (entry.name.clone(), kind, tidy(path).into())));
            }
        }
        (!paths.is_empty()).then_some(Self { github, paths })
    }

    /// Those on the default branch, by the time of their commit.
    async fn commits(
        &self,
        (service, kind, path): &(ServiceName, ChangeKind, Name),
        window: Window,
    ) -> Answer<Reading<Change>> {
        let since = window.start.to_rfc3339_opts(SecondsFormat::Secs, true);
        let call = self.github.home_of(service)?.get(&["commits"]).query("path", path).query("since", since);
        let list = pages::all::<Vec<wire::Commit>>(&self.github.rest, call, 1).await?;
        let change = |commit: &wire::Commit| {
            Ok(Change {
                time: commit.time()?,
                service: service.clone(),
                kind: *kind,
                version: Some(format!("{:.10}", commit.sha).into()),
                previous_version: None,
                instances: Vec::new(),
                by_sentinel: false,
                namesakes_in: Vec::new(),
                setting: Some(Setting { name: path.clone(), keys: Vec::new(), uptake: Uptake::Committed }),
            })
        };
        let mut changes = list.items.iter().map(change).collect::<Answer<Reading<_>>>()?;
        changes.items.retain(|change| window.contains(change.time));
        Ok(Reading { truncated: list.truncated, ..changes })
    }
}

impl Provider for SettingFiles {
    fn name(&self) -> &'static str {
        "github-files"
    }
}

#[async_trait]
impl ChangeSource for SettingFiles {
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>> {
        let mut reads = Vec::new();
        for listed in self.paths.iter().filter(|it| question.service.as_ref().is_none_or(|service| *service == it.0)) {
            reads.push(self.commits(listed, question.window).map(move |answer| (listed, answer)).boxed());
        }
        let mut all = Reading { truncated: reads.len() > MOST_PATHS, ..Reading::from_iter([]) };
        reads.truncate(MOST_PATHS);
        let asked = reads.len();
        let answers = stream::iter(reads).buffer_unordered(PATHS_AT_ONCE).take_until(sleep(TIME_BUDGET));
        let mut answers: Vec<_> = answers.collect().await;
        answers.sort_by_key(|(listed, _)| *listed);
        if answers.len() < asked {
            let detail = format!("GitHub did not give the commits to {} in time", count(asked - answers.len(), "path"));
            all.gaps.push(Shortfall::new(GapReason::Truncated, detail));
        }
        for ((service, _, path), answer) in answers {
            match answer {
                Ok(changes) => {
                    all.truncated |= changes.truncated;
                    all.items.extend(changes.items);
                }
                Err(failure) => {
                    let gap = gap(&format!("the commits to {path}"), &failure);
                    all.gaps.push(Shortfall { service: Some(service.clone()), ..gap });
                }
            }
        }
        all.items.sort_by_key(|change| change.time);
        Ok(all)
    }
}
