//! DataHub's GraphQL and its events, over a story's `catalog.json`. It knows a request by its operation's name.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::{Request, Response, StandIn, Story};

pub const TOKEN: &str = "datahub-stand-in-token";

pub struct DataHub {
    pub server: StandIn,
    catalog: Arc<Mutex<Catalog>>,
}

#[derive(Default)]
pub struct Catalog {
    /// As in `catalog.json`.
    pub assets: Vec<Value>,
    /// For a dataset or a glossary term, fields that replace those which the file gives.
    pub overrides: BTreeMap<String, Value>,
    /// Each as its input, by id.
    pub documents: BTreeMap<String, Value>,
    /// Each as its input, by URN.
    pub assertions: BTreeMap<String, Value>,
    /// The input of each `addOwner` and `addTerm`.
    pub additions: Vec<Value>,
    /// Entity change events, oldest first.
    pub events: Vec<Value>,
}

impl DataHub {
    pub fn start(story: &Story) -> Self {
        let assets = each(&story.json("catalog.json")["assets"]).cloned().collect();
        let catalog = Arc::new(Mutex::new(Catalog { assets, ..Catalog::default() }));
        let served = Arc::clone(&catalog);
        Self { server: StandIn::start(move |request| served.lock().unwrap().answer(request)), catalog }
    }

    pub fn catalog(&self) -> MutexGuard<'_, Catalog> {
        self.catalog.lock().unwrap()
    }
}

/// The name of a GraphQL request's operation.
pub fn operation(request: &Request) -> Option<String> {
    Some(request.json()["query"].as_str()?.split([' ', '(']).nth(1)?.to_owned())
}

/// A resolver's failure, which comes with status 200.
pub fn refusal(code: u16, message: &str) -> Value {
    json!({"errors": [{"message": message, "extensions": {"code": code}}]})
}

impl Catalog {
    /// By a part of its URN.
    pub fn asset(&mut self, name: &str) -> &mut Value {
        self.assets.iter_mut().find(|it| text(&it["urn"]).contains(name)).unwrap()
    }

    fn answer(&mut self, request: &Request) -> Response {
        if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
            return Response::text(401, "text/html", "<html>Unauthorized</html>");
        }
        match (request.method.as_str(), request.path.as_str(), operation(request)) {
            ("GET", "/openapi/v1/events/poll", _) => Response::json(200, &self.poll(request)),
            ("POST", "/api/graphql", Some(name)) => {
                Response::json(200, &self.graphql(&name, &request.json()["variables"]))
            }
            _ => Response::text(404, "text/plain", "Not Found"),
        }
    }

    fn poll(&self, request: &Request) -> Value {
        let from = request.parameter("offsetId").map_or(self.events.len(), |it| it.parse().unwrap());
        let wrapped = |event: &Value| {
            let bytes: String = event.to_string().bytes().map(char::from).collect();
            let value =
                json!({"name": "entityChangeEvent", "payload": {"value": bytes, "contentType": "application/json"}});
            json!({"contentType": "application/json", "value": value.to_string()})
        };
        let events: Vec<_> = self.events[from..].iter().map(wrapped).collect();
        json!({"offsetId": self.events.len().to_string(), "count": events.len(), "events": events})
    }

    fn graphql(&mut self, operation: &str, variables: &Value) -> Value {
        let (input, urn) = (&variables["input"], text(&variables["urn"]));
        let (field, value) = match operation {
            "whoami" => ("me", json!({"corpUser": {"urn": "urn:li:corpuser:sentinel"}})),
            "search" => {
                let found = self.assets.iter().filter(|it| text(&it["urn"]).contains(text(&input["query"])));
                ("search", json!({"searchResults": map(found, |it| json!({"entity": {"urn": it["urn"]}}))}))
            }
            "lineage" => ("searchAcrossLineage", self.lineage(input)),
            "timeline" => ("getTimeline", json!({"changeTransactions": timeline(self.entry(&input["urn"]))})),
            "queries" => {
                let all = self.entry(&input["datasetUrn"])["queries"].as_object().cloned().unwrap_or_default();
                let shown = |(name, sql)| json!({"urn": "urn:li:query:1", "properties": {"name": name, "statement": {"value": sql}}});
                ("listQueries", json!({"total": all.len(), "queries": map(all, shown)}))
            }
            "term" => ("glossaryTerm", self.overrides.get(urn).cloned().unwrap_or_else(|| json!({"properties": null}))),
            "createDocument" if self.documents.contains_key(text(&input["id"])) => {
                return refusal(400, &format!("Document with ID {} already exists", input["id"]));
            }
            "createDocument" => {
                self.documents.insert(text(&input["id"]).to_owned(), input.clone());
                (operation, self.tell(&format!("urn:li:document:{}", text(&input["id"])), "LIFECYCLE", "CREATE"))
            }
            "updateDocument" => {
                let id = text(&input["urn"]).trim_start_matches("urn:li:document:");
                self.documents.get_mut(id).unwrap()["contents"] = input["contents"].clone();
                ("updateDocumentContents", true.into())
            }
            "upsertAssertion" => {
                let urn = if urn.is_empty() { &format!("urn:li:assertion:{}", self.events.len()) } else { urn };
                self.assertions.insert(urn.to_owned(), input.clone());
                ("upsertCustomAssertion", json!({"urn": self.tell(urn, "LIFECYCLE", "CREATE")}))
            }
            "addOwner" | "addTerm" => {
                self.additions.extend((!self.additions.contains(input)).then(|| input.clone()));
                self.tell(
                    text(&input["resourceUrn"]),
                    if operation == "addOwner" { "OWNER" } else { "GLOSSARY_TERM" },
                    "ADD",
                );
                (operation, true.into())
            }
            _ => ("dataset", self.dataset(&variables["urn"])),
        };
        json!({"data": {field: value}})
    }

    /// Gives the URN back.
    fn tell(&mut self, urn: &str, category: &str, operation: &str) -> Value {
        let stamp = json!({"actor": "urn:li:corpuser:sentinel", "time": Utc::now().timestamp_millis()});
        self.events.push(json!({"entityUrn": urn, "category": category, "operation": operation, "auditStamp": stamp}));
        urn.into()
    }

    fn entry(&self, urn: &Value) -> &Value {
        self.assets.iter().find(|it| it["urn"] == *urn).unwrap_or(&Value::Null)
    }

    fn lineage(&self, input: &Value) -> Value {
        let feeds = |from: &Value, to: &Value| each(&to["upstream"]).any(|it| *it == from["urn"]);
        let (own, is_upstream) = (self.entry(&input["urn"]), input["direction"] == "UPSTREAM");
        let next = self.assets.iter().filter(|it| if is_upstream { feeds(it, own) } else { feeds(own, it) });
        let shown = |it: &Value| json!({"entity": {"urn": it["urn"], "dashboard": {"name": it["name"]}, "ownership": ownership(it)}});
        json!({"total": next.clone().count(), "isPartial": false, "searchResults": map(next, shown)})
    }

    /// With every field that any request selects.
    fn dataset(&self, urn: &Value) -> Value {
        let entry = self.entry(urn);
        let field = |it: &Value| {
            let terms = map(each(&it["terms"]), |urn| json!({"term": {"urn": urn}}));
            json!({"fieldPath": format!("[version=2.0].[type=string].{}", text(&it["name"])), "nativeDataType": it["type"],
                "tags": tags(it), "glossaryTerms": {"terms": terms}})
        };
        let related = self.documents.iter().filter(|it| each(&it.1["relatedAssets"]).any(|it| it == urn));
        let document = |(id, it): (&String, &Value)| json!({"urn": format!("urn:li:document:{id}"), "subType": it["subType"], "info": {"title": it["title"], "contents": it["contents"]}});
        let ours = self.assertions.iter().filter(|it| it.1["entityUrn"] == *urn);
        let ours = ours.map(|(urn, it)| json!({"urn": urn, "info": {"type": "CUSTOM", "customAssertion": it}}));
        let assertions: Vec<_> = each(&entry["assertions"]).map(assertion).chain(ours).collect();
        let mut dataset = json!({
            "exists": entry.is_object(), "ownership": ownership(entry), "tags": tags(entry),
            "schemaMetadata": {"fields": map(each(&entry["columns"]), field)},
            "assertions": {"total": assertions.len(), "assertions": assertions},
            "operations": map(each(&entry["updates"]).rev(), |it| json!({"lastUpdatedTimestamp": millis(it), "operationType": "INSERT"})),
            "relatedDocuments": {"documents": map(related, document)},
        });
        let overrides = self.overrides.get(text(urn)).and_then(Value::as_object);
        dataset.as_object_mut().unwrap().extend(overrides.cloned().unwrap_or_default());
        dataset
    }
}

