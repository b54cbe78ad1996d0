//! What a model may spend, and that each prompt fits its context.

use sentinel_services::Llama;
use sentinel_stand_ins::Response;

use super::*;

fn wanderer() -> Model {
    Model::start(|told| {
        Says::default().and_calls("observe_check_db_locks", json!({"service": format!("s{:?}", told.replies_left())}))
    })
}

#[test]
fn a_loop_ends_before_a_turn_that_could_break_a_cap() {
    let bundle = lock_that_traces_hide();
    for (cap, stop, key, most) in [
        ("most_tokens = 12000", "tokens", "input_tokens", 9000),
        ("most_dollars = 0.024", "cost", "micro_dollars", 18_000),
    ] {
        let model = wanderer();
        let status =
            investigate(&bundle, &format!("{}[reasoning]\nmost_steps = 50\n{cap}", model.entry("m", "openai")));
        assert_eq!(status["model"]["stop"], stop);
        assert!((1..=most).contains(&status["model"]["cost"][key].as_u64().unwrap()), "{}", status["model"]["cost"]);
    }
    let model = wanderer();
    let free = investigate(&bundle, &format!("{}[reasoning]\nmost_dollars = 0", model.entry("m", "openai")));
    assert_eq!((&free["model"]["stop"], model.told().len()), (&"cost".into(), 0));
}

/// The requests of an incident with far more Evidence than fits, some of it in words that tokenizers find costly.
fn crowded_requests(context: usize) -> Vec<Value> {
    let (bundle, model) = (Copy::of("golden_path"), wanderer());
    let line = |number: u32| {
        let word = ["支払いの処理に失敗しました", "qzxjv wkpfh", "could not settle the ledger"][number as usize % 3];
        let (service, message) =
            (format!("worker-{}", number % 40), format!("ERROR {}", format!("{word} ").repeat(12)));
        json!({"time": "2026-03-10T14:30:00Z", "service": service, "message": message})
    };
    bundle.edit("logs.jsonl", |logs| (0..1200).fold(logs, |logs, number| format!("{logs}{}\n", line(number))));
    investigate(
        &bundle,
        &format!("{}[reasoning]\nwhen = 'always'\ncontext_tokens = {context}", model.entry("m", "openai")),
    );
    assert!(
        model.told().iter().any(|it| it.0.ends_with("more did not fit)\n") && it.evidence("orders.user_id").is_some())
    );
    model.server.requests().iter().map(|it| it.json()).collect()
}

#[test]
fn what_the_cause_rests_on_is_kept_when_the_rest_does_not_fit() {
    assert!(crowded_requests(8000).iter().all(|it| it.to_string().len() < 24_000));
}

#[test]
#[ignore = "needs llama.cpp"]
fn every_prompt_and_its_reply_fit_the_context_by_a_real_tokenizer() {
    let llama = Llama::start();
    for context in [4000, 8000] {
        let needs = |request: &Value| llama.tokens_in(request) + request["max_tokens"].as_u64().unwrap() as usize;
        let most = crowded_requests(context).iter().map(needs).max().unwrap();
        println!("the longest needs {most} of {context}");
        assert!((context / 2..=context).contains(&most), "{most} of {context}");
    }
}

/// Its loop's turns never end, and each question costs what the longest turn may.
fn stuck_in_its_loop() -> Model {
    let model = silent();
    model.server.intercept(|request, _| match Told::in_request(request).0.starts_with("QUESTION") {
        true => {
            Response::json(200, &json!({"choices": [], "usage": {"prompt_tokens": 3000, "completion_tokens": 1000}}))
        }
        false => Response::stalled(),
    });
    model
}

#[test]
fn questions_leave_a_loop_its_share_and_a_loop_ends_when_its_model_is_taken_away() {
    let (bundle, model) = (lock_that_traces_hide(), stuck_in_its_loop());
    let caps = "[reasoning]\nmost_tokens = 80000\nmost_seconds = 600";
    let (mut server, config) = serve(bundle.path(), &(model.entry("m", "openai") + caps));
    let id = server.incident("triggered", "Q1");
    eventually("the loop", || model.told().pop());
    for _ in 0..10 {
        assert_eq!(
            server.post(&format!("/investigations/{id}/questions"), OPERATOR, &json!({"question": "why"})).status,
            200
        );
    }
    assert!(
        (4000..=20_000)
            .contains(&server.status(&id)["model"]["cost"]["input_tokens"].as_u64().map(|it| it / 3 * 4).unwrap())
    );

    std::fs::write(config.path(), "[investigations]\ncollect_again_after_seconds = []").unwrap();
    server.restart();
    let ended = settled(&server, &id)["model"].clone();
    assert!(
        ended["stop"] == "unavailable" && items(&ended["turns"]).iter().all(|it| it["is_under_way"] == false),
        "{ended}"
    );
}

#[test]
fn our_own_short_deadline_opens_no_breaker() {
    let (bundle, model) = (lock_that_traces_hide(), stuck_in_its_loop());
    let (server, _config) = serve(bundle.path(), &(model.entry("m", "openai") + "[reasoning]\nmost_seconds = 2"));
    for number in 0.. {
        assert_eq!(settled(&server, &server.incident("triggered", &format!("Q{number}")))["model"]["stop"], "time");
        if model.told().len() > 3 {
            break;
        }
    }
    let tree = server.get("/supervision").body;
    assert!(items(&tree["adapters"]).iter().any(|it| it["endpoint"] == "model/m" && it["breaker"] == "closed"));
}
