//! The API's account of itself.

use actix_web::{http::StatusCode, web::Json};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use sentinel_domain::NodeId;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    Problem, Shared,
    auth::{COOKIE, Viewer},
    operation::{Access, Content, Operation},
    table::operations,
};

const NAME: &str = env!("CARGO_PKG_NAME");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const DESCRIPTION: &str = env!("CARGO_PKG_DESCRIPTION");

#[derive(Serialize, JsonSchema)]
pub struct Identity {
    name: &'static str,
    version: &'static str,
    description: &'static str,
    /// `local` or `production`.
    environment: &'static str,
    /// The node that answered.
    node: NodeId,
    openapi: &'static str,
    routes: Vec<Route>,
}

#[derive(Serialize, JsonSchema)]
struct Route {
    method: String,
    path: &'static str,
    access: Access,
    summary: &'static str,
}

pub async fn identity(_: Viewer, service: Shared) -> Json<Identity> {
    let route =
        |Operation { method, path, access, summary, .. }| Route { method: method.to_string(), path, access, summary };
    Json(Identity {
        name: NAME,
        version: VERSION,
        description: DESCRIPTION,
        environment: if service.environment.is_production { "production" } else { "local" },
        node: service.runtime.node_id().clone(),
        openapi: "/openapi.json",
        routes: operations().into_iter().map(route).collect(),
    })
}

pub async fn document(_: Viewer) -> Json<Value> {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    // A type may be read more leniently than it is written, so what is taken is spelled out in place.
    let mut taken = settings.clone().for_deserialize().with(|it| it.inline_subschemas = true).into_generator();
    let mut given = settings.for_serialize().into_generator();

    let mut paths = json!({});
    for operation in operations() {
        paths[operation.path][operation.method.as_str().to_lowercase()] = describe(&operation, &mut taken, &mut given);
    }
    let schemes = json!({
        "token": {"type": "http", "scheme": "bearer"},
        "cookie": {"type": "apiKey", "in": "cookie", "name": COOKIE},
    });
    Json(json!({
        "openapi": "3.1.0",
        "info": {"title": "SENTINEL", "version": VERSION, "description": DESCRIPTION},
        "paths": paths,
        "components": {"schemas": given.take_definitions(true), "securitySchemes": schemes},
    }))
}

fn describe(operation: &Operation, taken: &mut SchemaGenerator, given: &mut SchemaGenerator) -> Value {
    let content = |it: &Content, schemas: &mut SchemaGenerator| json!({it.media_type: {"schema": (it.shape)(schemas)}});
    let problem = Content { media_type: "application/json", shape: SchemaGenerator::subschema_for::<Problem> };
    let mut replies =
        json!({"default": {"description": "A refusal or a failure", "content": content(&problem, given)}});
    for (status, body) in &operation.replies {
        let reply = &mut replies[status.to_string()];
        reply["description"] = StatusCode::from_u16(*status).ok().and_then(|it| it.canonical_reason()).into();
        if let Some(body) = body {
            reply["content"] = content(body, given);
        }
    }

    let words = operation.path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut described = json!({
        "operationId": format!("{}_{}", operation.method.as_str().to_lowercase(), Vec::from_iter(words).join("_")),
        "summary": operation.summary,
        "parameters": parameters(operation, taken),
        "responses": replies,
        "security": match operation.access {
            Access::Anyone | Access::Signed => json!([]),
            Access::Reader => json!([{"token": []}, {"cookie": []}]),
            Access::Token => json!([{"token": []}]),
        },
    });
    if let Some(body) = &operation.body {
        described["requestBody"] = json!({"required": true, "content": content(body, taken)});
    }
    described
}

fn parameters(operation: &Operation, taken: &mut SchemaGenerator) -> Vec<Value> {
    let in_path = operation.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path =
        in_path.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
    let query = operation.query.map(|shape| shape(taken));
    let fields = query.iter().filter_map(|it| it.get("properties")?.as_object()).flat_map(Map::iter);
    in_path.chain(fields.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema}))).collect()
}
