//! PagerDuty's REST API, for an account with one service. An id that was not added is the story's Incident.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};

use crate::{Request, Response, StandIn, Story};

pub const API_KEY: &str = "u+pd7Kq2standInKeyXw";
/// A user of the account, for the `From` header.
pub const FROM: &str = "sentinel@example.com";
pub const SERVICE_ID: &str = "PSERVI1";

pub struct PagerDuty {
    pub server: StandIn,
    account: Arc<Mutex<Account>>,
}

struct Account {
    /// As in `incident.json`.
    alert: Value,
    policy: Value,
    /// As in `paging.json`.
    on_calls: Vec<Value>,
    services: Vec<Value>,
    past: Vec<Value>,
    log: Vec<Value>,
    /// People's, which every Incident has.
    notes: Vec<Value>,
    /// Those added through the API, by incident id.
    added: BTreeMap<String, Vec<Value>>,
    /// Further Incidents, by id: each as in `incident.json`, with its `service_id`.
    others: BTreeMap<String, Value>,
    serial: usize,
}

/// The address that both stand-ins give a person.
pub fn email(name: &str) -> String {
    format!("{name}@example.com")
}

impl PagerDuty {
    pub fn start(story: &Story) -> Self {
        let (alert, paging) = (story.json("incident.json"), story.json("paging.json"));
        let mut account = Account {
            policy: paging["escalation_policy"].clone(),
            on_calls: paging["on_calls"].as_array().cloned().unwrap_or_default(),
            services: vec![service(SERVICE_ID, &alert["service"], &paging["escalation_policy"])],
            past: Vec::new(),
            log: Vec::new(),
            notes: Vec::new(),
            added: BTreeMap::new(),
            others: BTreeMap::new(),
            serial: 0,
            alert,
        };
        let agent = json!({"id": SERVICE_ID, "type": "service_reference", "summary": account.alert["service"]});
        account.record("trigger", json!({"agent": agent, "created_at": account.alert["at"]}));
        let account = Arc::new(Mutex::new(account));
        let shared = Arc::clone(&account);
        Self { server: StandIn::start(move |request| shared.lock().unwrap().answer(request)), account }
    }

    /// From now on these people, as `(id, name)`, are on call under the Incident's policy, one to a level.
    pub fn set_on_call(&self, people: &[(&str, &str)]) {
        let mut account = self.account();
        let policy = account.policy.clone();
        account.on_calls.retain(|entry| entry["escalation_policy"] != policy);
        account.on_calls.extend(people.iter().zip(1..).map(
            |((id, name), level)| json!({"escalation_policy": policy, "escalation_level": level, "user": id, "name": name}),
        ));
    }

    /// Moves the Incident to another escalation policy.
    pub fn reassign(&self, policy: &str) {
        self.account().policy = policy.into();
    }

    pub fn add_service(&self, id: &str, name: &str, policy: &str) {
        self.account().services.push(service(id, &name.into(), &policy.into()));
    }

    /// An Incident with a service and a log of its own. Gives the body of the webhook that tells of it, which is the
    /// same each time.
    pub fn add_incident(&self, id: &str, service_id: &str, service: &str, title: &str) -> String {
        let mut account = self.account();
        let at = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        let alert = json!({"title": title, "at": at, "service": service, "service_id": service_id});
        account.others.entry(id.to_owned()).or_insert(alert);
        let mut data = account.incident(id);
        data["status"] = "triggered".into();
        let event = json!({
            "id": format!("triggered-{id}"), "event_type": "incident.triggered", "resource_type": "incident",
            "occurred_at": data["created_at"], "data": data,
        });
        json!({"event": event}).to_string()
    }

    pub fn add_past_incident(&self, id: &str, title: &str, created_at: &str, score: f64) {
        self.account()
            .past
            .push(json!({"incident": {"id": id, "title": title, "created_at": created_at}, "score": score}));
    }

    pub fn acknowledge(&self, by: &str) {
        self.account().deed("acknowledge", by, json!({}));
    }

    pub fn escalate(&self, by: &str, to: &str) {
        let mut account = self.account();
        let assignees = json!({"assignees": [account.person(to)]});
        account.deed("escalate", by, assignees);
    }

    /// A person's note.
    pub fn note(&self, by: &str, content: &str) {
        let mut account = self.account();
        let note = account.annotate(by, content);
        account.notes.push(note);
    }

    pub fn resolve(&self, by: &str) {
        self.account().deed("resolve", by, json!({}));
    }

    /// The text of the notes that were added through the API, to any Incident.
    pub fn notes(&self) -> Vec<String> {
        self.account().added.values().flatten().map(|note| note["content"].as_str().unwrap().to_owned()).collect()
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }
}

