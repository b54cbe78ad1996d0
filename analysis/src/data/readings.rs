//! Reduces what a catalog says of one asset to Findings.

use chrono::TimeDelta;
use sentinel_domain::{
    Name, Redacted, Time, Window,
    data::Asset,
    evidence::{GapReason, Shortfall},
    finding::*,
    name::Urn,
    observation::*,
    tool::outputs::*,
};

use super::{
    rename,
    words::{leaf, words},
};
use crate::sql::{self, mentions};

const MOST_OF_A_KIND: usize = 10;
const MOST_FOR_A_COLUMN: usize = 3;
const MOST_COLUMNS: usize = 300;
const FEWEST_UPDATES: usize = 4;
/// A load is late only by more than half its usual pause, and this.
const GRACE: TimeDelta = TimeDelta::minutes(5);

fn gap(asset: &Asset, reason: GapReason, detail: &str) -> Vec<Shortfall> {
    vec![Shortfall { service: Some(asset.about()), ..Shortfall::new(reason, detail) }]
}

fn seconds(length: TimeDelta) -> u32 {
    length.num_seconds().max(0).try_into().unwrap_or(u32::MAX)
}

pub fn schema(asset: Asset, fields: &[Field]) -> SchemaLookup {
    let column = |Field { path, native_type, terms }: &Field| Column {
        name: column_name(path),
        path: path.clone(),
        native_type: native_type.clone(),
        terms: terms.clone(),
    };
    let columns = fields.iter().take(MOST_COLUMNS).map(column).collect();
    SchemaLookup { schema: Some(AssetSchema { service: asset.about(), asset, columns }), shortfalls: Vec::new() }
}

pub fn schema_history(asset: Asset, window: Window, edits: &[SchemaEdit]) -> SchemaScan {
    let mut edits: Vec<_> = edits.iter().filter(|it| window.contains(it.time)).collect();
    edits.sort_by_key(|it| (std::cmp::Reverse(it.time), &it.column));
    let changed = |SchemaEdit { time, column, change }: &&SchemaEdit| ColumnChanged {
        service: asset.about(),
        asset: asset.clone(),
        column: column.clone(),
        how: change.clone(),
        time: *time,
    };
    let is_cut = edits.len() > MOST_OF_A_KIND;
    SchemaScan {
        changes: edits.iter().take(MOST_OF_A_KIND).map(changed).collect(),
        shortfalls: if is_cut {
            gap(&asset, GapReason::Truncated, "more columns changed than were kept")
        } else {
            Vec::new()
        },
        steady: edits.is_empty().then(|| SchemaSteady { service: asset.about(), asset, since: window.start }),
    }
}

pub fn assertions(
    asset: Asset,
    until: Time,
    failed: Option<&(Urn, Time)>,
    is_sensitive: bool,
    all: &Reading<Assertion>,
) -> AssertionScan {
    let (mut failing, mut passing) = (Vec::new(), 0);
    for assertion in all.iter() {
        let mut runs: Vec<_> = assertion.runs.iter().copied().filter(|run| run.0 <= until).collect();
        if let Some((_, at)) = failed.filter(|(urn, _)| *urn == assertion.urn) {
            runs.retain(|run| run.0 < *at);
            runs.push((*at, false));
        }
        runs.sort();
        let last_pass = runs.iter().rposition(|run| run.1);
        match runs.get(last_pass.map_or(0, |at| at + 1)) {
            None => passing += u32::from(last_pass.is_some()),
            Some(&(since, _)) => failing.push(AssertionFailing {
                service: asset.about(),
                asset: asset.clone(),
                assertion: assertion.urn.clone(),
                kind: assertion.kind,
                column: assertion.column.clone(),
                description: Some(Redacted::at_most(200, &assertion.description))
                    .filter(|it| !is_sensitive && !it.is_empty()),
                since,
                last_passed: last_pass.map(|at| runs[at].0),
            }),
        }
    }
    let is_signalled = |it: &AssertionFailing| failed.is_some_and(|(urn, _)| *urn == it.assertion);
    failing.sort_by_key(|it| (!is_signalled(it), std::cmp::Reverse(it.since), it.assertion.clone()));
    let shortfalls = match failed.is_some() && !failing.iter().any(is_signalled) {
        true => gap(&asset, GapReason::Unreadable, "the assertion that failed is not among those that it lists"),
        false => Vec::new(),
    };
    let max_age_seconds = all.iter().filter_map(|it| it.max_age).min().map(seconds);
    let read =
        AssertionsRead { service: asset.about(), asset, passing, failing: failing.len() as u32, max_age_seconds };
    failing.truncate(MOST_OF_A_KIND);
    AssertionScan { failing, read: (!all.items.is_empty()).then_some(read), shortfalls }
}

