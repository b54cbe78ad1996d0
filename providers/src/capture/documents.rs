//! The files that are one JSON document.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    Name, ServiceName,
    digest::to_json,
    observation::{Commit, ConnectionUse, FileDiff, KubeObject, LockWait, PullRequest, StatementStats, Table},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    asked::Asked,
    plain::Plain,
    tables::are_names,
    union::{self, Heard},
};

pub fn pretty(document: &impl Serialize) -> String {
    format!("{:#}\n", to_json(document))
}

/// An object to a line. Of two readings of one, that of all objects is kept, since it says whose each is.
pub fn kubernetes(heard: &Heard<'_>) -> String {
    let mut listed_first = Heard(heard.0.clone());
    listed_first.0.sort_by_key(|(asked, _)| !matches!(asked, Asked::Objects(_)));
    let mut objects = listed_first.distinct(|it: &KubeObject| (it.namespace(), it.kind(), it.name(), it.uid()));
    objects.retain(|object| are_names(&[object.kind(), object.name()]));
    let items: Vec<_> = objects.iter().map(|object| format!("\n{}", object.0)).collect();
    format!("{{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [{}\n]}}\n", items.join(","))
}

pub fn database(heard: &Heard<'_>) -> String {
    let statements = heard.grouped(|it: &StatementStats| (&it.service, &it.text)).into_iter();
    let statements = statements.map(|((service, text), readings)| {
        let samples = union::samples(readings.iter().map(|it| it.samples.as_slice()).collect(), |it| it.time);
        let samples = samples.iter().map(|it| (it, it.mean_seconds * 1000.0));
        let samples = samples.filter(|(_, mean_ms)| (0.0..f64::INFINITY).contains(mean_ms));
        let samples = samples.map(|(it, mean_ms)| json!({"time": it.time, "calls": it.calls, "mean_ms": mean_ms}));
        let earlier = readings.iter().filter_map(|it| it.earlier).min_by_key(|it| it.until).map(
            |it| json!({"from": it.from, "until": it.until, "calls": it.calls, "mean_ms": it.mean_seconds * 1000.0}),
        );
        json!({"service": service, "text": text, "samples": Value::from_iter(samples), "earlier": earlier})
    });

    let mut tables = BTreeMap::new();
    for (asked, said) in &heard.0 {
        let (Asked::Table(_, _, name, window), Some(table)) = (asked, said.all::<Table>().next()) else { continue };
        let samples = table.sequential_scans.map(|scans| json!([{"time": window.end, "seq_scans": scans}]));
        let (indexes, scanned_by) = (table.indexes.write(), table.listing.write());
        let entry =
            json!({"name": name, "rows": table.rows, "indexes": indexes, "scanned_by": scanned_by, "samples": samples});
        tables.entry(name).or_insert(entry);
    }

    let locks = heard.distinct(|it: &LockWait| (&it.service, &it.table, it.since, &it.holder));
    let locks = locks.into_iter().filter(|it| are_names(&[&it.table, &it.holder])).map(Plain::write);
    let connections = heard.distinct(|it: &ConnectionUse| (&it.service, &it.limited));
    pretty(&json!({
        "connections": Value::from_iter(connections.into_iter().map(Plain::write)),
        "statements": Value::from_iter(statements),
        "tables": Value::from_iter(tables.into_values()),
        "locks": Value::from_iter(locks),
    }))
}

#[derive(Default)]
struct Repository<'a> {
    services: BTreeSet<&'a ServiceName>,
    /// A release that was only compared with has no commit that is known.
    releases: BTreeMap<&'a Name, Option<&'a Name>>,
    /// Oldest first.
    commits: Vec<&'a Commit>,
    merged_by: BTreeMap<&'a Name, u64>,
    pull_requests: BTreeMap<u64, (&'a PullRequest, Vec<Value>)>,
}

pub fn code(heard: &Heard<'_>) -> String {
    let (mut repositories, mut homes) = (BTreeMap::<&Name, Repository<'_>>::new(), BTreeMap::new());
    for (asked, said) in &heard.0 {
        let (Asked::Commits(service, version, previous), Some(newest)) = (asked, said.all::<Commit>().next()) else {
            continue;
        };
        let repository = repositories.entry(*homes.entry(service).or_insert(&newest.repository)).or_default();
        repository.services.insert(service);
        repository.releases.insert(version, Some(&newest.sha));
        previous.iter().for_each(|previous| _ = repository.releases.entry(previous).or_default());
        let known: BTreeSet<_> = repository.commits.iter().map(|commit| &commit.sha).collect();
        let new: Vec<_> = said.all::<Commit>().filter(|commit| !known.contains(&commit.sha)).collect();
        repository.commits.extend(new.into_iter().rev().map(AsRef::as_ref));
    }
    for (asked, said) in &heard.0 {
        let (Asked::PullRequestOf(service, commit), Some(merged)) = (asked, said.all::<PullRequest>().next()) else {
            continue;
        };
        if let Some(repository) = homes.get(service).and_then(|home| repositories.get_mut(home)) {
            repository.merged_by.insert(commit, merged.number);
            repository.pull_requests.insert(merged.number, (merged, Vec::new()));
        }
    }
    for (asked, said) in &heard.0 {
        let Asked::Diff(service, number) = asked else { continue };
        let repository = homes.get(service).and_then(|home| repositories.get_mut(home));
        if let Some((_, files)) = repository.and_then(|repository| repository.pull_requests.get_mut(number)) {
            *files = said.all::<FileDiff>().map(|file| file.write()).collect();
        }
    }
    let repositories = repositories.into_iter().map(|(name, repository)| repository.written(name));
    pretty(&json!({"repositories": Value::from_iter(repositories)}))
}

impl Repository<'_> {
    fn written(self, name: &Name) -> Value {
        // A version that is a commit's id already names that commit.
        let releases = self.releases.iter().filter(|(version, _)| self.commits.iter().all(|it| it.sha != ***version));
        let releases = releases.map(|(version, commit)| json!({"version": version, "commit": commit}));
        let commits = self.commits.iter().map(|Commit { sha, time, author, message, .. }| {
            let pull_request = self.merged_by.get(sha);
            json!({"sha": sha, "time": time, "author": author, "message": message, "pull_request": pull_request})
        });
        let pull_requests = self.pull_requests.values().map(|(merged, files)| {
            let PullRequest { number, title, author, merged_at, url, .. } = merged;
            json!({"number": number, "title": title, "author": author, "merged_at": merged_at, "url": url, "files": files})
        });
        json!({
            "name": name,
            "services": self.services,
            "releases": Value::from_iter(releases),
            "commits": Value::from_iter(commits),
            "pull_requests": Value::from_iter(pull_requests),
        })
    }
}
