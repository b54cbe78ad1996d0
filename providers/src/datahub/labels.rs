//! Every tag, term and property of a dataset. PII is no flag in DataHub, and may be said by any of them.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use sentinel_domain::{
    data::Asset,
    name::Urn,
    observation::{Label, column_name},
};
use serde_json::Value;

use super::{DataHub, operation, words};
use crate::{
    failures::{malformed, permanent},
    fields::items,
    source::Answer,
};

const MOST_SIBLINGS: usize = 10;
const MOST_TERMS: usize = 300;
const TERMS_AT_ONCE: usize = 8;

#[derive(Default)]
struct Gathered {
    labels: Vec<Label>,
    /// Each with its place.
    terms: BTreeSet<(String, String)>,
}

/// Its name, its URN and its parents'; and the terms that it inherits.
type Term = (Vec<String>, Vec<String>);

impl DataHub {
    pub(super) async fn all_labels(&self, urn: &Urn) -> Answer<Vec<Label>> {
        let read = |urn: &str| self.field("dataset", operation!("labels", {"urn": urn}).fresh());
        let own = read(urn).await?;
        let siblings: Vec<_> = items(&own["siblings"]["siblings"]).map(|it| words(&it["urn"])).collect();
        if own["exists"] != true {
            return Err(permanent("the catalog does not have it"));
        }
        if siblings.len() > MOST_SIBLINGS || siblings.contains(&"") {
            return Err(malformed("its siblings cannot all be read"));
        }
        let mut gathered = Gathered::default();
        gathered.dataset(&own, "");
        for (urn, sibling) in siblings.iter().zip(try_join_all(siblings.iter().map(|urn| read(urn))).await?) {
            gathered.dataset(&sibling, &format!(" of its sibling {}", Asset::of(&(*urn).into())));
        }

        let terms = self.terms(gathered.terms.iter().map(|(urn, _)| urn.clone()).collect()).await?;
        for (urn, place) in gathered.terms {
            let (mut names, mut seen, mut next) = (Vec::new(), BTreeSet::new(), vec![&urn]);
            while let Some(urn) = next.pop() {
                if let (true, Some((own, inherited))) = (seen.insert(urn), terms.get(urn)) {
                    names.extend_from_slice(own);
                    next.extend(inherited);
                }
            }
            gathered.labels.push(Label { place, names, values: Vec::new() });
        }
        Ok(gathered.labels)
    }

    /// These, and all that they inherit.
    async fn terms(&self, mut wanted: BTreeSet<String>) -> Answer<BTreeMap<String, Term>> {
        let mut terms = BTreeMap::new();
        while !wanted.is_empty() {
            if terms.len() + wanted.len() > MOST_TERMS {
                return Err(malformed(format!("it has more than {MOST_TERMS} glossary terms")));
            }
            let some: Vec<_> = std::iter::from_fn(|| wanted.pop_first()).take(TERMS_AT_ONCE).collect();
            let read = some.iter().map(|urn| self.field("glossaryTerm", operation!("term", {"urn": urn}).fresh()));
            for (urn, term) in some.iter().zip(try_join_all(read).await?) {
                let inherited: Vec<_> = items(&term["relationships"]["relationships"])
                    .filter_map(|it| it["entity"]["urn"].as_str())
                    .map(str::to_owned)
                    .collect();
                if term["relationships"]["total"].as_u64().unwrap_or_default() > inherited.len() as u64 {
                    return Err(malformed("what a glossary term inherits cannot all be read"));
                }
                let parents = items(&term["parentNodes"]["nodes"])
                    .flat_map(|it| names(&it["properties"]["name"], words(&it["urn"])));
                wanted.extend(inherited.iter().cloned());
                terms.insert(
                    urn.clone(),
                    (names(&term["properties"]["name"], urn).into_iter().chain(parents).collect(), inherited),
                );
            }
            wanted.retain(|urn| !terms.contains_key(urn));
        }
        Ok(terms)
    }
}

/// A URN need not hold the name that people see, and that name may be missing.
fn names(shown: &Value, urn: &str) -> Vec<String> {
    shown.as_str().map(str::to_owned).into_iter().chain([Asset::of(&urn.into()).name.to_string()]).collect()
}

impl Gathered {
    fn dataset(&mut self, dataset: &Value, whose: &str) {
        self.holder(dataset, &format!("the dataset{whose}"));
        for field in items(&dataset["schemaMetadata"]["fields"])
            .chain(items(&dataset["editableSchemaMetadata"]["editableSchemaFieldInfo"]))
        {
            let (place, entity) =
                (format!("the column {}{whose}", column_name(words(&field["fieldPath"]))), &field["schemaFieldEntity"]);
            let attribute = &entity["businessAttributes"]["businessAttribute"]["businessAttribute"]["properties"];
            [field, entity, attribute].into_iter().for_each(|holder| self.holder(holder, &place));
        }
    }

    fn holder(&mut self, holder: &Value, place: &str) {
        let mut add = |names, values| self.labels.push(Label { place: place.to_owned(), names, values });
        for entry in items(&holder["tags"]["tags"]) {
            add(names(&entry["tag"]["properties"]["name"], words(&entry["tag"]["urn"])), Vec::new());
        }
        for entry in items(&holder["structuredProperties"]["properties"]) {
            let property = &entry["structuredProperty"];
            let values = items(&entry["values"]).map(|it| words(&it["stringValue"]).to_owned()).collect();
            add(names(&property["definition"]["displayName"], words(&property["urn"])), values);
        }
        self.terms.extend(
            items(&holder["glossaryTerms"]["terms"]).map(|it| (words(&it["term"]["urn"]).to_owned(), place.to_owned())),
        );
    }
}
