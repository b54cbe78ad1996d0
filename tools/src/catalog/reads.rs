//! The tools that read one asset.

use sentinel_analysis::data::readings;
use sentinel_domain::{
    data::{Asset, WriteKind},
    evidence::{GapReason, Shortfall},
    finding::{AssetListed, AssetOwners, AssetsFound},
    lifecycle::Phase,
    tool::{inputs::*, outputs::*},
};

use super::{READING, marks, of};
use crate::{
    Reach, cores,
    tool::{Halt, Tool, configured},
};

fn gap(asset: &Asset, reason: GapReason, detail: String) -> Shortfall {
    Shortfall { service: Some(asset.about()), ..Shortfall::new(reason, detail) }
}

impl Tool for SearchCatalog {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<AssetSearch, Halt> {
        let (Self { asset }, catalog) = (self, configured(&reach.sources.catalog)?);
        let mut others = of(&asset, catalog.source.search(asset.table()).await)?;
        others.retain(|other| other.urn != asset.urn);
        let found = (!others.is_empty()).then(|| AssetsFound { service: asset.about(), asset, others });
        Ok(AssetSearch { found, shortfalls: Vec::new() })
    }
}

impl Tool for GetEntity {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<AssetLookup, Halt> {
        let (Self { asset }, catalog) = (self, configured(&reach.sources.catalog)?);
        let exists = of(&asset, catalog.source.has(&asset.urn).await)?;
        Ok(AssetLookup { listed: Some(AssetListed { service: asset.about(), asset, exists }), shortfalls: Vec::new() })
    }
}

impl Tool for GetSchema {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<SchemaLookup, Halt> {
        let fields = of(&self.asset, configured(&reach.sources.catalog)?.source.schema(&self.asset.urn).await)?;
        Ok(readings::schema(self.asset, &fields))
    }
}

impl Tool for GetSchemaHistory {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<SchemaScan, Halt> {
        let edits = of(&self.asset, configured(&reach.sources.catalog)?.source.schema_edits(&self.asset.urn).await)?;
        Ok(readings::schema_history(self.asset, self.window, &edits))
    }
}

impl Tool for GetAssertions {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<AssertionScan, Halt> {
        let Self { asset, window, failed, is_sensitive } = self;
        let all = of(&asset, configured(&reach.sources.catalog)?.source.assertions(&asset.urn).await)?;
        let cut =
            all.truncated.then(|| gap(&asset, GapReason::Truncated, "not all its assertions were read".to_owned()));
        let mut scan = readings::assertions(asset, window.end, failed.as_ref(), is_sensitive, &all);
        scan.shortfalls.extend(cut);
        Ok(scan)
    }
}

impl Tool for GetOperations {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<FreshnessScan, Halt> {
        let updates = of(&self.asset, configured(&reach.sources.catalog)?.source.updates(&self.asset.urn).await)?;
        Ok(readings::freshness(self.asset, self.at, self.max_age_seconds, &updates))
    }
}

impl Tool for GetQueries {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<QueryScan, Halt> {
        let Self { asset, columns, is_sensitive } = self;
        let all = of(&asset, configured(&reach.sources.catalog)?.source.queries(&asset.urn).await)?;
        Ok(cores::compute(false, move || readings::queries(asset, &columns, is_sensitive, &all)).await)
    }
}

impl Tool for GetOwners {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<OwnerLookup, Halt> {
        let (Self { asset }, catalog) = (self, configured(&reach.sources.catalog)?);
        let owners = of(&asset, catalog.source.owners(&asset.urn).await)?;
        Ok(OwnerLookup { owners: Some(AssetOwners { service: asset.about(), asset, owners }), shortfalls: Vec::new() })
    }
}

impl Tool for GetPiiMarks {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<MarkLookup, Halt> {
        let (marks, failure) = marks(configured(&reach.sources.catalog)?, self.asset).await;
        let unread = failure.map(|it| gap(&marks.asset, GapReason::Failed(it.kind), format!("its PII marks: {it}")));
        Ok(MarkLookup { marks: Some(marks), shortfalls: Vec::from_iter(unread) })
    }
}

impl Tool for GetPostMortems {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<DocumentScan, Halt> {
        let Self { asset, signal, is_sensitive } = self;
        let mut documents = of(&asset, configured(&reach.sources.catalog)?.source.post_mortems(&asset.urn).await)?;
        let own = [WriteKind::PostMortem, WriteKind::RedactedPostMortem].map(|kind| signal.document_id(kind));
        documents.retain(|it| !own.iter().any(|id| it.urn.ends_with(id.as_str())));
        Ok(readings::post_mortems(asset, is_sensitive, documents))
    }
}
