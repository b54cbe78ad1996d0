//! Findings about the assets of a data catalog. Each is filed under its asset's name, and none holds a value of the
//! data. Those with free text leave it out for an asset that is sensitive.

use std::fmt;

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Statement;
use crate::{
    Name, Redacted, ServiceName, Time,
    data::{Asset, AssetKind, CheckKind, ColumnChange, Direction, Owner, WriteKind},
    figure::{count, listed},
    name::Urn,
    time::{date_and_clock, span},
};

macro_rules! about_an_asset {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub struct $name {
            pub service: ServiceName,
            pub asset: Asset,
            $($(#[$field_doc])* pub $field: $type,)*
        }
    )*};
}

about_an_asset! {
    AssetListed { exists: bool }
    /// Other assets with its table's name.
    AssetsFound { others: Vec<Asset> }
    Lineage {
        direction: Direction,
        /// Nearest first, without the asset itself.
        assets: Vec<Asset>,
        /// Each from the asset that feeds to the one that is fed.
        edges: Vec<(Urn, Urn)>,
        /// Of those assets.
        owners: Vec<Redacted>,
    }
    AssetOwners { owners: Vec<Owner> }
    PiiMarks {
        marks: Vec<Redacted>,
        /// False if they could not all be read.
        is_whole: bool,
    }
    AssetSchema { columns: Vec<Column> }
    ColumnChanged { column: Name, how: ColumnChange, time: Time }
    SchemaSteady { since: Time }
    AssertionFailing {
        assertion: Urn,
        kind: CheckKind,
        column: Option<Name>,
        description: Option<Redacted>,
        /// The first of the failures in a row.
        since: Time,
        last_passed: Option<Time>,
    }
    AssertionsRead {
        passing: u32,
        failing: u32,
        /// The strictest that any of them allows.
        max_age_seconds: Option<u32>,
    }
    Freshness {
        last_updated: Time,
        age_seconds: u32,
        /// By an assertion if `is_promised`, and otherwise by its own past.
        allowed_seconds: u32,
        is_promised: bool,
        /// What its own past allows, if enough of that is known.
        usual_seconds: Option<u32>,
    }
    ColumnRead { column: Name, query: Name, statement: Option<Statement> }
    ColumnUnread { column: Name, queries: u32 }
    ColumnCommit {
        column: Name,
        repository: Name,
        sha: Name,
        time: Time,
        path: Name,
        subject: Option<Redacted>,
        /// A catalog takes any column that goes as another of its type comes for one that was renamed.
        bears_out_rename: bool,
    }
    EarlierPostMortem { document: Urn, created_at: Option<Time>, summary: Option<Redacted> }
    /// With its whole text.
    WrittenBack { kind: WriteKind, urn: Urn, title: Redacted, lines: Vec<Redacted> }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Column {
    pub name: Name,
    /// As the catalog spells it.
    pub path: Name,
    pub native_type: Name,
    pub terms: Vec<Urn>,
}

impl PiiMarks {
    pub fn is_sensitive(&self) -> bool {
        !self.is_whole || !self.marks.is_empty()
    }
}

impl Freshness {
    pub fn is_stale(&self) -> bool {
        self.age_seconds > self.allowed_seconds
    }

    /// The time within which it would be expected to load. A promise may allow far more.
    pub fn pace(&self) -> TimeDelta {
        TimeDelta::seconds(self.usual_seconds.unwrap_or(u32::MAX).min(self.allowed_seconds).into())
    }

    pub fn due_at(&self) -> Time {
        self.last_updated + TimeDelta::seconds(self.allowed_seconds.into())
    }
}

impl Lineage {
    /// The datasets that its asset feeds itself, or through one job.
    pub fn readers(&self) -> impl Iterator<Item = &Asset> {
        let is_fed_by =
            move |from: &Urn, to: &Asset| self.edges.iter().any(|edge| (&edge.0, &edge.1) == (from, &to.urn));
        let jobs = self.of_kind(AssetKind::Job).filter(|job| is_fed_by(&self.asset.urn, job));
        let feeders: Vec<_> = jobs.chain([&self.asset]).collect();
        self.of_kind(AssetKind::Dataset).filter(move |it| feeders.iter().any(|from| is_fed_by(&from.urn, it)))
    }

    pub fn of_kind(&self, kind: AssetKind) -> impl Iterator<Item = &Asset> {
        self.assets.iter().filter(move |it| it.kind == kind)
    }
}

fn length(seconds: u32) -> String {
    span(TimeDelta::seconds(seconds.into()))
}

fn aside(text: Option<&impl fmt::Display>) -> String {
    text.map(|text| format!(": {text}")).unwrap_or_default()
}

macro_rules! claims {
    ($($name:ident, |$it:ident| $claim:expr;)*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $it = self;
                write!(f, "{}{}", self.asset, $claim)
            }
        }
    )*};
}