/// Without a promise, its longest pause between updates is its measure, so a table that rests at weekends is not late
/// on Sunday. The very longest of many is left out, since it may be the last outage.
pub fn freshness(asset: Asset, at: Time, promised: Option<u32>, updates: &[Time]) -> FreshnessScan {
    let mut updates: Vec<_> = updates.iter().copied().filter(|it| *it <= at).collect();
    updates.sort();
    updates.dedup();
    let mut pauses: Vec<_> = updates.windows(2).map(|pair| pair[1] - pair[0]).collect();
    pauses.sort();
    pauses.truncate(pauses.len() - usize::from(pauses.len() >= 2 * FEWEST_UPDATES));
    let usual = pauses.last().filter(|_| updates.len() >= FEWEST_UPDATES).map(|it| seconds(*it + *it / 2 + GRACE));
    let (Some(&last_updated), Some(allowed_seconds)) = (updates.last(), promised.or(usual)) else {
        let shortfalls =
            gap(&asset, GapReason::Empty, "too few of its updates are reported to say whether it is fresh");
        return FreshnessScan { freshness: None, shortfalls };
    };
    let (service, age_seconds, is_promised) = (asset.about(), seconds(at - last_updated), promised.is_some());
    let freshness =
        Freshness { service, asset, last_updated, age_seconds, allowed_seconds, is_promised, usual_seconds: usual };
    FreshnessScan { freshness: Some(freshness), shortfalls: Vec::new() }
}

/// A query with `*` may use any column, so it keeps one from counting as unused.
pub fn queries(asset: Asset, columns: &[Name], is_sensitive: bool, all: &Reading<CatalogQuery>) -> QueryScan {
    let mut scan = QueryScan::default();
    if all.items.is_empty() {
        scan.shortfalls = gap(&asset, GapReason::Empty, "no query on it is known");
        return scan;
    }
    let mut lexed: Vec<_> = all.iter().map(|query| (query, words(&query.statement))).collect();
    lexed.sort_by_key(|(query, _)| &query.name);
    let takes_all = lexed
        .iter()
        .flat_map(|(_, it)| it.windows(2))
        .any(|it| it[1].is("*") && ["select", ".", ","].iter().any(|word| it[0].is(word)));
    for column in columns {
        let users = lexed.iter().filter(|(_, words)| words.iter().any(|it| it.is(leaf(column))));
        let read = |((query, _), place): (&(&CatalogQuery, _), usize)| ColumnRead {
            service: asset.about(),
            asset: asset.clone(),
            column: column.clone(),
            query: if is_sensitive {
                format!("#{place}").into()
            } else {
                Redacted::at_most(100, &query.name).as_str().into()
            },
            statement: (!is_sensitive).then(|| sql::statement(&query.statement)),
        };
        let found: Vec<_> = users.zip(1..=MOST_FOR_A_COLUMN).map(read).collect();
        if found.is_empty() && !takes_all && !all.truncated {
            let (column, queries) = (column.clone(), lexed.len() as u32);
            scan.unread.push(ColumnUnread { service: asset.about(), asset: asset.clone(), column, queries });
        }
        scan.read.extend(found);
    }
    scan
}

/// A commit counts if it changes a line that has the column, in a file that is about the table.
pub fn commits(
    asset: Asset,
    columns: &[(Name, Option<Name>)],
    is_sensitive: bool,
    all: &Reading<PipelineCommit>,
) -> ColumnCommitScan {
    let mut commits = Vec::new();
    for (column, new_name) in columns {
        let touches = |file: &&FileDiff| {
            (mentions(&file.path, asset.table()) || mentions(&file.patch, asset.table()))
                && file.patch.lines().any(|line| line.starts_with(['+', '-']) && mentions(line, leaf(column)))
        };
        let found = all.iter().filter_map(|PipelineCommit { commit, files }| {
            let file = files.iter().find(touches)?;
            Some(ColumnCommit {
                bears_out_rename: new_name
                    .as_ref()
                    .is_some_and(|to| rename::is_in(&file.patch, leaf(column), leaf(to))),
                service: asset.about(),
                asset: asset.clone(),
                column: column.clone(),
                repository: commit.repository.clone(),
                sha: commit.sha.clone(),
                time: commit.time,
                path: file.path.as_str().into(),
                subject: commit.message.lines().next().filter(|_| !is_sensitive).map(|it| Redacted::at_most(120, it)),
            })
        });
        commits.extend(found.take(MOST_FOR_A_COLUMN));
    }
    let shortfalls =
        if all.truncated { gap(&asset, GapReason::Truncated, "only the latest commits were read") } else { Vec::new() };
    ColumnCommitScan { commits, shortfalls }
}

pub fn post_mortems(asset: Asset, is_sensitive: bool, mut documents: Vec<CatalogDocument>) -> DocumentScan {
    documents.sort_by_key(|it| std::cmp::Reverse((it.created_at, it.urn.clone())));
    let earlier = |CatalogDocument { urn, title, text, created_at }: CatalogDocument| {
        let body = text.split_once("## Summary").map_or(text.as_str(), |(_, rest)| rest);
        let first = body.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#'));
        let summary = (!is_sensitive).then(|| Redacted::at_most(400, first.unwrap_or(&title).replace('\\', "")));
        EarlierPostMortem { service: asset.about(), asset: asset.clone(), document: urn, created_at, summary }
    };
    DocumentScan {
        earlier: documents.into_iter().take(MOST_FOR_A_COLUMN).map(earlier).collect(),
        shortfalls: Vec::new(),
    }
}
