//! OpenAI's chat completions, as the servers that copy them bend them.

use sentinel_domain::model::Prompt;
use serde_json::{Value, json};

use super::{Api, Settings, draft::Draft, late_failure};
use crate::{failures::malformed, fields::items, http::Call, source::Answer};

/// It sends no field that it can do without, since each is refused by some server or model.
pub(super) fn request(settings: &Settings, prompt: &Prompt) -> Call {
    let tools = prompt.functions.iter().map(|it| {
        json!({"type": "function", "function": {"name": it.name, "description": it.description, "parameters": it.parameters}})
    });
    let mut body = json!({
        "model": settings.model,
        "messages": [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": prompt.case}],
        "stream": settings.stream,
    });
    if !prompt.functions.is_empty() {
        body["tools"] = tools.collect();
    }
    // OpenAI's reasoning models refuse the older name, and Ollama reads no other.
    let is_openai = settings.api == Api::Azure || settings.url.host().ends_with("api.openai.com");
    body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = prompt.most_output_tokens.into();
    if settings.stream {
        body["stream_options"] = json!({"include_usage": true});
    }
    let call = Call::post(settings.path(&["chat", "completions"])).json(&body);
    settings.api_version.iter().fold(call, |call, version| call.query("api-version", version))
}

/// Groq reports a malformed tool call as an error of the request, but it is the model's and no outage.
pub(super) fn is_bad_generation(error: &Value) -> bool {
    error["code"] == "tool_use_failed"
}

/// Takes a whole reply, or one event of a stream.
pub(super) fn take(draft: &mut Draft, document: &Value) -> Answer<()> {
    let text = |value: &'_ Value| value.as_str().unwrap_or_default().to_owned();
    match &document["error"] {
        Value::Null => {}
        error if is_bad_generation(error) => {
            draft.reject(&text(&error["failed_generation"]), &text(&error["message"]));
            return Ok(());
        }
        error => return Err(late_failure(error)),
    }
    if !document["choices"].is_array() && !document["usage"].is_object() {
        return Err(malformed("the reply has no choices"));
    }
    for usage in [&document["x_groq"]["usage"], &document["usage"]] {
        let Some(input) = usage["prompt_tokens"].as_u64() else { continue };
        // Gemini counts thinking only in the total.
        let beyond_input = usage["total_tokens"].as_u64().map(|total| total.saturating_sub(input));
        (draft.input_tokens, draft.output_tokens) =
            (Some(input), usage["completion_tokens"].as_u64().max(beyond_input));
    }
    let choice = &document["choices"][0];
    let message = choice.get("delta").unwrap_or(&choice["message"]);
    draft.think(message.get("reasoning").filter(|it| it.is_string()).unwrap_or(&message["reasoning_content"]));
    draft.say(&message["content"]);
    draft.say(&message["refusal"]);
    for call in items(&message["tool_calls"]) {
        let (place, function) = (call["index"].as_u64(), &call["function"]);
        // Some servers repeat the name, with no id, in every piece of one call.
        let is_new =
            call["id"].as_str().is_some_and(|id| !id.is_empty()) || place.is_none() || draft.call(place).is_none();
        let begun = match function["name"].as_str().filter(|name| !name.is_empty() && is_new) {
            Some(name) => Some(draft.begin_call(place.unwrap_or_default(), name)),
            None => draft.call(place),
        };
        begun.into_iter().for_each(|begun| begun.add(&function["arguments"]));
    }
    Ok(())
}
