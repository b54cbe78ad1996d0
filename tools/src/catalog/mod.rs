//! `catalog.*`: a data catalog. No tool here can remove anything from it.

mod lineage;
mod pipelines;
mod reads;
mod writes;

use sentinel_domain::{
    Failure,
    data::{Asset, guardrail},
    finding::PiiMarks,
    lifecycle::Phase,
};
use sentinel_providers::{catalog::Catalog, source::Answer};

const READING: &[Phase] = &[Phase::Triage, Phase::EvidenceCollection];

/// A gap must say which asset it is about.
fn of<T>(asset: &Asset, answer: Answer<T>) -> Answer<T> {
    answer.map_err(|failure| Failure { message: sentinel_domain::text!("{asset}: {}", failure.message), ..failure })
}

/// Marks that could not be read are a Finding too, with the reason.
async fn marks(catalog: &Catalog, asset: Asset) -> (PiiMarks, Option<Failure>) {
    let labels = catalog.source.labels(&asset.urn).await;
    let marks = labels.as_ref().map(|it| guardrail::marks_among(it, &catalog.pii_words)).unwrap_or_default();
    (PiiMarks { service: asset.about(), asset, marks, is_whole: labels.is_ok() }, labels.err())
}
