//! Notes on an Incident. PagerDuty has no idempotency key, so each of ours ends in a tag that is looked for first.

use sentinel_domain::{Digest, ExternalId, markdown::JOINER};
use serde_json::{Value, json};

use super::{fields::id, rest::list};
use crate::{
    failures::{malformed, permanent},
    fields::words,
    http::{Api, Call},
    source::{Answer, Note},
};

pub(super) const NO_AUTHOR: &str =
    "no note can be added until `from` in [pagerduty] is the e-mail address of a PagerDuty user";

const TAG_START: &str = "[SENTINEL note ";
const TAG_DIGITS: usize = 16;
const MOST_CHARS: usize = 8000;

pub(super) async fn read(api: &Api, incident: &ExternalId) -> Answer<Vec<Value>> {
    let reply = api.json::<Value>(Call::get(["incidents", incident, "notes"]).fresh()).await?;
    list(&reply.body, "notes").map(<[Value]>::to_vec)
}

pub(super) async fn add(api: &Api, from: Option<&str>, incident: &ExternalId, note: &Note) -> Answer<()> {
    let from = from.ok_or_else(|| permanent(NO_AUTHOR))?;
    let tag = format!("{TAG_START}{}]", Digest::of(&note.marker).short(TAG_DIGITS));
    let has_the_tag = |note: &Value| words(&note["content"]).is_some_and(|content| content.ends_with(&tag));
    if read(api, incident).await?.iter().any(has_the_tag) {
        return Ok(());
    }
    let call = Call::post(["incidents", incident, "notes"])
        .json(&json!({"note": {"content": format!("{}\n\n{tag}", plain(note))}}))
        // The specification allows no charset here.
        .header("content-type", "application/json")
        .header("from", from);
    let reply = api.json::<Value>(call.write()).await?;
    id(&reply.body["note"]["id"]).map(drop).ok_or_else(|| malformed("the reply does not confirm the note"))
}

pub(super) fn is_ours(content: &str) -> bool {
    let digits = content.rsplit_once(TAG_START).and_then(|(_, rest)| rest.strip_suffix(']'));
    digits.is_some_and(|digits| digits.len() == TAG_DIGITS && digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// PagerDuty relays notes to chat systems, so an invisible joiner breaks what would be a mention, a tag or a link.
fn plain(note: &Note) -> String {
    let (mut text, mut last) = (String::new(), ' ');
    let chars = note.lines.iter().flat_map(|line| ['\n'].into_iter().chain(line.chars())).skip(1);
    for (count, c) in chars.enumerate() {
        if count == MOST_CHARS {
            return text + "…\n(The rest did not fit in a note.)";
        }
        let joins = match last {
            '@' => c.is_alphabetic(),
            '<' => c.is_alphabetic() || "!@#/".contains(c),
            ']' => c == '(',
            _ => false,
        };
        text.extend(joins.then_some(JOINER).into_iter().chain([c]));
        last = c;
    }
    text
}
