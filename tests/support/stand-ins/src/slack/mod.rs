//! Slack's Web API, for a workspace with the channel `incidents`, and the signed requests that its buttons cause.

mod limits;
mod workspace;

use std::sync::{Arc, Mutex, MutexGuard};

use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use self::workspace::{TEAM_ID, Workspace};
use crate::{StandIn, Story};

pub const BOT_TOKEN: &str = "xoxb-stand-in-7Kq2Zr9LmT4vWx8NpB3c";
pub const SIGNING_SECRET: &str = "stand-in-signing-secret-5e1f";
/// The id of `#incidents`.
pub const CHANNEL_ID: &str = "C0INCIDENTS";
/// A member of the workspace who is not on call.
pub const BYSTANDER: &str = "bystander";

pub struct Slack {
    /// It answers at `/api/METHOD` and at `/METHOD`.
    pub server: StandIn,
    workspace: Arc<Mutex<Workspace>>,
}

#[derive(Debug, Clone)]
pub struct Message {
    /// Its id.
    pub channel: String,
    pub ts: String,
    pub thread_ts: Option<String>,
    pub text: String,
    pub blocks: Vec<Value>,
    /// How often it has been updated.
    pub updates: usize,
}

impl Message {
    /// The text of its blocks, still escaped, a line to each. Buttons are left out.
    pub fn words(&self) -> String {
        let objects = self.blocks.iter().flat_map(|block| items(&block["elements"]).chain([&block["text"]]));
        objects.filter_map(|object| object["text"].as_str()).collect::<Vec<_>>().join("\n")
    }

    /// The labels of its buttons.
    pub fn buttons(&self) -> Vec<&str> {
        self.elements().filter_map(|button| button["text"]["text"].as_str()).collect()
    }

    /// Without those that rate the Diagnosis.
    pub fn request_buttons(&self) -> Vec<&str> {
        self.buttons().into_iter().filter(|label| !label.starts_with("Diagnosis ")).collect()
    }

    fn elements(&self) -> impl Iterator<Item = &Value> {
        self.blocks.iter().filter(|block| block["type"] == "actions").flat_map(|block| items(&block["elements"]))
    }
}

/// A request as Slack would send it to us.
#[derive(Debug, Clone)]
pub struct Signed {
    pub timestamp: String,
    pub signature: String,
    pub body: String,
}

impl Signed {
    pub fn now(body: impl Into<String>) -> Self {
        Self::at(Utc::now().timestamp(), body)
    }

    pub fn at(epoch_seconds: i64, body: impl Into<String>) -> Self {
        let (timestamp, body) = (epoch_seconds.to_string(), body.into());
        let mac = Hmac::<Sha256>::new_from_slice(SIGNING_SECRET.as_bytes()).unwrap();
        let signature = hex::encode(mac.chain_update(format!("v0:{timestamp}:{body}")).finalize().into_bytes());
        Self { timestamp, signature: format!("v0={signature}"), body }
    }

    pub fn headers(&self) -> [(&'static str, &str); 3] {
        [
            ("content-type", "application/x-www-form-urlencoded"),
            ("x-slack-request-timestamp", &self.timestamp),
            ("x-slack-signature", &self.signature),
        ]
    }
}

impl Slack {
    pub fn start(story: &Story) -> Self {
        let paging = story.json("paging.json");
        let people = items(&paging["on_calls"]).filter_map(|entry| entry["name"].as_str());
        let workspace = Arc::new(Mutex::new(Workspace::new(people.chain([BYSTANDER]))));
        let shared = Arc::clone(&workspace);
        Self { server: StandIn::start(move |request| shared.lock().unwrap().answer(request)), workspace }
    }

    /// What `url` in `[slack]` should be.
    pub fn url(&self) -> String {
        format!("{}/api", self.server.url())
    }

    /// Those that we posted, as they now read, oldest first.
    pub fn messages(&self) -> Vec<Message> {
        self.workspace().messages.clone()
    }

    /// # Panics
    /// If the workspace has nobody of that name.
    pub fn user_id(&self, name: &str) -> String {
        self.workspace().user(name)["id"].as_str().unwrap().to_owned()
    }

    /// Gives the id of the new member, whose address is the one that the PagerDuty stand-in gives that name.
    pub fn add_user(&self, name: &str) -> String {
        self.workspace().add_user(name);
        self.user_id(name)
    }

    /// Sets a field, such as `deleted`.
    pub fn edit_user(&self, name: &str, field: &str, value: impl Into<Value>) {
        self.workspace().user(name)[field] = value.into();
    }

    /// Gives the new channel's id.
    pub fn add_channel(&self, name: &str) -> String {
        let mut workspace = self.workspace();
        let id = format!("C{:010}", workspace.channels.len());
        workspace.add_channel(&id, name);
        id
    }

    /// Sets a field, such as `is_archived`.
    pub fn edit_channel(&self, id: &str, field: &str, value: impl Into<Value>) {
        self.workspace().channels.iter_mut().find(|channel| channel["id"] == id).unwrap()[field] = value.into();
    }

    /// Shares `#incidents` with another organisation.
    pub fn share_externally(&self) {
        self.edit_channel(CHANNEL_ID, "is_ext_shared", true);
        self.edit_channel(CHANNEL_ID, "is_shared", true);
    }

    pub fn delete(&self, ts: &str) {
        self.workspace().messages.retain(|message| message.ts != ts);
    }

    /// Someone presses a button of the newest message that has it.
    ///
    /// # Panics
    /// If no message has it now.
    pub fn press(&self, button_label: &str, user_id: &str) -> Signed {
        let messages = self.messages();
        let message = messages.iter().rev().find(|message| message.buttons().contains(&button_label));
        self.press_on(
            message.unwrap_or_else(|| panic!("no message has a button {button_label:?}")),
            button_label,
            user_id,
        )
    }

    /// As [`Self::press`], on a message as it once was: someone's screen may be out of date.
    pub fn press_on(&self, message: &Message, button_label: &str, user_id: &str) -> Signed {
        let mut action = message.elements().find(|button| button["text"]["text"] == button_label).unwrap().clone();
        let pressed_at = self.workspace().next_ts();
        (action["action_ts"], action["block_id"]) = (pressed_at.as_str().into(), "b1".into());
        let payload = json!({
            "type": "block_actions", "team": {"id": TEAM_ID}, "user": {"id": user_id, "team_id": TEAM_ID},
            "api_app_id": "A0SENTINEL", "trigger_id": format!("trigger.{pressed_at}"),
            "container": {"type": "message", "message_ts": message.ts, "channel_id": message.channel},
            "channel": {"id": message.channel}, "message": workspace::as_json(message), "actions": [action],
        });
        Signed::now(
            form_urlencoded::Serializer::new(String::new()).append_pair("payload", &payload.to_string()).finish(),
        )
    }

    /// Someone mentions the app in a message's thread.
    pub fn mention(&self, message: &Message, user_id: &str, words: &str) -> Signed {
        let ts = self.workspace().next_ts();
        let event = json!({
            "type": "app_mention", "user": user_id, "text": format!("<@U0SENTINEL> {words}"), "ts": ts,
            "channel": message.channel, "thread_ts": message.ts,
        });
        Signed::now(json!({"type": "event_callback", "event_id": format!("Ev{ts}"), "event": event}).to_string())
    }

    fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
