//! Slack's events. A mention in a card's thread is a question or a corrected cause, and never an approval.

use sentinel_domain::{
    Digest, InvestigationId, Redacted,
    name::{ChatUser, is_exact},
};
use serde_json::Value;

use super::record::thread_key;
use crate::{journal::Journal, source::Answer};

const CORRECTION: &str = "cause:";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// Slack checks the address, and wants this back.
    Challenge(String),
    Mention(Mention),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mention {
    pub user: ChatUser,
    pub words: Words,
    /// The same for each of Slack's retries.
    pub delivery: Digest,
    thread: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Words {
    Question(Redacted),
    Cause(Redacted),
}

/// Reads a verified body. `None` for whatever else it is.
pub fn parse(body: &[u8]) -> Option<Notice> {
    let body: Value = serde_json::from_slice(body).ok()?;
    if body["type"] == "url_verification" {
        return Some(Notice::Challenge(body["challenge"].as_str()?.to_owned()));
    }
    let event = &body["event"];
    // Two bots could keep each other talking, and outsiders are told nothing.
    if event["type"] != "app_mention" || !event["bot_id"].is_null() || body["is_ext_shared_channel"] == true {
        return None;
    }
    let text = as_typed(event["text"].as_str()?);
    let words = match text.split_at_checked(CORRECTION.len()) {
        Some((start, cause)) if start.eq_ignore_ascii_case(CORRECTION) && !cause.trim().is_empty() => {
            Words::Cause(cause.into())
        }
        _ => Words::Question(text.into()),
    };
    Some(Notice::Mention(Mention {
        user: event["user"].as_str().filter(|id| is_exact(id))?.into(),
        words,
        delivery: Digest::of(&body["event_id"].as_str()?),
        thread: thread_key(event["channel"].as_str()?, event["thread_ts"].as_str()?),
    }))
}

impl Mention {
    /// The Investigation that began the thread, if one did.
    pub async fn investigation(&self, journal: &dyn Journal) -> Answer<Option<InvestigationId>> {
        let marker = journal.read(&self.thread).await?;
        Ok(marker.and_then(|marker| Some(marker.split_once('/')?.0.into())))
    }
}

/// Without mentions, and with the links and escapes that Slack put in undone.
fn as_typed(text: &str) -> String {
    let mut parts = text.split('<');
    let mut typed = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (markup, rest) = part.split_once('>').unwrap_or((part, ""));
        let shown = if markup.starts_with(['@', '!']) { "" } else { markup.rsplit('|').next().unwrap_or_default() };
        typed.extend([shown, rest]);
    }
    let typed = typed.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    typed.trim_start_matches(|c: char| c.is_whitespace() || ",:".contains(c)).to_owned()
}
