//! Anthropic's messages.

use sentinel_domain::model::Prompt;
use serde_json::{Value, json};

use super::{Settings, draft::Draft, late_failure};
use crate::{failures::malformed, fields::items, http::Call, source::Answer};

pub(super) fn request(settings: &Settings, prompt: &Prompt) -> Call {
    let tools = prompt.functions.iter();
    let tools = tools.map(|it| json!({"name": it.name, "description": it.description, "input_schema": it.parameters}));
    let mut body = json!({
        "model": settings.model,
        "max_tokens": prompt.most_output_tokens,
        "system": prompt.instructions,
        "messages": [{"role": "user", "content": prompt.case}],
        "stream": settings.stream,
    });
    if !prompt.functions.is_empty() {
        body["tools"] = tools.collect();
    }
    Call::post(settings.path(&["messages"])).header("anthropic-version", "2023-06-01").json(&body)
}

/// Takes a whole reply, or one event of a stream.
pub(super) fn take(draft: &mut Draft, document: &Value) -> Answer<()> {
    let place = document["index"].as_u64();
    match document["type"].as_str() {
        None => return Err(malformed("the reply has no type")),
        Some("error") => return Err(late_failure(&document["error"])),
        Some("message") => {
            for (place, block) in (0..).zip(items(&document["content"])) {
                begin(draft, place, block);
            }
            count(draft, &document["usage"]);
        }
        // Its count of output is only a placeholder.
        Some("message_start") => draft.input_tokens = input_tokens(&document["message"]["usage"]),
        Some("content_block_start") => begin(draft, place.unwrap_or_default(), &document["content_block"]),
        Some("content_block_delta") => {
            let delta = &document["delta"];
            draft.think(&delta["thinking"]);
            draft.say(&delta["text"]);
            draft.call(place).into_iter().for_each(|call| call.add(&delta["partial_json"]));
        }
        Some("message_delta") => count(draft, &document["usage"]),
        Some(_) => {}
    }
    Ok(())
}

fn begin(draft: &mut Draft, place: u64, block: &Value) {
    draft.think(&block["thinking"]);
    draft.say(&block["text"]);
    if block["type"] == "tool_use" {
        let call = draft.begin_call(place, block["name"].as_str().unwrap_or_default());
        // A stream begins with an empty input, and the real one follows as text.
        if block["input"] != json!({}) {
            call.add(&block["input"]);
        }
    }
}

fn count(draft: &mut Draft, usage: &Value) {
    draft.input_tokens = input_tokens(usage).max(draft.input_tokens);
    draft.output_tokens = usage["output_tokens"].as_u64();
}

/// Those that were cached are counted apart.
fn input_tokens(usage: &Value) -> Option<u64> {
    let parts = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
    parts.into_iter().filter_map(|part| usage[part].as_u64()).reduce(u64::saturating_add)
}
