//! A model that follows a script, in OpenAI's format or Anthropic's, streamed or whole.

use serde_json::{Value, json};

use crate::{Request, Response, StandIn};

pub const INPUT_TOKENS: u64 = 1000;
pub const OUTPUT_TOKENS: u64 = 50;

pub struct Model {
    pub server: StandIn,
}

/// What the model is told of the case.
pub struct Told(pub String);

#[derive(Default)]
pub struct Says {
    pub words: String,
    /// Each function's name, and its arguments as text.
    pub calls: Vec<(String, String)>,
}

impl Says {
    pub fn words(words: &str) -> Self {
        Self { words: words.to_owned(), ..Self::default() }
    }

    pub fn and_calls(mut self, name: &str, arguments: impl ToString) -> Self {
        self.calls.push((name.to_owned(), arguments.to_string()));
        self
    }
}

impl Told {
    pub fn in_request(request: &Request) -> Self {
        let body = request.json();
        Self(body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().to_owned())
    }

    /// The service that it is bound to, as a Service Investigator.
    pub fn own(&self) -> Option<&str> {
        self.0.split_once("YOU MAY READ OR BLAME\n- ")?.1.lines().next()
    }

    /// The id of the first Evidence whose line has these words.
    pub fn evidence(&self, words: &str) -> Option<&str> {
        self.0.lines().find(|line| line.starts_with("ev-") && line.contains(words))?.split(' ').next()
    }

    pub fn replies_left(&self) -> Option<u32> {
        self.0.split_once("- You have ")?.1.split(' ').next()?.parse().ok()
    }
}

impl Model {
    pub fn start(script: impl Fn(&Told) -> Says + Send + Sync + 'static) -> Self {
        Self { server: StandIn::start(move |request| reply(request, &script(&Told::in_request(request)))) }
    }

    /// An entry for the configuration, at 1 dollar for a million tokens of input and 10 for output.
    pub fn entry(&self, name: &str, api: &str) -> String {
        let url = self.server.url();
        format!(
            "[[models]]\nname = '{name}'\napi = '{api}'\nurl = '{url}'\nmodel = '{name}-1'\ndollars_per_million = [1, 10]\n"
        )
    }

    pub fn told(&self) -> Vec<Told> {
        self.server.requests().iter().map(Told::in_request).collect()
    }
}

pub fn reply(request: &Request, says: &Says) -> Response {
    match (request.path.as_str(), request.json()["stream"] == true) {
        ("/v1/chat/completions", true) => stream(chunks(says), "data: [DONE]\n\n"),
        ("/v1/messages", true) => stream(events(says), ""),
        ("/v1/chat/completions", false) => {
            let calls =
                says.calls.iter().map(|(name, arguments)| json!({"function": {"name": name, "arguments": arguments}}));
            let message = json!({"content": says.words, "tool_calls": Vec::from_iter(calls)});
            Response::json(200, &json!({"choices": [{"message": message}]}))
        }
        _ => Response::text(404, "text/plain", "no such route"),
    }
}

fn stream(events: Vec<Value>, end: &str) -> Response {
    let text: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    Response::text(200, "text/event-stream", text + end)
}

fn pieces(text: &str) -> Vec<String> {
    Vec::from_iter(text.chars()).chunks(7).map(String::from_iter).collect()
}

fn chunks(says: &Says) -> Vec<Value> {
    let mut deltas: Vec<_> = pieces(&says.words).into_iter().map(|piece| json!({"content": piece})).collect();
    for (index, (name, arguments)) in says.calls.iter().enumerate() {
        deltas
            .push(json!({"tool_calls": [{"index": index, "id": format!("call-{index}"), "function": {"name": name}}]}));
        let piece = |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
        deltas.extend(pieces(arguments).into_iter().map(piece));
    }
    let usage = json!({"choices": [], "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}});
    deltas.into_iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]})).chain([usage]).collect()
}

fn events(says: &Says) -> Vec<Value> {
    let mut events = vec![json!({"type": "message_start", "message": {"usage": {"input_tokens": INPUT_TOKENS}}})];
    let text = (json!({"type": "text", "text": ""}), "text", &says.words);
    let call = |(name, arguments)| (json!({"type": "tool_use", "name": name, "input": {}}), "partial_json", arguments);
    let calls = says.calls.iter().map(|(name, arguments)| call((name, arguments)));
    for (index, (block, field, content)) in [text].into_iter().chain(calls).enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        let delta = |piece| json!({"type": "content_block_delta", "index": index, "delta": {field: piece}});
        events.extend(pieces(content).into_iter().map(delta));
    }
    events.push(json!({"type": "message_delta", "usage": {"output_tokens": OUTPUT_TOKENS}}));
    events.push(json!({"type": "message_stop"}));
    events
}
