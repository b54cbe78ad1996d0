//! `catalog.json`: a data catalog's assets, and the repository of their pipelines.
//!
//! Unknown keys are refused here, because a misspelt `tags` would hide a PII mark without a word.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use sentinel_domain::{
    Name, Time,
    data::{Asset, CheckKind, ColumnChange, Owner},
    name::Urn,
    observation::*,
};
use serde::Deserialize;

use crate::bundle::{
    error::{Flaw, quote},
    read::{
        Lines,
        json::{self, Count, Named, When},
    },
};

pub struct Catalog {
    pub assets: BTreeMap<Urn, Entry>,
    pub repository: Option<Repository>,
}

pub struct Entry {
    pub listing: Neighbour,
    pub upstream: Vec<Urn>,
    pub fields: Vec<Field>,
    pub labels: Vec<Label>,
    pub edits: Vec<SchemaEdit>,
    pub assertions: Vec<Assertion>,
    pub updates: Vec<Time>,
    pub queries: Vec<CatalogQuery>,
    pub post_mortems: Vec<CatalogDocument>,
}

pub struct Repository {
    pub name: Name,
    pub files: Vec<SourceFile>,
    /// Newest first.
    pub commits: Vec<PipelineCommit>,
}

macro_rules! written {
    ($($name:ident = $what:literal { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = $what)]
        struct $name { $($(#[$attribute])* $field: $type,)* }
    )*};
}

written! {
    File = "an object" { assets: Vec<AssetEntry>, repository: Option<RepositoryEntry> }
    AssetEntry = "an asset" {
        urn: Named<Urn>,
        name: Option<Named<Name>>,
        #[serde(default)] upstream: Vec<Named<Urn>>,
        #[serde(default)] owners: Vec<Named<Urn>>,
        #[serde(default)] tags: Vec<String>,
        #[serde(default)] columns: Vec<ColumnEntry>,
        #[serde(default)] schema_changes: Vec<EditEntry>,
        #[serde(default)] assertions: Vec<AssertionEntry>,
        #[serde(default)] updates: Vec<When>,
        #[serde(default)] queries: BTreeMap<String, String>,
        #[serde(default)] post_mortems: Vec<DocumentEntry>,
    }
    ColumnEntry = "a column" {
        name: Named<Name>,
        r#type: Named<Name>,
        #[serde(default)] tags: Vec<String>,
        #[serde(default)] terms: Vec<Named<Urn>>,
    }
    EditEntry = "a schema change" {
        time: When,
        column: Named<Name>,
        renamed_to: Option<Named<Name>>,
        retyped: Option<[Named<Name>; 2]>,
    }
    AssertionEntry = "an assertion" {
        urn: Named<Urn>,
        kind: CheckKind,
        #[serde(default)] description: String,
        column: Option<Named<Name>>,
        max_age_seconds: Option<Count<u32>>,
        #[serde(default)] passed: Vec<When>,
        #[serde(default)] failed: Vec<When>,
    }
    DocumentEntry = "a Post-Mortem" { urn: Named<Urn>, time: When, text: String }
    RepositoryEntry = "a repository" {
        name: Named<Name>,
        #[serde(default)] files: BTreeMap<String, String>,
        #[serde(default)] commits: Vec<CommitEntry>,
    }
    CommitEntry = "a commit" { sha: Named<Name>, time: When, author: String, message: String, patches: BTreeMap<String, String> }
}

pub(in crate::bundle) fn read(lines: &mut Lines<'_>) -> Result<Catalog, Flaw> {
    let File { assets: written, repository: code } = json::document(lines)?;
    let mut assets = BTreeMap::new();
    for asset in written.into_iter().map(entry) {
        if let Some(twin) = assets.insert(asset.listing.asset.urn.clone(), asset) {
            return Err(Flaw::of_file(format!("it lists {} twice", quote(&twin.listing.asset.urn))));
        }
    }
    if let Some(unknown) = assets.values().flat_map(|it| &it.upstream).find(|urn| !assets.contains_key(*urn)) {
        return Err(Flaw::of_file(format!("{} is upstream of an asset, but is not among them", quote(unknown))));
    }
    Ok(Catalog { assets, repository: code.map(repository) })
}

fn names<T>(all: Vec<Named<T>>) -> Vec<T> {
    all.into_iter().map(|it| it.0).collect()
}

fn entry(written: AssetEntry) -> Entry {
    let mut asset = Asset::of(&written.urn.0);
    asset.name = written.name.map_or(asset.name, |it| it.0);
    let owner =
        |urn: Urn| Owner { name: Asset::of(&urn).name.as_str().into(), approvers: vec![urn.as_str().into()], urn };
    let label =
        |place: &str, name: &str| Label { place: place.to_owned(), names: vec![name.to_owned()], values: Vec::new() };
    let (mut labels, mut fields) =
        (Vec::from_iter(written.tags.iter().map(|tag| label("the dataset", tag))), Vec::new());
    for ColumnEntry { name: Named(path), r#type: Named(native_type), tags, terms } in written.columns {
        let (place, terms) = (format!("the column {path}"), names(terms));
        labels.extend(
            tags.iter().map(|tag| label(&place, tag)).chain(terms.iter().map(|it| label(&place, &Asset::of(it).name))),
        );
        fields.push(Field { path, native_type, terms });
    }
    let edit = |EditEntry { time, column, renamed_to, retyped }| {
        let change = match (renamed_to, retyped) {
            (Some(Named(to)), _) => ColumnChange::Renamed { to },
            (None, Some([from, to])) => ColumnChange::Retyped { from: Some(from.0), to: Some(to.0) },
            (None, None) => ColumnChange::Dropped,
        };
        SchemaEdit { time: time.0, column: column.0, change }
    };
    let assertion = |it: AssertionEntry| Assertion {
        urn: it.urn.0,
        kind: it.kind,
        description: it.description,
        column: it.column.map(|it| it.0),
        max_age: it.max_age_seconds.map(|it| TimeDelta::seconds(it.0.into())),
        runs: it.passed.iter().map(|at| (at.0, true)).chain(it.failed.iter().map(|at| (at.0, false))).collect(),
    };
    let document = |it: DocumentEntry| CatalogDocument {
        urn: it.urn.0,
        title: String::new(),
        text: it.text,
        created_at: Some(it.time.0),
    };
    Entry {
        listing: Neighbour { asset, owners: names(written.owners).into_iter().map(owner).collect() },
        upstream: names(written.upstream),
        edits: written.schema_changes.into_iter().map(edit).collect(),
        assertions: written.assertions.into_iter().map(assertion).collect(),
        updates: written.updates.into_iter().map(|it| it.0).collect(),
        queries: written.queries.into_iter().map(|(name, statement)| CatalogQuery { name, statement }).collect(),
        post_mortems: written.post_mortems.into_iter().map(document).collect(),
        fields,
        labels,
    }
}

fn repository(RepositoryEntry { name: Named(name), files, mut commits }: RepositoryEntry) -> Repository {
    commits.sort_by_key(|it| std::cmp::Reverse(it.time.0));
    let commit = |CommitEntry { sha, time, author, message, patches }| PipelineCommit {
        commit: Commit { repository: name.clone(), sha: sha.0, time: time.0, author, message },
        files: patches.into_iter().map(|(path, patch)| FileDiff { path, patch }).collect(),
    };
    let (files, commits) = (
        files.into_iter().map(|(path, text)| SourceFile { path, text }).collect(),
        commits.into_iter().map(commit).collect(),
    );
    Repository { name, files, commits }
}