impl Account {
    fn answer(&mut self, request: &Request) -> Response {
        if request.header("authorization") != Some(&format!("Token token={API_KEY}")) {
            return error(401, 2006, "Authentication failed");
        }
        let path: Vec<_> = request.path.split('/').skip(1).collect();
        let found = |body| Response::json(200, &body);
        let response = match (request.method.as_str(), path.as_slice()) {
            ("GET", ["services"]) => page(request, "services", &self.services),
            // It ignores the filter, as PagerDuty may if the filter is misspelt.
            ("GET", ["oncalls"]) => {
                let expands = request.query.iter().any(|(name, value)| name == "include[]" && value == "users");
                page(request, "oncalls", &self.on_calls.iter().map(|it| on_call(it, expands)).collect::<Vec<_>>())
            }
            ("GET", ["incidents", id]) => found(json!({"incident": self.incident(id)})),
            ("GET", ["incidents", id, "log_entries"]) => {
                let is_own = |entry: &&Value| entry.get("incident").is_none_or(|it| it["id"] == *id);
                page(request, "log_entries", &self.log.iter().rev().filter(is_own).cloned().collect::<Vec<_>>())
            }
            ("GET", ["incidents", id, "notes"]) => {
                let notes: Vec<_> = self.notes.iter().chain(self.added.get(*id).into_iter().flatten()).rev().collect();
                found(json!({"notes": notes}))
            }
            ("POST", ["incidents", id, "notes"]) => self.add_note(id, request),
            ("GET", ["incidents", _, "past_incidents"]) => found(json!({"past_incidents": self.past, "limit": 5})),
            _ => error(404, 2100, "Not Found"),
        };
        response.header("ratelimit-limit", 960).header("ratelimit-remaining", 959).header("ratelimit-reset", 60)
    }

    fn incident(&self, id: &str) -> Value {
        let has = |kind: &str| self.log.iter().any(|entry| entry["type"] == kind);
        let alert = self.others.get(id).unwrap_or(&self.alert);
        let service_id = alert["service_id"].as_str().unwrap_or(SERVICE_ID);
        let status = match (has("resolve_log_entry"), has("acknowledge_log_entry")) {
            (true, _) => "resolved",
            (_, true) => "acknowledged",
            _ => "triggered",
        };
        json!({
            "id": id, "type": "incident", "title": alert["title"], "created_at": alert["at"],
            "status": status, "urgency": "high", "escalation_policy": policy(&self.policy),
            "service": {"id": service_id, "type": "service_reference", "summary": alert["service"]},
        })
    }

    fn add_note(&mut self, incident: &str, request: &Request) -> Response {
        let people = self.on_calls.iter().filter_map(|entry| entry["name"].as_str());
        let author = people.chain(["sentinel"]).find(|name| request.header("from") == Some(&email(name)));
        let (body, author) = (request.json(), author.map(str::to_owned));
        let (Some(author), Some(content)) = (author, body["note"]["content"].as_str()) else {
            return error(400, 2001, "Invalid Input Provided");
        };
        let note = self.annotate(&author, content);
        if self.others.contains_key(incident) {
            self.log.last_mut().unwrap()["incident"] = json!({"id": incident, "type": "incident_reference"});
        }
        self.added.entry(incident.to_owned()).or_default().push(note.clone());
        Response::json(200, &json!({"note": note}))
    }

    /// A note shows in the log too.
    fn annotate(&mut self, by: &str, content: &str) -> Value {
        self.deed("annotate", by, json!({"channel": {"type": "note", "summary": content}}));
        json!({"id": format!("PNOTE{}", self.serial), "user": self.person(by), "content": content, "created_at": now()})
    }

    fn deed(&mut self, kind: &str, by: &str, mut entry: Value) {
        (entry["agent"], entry["created_at"]) = (self.person(by), now().into());
        self.record(kind, entry);
    }

    fn record(&mut self, kind: &str, mut entry: Value) {
        self.serial += 1;
        (entry["id"], entry["type"]) = (format!("RLOG{}", self.serial).into(), format!("{kind}_log_entry").into());
        self.log.push(entry);
    }

    fn person(&self, name: &str) -> Value {
        let known = self.on_calls.iter().find(|entry| entry["name"] == name).map(|entry| entry["user"].clone());
        let id = known.unwrap_or_else(|| format!("P{}", name.to_uppercase()).into());
        json!({"id": id, "type": "user_reference", "summary": name})
    }
}

fn on_call(entry: &Value, expands: bool) -> Value {
    let name = entry["name"].as_str().unwrap_or_default();
    let mut user = json!({"id": entry["user"], "type": "user_reference", "summary": name});
    if expands {
        (user["type"], user["name"], user["email"]) = ("user".into(), name.into(), email(name).into());
    }
    json!({
        "user": user, "escalation_policy": policy(&entry["escalation_policy"]),
        "escalation_level": entry["escalation_level"], "schedule": null, "start": null, "end": null,
    })
}

fn service(id: &str, name: &Value, escalation_policy: &Value) -> Value {
    json!({
        "id": id, "type": "service", "name": name, "summary": name, "status": "active",
        "escalation_policy": policy(escalation_policy),
    })
}

fn policy(id: &Value) -> Value {
    if id.is_null() { Value::Null } else { json!({"id": id, "type": "escalation_policy_reference"}) }
}

fn page(request: &Request, key: &str, items: &[Value]) -> Response {
    let number = |name, default| request.parameter(name).map_or(Ok(default), |it| it.parse::<usize>());
    let (Ok(limit), Ok(offset)) = (number("limit", 25).map(|limit| limit.min(100)), number("offset", 0)) else {
        return error(400, 2001, "Invalid Input Provided");
    };
    if offset + limit > 10_000 {
        return error(400, 2001, "Invalid Input Provided");
    }
    let (page, more) = (items.iter().skip(offset).take(limit).collect::<Vec<_>>(), offset + limit < items.len());
    Response::json(200, &json!({key: page, "limit": limit, "offset": offset, "more": more, "total": null}))
}

fn error(status: u16, code: u32, message: &str) -> Response {
    Response::json(status, &json!({"error": {"message": message, "code": code}}))
}

fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}
