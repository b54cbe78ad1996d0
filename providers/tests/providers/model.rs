//! The two wire formats: against a stand-in, the vendors' recorded replies, and a real llama.cpp.

use std::{env, fs, path::Path, sync::Arc, time::Duration};

use sentinel_domain::{
    FailureKind::{self, *},
    model::{Attempt, Look, Probe, Prompt, Wish},
};
use sentinel_providers::{
    gate::Ungated,
    http::Network,
    model::{Model, Models},
};
use sentinel_services::Llama;
use sentinel_stand_ins::{
    Response, StandIn,
    contract::{self, Recorded},
    model::{Model as Scripted, Says},
};
use serde_json::{Value, json};

const KEY: &str = "a-key-of-no-known-shape";

fn model(url: &str, api: &str, more: Value) -> Model {
    let mut settings = json!({"url": url, "api": api, "model": "m"});
    settings.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    let settings = serde_json::from_value(settings).unwrap();
    Model::connect(api.into(), settings, Some(KEY.into()), &Network::default(), Arc::new(Ungated)).unwrap()
}

fn prompt(case: &str, probes: &[Probe]) -> Prompt {
    let functions = probes.iter().map(|it| it.function()).collect();
    Prompt { instructions: "You help an engineer.".into(), case: case.to_owned(), functions, most_output_tokens: 60 }
}

#[derive(Debug)]
struct Heard {
    attempts: Vec<Attempt>,
    wishes: Vec<Wish>,
    words: String,
}

impl Heard {
    async fn from(models: Vec<Model>, prompt: Prompt, seconds: u64) -> Self {
        let (listener, mut said) = tokio::sync::mpsc::unbounded_channel();
        let (attempts, reply) = Models(models).ask(prompt.into(), Duration::from_secs(seconds), listener).await;
        let wishes = reply.map(Wish::all_in).unwrap_or_default();
        let words: Vec<_> = std::iter::from_fn(|| said.try_recv().ok()).map(|it| it.to_string()).collect();
        Self { attempts, wishes, words: words.join(" ") }
    }

    async fn of(api: &str, response: Response) -> Self {
        let server = StandIn::start(move |_| response.clone());
        Self::from(vec![model(&server.url(), api, Value::Null)], prompt("", &[]), 120).await
    }

    fn failure(&self) -> Option<FailureKind> {
        self.attempts[0].failure.as_ref().map(|it| it.kind)
    }

    fn calls(&self) -> Vec<String> {
        self.wishes.iter().map(|it| it.in_words().to_string()).collect()
    }
}

fn locks_of(service: &str) -> Wish {
    Wish::Look(Look { probe: Probe::CheckDbLocks, service: Some(service.into()) })
}

fn events(all: &[Value], end: &str) -> Response {
    Response::text(200, "text/event-stream", all.iter().map(|it| format!("data: {it}\n\n")).collect::<String>() + end)
}

#[tokio::test]
async fn words_and_calls_come_the_same_in_each_format_and_a_secret_cut_by_the_stream_is_masked() {
    let words = "The pool of é-api is full, which the first of the lines shows. It logs password=hunter2hunter2 too.";
    let locks = |says: Says, service| says.and_calls("observe_check_db_locks", json!({"service": service}));
    let scripted = Scripted::start(move |_| locks(locks(Says::words(words), "a"), "b"));
    for (api, stream) in [("openai", true), ("anthropic", true), ("openai", false)] {
        let model = model(&scripted.server.url(), api, json!({"stream": stream, "dollars_per_million": [2, 10]}));
        let heard = Heard::from(vec![model], prompt("x", &[]), 120).await;
        assert_eq!(heard.words, words.replace("hunter2hunter2", "[redacted]"));
        assert_eq!(heard.wishes, [locks_of("a"), locks_of("b")]);
        let spend = heard.attempts[0].spend;
        assert_eq!((spend.micro_dollars == 2500, spend.estimated_tokens == 0), (stream, stream), "{spend:?}");
    }
}

#[tokio::test]
async fn each_api_gets_its_key_at_its_route_however_the_address_was_copied() {
    let server = StandIn::start(|_| Response::text(401, "text/plain", format!("{KEY} is wrong")));
    for (api, base, path, header) in [
        ("openai", "", "/v1/chat/completions", "authorization"),
        ("openai", "/v1beta/openai/", "/v1beta/openai/chat/completions", "authorization"),
        ("openai", "/v1/chat/completions", "/v1/chat/completions", "authorization"),
        ("anthropic", "", "/v1/messages", "x-api-key"),
        ("anthropic", "/proxy/v1/", "/proxy/v1/messages", "x-api-key"),
        ("azure", "", "/openai/v1/chat/completions", "api-key"),
        ("azure", "/openai/deployments/d", "/openai/deployments/d/chat/completions", "api-key"),
    ] {
        let heard = Heard::from(vec![model(&(server.url() + base), api, Value::Null)], prompt("", &[]), 120).await;
        let request = server.requests().pop().unwrap();
        assert_eq!((&*request.path, request.header(header).is_some_and(|it| it.ends_with(KEY))), (path, true));
        assert_eq!(&*heard.attempts[0].failure.as_ref().unwrap().message, "HTTP 401: [redacted] is wrong");
    }
}

