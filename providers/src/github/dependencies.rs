//! The dependencies that a release changed: by the dependency graph, or else by the diffs of manifests.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    FailureKind,
    evidence::{GapReason, Shortfall},
    figure::listed,
    observation::{DependencyChange, Reading},
};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    GitHub,
    commits::Comparison,
    manifests::{Format, Side},
    pages,
    repository::{Repository, is_within},
};
use crate::source::Answer;

const MOST_PAGES: usize = 5;
/// GitHub lists no more in a comparison.
const MOST_COMPARED_FILES: usize = 300;

#[derive(Clone, Deserialize)]
struct Entry {
    change_type: String,
    manifest: String,
    name: String,
    version: Option<String>,
    vulnerabilities: Option<Vec<IgnoredAny>>,
}

impl GitHub {
    pub(super) async fn dependencies_between(
        &self,
        repository: &Repository,
        base: &str,
        head: &str,
    ) -> Answer<Reading<DependencyChange>> {
        let range = format!("{base}...{head}");
        let call = repository.get(&["dependency-graph/compare", &range]);
        let graph = match pages::until::<Vec<Entry>>(&self.rest, call, MOST_PAGES, |_| false).await {
            // It is closed to forks and to private repositories without Advanced Security, and may be switched off.
            Err(failure) if matches!(failure.kind, FailureKind::Authorization | FailureKind::Permanent) => {
                return self.dependencies_in_diffs(repository, &range).await;
            }
            graph => graph?,
        };
        let mut versions = Versions::default();
        for entry in graph.items.into_iter().filter(|entry| concerns(repository, &entry.manifest)) {
            let side = if entry.change_type == "removed" { Side::Old } else { Side::New };
            let advisories = entry.vulnerabilities.map_or(0, |it| it.len());
            versions.add(&entry.manifest, side, entry.name, entry.version.unwrap_or_default(), advisories);
        }
        Ok(Reading { truncated: graph.truncated, ..versions.changes() })
    }

    async fn dependencies_in_diffs(&self, repository: &Repository, range: &str) -> Answer<Reading<DependencyChange>> {
        // The release's commits came from the same read, so its reply is usually at hand.
        let reply = self.rest.json::<Comparison>(repository.get(&["compare", range])).await?;
        let (mut versions, mut unread) = (Versions::default(), Vec::new());
        for file in reply.body.files.iter().filter(|file| concerns(repository, &file.filename)) {
            match (Format::of(&file.filename), &file.patch) {
                (None, _) => {}
                (Some(_), None) if file.changes == Some(0) && file.previous_filename.is_some() => {}
                (Some(Format::Other), _) | (Some(_), None) => unread.push(&file.filename),
                (Some(format), Some(patch)) => {
                    for side in [Side::Old, Side::New] {
                        for (name, version) in format.read(patch, side) {
                            versions.add(&file.filename, side, name, version, 0);
                        }
                    }
                }
            }
        }
        let mut found = Reading { truncated: reply.body.files.len() >= MOST_COMPARED_FILES, ..versions.changes() };
        if !found.items.is_empty() {
            let detail =
                format!("the dependency graph of {} is closed to us, so advisories are unknown", repository.name);
            found.gaps.push(Shortfall::new(GapReason::Empty, detail));
        }
        if !unread.is_empty() {
            let detail = format!("dependencies may have changed in {}, which cannot be read", listed(unread));
            found.gaps.push(Shortfall::new(GapReason::Unreadable, detail));
        }
        Ok(found)
    }
}

/// A manifest above the service's folder is its workspace's.
fn concerns(repository: &Repository, manifest: &str) -> bool {
    let manifest = manifest.trim_start_matches('/');
    let is_above = |folder: &String| manifest.rsplit_once('/').is_none_or(|(parent, _)| is_within(folder, parent));
    repository.holds(manifest) || repository.folder.as_ref().is_some_and(is_above)
}

/// By manifest and name. One name may be there in several versions.
#[derive(Default)]
struct Versions(BTreeMap<(String, String), Sides>);

#[derive(Default)]
struct Sides {
    old: BTreeSet<String>,
    /// With the advisories against each.
    new: BTreeMap<String, usize>,
}

impl Versions {
    fn add(&mut self, manifest: &str, side: Side, name: String, version: String, advisories: usize) {
        let sides = self.0.entry((manifest.to_owned(), name)).or_default();
        match side {
            Side::Old => sides.old.extend([version]),
            Side::New => sides.new.extend([(version, advisories)]),
        }
    }

    fn changes(self) -> Reading<DependencyChange> {
        let mut changes = Vec::new();
        for ((manifest, name), Sides { old, new }) in self.0 {
            let mut gone = old.iter().filter(|version| !new.contains_key(*version)).cloned();
            let change = |from, to, vulnerabilities| DependencyChange {
                name: name.clone(),
                manifest: manifest.clone(),
                from,
                to,
                vulnerabilities,
            };
            let come = new.iter().filter(|(version, _)| !old.contains(*version));
            changes.extend(come.map(|(version, advisories)| change(gone.next(), Some(version.clone()), *advisories)));
            changes.extend(gone.map(|version| change(Some(version), None, 0)));
        }
        changes.into_iter().collect()
    }
}
