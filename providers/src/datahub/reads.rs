//! From DataHub's replies to observations.

use std::{collections::BTreeMap, sync::LazyLock};

use async_trait::async_trait;
use chrono::TimeDelta;
use percent_encoding::percent_decode_str;
use regex::Regex;
use sentinel_domain::{
    Name, Redacted, Time,
    data::{Asset, CheckKind, ColumnChange, Direction, Owner, guardrail::Permitted},
    name::Urn,
    observation::*,
};
use serde_json::Value;

use super::{DataHub, operation, time, words};
use crate::{catalog::CatalogSource, fields::items, source::Answer};

const PAGE: usize = 100;

impl DataHub {
    fn owners_in(&self, entity: &Value) -> Vec<Owner> {
        let owner = |entry: &Value| {
            let urn = Urn::new(entry["owner"]["urn"].as_str()?);
            let id = Asset::of(&urn).name;
            // A user's id is often their e-mail address.
            let name = entry["owner"]["properties"]["displayName"].as_str().or(id.split('@').next());
            let own = || Vec::from_iter(urn.starts_with("urn:li:corpuser:").then(|| urn.as_str().into()));
            let approvers = self.approvers.get(&urn).cloned().unwrap_or_else(own);
            Some(Owner { name: Redacted::at_most(100, name?), approvers, urn })
        };
        let mut owners: Vec<_> = items(&entity["ownership"]["owners"]).filter_map(owner).collect();
        owners.sort();
        owners.dedup();
        owners
    }
}

fn reading<T>(total: &Value, items: Vec<T>) -> Reading<T> {
    Reading { truncated: total.as_u64().is_some_and(|it| it > items.len() as u64), ..items.into_iter().collect() }
}

#[async_trait]
impl CatalogSource for DataHub {
    async fn search(&self, words: &str) -> Answer<Vec<Asset>> {
        // Any other mark could be an operator of the search.
        let query = words.replace(|c: char| !c.is_alphanumeric() && c != '_', " ");
        let call = operation!("search", {"input": {"type": "DATASET", "query": query, "start": 0, "count": 5}});
        let found = self.field("search", call).await?;
        Ok(items(&found["searchResults"])
            .filter_map(|it| Some(Asset::of(&it["entity"]["urn"].as_str()?.into())))
            .collect())
    }

    async fn has(&self, dataset: &Urn) -> Answer<bool> {
        let reply = self.graphql.json::<Value>(operation!("entity", {"urn": dataset})).await?;
        let found = &reply.body["data"]["dataset"];
        Ok(found.is_object() && found["exists"] != false && found["status"]["removed"] != true)
    }

    async fn neighbours(&self, asset: &Urn, direction: Direction) -> Answer<Reading<Neighbour>> {
        let call = operation!("lineage", {"input": {
            "urn": asset, "direction": if direction == Direction::Upstream { "UPSTREAM" } else { "DOWNSTREAM" },
            "query": "*", "start": 0, "count": PAGE,
            "orFilters": [{"and": [{"field": "degree", "values": ["1"]}]}],
            // The graph is otherwise cached for a day.
            "searchFlags": {"skipCache": true},
        }});
        let found = self.field("searchAcrossLineage", call).await?;
        let neighbour = |result: &Value| {
            let (entity, mut asset) = (&result["entity"], Asset::of(&result["entity"]["urn"].as_str()?.into()));
            let title = entity["dashboard"]["name"].as_str().or(entity["chart"]["name"].as_str());
            asset.name = title.map_or(asset.name, |title| Redacted::at_most(100, title).as_str().into());
            Some(Neighbour { asset, owners: self.owners_in(entity) })
        };
        let mut all = reading(&found["total"], items(&found["searchResults"]).filter_map(neighbour).collect());
        all.truncated |= found["isPartial"] == true;
        Ok(all)
    }

    async fn schema(&self, dataset: &Urn) -> Answer<Vec<Field>> {
        let found = self.field("dataset", operation!("schema", {"urn": dataset})).await?;
        let terms = |field: &Value| {
            Vec::from_iter(items(&field["glossaryTerms"]["terms"]).map(|it| Urn::new(words(&it["term"]["urn"]))))
        };
        let edited = items(&found["editableSchemaMetadata"]["editableSchemaFieldInfo"]);
        let edited: BTreeMap<_, _> = edited.map(|it| (column_name(words(&it["fieldPath"])), terms(it))).collect();
        let field = |it: &Value| Field {
            path: words(&it["fieldPath"]).into(),
            native_type: words(&it["nativeDataType"]).into(),
            terms: [terms(it), edited.get(&column_name(words(&it["fieldPath"]))).cloned().unwrap_or_default()].concat(),
        };
        Ok(items(&found["schemaMetadata"]["fields"]).map(field).collect())
    }

    async fn schema_edits(&self, dataset: &Urn) -> Answer<Vec<SchemaEdit>> {
        let call = operation!("timeline", {"input": {"urn": dataset, "changeCategories": ["TECHNICAL_SCHEMA"]}});
        let found = self.field("getTimeline", call).await?;
        let changes =
            items(&found["changeTransactions"]).flat_map(|it| items(&it["changes"]).map(move |change| (it, change)));
        Ok(changes.filter_map(|(it, change)| edit(time(&it["timestampMillis"])?, change)).collect())
    }

    async fn assertions(&self, dataset: &Urn) -> Answer<Reading<Assertion>> {
        let found = &self.field("dataset", operation!("assertions", {"urn": dataset})).await?["assertions"];
        Ok(reading(&found["total"], items(&found["assertions"]).map(assertion).collect()))
    }