#[tokio::test]
async fn a_plain_text_error_is_quoted_and_the_next_provider_is_tried() {
    let first = StandIn::start(|_| Response::text(500, "text/plain", "quota exceeded for this key"));
    let second = Scripted::start(|_| Says::words("Here."));
    let models =
        vec![model(&first.url(), "openai", Value::Null), model(&second.server.url(), "anthropic", Value::Null)];
    let heard = Heard::from(models, prompt("", &[]), 120).await;
    assert_eq!(&*heard.attempts[0].failure.as_ref().unwrap().message, "HTTP 500: quota exceeded for this key");
    assert_eq!((heard.attempts[0].spend.tokens(), &heard.attempts[1].failure, &*heard.words), (0, &None, "Here."));
}

#[tokio::test]
async fn a_provider_that_hangs_leaves_time_to_the_next_and_is_counted_as_charged() {
    let (first, second) = (StandIn::start(|_| Response::stalled()), Scripted::start(|_| Says::words("Here.")));
    let models = vec![model(&first.url(), "openai", Value::Null), model(&second.server.url(), "openai", Value::Null)];
    let heard = Heard::from(models, prompt("", &[]), 10).await;
    assert_eq!((heard.failure(), &*heard.words), (Some(Timeout), "Here."));
    assert!(heard.attempts[0].spend.estimated_tokens > 0);
}

#[tokio::test]
async fn arguments_that_are_null_or_empty_are_an_empty_object() {
    let call = |name, arguments: Value| json!({"id": name, "function": {"name": name, "arguments": arguments}});
    let calls = [call("observe_check_pod_health", Value::Null), call("repo_get_deploy_history", "".into())];
    let reply = json!({"choices": [{"message": {"content": null, "tool_calls": calls}}]});
    let heard = Heard::of("openai", Response::json(200, &reply)).await;
    let everywhere = |probe| Wish::Look(Look { probe, service: None });
    assert_eq!(heard.wishes, [Probe::CheckPodHealth, Probe::GetDeployHistory].map(everywhere));
}

#[tokio::test]
async fn calls_in_a_stream_are_told_apart_without_an_index_or_an_id() {
    let call = |service: &str| {
        let function = json!({"name": "observe_check_db_locks", "arguments": json!({"service": service}).to_string()});
        json!({"choices": [{"delta": {"tool_calls": [{"id": "", "function": function}]}}]})
    };
    let heard = Heard::of("openai", events(&[call("a"), call("b")], "data: [DONE]")).await;
    assert_eq!(heard.wishes, [locks_of("a"), locks_of("b")]);
}

#[tokio::test]
async fn a_reply_that_is_cut_short_or_is_no_reply_asks_for_nothing() {
    let function = json!({"name": "observe_check_pod_health", "arguments": ""});
    let begun = json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": function}]}}]});
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for (api, response, kind) in [
        ("openai", events(&[begun], ""), MalformedOutput),
        ("openai", events(&[], "data: {\n\n"), MalformedOutput),
        ("openai", Response::text(200, "text/html", "<html>"), MalformedOutput),
        ("openai", Response::json(200, &json!({"ok": true})), MalformedOutput),
        ("openai", Response::json(400, &json!([{"error": {"message": "no"}}])), Permanent),
        ("anthropic", events(&[json!({"type": "message_start"})], ""), MalformedOutput),
        ("anthropic", events(std::slice::from_ref(&overloaded), ""), Retryable),
        ("anthropic", Response::json(529, &overloaded), Retryable),
    ] {
        let heard = Heard::of(api, response).await;
        assert_eq!((heard.failure(), heard.wishes.len()), (Some(kind), 0), "{heard:?}");
    }
}

