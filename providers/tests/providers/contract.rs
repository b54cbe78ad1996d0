//! The checker that holds the providers to their vendors' specifications must itself refuse what is wrong.

use sentinel_stand_ins::{
    Request,
    contract::{Recorded, Spec},
};
use serde_json::{Value, json};

fn request(method: &str, target: &str, body: Option<Value>) -> Request {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = [("from", "me"), ("content-type", "application/json; charset=utf-8")];
    Request {
        method: method.to_owned(),
        path: path.to_owned(),
        query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        headers: headers.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec(),
        body: body.map(|body| body.to_string()).unwrap_or_default(),
    }
}

fn openapi() -> Spec {
    let pet = json!({"allOf": [
        {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}},
        {"properties": {
            "age": {"type": "integer", "nullable": true},
            "notes": {"type": "object"},
            "young": {"type": "array", "items": {"$ref": "#/components/schemas/Pet"}},
            "home": {"oneOf": [
                {"required": ["tank"], "properties": {"tank": {"type": "string"}, "litres": {"type": "number"}}},
                {"required": ["cage"], "properties": {"cage": {"type": "string"}}},
            ]},
        }},
    ]});
    let body =
        json!({"required": true, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Pet"}}}});
    let document = json!({
        "openapi": "3.0.3",
        "paths": {
            "/pets": {"post": {"requestBody": body, "parameters": [{"name": "From", "in": "header", "required": true}]}},
            "/pets/mine": {"get": {}},
            "/pets/{id}": {
                "parameters": [{"name": "id", "in": "path", "required": true, "schema": {"type": "integer"}}],
                "get": {"parameters": [
                    {"$ref": "#/components/parameters/limit"},
                    {"name": "with[]", "in": "query", "schema": {"type": "array", "items": {"enum": ["a", "b"]}}},
                    {"name": "since", "in": "query", "schema": {"type": "string", "format": "date-time"}},
                ]},
            },
            "/files/{path}": {"get": {"parameters": [{"name": "path", "in": "path", "x-multi-segment": true}]}},
        },
        "components": {
            "schemas": {"Pet": pet},
            "parameters": {"limit": {"name": "limit", "in": "query", "required": true, "schema": {"type": "integer", "maximum": 9}}},
        },
    });
    Spec::new(document).under("/v3")
}

#[track_caller]
fn assert_refused(spec: &Spec, request: &Request, words: &str) {
    let faults = spec.faults(request);
    assert!(faults.len() == 1 && faults[0].contains(words), "{words}: {faults:?}");
}

#[test]
fn a_wrong_route_or_parameter_is_refused() {
    let spec = openapi();
    for target in ["/v3/pets/7?limit=9&with[]=a&with[]=b&since=2026-01-01T00:00:00Z", "/v3/pets/mine", "/v3/files/a/b"]
    {
        spec.check(&request("GET", target, None));
    }
    for (target, words) in [
        ("/pets/7?limit=1", "no route"),
        ("/v3/pets", "no route"),
        ("/v3/pets/7/8?limit=1", "no route"),
        ("/v3/pets/rex?limit=1", "path parameter id"),
        ("/v3/pets/7", "limit is missing"),
        ("/v3/pets/7?limit=10", "maximum"),
        ("/v3/pets/7?limit=1.5", "integer"),
        ("/v3/pets/7?limit=1&limit=2", "more than once"),
        ("/v3/pets/7?limit=1&with[]=c", "with[]"),
        ("/v3/pets/7?limit=1&since=1700000000", "date-time"),
        ("/v3/pets/7?limit=1&page=2", "page is not declared"),
    ] {
        assert_refused(&spec, &request("GET", target, None), words);
    }
}

#[test]
fn a_wrong_body_or_a_missing_header_is_refused() {
    let (spec, post) = (openapi(), |body| request("POST", "/v3/pets", Some(body)));
    let right = post(json!({"name": "a", "age": null, "notes": {"any": 1}, "home": {"tank": "t", "litres": 2}}));
    spec.check(&right);
    for (body, words) in [
        (json!({}), "required"),
        (json!({"name": null}), "string"),
        (json!({"name": "a", "age": "old"}), "/age"),
        (json!({"name": "a", "nmae": "b"}), "/nmae is not declared"),
        (json!({"name": "a", "young": [{"name": "b", "agee": 1}]}), "/young/0/agee is not declared"),
        (json!({"name": "a", "home": {"cage": "c", "litres": 2}}), "/home/litres is not declared"),
    ] {
        assert_refused(&spec, &post(body), words);
    }
    assert_refused(&spec, &request("POST", "/v3/pets", None), "body is missing");
    assert_refused(&spec, &Request { body: "{".into(), ..right.clone() }, "not JSON");
    assert_refused(&spec, &Request { headers: right.headers[1..].to_vec(), ..right.clone() }, "From is missing");
    assert_refused(&spec, &Request { headers: right.headers[..1].to_vec(), ..right.clone() }, "no body of type");
    assert_refused(&spec, &request("GET", "/v3/pets/mine", Some(json!({}))), "no body of type");
}

#[test]
fn a_swagger_form_is_checked_field_by_field() {
    let parameters = json!([
        {"name": "room", "in": "formData", "required": true, "type": "string"},
        {"name": "loud", "in": "formData", "type": "boolean"},
    ]);
    let say = json!({"post": {"consumes": ["application/x-www-form-urlencoded"], "parameters": parameters}});
    let spec = Spec::new(json!({"swagger": "2.0", "basePath": "/api", "paths": {"/say": say}}));
    let form = |body: &str| Request {
        headers: vec![("content-type".into(), "application/x-www-form-urlencoded".into())],
        body: body.to_owned(),
        ..request("POST", "/api/say", None)
    };
    spec.check(&form("room=1&loud=true"));
    assert_refused(&spec, &form("loud=true"), "room is missing");
    assert_refused(&spec, &form("room=1&loud=yes"), "boolean");
    assert_refused(&spec, &form("room=1&soft=1"), "soft is not declared");
    assert_refused(&spec, &request("POST", "/api/say", Some(json!({"room": "1"}))), "no body of type");
}

#[test]
fn a_recording_must_be_used_or_listed() {
    let folder = tempfile::tempdir().unwrap();
    let reply =
        json!({"response": {"status": 429, "headers": {"Retry-After": "3", "content-length": "1"}, "body": "<p>"}});
    for name in ["a.json", "hook_1.json", "hook_2.json"] {
        std::fs::write(folder.path().join(name), reply.to_string()).unwrap();
    }
    let recorded = Recorded::in_folder(folder.path());
    assert_eq!(recorded.faults(&[("hook_*", "not read")]), ["a is neither used nor listed"]);

    let response = recorded.response("a.json");
    assert_eq!((response.status, response.body.as_str()), (429, "<p>"));
    assert_eq!(response.headers[1..], [("retry-after".to_owned(), "3".to_owned())]);
    recorded.assert_all_used(&[("hook_*", "not read")]);
    assert_eq!(recorded.faults(&[("hook_*", ""), ("a", "")]), ["a is listed, but is used or is not there"]);
}