claims! {
    AssetListed, |it| if it.exists { " is in the catalog" } else { " is not in the catalog" };
    AssetsFound, |it| format!(" has a name like that of {}", listed(it.others.iter().map(|it| &it.urn)));
    Lineage, |it| match (it.direction, listed(&it.assets)) {
        (Direction::Upstream, all) if all.is_empty() => " is fed by nothing in the catalog".to_owned(),
        (Direction::Downstream, all) if all.is_empty() => " feeds nothing in the catalog".to_owned(),
        (Direction::Upstream, all) => format!(" is fed by {all}"),
        (Direction::Downstream, all) => format!(" feeds {all}"),
    };
    AssetOwners, |it| match listed(it.owners.iter().map(|it| &it.name)) {
        none if none.is_empty() => " has no owner".to_owned(),
        owners => format!(" is owned by {owners}"),
    };
    PiiMarks, |it| match (listed(&it.marks), it.is_whole) {
        (none, true) if none.is_empty() => " has no PII mark".to_owned(),
        (none, false) if none.is_empty() => " may hold PII: its marks could not be read".to_owned(),
        (marks, _) => format!(" is marked as PII: {marks}"),
    };
    AssetSchema, |it| format!(" has {}: {}", count(it.columns.len(), "column"), listed(it.columns.iter().map(|it| &it.name)));
    ColumnChanged, |it| format!(" had its column {} {} at {}", it.column, it.how, date_and_clock(it.time));
    SchemaSteady, |it| format!(" has had no column dropped, renamed or retyped since {}", date_and_clock(it.since));
    AssertionFailing, |it| format!(
        " has failed a {} assertion{} since {}{}",
        it.kind,
        it.column.as_ref().map(|column| format!(" on {column}")).unwrap_or_default(),
        date_and_clock(it.since),
        aside(it.description.as_ref()),
    );
    AssertionsRead, |it| format!(" passes {} of its {}", it.passing, count(it.passing + it.failing, "assertion"));
    Freshness, |it| format!(
        " is {}: it was last updated at {}, {} before the signal, and {} {}",
        if it.is_stale() { "stale" } else { "fresh" },
        date_and_clock(it.last_updated),
        length(it.age_seconds),
        if it.is_promised { "an assertion allows" } else { "its past allows" },
        length(it.allowed_seconds),
    );
    ColumnRead, |it| format!(".{} is used by the query {}{}", it.column, it.query, aside(it.statement.as_ref()));
    ColumnUnread, |it| format!(".{} is used by none of the {} known queries", it.column, it.queries);
    ColumnCommit, |it| format!(
        ".{} is touched in {} by commit {:.10} of {}, at {}{}",
        it.column, it.path, it.sha, it.repository, date_and_clock(it.time), aside(it.subject.as_ref()),
    );
    EarlierPostMortem, |it| format!(
        " has an earlier Post-Mortem in the catalog ({}{}){}",
        it.document,
        it.created_at.map(|at| format!(", of {}", date_and_clock(at))).unwrap_or_default(),
        aside(it.summary.as_ref()),
    );
    WrittenBack, |it| format!(" has this in the catalog now: {} ({})", it.title, it.urn);
}