fn ownership(entry: &Value) -> Value {
    json!({"owners": map(each(&entry["owners"]), |urn| json!({"owner": {"urn": urn}}))})
}

fn tags(entry: &Value) -> Value {
    json!({"tags": map(each(&entry["tags"]), |name| json!({"tag": {"urn": format!("urn:li:tag:{}", text(name))}}))})
}

fn assertion(entry: &Value) -> Value {
    let run = |verdict: &'static str| move |at| json!({"timestampMillis": millis(at), "result": {"type": verdict}});
    let runs = each(&entry["failed"]).map(run("FAILURE")).chain(each(&entry["passed"]).map(run("SUCCESS")));
    let interval = json!({"unit": "SECOND", "multiple": entry["max_age_seconds"]});
    let mut info = match text(&entry["kind"]) {
        "freshness" => json!({"type": "FRESHNESS", "freshnessAssertion": {"schedule": {"fixedInterval": interval}}}),
        _ => json!({"type": "FIELD", "fieldAssertion": {"fieldValuesAssertion": {"field": {"path": entry["column"]}}}}),
    };
    info["description"] = entry["description"].clone();
    json!({"urn": entry["urn"], "info": info, "runEvents": {"runEvents": Vec::from_iter(runs)}})
}

fn timeline(entry: &Value) -> Value {
    map(each(&entry["schema_changes"]), |it| {
        let (column, types) = (text(&it["column"]), &it["retyped"]);
        let (operation, description) = match (it["renamed_to"].as_str(), types.is_array()) {
            (Some(to), _) => ("MODIFY", format!("A change due to renaming of the field '{column} to {to}'.")),
            (None, true) => {
                ("MODIFY", format!("Its native datatype changed from '{}' to '{}'.", text(&types[0]), text(&types[1])))
            }
            (None, false) => ("REMOVE", format!("A change due to removal of field: '{column}'.")),
        };
        let modifier = format!("urn:li:schemaField:({},{column})", text(&entry["urn"]));
        let change = json!({"category": "TECHNICAL_SCHEMA", "operation": operation, "modifier": modifier, "description": description});
        json!({"timestampMillis": millis(&it["time"]), "changes": [change]})
    })
}

fn each(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn map<T>(items: impl IntoIterator<Item = T>, shown: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(shown).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn millis(time: &Value) -> i64 {
    text(time).parse::<DateTime<Utc>>().unwrap().timestamp_millis()
}
