//! What the `catalog.*` tools take, and the two that read and propose changes to the pipelines' code. Where
//! `is_sensitive` is set, no free text is kept.

use crate::{
    Name, Redacted, Time, UserId, Window,
    data::{Asset, Direction, Proposal, Signal, Sla},
    name::Urn,
    post_mortem::PostMortem,
    tool::outputs::*,
};

tools! {
    /// Searches the catalog for datasets with the name of an asset's table.
    SearchCatalog = "catalog.search", Catalog -> AssetSearch {
        asset: Asset,
    } about |_| None;

    /// Checks that the catalog has a dataset, and has not removed it.
    GetEntity = "catalog.get_entity", Catalog -> AssetLookup {
        asset: Asset,
    } about |_| None;

    /// Walks the lineage one way, around any cycle.
    GetLineage = "catalog.get_lineage", Catalog -> LineageWalk {
        asset: Asset,
        direction: Direction,
    } about |_| None;

    /// Lists a dataset's columns, with their types and glossary terms.
    GetSchema = "catalog.get_schema", Catalog -> SchemaLookup {
        asset: Asset,
    } about |_| None;

    /// Finds the columns that were dropped, renamed or retyped.
    GetSchemaHistory = "catalog.get_schema_history", Catalog -> SchemaScan {
        asset: Asset,
        window: Window,
    } about |_| None, over window;

    /// Finds the assertions that were failing at the window's end, and since when.
    GetAssertions = "catalog.get_assertions", Catalog -> AssertionScan {
        asset: Asset,
        window: Window,
        /// One that a signal says has failed at that time. The catalog's index may not show it yet.
        failed: Option<(Urn, Time)>,
        is_sensitive: bool,
    } about |_| None, over window;

    /// Judges from a dataset's operations whether it was stale at a time.
    GetOperations = "catalog.get_operations", Catalog -> FreshnessScan {
        asset: Asset,
        at: Time,
        max_age_seconds: Option<u32>,
    } about |_| None;

    /// Finds the queries on a dataset that use some columns.
    GetQueries = "catalog.get_queries", Catalog -> QueryScan {
        asset: Asset,
        columns: Vec<Name>,
        is_sensitive: bool,
    } about |_| None;

    /// Lists an asset's owners.
    GetOwners = "catalog.get_owners", Catalog -> OwnerLookup {
        asset: Asset,
    } about |_| None;

    /// Looks for a PII mark in every place that can hold one.
    GetPiiMarks = "catalog.get_pii_marks", Catalog -> MarkLookup {
        asset: Asset,
    } about |_| None;

    /// Reads the earlier Post-Mortems that are linked to an asset.
    GetPostMortems = "catalog.get_post_mortems", Catalog -> DocumentScan {
        asset: Asset,
        /// Its own documents are no earlier ones.
        signal: Signal,
        is_sensitive: bool,
    } about |_| None;

    /// Publishes a Post-Mortem on its assets or, if the guardrail refuses, the record of that.
    WritePostMortem = "catalog.write_post_mortem", Catalog -> WriteBack {
        marker: Name,
        signal: Signal,
        /// Those that it tells of, beside the signal's.
        assets: Vec<Asset>,
        post_mortem: Box<PostMortem>,
        /// An earlier version is there. A refusal is then a failure, since its record would be untrue.
        is_update: bool,
    } about |_| None;

    /// States an SLA on a dataset as an assertion, unless the guardrail refuses.
    WriteAssertion = "catalog.write_assertion", Catalog -> WriteBack {
        marker: Name,
        signal: Signal,
        asset: Asset,
        sla: Sla,
    } about |_| None;

    /// Applies a proposal, if its approver still owns the asset.
    ApplyProposal = "catalog.apply_proposal", Catalog -> WriteBack {
        marker: Name,
        proposal: Proposal,
        approver: UserId,
    } about |_| None;

    /// Finds the commits to the pipelines that touch some columns of a dataset.
    FindColumnCommits = "repo.find_column_commits", Pipelines -> ColumnCommitScan {
        asset: Asset,
        /// Each with its new name, if the catalog says that it has one.
        columns: Vec<(Name, Option<Name>)>,
        window: Window,
        is_sensitive: bool,
    } about |_| None, over window;

    /// Opens a draft pull request, on a new branch, that follows a column's new name in the models which read it.
    OpenDraftPullRequest = "comms.open_draft_pull_request", Pipelines -> Delivery {
        marker: Name,
        asset: Asset,
        readers: Vec<Asset>,
        from: Name,
        to: Name,
        headline: Redacted,
        lines: Vec<Redacted>,
    } about |_| None;
}
