//! OpenAPI's schemas, read as JSON Schema.

use serde_json::{Map, Value, json};

/// Follows local references.
pub fn resolve<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
    let Some(reference) = value["$ref"].as_str() else { return value };
    let target = document.pointer(reference.trim_start_matches('#'));
    resolve(document, target.unwrap_or_else(|| panic!("the specification lacks {reference}")))
}

/// Text from a URL or a form, as the number or boolean that the schema asks for, if it is one.
pub fn typed(document: &Value, schema: &Value, text: &str) -> Value {
    let is_text = !matches!(resolve(document, schema)["type"].as_str(), Some("integer" | "number" | "boolean"));
    serde_json::from_str(text).ok().filter(|_| !is_text).unwrap_or_else(|| text.into())
}

pub fn faults(document: &Value, schema: &Value, value: &Value) -> Vec<String> {
    let mut faults = errors(document, schema, value);
    undeclared(document, &[schema], value, "", &mut faults);
    faults
}

fn errors(document: &Value, schema: &Value, value: &Value) -> Vec<String> {
    let mut definitions = Map::new();
    let root = convert(document, schema, &mut definitions);
    let whole = json!({"allOf": [root], "definitions": definitions});
    let validator = jsonschema::draft7::options().should_validate_formats(true).build(&whole).unwrap();
    validator.iter_errors(value).map(|error| format!("{error} at {:?}", error.instance_path().to_string())).collect()
}

/// Copies what the schema refers to into `definitions`.
fn convert(document: &Value, schema: &Value, definitions: &mut Map<String, Value>) -> Value {
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let mut converted = Map::new();
    for (keyword, value) in keywords {
        let mut inner = |schema| convert(document, schema, definitions);
        let (keyword, value) = match (keyword.as_str(), value) {
            ("$ref", Value::String(reference)) => {
                let key = hex::encode(reference);
                if !definitions.contains_key(&key) {
                    definitions.insert(key.clone(), Value::Null);
                    definitions[&key] = convert(document, resolve(document, schema), definitions);
                }
                ("$ref", format!("#/definitions/{key}").into())
            }
            ("properties", Value::Object(fields)) => {
                ("properties", fields.iter().map(|(name, field)| (name.clone(), inner(field))).collect())
            }
            // The vendors' alternatives overlap, so that their own examples fit more than one.
            ("oneOf" | "anyOf", Value::Array(schemas)) => ("anyOf", schemas.iter().map(inner).collect()),
            ("allOf", Value::Array(schemas)) => ("allOf", schemas.iter().map(inner).collect()),
            (keyword @ ("items" | "additionalProperties" | "not"), _) => (keyword, inner(value)),
            ("exclusiveMinimum", Value::Bool(true)) => ("exclusiveMinimum", schema["minimum"].clone()),
            ("exclusiveMaximum", Value::Bool(true)) => ("exclusiveMaximum", schema["maximum"].clone()),
            ("exclusiveMinimum" | "exclusiveMaximum" | "required", Value::Bool(_)) => continue,
            ("example" | "examples" | "default" | "description", _) => continue,
            (keyword, _) => (keyword, value.clone()),
        };
        converted.insert(keyword.to_owned(), value);
    }
    if schema["nullable"] == true { json!({"anyOf": [{"type": "null"}, converted]}) } else { converted.into() }
}

/// A vendor ignores a misspelt field, and its schema allows one. Only an object with no `properties`, or with
/// `additionalProperties`, is taken to be free in form.
fn undeclared(document: &Value, schemas: &[&Value], value: &Value, place: &str, faults: &mut Vec<String>) {
    let schemas: Vec<_> = schemas.iter().flat_map(|schema| applying(document, schema, value)).collect();
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        let inner: Vec<_> = schemas.iter().filter_map(|schema| schema.get("items")).collect();
        undeclared(document, &inner, item, &format!("{place}/{index}"), faults);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let of_field = schemas.iter().filter_map(|it| it["properties"].get(name).or(it.get("additionalProperties")));
        let inner: Vec<_> = of_field.collect();
        if inner.is_empty() && schemas.iter().any(|schema| schema.get("properties").is_some()) {
            faults.push(format!("{place}/{name} is not declared"));
        }
        undeclared(document, &inner, field, &format!("{place}/{name}"), faults);
    }
}

/// The schema, its parts, and those of its alternatives that the value fits.
fn applying<'a>(document: &'a Value, schema: &'a Value, value: &Value) -> Vec<&'a Value> {
    let schema = resolve(document, schema);
    let listed = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    let fitting = listed("oneOf").chain(listed("anyOf")).filter(|it| errors(document, it, value).is_empty());
    listed("allOf").chain(fitting).flat_map(|part| applying(document, part, value)).chain([schema]).collect()
}
