//! What a data catalog holds about an asset, and what the repository behind it does.

use chrono::TimeDelta;

use super::{Commit, FileDiff};
use crate::{
    Name, Time,
    data::{Asset, CheckKind, ColumnChange, Owner},
    name::Urn,
};

/// An asset one step away in the lineage.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Neighbour {
    pub asset: Asset,
    pub owners: Vec<Owner>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    /// As the catalog spells it, which a write must repeat.
    pub path: Name,
    pub native_type: Name,
    pub terms: Vec<Urn>,
}

/// `email` for `[version=2.0].[type=string].email`.
pub fn column_name(path: &str) -> Name {
    let parts = path
        .split('[')
        .enumerate()
        .map(|(at, part)| if at == 0 { part } else { part.split_once(']').map_or("", |it| it.1) });
    parts.flat_map(|part| part.split('.')).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".").into()
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SchemaEdit {
    pub time: Time,
    pub column: Name,
    pub change: ColumnChange,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assertion {
    pub urn: Urn,
    pub kind: CheckKind,
    pub description: String,
    pub column: Option<Name>,
    /// How old it lets the data be.
    pub max_age: Option<TimeDelta>,
    /// With whether each passed. One that could not run is left out.
    pub runs: Vec<(Time, bool)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogQuery {
    pub name: String,
    pub statement: String,
}

/// A tag, a glossary term or a structured property, anywhere on an asset.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Label {
    /// Such as `the column email`.
    pub place: String,
    /// Its own name first, and then its URN and the names of all that it inherits from.
    pub names: Vec<String>,
    /// A property's.
    pub values: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogDocument {
    pub urn: Urn,
    pub title: String,
    pub text: String,
    pub created_at: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PipelineCommit {
    pub commit: Commit,
    pub files: Vec<FileDiff>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}
