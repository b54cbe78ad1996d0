//! Holds requests to a vendor's specification, and serves its recorded replies.

mod recorded;
mod schema;

use std::{env, fs, path::PathBuf};

use serde_json::Value;

pub use self::{recorded::Recorded, schema::faults as schema_faults};
use crate::Request;

/// A JSON file under `SENTINEL_SHARED/contracts`, such as `github/openapi.json`.
pub fn document(file: &str) -> Value {
    let path = contracts().join(file);
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_json::from_str(&text).unwrap()
}

fn contracts() -> PathBuf {
    let shared = env::var_os("SENTINEL_SHARED").expect("SENTINEL_SHARED must name the folder that holds contracts/");
    PathBuf::from(shared).join("contracts")
}

/// An OpenAPI 3 or Swagger 2 document.
pub struct Spec {
    document: Value,
    base: String,
}

struct Route<'a> {
    item: &'a Value,
    operation: &'a Value,
    variables: Pairs,
}

type Pairs = Vec<(String, String)>;

impl Spec {
    pub fn load(file: &str) -> Self {
        Self::new(document(file))
    }

    pub fn new(document: Value) -> Self {
        Self { base: document["basePath"].as_str().unwrap_or_default().trim_end_matches('/').to_owned(), document }
    }

    /// For a server whose routes all lie under `base`, as in `/api/v3`. It comes before the document's `basePath`.
    pub fn under(self, base: &str) -> Self {
        Self { base: format!("{}{}", base.trim_end_matches('/'), self.base), ..self }
    }

    pub fn has_route(&self, request: &Request) -> bool {
        self.route(request).is_some()
    }

    /// Panics unless the request has no fault.
    #[track_caller]
    pub fn check(&self, request: &Request) {
        let faults = self.faults(request);
        assert!(faults.is_empty(), "{} {}: {faults:#?}\n{}", request.method, request.path, request.body);
    }

    /// Every way in which the request departs from the specification.
    pub fn faults(&self, request: &Request) -> Vec<String> {
        let Some(Route { item, operation, variables }) = self.route(request) else {
            return vec![format!("there is no route {} {}", request.method, request.path)];
        };
        let declared = self.parameters(item, operation);
        let of = |place: &str| declared.iter().copied().filter(|it| it["in"] == place).collect::<Vec<_>>();
        let mut faults = self.parameter_faults("path", &of("path"), &variables, request);
        faults.extend(self.parameter_faults("query", &of("query"), &request.query, request));
        faults.extend(self.parameter_faults("header", &of("header"), &request.headers, request));
        let fields = of("formData");
        if fields.is_empty() {
            faults.extend(self.body_faults(operation, of("body").first().copied(), request));
        } else {
            faults.extend(self.media_type_fault(operation, request));
            faults.extend(self.parameter_faults("body", &fields, &fields_of(request), request));
        }
        faults
    }

