//! A data catalog, and the repository that holds its pipelines' code.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    Digest, Name, Window,
    data::{Asset, Direction, Owner, guardrail::Permitted},
    name::Urn,
    observation::*,
};

use crate::source::{Answer, Provider};

/// A catalog, and the words that mean PII in it.
#[derive(Clone)]
pub struct Catalog {
    pub source: Arc<dyn CatalogSource>,
    pub pii_words: Arc<[Name]>,
}

pub fn usual_pii_words() -> Vec<Name> {
    ["pii", "phi", "pci", "gdpr", "personal", "personally", "sensitive", "restricted", "confidential"]
        .map(Name::new)
        .into()
}

/// A reply that is only partly there is a failure, never a shorter answer.
#[async_trait]
pub trait CatalogSource: Provider {
    async fn search(&self, words: &str) -> Answer<Vec<Asset>>;

    /// False too for one that was removed.
    async fn has(&self, dataset: &Urn) -> Answer<bool>;

    async fn neighbours(&self, asset: &Urn, direction: Direction) -> Answer<Reading<Neighbour>>;

    async fn schema(&self, dataset: &Urn) -> Answer<Vec<Field>>;

    /// Without the columns that were added.
    async fn schema_edits(&self, dataset: &Urn) -> Answer<Vec<SchemaEdit>>;

    async fn assertions(&self, dataset: &Urn) -> Answer<Reading<Assertion>>;

    /// When its data last changed, as far back as it is quick to read.
    async fn updates(&self, dataset: &Urn) -> Answer<Vec<sentinel_domain::Time>>;

    async fn queries(&self, dataset: &Urn) -> Answer<Reading<CatalogQuery>>;

    /// On a fresh read.
    async fn owners(&self, dataset: &Urn) -> Answer<Vec<Owner>>;

    /// Every one on the dataset, its columns and its siblings, on a fresh read. It fails unless it has them all.
    async fn labels(&self, dataset: &Urn) -> Answer<Vec<Label>>;

    async fn post_mortems(&self, dataset: &Urn) -> Answer<Vec<CatalogDocument>>;

    /// To make it twice is to make it once.
    async fn write(&self, write: &Permitted) -> Answer<()>;
}

/// A branch that SENTINEL has made. No other can be written to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DraftBranch(String);

impl DraftBranch {
    /// The same fix has the same branch, whichever Investigation finds it.
    pub fn of(fix: &Digest) -> Self {
        Self(format!("sentinel/fix-{}", fix.short(12)))
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

pub struct Draft {
    pub branch: DraftBranch,
    pub title: String,
    /// Markdown.
    pub body: String,
    /// Each as it is, and as it should be.
    pub files: Vec<(SourceFile, String)>,
}

/// It has no way to merge.
#[async_trait]
pub trait PipelineSource: Provider {
    /// `OWNER/NAME`.
    fn repository(&self) -> Name;

    /// On the default branch, newest first.
    async fn commits(&self, window: Window) -> Answer<Reading<PipelineCommit>>;

    /// The SQL files that are named after these tables.
    async fn models(&self, tables: &[&str]) -> Answer<Vec<SourceFile>>;

    /// Gives the link to the draft pull request, which is the earlier one if the branch has had one.
    async fn propose(&self, draft: &Draft) -> Answer<String>;
}

pub(crate) fn is_model_of(path: &str, tables: &[&str]) -> bool {
    let stem = path.rsplit('/').next().and_then(|name| name.strip_suffix(".sql"));
    stem.is_some_and(|stem| tables.iter().any(|table| table.eq_ignore_ascii_case(stem)))
}
