//! Nothing that is stored may hold text that has been neither redacted nor bounded.
#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};

use schemars::{JsonSchema, generate::SchemaSettings};
use sentinel_domain::{
    Digest, Name, Redacted, Time,
    command::{Command, Verdict},
    event::{Event, Record},
    lifecycle::{Status, Summary},
};
use serde_json::Value;

/// The string types that may be stored: redacted text, a digest, and the names.
const SAFE_STRINGS: &[&str] = &[
    "Redacted",
    "Digest",
    "Name",
    "ChatUser",
    "ServiceName",
    "Metric",
    "InvestigationId",
    "ExternalId",
    "UserId",
    "ContextId",
    "CallId",
    "EvidenceId",
    "RequestId",
    "Urn",
];

/// Every place in `T` that could hold any text, as `Type.field`.
fn bare_strings<T: JsonSchema>() -> BTreeSet<String> {
    let root = SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>().to_value();
    let mut found = BTreeSet::new();
    walk(&root, &T::schema_name(), &mut found);
    // Only types that `T` can reach are defined, so there is no need to follow references.
    for (name, schema) in root["$defs"].as_object().into_iter().flatten() {
        if !SAFE_STRINGS.contains(&name.as_str()) {
            walk(schema, name, &mut found);
        }
    }
    found
}

fn walk(schema: &Value, place: &str, found: &mut BTreeSet<String>) {
    let has = |keywords: &[&str]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
    let types = &schema["type"];
    let is_string = types == "string" || types.as_array().is_some_and(|types| types.contains(&"string".into()));
    let is_free_string = is_string && !has(&["enum", "const"]) && schema["format"] != "date-time";
    let is_anything = *schema != false && !has(&["type", "$ref", "enum", "const", "oneOf", "anyOf", "allOf"]);
    // A map's schema does not say what type its keys have.
    let is_map = schema.get("additionalProperties").is_some_and(|values| *values != false);
    if is_free_string || is_anything || is_map {
        found.insert(place.to_owned());
    }

    for (field, schema) in schema["properties"].as_object().into_iter().flatten() {
        walk(schema, &format!("{place}.{field}"), found);
    }
    let lists = ["oneOf", "anyOf", "allOf", "prefixItems"].into_iter().filter_map(|keyword| schema[keyword].as_array());
    let by_pattern = schema["patternProperties"].as_object().into_iter().flat_map(|patterns| patterns.values());
    for schema in lists.flatten().chain(by_pattern).chain(schema.get("items")) {
        walk(schema, place, found);
    }
}

#[test]
fn no_stored_type_holds_a_bare_string() {
    // A call's input is kept as JSON so that a denied call can be audited too. It is made from a typed tool input.
    assert_eq!(Vec::from_iter(bare_strings::<Event>()), ["ToolCall.input"]);
    assert_eq!(Vec::from_iter(bare_strings::<Record>()), ["ToolCall.input"]);
    for found in [bare_strings::<Command>(), bare_strings::<Verdict>(), bare_strings::<Summary>()] {
        assert_eq!(found, BTreeSet::new());
    }
}

#[test]
#[expect(dead_code, reason = "only the schemas of these types are used")]
fn the_walk_finds_a_string_wherever_it_hides() {
    #[derive(JsonSchema)]
    struct Wrapper(String);

    #[derive(JsonSchema)]
    #[serde(tag = "type")]
    enum Choice {
        Safe { text: Redacted, name: Option<Name>, digest: Digest, at: Time, status: Status, count: u64 },
        Unsafe { in_variant: String },
    }

    #[derive(JsonSchema)]
    struct Sample {
        plain: String,
        optional: Option<String>,
        list: Vec<String>,
        pair: (u8, String),
        keys: BTreeMap<String, u8>,
        values: BTreeMap<u8, String>,
        /// With a comment, which changes its schema.
        json: Value,
        wrapped: Wrapper,
        choice: Option<Box<Choice>>,
    }

    let fields = ["json", "keys", "list", "optional", "pair", "plain", "values"].map(|field| format!("Sample.{field}"));
    let expected = fields.into_iter().chain(["Choice.in_variant".into(), "Wrapper".into()]);
    assert_eq!(bare_strings::<Sample>(), expected.collect());
}