    /// Of several routes that fit, the one with the most fixed segments.
    fn route(&self, request: &Request) -> Option<Route<'_>> {
        let segments: Vec<_> = request.path.strip_prefix(&self.base)?.split('/').collect();
        let fitting = self.document["paths"].as_object()?.iter().filter_map(|(template, item)| {
            let operation = item.get(request.method.to_lowercase())?;
            let declared = self.parameters(item, operation);
            let is_long = |name: &str| declared.iter().any(|it| it["name"] == name && it["x-multi-segment"] == true);
            let parts: Vec<_> = template.split('/').collect();
            let variables = bind(&parts, &segments, &is_long)?;
            Some((parts.len() - variables.len(), Route { item, operation, variables }))
        });
        fitting.max_by_key(|(fixed, _)| *fixed).map(|(_, route)| route)
    }

    fn parameters<'a>(&'a self, item: &'a Value, operation: &'a Value) -> Vec<&'a Value> {
        let listed = [operation, item].into_iter().filter_map(|it| it["parameters"].as_array()).flatten();
        listed.map(|parameter| schema::resolve(&self.document, parameter)).collect()
    }

    fn parameter_faults(&self, place: &str, declared: &[&Value], given: &Pairs, request: &Request) -> Vec<String> {
        let is_named = |parameter: &Value, key: &str| {
            let name = parameter["name"].as_str().unwrap_or_default();
            name == key || place == "header" && name.eq_ignore_ascii_case(key)
        };
        let mut faults = Vec::new();
        for parameter in declared {
            let name = parameter["name"].as_str().unwrap_or_default();
            let values: Vec<_> = given.iter().filter(|(key, _)| is_named(parameter, key)).map(|it| &*it.1).collect();
            // Slack's `token` stands for the Authorization header, and a request without a body has no media type.
            let is_excused = name == "token" && request.header("authorization").is_some()
                || name.eq_ignore_ascii_case("content-type") && request.body.is_empty();
            if !values.is_empty() {
                let wrong = self.value_faults(parameter, &values);
                faults.extend(wrong.into_iter().map(|fault| format!("{place} parameter {name}: {fault}")));
            } else if parameter["required"] == true && !is_excused {
                faults.push(format!("{place} parameter {name} is missing"));
            }
        }
        let unknown = given.iter().filter(|(key, _)| place != "header" && !declared.iter().any(|it| is_named(it, key)));
        faults.extend(unknown.map(|(key, _)| format!("{place} parameter {key} is not declared")));
        faults
    }

    fn value_faults(&self, parameter: &Value, values: &[&str]) -> Vec<String> {
        // Swagger 2 has the schema's keywords in the parameter itself, where `required` means something else.
        let mut inline = parameter.clone();
        inline.as_object_mut().unwrap().remove("required");
        let schema = schema::resolve(&self.document, parameter.get("schema").unwrap_or(&inline));
        let is_swagger = parameter.get("schema").is_none();
        let repeats = if is_swagger { parameter["collectionFormat"] == "multi" } else { parameter["explode"] != false };
        let is_list = schema["type"] == "array";
        // PagerDuty declares `include[]` and the like as one value that may be repeated.
        if values.len() > 1 && !(is_list && repeats) && parameter["explode"] != true {
            return vec!["it is given more than once".to_owned()];
        }
        let typed = |schema, text| schema::typed(&self.document, schema, text);
        let values: Vec<Value> = match (is_list, repeats) {
            (true, true) => vec![values.iter().map(|text| typed(&schema["items"], text)).collect()],
            (true, false) => vec![values[0].split(',').map(|text| typed(&schema["items"], text)).collect()],
            (false, _) => values.iter().map(|text| typed(schema, text)).collect(),
        };
        values.iter().flat_map(|value| schema::faults(&self.document, schema, value)).collect()
    }

    fn media_type_fault(&self, operation: &Value, request: &Request) -> Option<String> {
        let accepted = operation.get("consumes").or(self.document.get("consumes"))?.as_array()?;
        let is_fit = request.body.is_empty() || accepted.iter().any(|it| it == media_type(request));
        (!is_fit).then(|| format!("it takes no body of type {:?}", media_type(request)))
    }

    fn body_faults(&self, operation: &Value, parameter: Option<&Value>, request: &Request) -> Vec<String> {
        let declared = parameter.unwrap_or_else(|| schema::resolve(&self.document, &operation["requestBody"]));
        if request.body.is_empty() {
            return Vec::from_iter((declared["required"] == true).then(|| "the body is missing".to_owned()));
        }
        let Some(schema) = declared.get("schema").or(declared["content"][media_type(request)].get("schema")) else {
            return vec![format!("it takes no body of type {:?}", media_type(request))];
        };
        let body = if media_type(request) == "application/x-www-form-urlencoded" {
            let fields = &schema::resolve(&self.document, schema)["properties"];
            let field =
                |(name, text): (String, String)| (name.clone(), schema::typed(&self.document, &fields[name], &text));
            request.form().into_iter().map(field).collect()
        } else {
            let Ok(body) = serde_json::from_str(&request.body) else { return vec!["the body is not JSON".to_owned()] };
            body
        };
        let faults = schema::faults(&self.document, schema, &body).into_iter().map(|fault| format!("body: {fault}"));
        faults.chain(self.media_type_fault(operation, request)).collect()
    }
}

/// The values of a template's variables, if the path fits it.
fn bind(parts: &[&str], segments: &[&str], is_long: &dyn Fn(&str) -> bool) -> Option<Pairs> {
    let Some((part, parts)) = parts.split_first() else { return segments.is_empty().then(Vec::new) };
    let Some(name) = part.strip_prefix('{').and_then(|it| it.strip_suffix('}')) else {
        return bind(parts, segments.strip_prefix(&[*part])?, is_long);
    };
    let most = if is_long(name) { segments.len() } else { segments.len().min(1) };
    (1..=most).take_while(|taken| !segments[taken - 1].is_empty()).find_map(|taken| {
        let mut variables = bind(parts, &segments[taken..], is_long)?;
        variables.push((name.to_owned(), segments[..taken].join("/")));
        Some(variables)
    })
}

fn media_type(request: &Request) -> &str {
    request.header("content-type").and_then(|it| it.split(';').next()).unwrap_or_default().trim()
}

/// A form's fields, or those of a JSON object as a form would carry them.
fn fields_of(request: &Request) -> Pairs {
    let Value::Object(fields) = request.json() else { return request.form() };
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    fields.into_iter().map(|(name, value)| (name, text(value))).collect()
}
