//! A replayed catalog and its pipelines. It remembers the documents that it is given, so a later incident reads them.

use async_trait::async_trait;
use sentinel_domain::{
    Digest, Name, Time, Window,
    data::{
        Asset, AssetKind, Direction, Owner, WriteKind,
        guardrail::{Permitted, Write},
    },
    name::Urn,
    observation::*,
};

use super::endpoint::Endpoint;
use crate::{
    bundle::files::catalog::{Catalog, Entry, Repository},
    catalog::{CatalogSource, Draft, PipelineSource, is_model_of},
    failures::permanent,
    gate::Access,
    source::Answer,
};

const DOCUMENTS: &str = "documents";

/// A Post-Mortem's id, assets and text, which is redacted.
type Kept = (Name, Vec<Urn>, String);

impl Endpoint {
    async fn of_catalog<T: Clone + Send + Sync + 'static>(
        &self,
        answer: impl Fn(&Catalog) -> Option<T> + Send + Sync + 'static,
    ) -> Answer<T> {
        let missing = || permanent("the catalog does not have it");
        self.read(Access::FreshRead, None, move |world| {
            world.bundle.catalog.as_ref().and_then(&answer).ok_or_else(missing)
        })
        .await
    }

    async fn of_asset<T: Clone + Send + Sync + 'static>(
        &self,
        urn: &Urn,
        part: fn(&Entry) -> &Vec<T>,
    ) -> Answer<Vec<T>> {
        let urn = urn.clone();
        self.of_catalog(move |catalog| catalog.assets.get(&urn).map(part).cloned()).await
    }

    /// Passes the gate, and so the scenario's faults.
    pub(super) async fn begin_write(&self) -> Answer<()> {
        self.request(Access::Write, None, |_| async { Ok(()) }).await
    }

    pub(super) fn code(&self) -> Option<&Repository> {
        self.replay.bundle.catalog.as_ref()?.repository.as_ref()
    }
}

#[async_trait]
impl CatalogSource for Endpoint {
    async fn search(&self, words: &str) -> Answer<Vec<Asset>> {
        let words = words.to_lowercase();
        let matching = move |catalog: &Catalog| {
            let assets = catalog.assets.values().map(|it| &it.listing.asset).filter(|it| it.kind == AssetKind::Dataset);
            Some(assets.filter(|it| it.name.to_lowercase().contains(&words)).take(5).cloned().collect())
        };
        self.of_catalog(matching).await
    }

    async fn has(&self, dataset: &Urn) -> Answer<bool> {
        let urn = dataset.clone();
        self.of_catalog(move |catalog| Some(catalog.assets.contains_key(&urn))).await
    }

    async fn neighbours(&self, asset: &Urn, direction: Direction) -> Answer<Reading<Neighbour>> {
        let urn = asset.clone();
        self.of_catalog(move |Catalog { assets, .. }| {
            let next: Vec<_> = match direction {
                Direction::Upstream => assets.get(&urn)?.upstream.iter().filter_map(|it| assets.get(it)).collect(),
                Direction::Downstream => assets.values().filter(|it| it.upstream.contains(&urn)).collect(),
            };
            Some(next.into_iter().map(|it| it.listing.clone()).collect())
        })
        .await
    }

    async fn schema(&self, dataset: &Urn) -> Answer<Vec<Field>> {
        self.of_asset(dataset, |it| &it.fields).await
    }

    async fn schema_edits(&self, dataset: &Urn) -> Answer<Vec<SchemaEdit>> {
        self.of_asset(dataset, |it| &it.edits).await
    }

    async fn assertions(&self, dataset: &Urn) -> Answer<Reading<Assertion>> {
        self.of_asset(dataset, |it| &it.assertions).await.map(Reading::from_iter)
    }

    async fn updates(&self, dataset: &Urn) -> Answer<Vec<Time>> {
        self.of_asset(dataset, |it| &it.updates).await
    }

    async fn queries(&self, dataset: &Urn) -> Answer<Reading<CatalogQuery>> {
        self.of_asset(dataset, |it| &it.queries).await.map(Reading::from_iter)
    }

    async fn owners(&self, dataset: &Urn) -> Answer<Vec<Owner>> {
        self.of_asset(dataset, |it| &it.listing.owners).await
    }

    async fn labels(&self, dataset: &Urn) -> Answer<Vec<Label>> {
        self.of_asset(dataset, |it| &it.labels).await
    }

    async fn post_mortems(&self, dataset: &Urn) -> Answer<Vec<CatalogDocument>> {
        let mut documents = self.of_asset(dataset, |it| &it.post_mortems).await?;
        for (id, _, text) in self.replay.shelf::<Kept>(DOCUMENTS).await?.into_iter().filter(|it| it.1.contains(dataset))
        {
            let urn = Urn::new(format!("urn:li:document:{id}"));
            documents.retain(|earlier| earlier.urn != urn);
            documents.push(CatalogDocument {
                urn,
                title: String::new(),
                text,
                created_at: Some(self.replay.bundle.alert.at),
            });
        }
        Ok(documents)
    }

    async fn write(&self, write: &Permitted) -> Answer<()> {
        self.begin_write().await?;
        if let Write::Document {
            id, kind: WriteKind::PostMortem | WriteKind::RedactedPostMortem, text, assets, ..
        } = write.write()
        {
            self.replay.shelve(DOCUMENTS, &(id, assets, text)).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl PipelineSource for Endpoint {
    fn repository(&self) -> Name {
        self.code().map_or_else(|| "replay/pipelines".into(), |it| it.name.clone())
    }

    async fn commits(&self, window: Window) -> Answer<Reading<PipelineCommit>> {
        let within = move |it: &Catalog| {
            Some(it.repository.as_ref()?.commits.iter().filter(|it| window.contains(it.commit.time)).cloned().collect())
        };
        self.of_catalog(within).await
    }

    async fn models(&self, tables: &[&str]) -> Answer<Vec<SourceFile>> {
        let mut files = self.of_catalog(|it| Some(it.repository.as_ref()?.files.clone())).await?;
        files.retain(|file| is_model_of(&file.path, tables));
        Ok(files)
    }

    async fn propose(&self, draft: &Draft) -> Answer<String> {
        self.begin_write().await?;
        let (branch, pulls) = (Digest::of_bytes(draft.branch.name()), self.replay.shelf::<Digest>("pulls").await?);
        let place = match pulls.iter().position(|it| *it == branch) {
            Some(place) => place,
            None => self.replay.shelve("pulls", &branch).await?,
        };
        Ok(format!("https://{}/{}/pull/{}", super::issues::HOST, self.repository(), place + 1))
    }
}
