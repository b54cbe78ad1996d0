//! The tools of a data incident, on the replay of a renamed column.

use chrono::TimeDelta;
use sentinel_domain::{
    Window,
    data::{Asset, CatalogChange, ColumnChange, Direction, Proposal, Signal, Sla, WriteKind},
    finding::*,
    tool::inputs::*,
};
use sentinel_providers::source::Sources;
use serde_json::json;

use crate::case::*;

const OWNER: &str = "urn:li:corpuser:ingest-lead";

fn dataset(name: &str) -> Asset {
    Asset::of(&format!("urn:li:dataset:(urn:li:dataPlatform:snowflake,{name},PROD)").into())
}

fn signal(id: &str, asset: &str) -> Signal {
    Signal { id: id.into(), asset: dataset(asset).urn, assertion: None }
}

fn post_mortem(on: &str) -> WritePostMortem {
    let cited = json!({"summary": "", "citations": []});
    let draft = json!({
        "investigation_id": "i", "external_id": "d", "title": "Late", "summary": "It was late.", "confidence": "high",
        "facts": [], "inferences": [], "blast_radius": cited, "mitigation": cited, "ruled_out": [], "timeline": [],
        "contributing_factors": [], "unknowns": [], "proposed_action_items": [], "accepted_action_items": [],
    });
    let post_mortem = serde_json::from_value(draft).unwrap();
    WritePostMortem {
        marker: "m".into(),
        signal: signal("first", on),
        assets: Vec::new(),
        post_mortem,
        is_update: false,
    }
}

/// It has been given a Post-Mortem of `marts.payouts`.
async fn with_a_past() -> Sources {
    let sources = replayed(&scenario("data_schema"));
    Case::of(post_mortem("marts.payouts")).on(sources.clone()).fault().await;
    sources
}

pub async fn cases() -> Vec<Case> {
    let (bundle, raw, mart) = (scenario("data_schema"), || dataset("raw.payments"), || dataset("marts.payouts"));
    let (at, columns, is_sensitive) = (bundle.alert.at, || vec!["fee".into()], false);
    let window = Window::new(at - TimeDelta::days(1), at);
    let wrote = |kind| move |it: &WrittenBack| it.kind == kind;
    let proposal = Proposal {
        id: "r".into(),
        asset: raw(),
        change: CatalogChange::AddTerm { column: "fee_amount".into(), term: "urn:li:glossaryTerm:Fee".into() },
        reason: "It is one.".into(),
        authorized_approvers: vec![OWNER.into()],
        expires_at: at,
    };
    let fix = |reader: &str| OpenDraftPullRequest {
        marker: "m".into(),
        asset: raw(),
        readers: vec![dataset(reader)],
        from: "fee".into(),
        to: "fee_amount".into(),
        headline: "Follow it".into(),
        lines: Vec::new(),
    };
    let sla = Sla::KeepsColumn { column: "fee".into() };
    let on_the_rename = [
        Case::of(SearchCatalog { asset: dataset("old.payouts") }).finds(move |it: &AssetsFound| it.others == [mart()]),
        Case::of(GetEntity { asset: dataset("old.payouts") }).claims(&["old.payouts is not in the catalog"]),
        Case::of(GetLineage { asset: raw(), direction: Direction::Downstream })
            .claims(&["raw.payments feeds staging.stg_payments, marts.payouts and Merchant payouts"]),
        Case::of(GetSchema { asset: mart() }).claims(&["marts.payouts has 2 columns: merchant_id and fee"]),
        Case::of(GetSchemaHistory { asset: raw(), window })
            .finds(|it: &ColumnChanged| it.how == ColumnChange::Renamed { to: "fee_amount".into() }),
        Case::of(GetAssertions { asset: mart(), window, failed: None, is_sensitive: true })
            .finds(move |it: &AssertionFailing| it.since == at && it.description.is_none()),
        Case::of(GetOperations { asset: mart(), at, max_age_seconds: None }).finds(Freshness::is_stale),
        Case::of(GetQueries { asset: raw(), columns: columns(), is_sensitive })
            .finds(|it: &ColumnRead| &*it.query == "stg_payments"),
        Case::of(GetOwners { asset: raw() }).claims(&["raw.payments is owned by ingest-lead"]),
        Case::of(GetPiiMarks { asset: dataset("old.payouts") }).finds(PiiMarks::is_sensitive).gap("its PII marks"),
        Case::of(FindColumnCommits {
            asset: raw(),
            columns: vec![("fee".into(), Some("tip".into()))],
            window,
            is_sensitive,
        })
        .finds(|it: &ColumnCommit| &*it.path == "ingest/payments.sql" && !it.bears_out_rename),
        Case::of(post_mortem("marts.payouts")).finds(wrote(WriteKind::PostMortem)),
        Case::of(WriteAssertion { marker: "m".into(), signal: signal("d", "marts.payouts"), asset: raw(), sla })
            .finds(wrote(WriteKind::Assertion)),
        Case::of(ApplyProposal { marker: "m".into(), proposal, approver: OWNER.into() }).finds(wrote(WriteKind::Term)),
        Case::of(fix("staging.stg_payments")).finds(|it: &MessagePosted| it.channel.ends_with("/pull/1")),
        Case::of(fix("marts.payouts")).claims(&[]),
    ];
    let others = [
        Case::of(post_mortem("marts.customers")).on(replayed(&scenario("data_pii"))).finds(wrote(WriteKind::Refusal)),
        Case::of(GetPostMortems { asset: mart(), signal: signal("second", "marts.payouts"), is_sensitive })
            .on(with_a_past().await)
            .finds(|it: &EarlierPostMortem| it.summary.as_ref().is_some_and(|it| it.contains("It was late."))),
    ];
    on_the_rename.into_iter().map(|case| case.on(replayed(&bundle))).chain(others).collect()
}