/// The first exchange of each: how it ends, some of its words, and the start of its first call.
const RECORDED: [(&str, Option<FailureKind>, &str, &str); 18] = [
    ("anthropic.400", Some(Permanent), "", ""),
    ("anthropic.cache", None, "Python is", ""),
    ("anthropic.json-schema", None, "12.34", ""),
    ("anthropic.parallel-tools", None, "youngest", r#"retrieve_entity_info({"name":"Alice"})"#),
    ("anthropic.thinking-stream", None, "street", ""),
    ("anthropic.tools-stream", None, "exchange rate", r#"get_exchange_rate({"from_currency": "USD""#),
    ("azure.chat", None, "Paris", ""),
    ("gemini-compatible.tool-call-without-id", None, "", "get_current_time({})"),
    ("groq.json-schema", None, "Mexico City", ""),
    ("groq.model-not-found", Some(Permanent), "", ""),
    ("groq.tool-use-failed", None, "", r#"{"name": "get_something_by_name""#),
    ("groq.tool-use-failed-stream", None, "We need", r#"{"name": "get_something_by_name""#),
    ("ollama-cloud.tools", None, "Paris", ""),
    ("ollama.json-schema", None, "Paris", ""),
    ("openai.json-schema", None, "", "get_user_country({})"),
    ("openai.tools", None, "", "get_user_country({})"),
    ("openai.tools-stream", None, "", r#"get_capital({"country":"UK"})"#),
    ("openrouter.429", Some(RateLimit), "", ""),
];

#[tokio::test]
#[ignore = "needs SENTINEL_SHARED"]
async fn every_recorded_reply_parses() {
    let recorded = Recorded::of("llm");
    for (name, failure, words, call) in RECORDED {
        let api = if name.starts_with("anthropic") { "anthropic" } else { "openai" };
        for (number, exchange) in recorded.file(name).as_array().unwrap().iter().enumerate() {
            let status = exchange["status"].as_u64().unwrap().try_into().unwrap();
            let as_stream = exchange["body"].as_str().map(|text| Response::text(status, "text/event-stream", text));
            let heard = Heard::of(api, as_stream.unwrap_or_else(|| Response::json(status, &exchange["body"]))).await;
            assert_eq!(heard.failure(), failure, "{name}: {heard:?}");
            let (spend, first) = (heard.attempts[0].spend, heard.calls().into_iter().next().unwrap_or_default());
            if number == 0 {
                let is_right =
                    heard.words.contains(words) && first.starts_with(call) && first.is_empty() == call.is_empty();
                assert!(is_right, "{name}: {heard:?}");
            }
            if failure.is_none() && (number > 0 || !name.contains("failed")) {
                assert!(spend.input_tokens > 0 && spend.estimated_tokens == 0, "{name} {number}: {spend:?}");
            }
            assert!((name, number) != ("anthropic.cache", 1) || spend.input_tokens == 3 + 418 + 1111, "{spend:?}");
        }
    }
    recorded.assert_all_used(&[]);

    let shared = env::var("SENTINEL_SHARED").unwrap();
    let text_of = |file: &str| fs::read_to_string(Path::new(&shared).join(file)).unwrap();
    for (name, calls) in [("tool_use", 1), ("refusal", 0), ("incomplete_partial_json", 1)] {
        let stream = text_of(&format!("contracts/llm/examples/anthropic.{name}_response.sse"));
        let heard = Heard::of("anthropic", Response::text(200, "text/event-stream", stream)).await;
        assert_eq!((heard.failure(), heard.wishes.len()), (None, calls), "{name}");
    }
    let empty = Response::text(200, "application/json", text_of("inputs/model-empty-arguments.json"));
    assert_eq!(Heard::of("openai", empty).await.calls(), ["observe_check_pod_health()", "repo_get_deploy_history()"]);
}

#[tokio::test]
#[ignore = "needs SENTINEL_SHARED"]
async fn a_request_fits_openais_schema() {
    let scripted = Scripted::start(|_| Says::default());
    Heard::from(vec![model(&scripted.server.url(), "openai", Value::Null)], prompt("x", Probe::ALL), 120).await;
    let document = contract::document("llm/openai-chat.schemas.json");
    let schema = json!({"$ref": "#/components/schemas/CreateChatCompletionRequest"});
    assert_eq!(contract::schema_faults(&document, &schema, &scripted.server.requests()[0].json()), [""; 0]);
}

/// So small a model calls a tool only when it is shown how.
const LIKE_THIS: &str = r#"For the service cart you replied:
<tool_call>
{"name": "observe_check_db_locks", "arguments": {"service": "cart"}}
</tool_call>
Now reply in the same way for the service checkout."#;

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn a_real_server_calls_a_tool_and_speaks_of_its_result_in_both_formats() {
    let llama = Llama::start();
    for (api, stream) in [("openai", true), ("anthropic", true), ("openai", false), ("anthropic", false)] {
        let ask = |prompt| Heard::from(vec![model(&llama.url, api, json!({"stream": stream}))], prompt, 600);
        let called = ask(prompt(LIKE_THIS, &[Probe::CheckDbLocks])).await;
        assert_eq!((called.failure(), called.wishes.first()), (None, Some(&locks_of("checkout"))), "{called:?}");

        let result = format!("{} found a lock on the table invoices. Which table is locked?", called.calls()[0]);
        let spoke = ask(prompt(&result, &[])).await;
        assert!(spoke.failure().is_none() && spoke.words.to_lowercase().contains("invoices"), "{api}: {spoke:?}");
        let spend = spoke.attempts[0].spend;
        assert!(spend.input_tokens > 20 && spend.output_tokens > 0 && spend.estimated_tokens == 0, "{api}: {spend:?}");
    }
}