    async fn updates(&self, dataset: &Urn) -> Answer<Vec<Time>> {
        let found = self.field("dataset", operation!("operations", {"urn": dataset})).await?;
        let loads = items(&found["operations"]).filter(|it| !matches!(words(&it["operationType"]), "ALTER" | "DROP"));
        Ok(loads.filter_map(|it| time(&it["lastUpdatedTimestamp"])).collect())
    }

    async fn queries(&self, dataset: &Urn) -> Answer<Reading<CatalogQuery>> {
        let call = operation!("queries", {"input": {"datasetUrn": dataset, "start": 0, "count": PAGE}});
        let found = self.field("listQueries", call).await?;
        let query = |it: &Value| CatalogQuery {
            name: it["properties"]["name"].as_str().unwrap_or(words(&it["urn"])).to_owned(),
            statement: words(&it["properties"]["statement"]["value"]).to_owned(),
        };
        Ok(reading(&found["total"], items(&found["queries"]).map(query).collect()))
    }

    async fn owners(&self, dataset: &Urn) -> Answer<Vec<Owner>> {
        Ok(self.owners_in(&self.field("dataset", operation!("owners", {"urn": dataset}).fresh()).await?))
    }

    async fn labels(&self, dataset: &Urn) -> Answer<Vec<Label>> {
        self.all_labels(dataset).await
    }

    async fn post_mortems(&self, dataset: &Urn) -> Answer<Vec<CatalogDocument>> {
        let found = self.field("dataset", operation!("documents", {"urn": dataset}).fresh()).await?;
        let is_one =
            |it: &&Value| words(&it["subType"]).replace(['-', ' ', '_'], "").eq_ignore_ascii_case("postmortem");
        let document = |it: &Value| CatalogDocument {
            urn: words(&it["urn"]).into(),
            title: words(&it["info"]["title"]).to_owned(),
            text: words(&it["info"]["contents"]["text"]).to_owned(),
            created_at: time(&it["info"]["created"]["time"]),
        };
        Ok(items(&found["relatedDocuments"]["documents"]).filter(is_one).map(document).collect())
    }

    async fn write(&self, write: &Permitted) -> Answer<()> {
        self.carry_out(write.write()).await
    }
}

/// The timeline says what a type or a name became only in its description.
fn edit(time: Time, change: &Value) -> Option<SchemaEdit> {
    static FROM_TO: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"'([^']*)' to '([^']*)'|'([^']*) to ([^']*)'").expect("the pattern is valid"));
    let description = words(&change["description"]);
    let pair = FROM_TO
        .captures(description)
        .map(|groups| groups.iter().skip(1).flatten().map(|it| it.as_str()).collect::<Vec<_>>());
    let [from, to] = [0, 1].map(|at| pair.as_ref().and_then(|it| it.get(at)).map(Name::new));
    let change_of = match words(&change["operation"]) {
        "REMOVE" => ColumnChange::Dropped,
        "MODIFY" if description.contains("datatype") || description.is_empty() => ColumnChange::Retyped { from, to },
        "MODIFY" if description.contains("renam") || description.contains("name changed") => {
            ColumnChange::Renamed { to: column_name(&to?) }
        }
        _ => return None,
    };
    Some(SchemaEdit { time, column: column_in(words(&change["modifier"]))?, change: change_of })
}

/// From `urn:li:schemaField:(DATASET,PATH)`, or from a bare path.
pub(super) fn column_in(modifier: &str) -> Option<Name> {
    let path = modifier.strip_prefix("urn:li:schemaField:(").and_then(|it| it.strip_suffix(')')?.rsplit(',').next());
    Some(column_name(&percent_decode_str(path.unwrap_or(modifier)).decode_utf8_lossy())).filter(|it| !it.is_empty())
}

fn assertion(entry: &Value) -> Assertion {
    let (info, custom) = (&entry["info"], &entry["info"]["customAssertion"]);
    let interval = &info["freshnessAssertion"]["schedule"]["fixedInterval"];
    let units =
        [("SECOND", 1), ("MINUTE", 60), ("HOUR", 3600), ("DAY", 86_400), ("WEEK", 604_800), ("MONTH", 2_678_400)];
    let unit = units.iter().find(|(name, _)| interval["unit"] == *name);
    let scheduled =
        unit.zip(interval["multiple"].as_i64()).map(|((_, seconds), multiple)| multiple.saturating_mul(*seconds));
    // dbt and others report their checks as custom or dataset assertions.
    let kind =
        format!("{} {} {}", words(&info["type"]), words(&custom["type"]), words(&info["datasetAssertion"]["scope"]))
            .to_lowercase();
    let fields = &info["fieldAssertion"];
    let paths = [
        &fields["fieldValuesAssertion"]["field"],
        &fields["fieldMetricAssertion"]["field"],
        &info["datasetAssertion"]["fields"][0],
        &custom["field"],
    ];
    let run = |it: &Value| {
        let passed = [("SUCCESS", true), ("FAILURE", false)]
            .into_iter()
            .find(|(verdict, _)| it["result"]["type"] == *verdict)?;
        Some((time(&it["timestampMillis"])?, passed.1))
    };
    Assertion {
        urn: words(&entry["urn"]).into(),
        kind: [("fresh", CheckKind::Freshness), ("schema", CheckKind::Schema)]
            .into_iter()
            .find(|it| kind.contains(it.0))
            .map_or(CheckKind::Quality, |it| it.1),
        description: words(&info["description"]).to_owned(),
        column: paths.iter().find_map(|it| it["path"].as_str()).map(column_name),
        max_age: scheduled.filter(|it| *it > 0).and_then(TimeDelta::try_seconds),
        runs: items(&entry["runEvents"]["runEvents"]).filter_map(run).collect(),
    }
}
