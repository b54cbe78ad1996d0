//! The Web API's methods. As in Slack, a failure is HTTP 200.

use chrono::Utc;
use serde_json::{Value, json};

use super::{BOT_TOKEN, CHANNEL_ID, Message, limits};
use crate::{Request, Response, pagerduty::email};

pub(super) const TEAM_ID: &str = "T0STANDIN";
const BOT_ID: &str = "B0SENTINEL";
const BOT_USER_ID: &str = "U0SENTINEL";
const SCOPES: &str = "chat:write,channels:read,groups:read,channels:history,groups:history,users:read,users:read.email,app_mentions:read";

type Outcome = Result<Value, &'static str>;

pub(super) struct Workspace {
    pub channels: Vec<Value>,
    pub messages: Vec<Message>,
    users: Vec<Value>,
    last_micros: i64,
}

impl Workspace {
    pub fn new<'a>(people: impl Iterator<Item = &'a str>) -> Self {
        let mut workspace = Self { channels: Vec::new(), messages: Vec::new(), users: Vec::new(), last_micros: 0 };
        workspace.add_channel(CHANNEL_ID, "incidents");
        people.for_each(|name| workspace.add_user(name));
        workspace
    }

    pub fn add_channel(&mut self, id: &str, name: &str) {
        self.channels.push(json!({
            "id": id, "name": name, "is_channel": true, "is_private": false, "is_archived": false, "is_member": true,
            "is_shared": false, "is_org_shared": false, "is_ext_shared": false, "is_pending_ext_shared": false,
            "pending_shared": [],
        }));
    }

    pub fn add_user(&mut self, name: &str) {
        let letters: String = name.to_uppercase().chars().filter(char::is_ascii_alphanumeric).collect();
        self.users.push(json!({
            "id": format!("U0{letters}"), "team_id": TEAM_ID, "name": name, "profile": {"email": email(name)},
            "deleted": false, "is_bot": false, "is_restricted": false, "is_ultra_restricted": false,
        }));
    }

    pub fn user(&mut self, name: &str) -> &mut Value {
        self.users.iter_mut().find(|user| user["name"] == name).unwrap_or_else(|| panic!("nobody is called {name}"))
    }

    pub fn next_ts(&mut self) -> String {
        self.last_micros = Utc::now().timestamp_micros().max(self.last_micros + 1);
        format!("{}.{:06}", self.last_micros / 1_000_000, self.last_micros % 1_000_000)
    }

    pub fn answer(&mut self, request: &Request) -> Response {
        let outcome = match request.header("authorization") {
            None => Err("not_authed"),
            Some(header) if header != format!("Bearer {BOT_TOKEN}") => Err("invalid_auth"),
            Some(_) => self.call(request),
        };
        match outcome {
            Ok(mut body) => {
                body["ok"] = true.into();
                Response::json(200, &body).header("x-oauth-scopes", SCOPES)
            }
            Err(error) => Response::json(200, &json!({"ok": false, "error": error})),
        }
    }

    fn call(&mut self, request: &Request) -> Outcome {
        let given = |name| request.parameter(name).ok_or("invalid_arguments");
        match request.path.trim_start_matches("/api/").trim_start_matches('/') {
            "auth.test" => Ok(json!({
                "team": "Stand-in", "team_id": TEAM_ID, "user": "sentinel", "user_id": BOT_USER_ID, "bot_id": BOT_ID,
            })),
            "conversations.info" => Ok(json!({"channel": self.channel(&given("channel")?)?})),
            "conversations.list" => {
                let hides_archived = given("exclude_archived").is_ok_and(|it| it == "true");
                let shows_private = given("types").is_ok_and(|it| it.contains("private_channel"));
                let shown = self.channels.iter().filter(|it| !(hides_archived && it["is_archived"] == true));
                page(
                    request,
                    "channels",
                    shown.filter(|it| shows_private || it["is_private"] != true).cloned().collect(),
                )
            }
            "conversations.history" => {
                let messages = self.since(request)?.into_iter().filter(|it| it.thread_ts.is_none());
                page(request, "messages", messages.rev().map(as_json).collect())
            }
            "conversations.replies" => {
                let ts = given("ts")?;
                let parent = self.messages.iter().find(|it| it.ts == ts).ok_or("thread_not_found")?;
                let replies = self.since(request)?.into_iter().filter(|it| it.thread_ts.as_ref() == Some(&ts));
                page(request, "messages", [parent].into_iter().chain(replies).map(as_json).collect())
            }
            "users.lookupByEmail" => {
                let address = given("email")?.to_lowercase();
                let user = self.users.iter().find(|user| user["profile"]["email"] == address);
                Ok(json!({"user": user.ok_or("users_not_found")?}))
            }
            "users.info" => {
                let id = given("user")?;
                Ok(json!({"user": self.users.iter().find(|user| user["id"] == id).ok_or("user_not_found")?}))
            }
            "chat.postMessage" => self.post(&request.json()),
            "chat.update" => self.update(&request.json()),
            _ => Err("unknown_method"),
        }
    }

    fn channel(&self, id: &str) -> Result<&Value, &'static str> {
        self.channels.iter().find(|channel| channel["id"] == id).ok_or("channel_not_found")
    }

    fn joined(&self, id: &str) -> Result<&Value, &'static str> {
        Some(self.channel(id)?).filter(|channel| channel["is_member"] == true).ok_or("not_in_channel")
    }

    fn since(&self, request: &Request) -> Result<Vec<&Message>, &'static str> {
        let channel = &self.joined(&request.parameter("channel").ok_or("invalid_arguments")?)?["id"];
        let oldest = request.parameter("oldest").map_or(Ok(0.0), |it| it.parse()).map_err(|_| "invalid_ts_oldest")?;
        Ok(self.messages.iter().filter(|it| *channel == it.channel && it.ts.parse::<f64>().unwrap() > oldest).collect())
    }

    fn writable(&self, body: &Value) -> Result<String, &'static str> {
        let id = body["channel"].as_str().ok_or("invalid_arguments")?;
        if self.joined(id)?["is_archived"] == true {
            return Err("is_archived");
        }
        limits::check(body).map(|()| id.to_owned())
    }

    fn post(&mut self, body: &Value) -> Outcome {
        let (channel, thread_ts) = (self.writable(body)?, body["thread_ts"].as_str().map(str::to_owned));
        if thread_ts.as_ref().is_some_and(|ts| !self.messages.iter().any(|it| it.ts == *ts && it.channel == channel)) {
            return Err("cannot_reply_to_message");
        }
        let text = body["text"].as_str().unwrap_or_default().to_owned();
        let blocks = body["blocks"].as_array().cloned().unwrap_or_default();
        let message = Message { channel, ts: self.next_ts(), thread_ts, text, blocks, updates: 0 };
        let reply = json!({"channel": message.channel, "ts": message.ts, "message": as_json(&message)});
        self.messages.push(message);
        Ok(reply)
    }

    fn update(&mut self, body: &Value) -> Outcome {
        let channel = self.writable(body)?;
        let message = self.messages.iter_mut().find(|it| body["ts"] == it.ts && it.channel == channel);
        let message = message.ok_or("message_not_found")?;
        message.text = body["text"].as_str().unwrap_or_default().to_owned();
        // Blocks that are not sent again stay, buttons and all.
        if let Some(blocks) = body["blocks"].as_array() {
            message.blocks.clone_from(blocks);
        }
        message.updates += 1;
        Ok(json!({"channel": channel, "ts": message.ts, "text": message.text, "message": as_json(message)}))
    }
}

pub(super) fn as_json(message: &Message) -> Value {
    let Message { ts, text, blocks, thread_ts, .. } = message;
    let mut json =
        json!({"type": "message", "user": BOT_USER_ID, "bot_id": BOT_ID, "ts": ts, "text": text, "blocks": blocks});
    if let Some(thread_ts) = thread_ts {
        json["thread_ts"] = thread_ts.as_str().into();
    }
    json
}

/// A page is often shorter than was asked for, and is not therefore the last.
fn page(request: &Request, key: &str, items: Vec<Value>) -> Outcome {
    let limit = request.parameter("limit").map_or(Some(100), |it| it.parse().ok()).filter(|it| (1..1000).contains(it));
    let limit: usize = limit.ok_or("invalid_limit")?.min(100);
    let start = request.parameter("cursor").map_or(Some(0), |it| it.strip_prefix("at=")?.parse().ok());
    let start: usize = start.ok_or("invalid_cursor")?;
    let next_cursor = if start + limit < items.len() { format!("at={}", start + limit) } else { String::new() };
    let page: Vec<_> = items.into_iter().skip(start).take(limit).collect();
    Ok(json!({key: page, "response_metadata": {"next_cursor": next_cursor}}))
}
