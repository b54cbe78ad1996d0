//! What a good model adds, and what happens when it is not there.

use sentinel_stand_ins::{Response, model};

use super::*;

#[test]
fn a_model_finds_by_a_call_that_the_plan_did_not_make_the_cause_that_code_missed() {
    let bundle = lock_that_traces_hide();
    let alone = investigate(&bundle, "");
    assert!(alone["confidence"] != "high" && !alone["suspects"].to_string().contains("database_lock"), "{alone}");
    assert!(!alone["evidence"].to_string().contains("observe.check_db_locks") && alone["model"].is_null());

    for api in ["openai", "anthropic"] {
        let model = Model::start(detective);
        let helped = investigate(&bundle, &model.entry("m", api));
        let cause = (&helped["suspects"][0]["name"], &helped["suspects"][0]["kind"], &helped["confidence"]);
        assert_eq!(cause, (&"dispatch".into(), &"database_lock".into(), &"high".into()), "{}", helped["model"]);
        let lock =
            items(&helped["evidence"]).iter().find(|it| it["id"] == helped["diagnosis"]["citations"][0]).unwrap();
        assert_eq!(lock["provenance"]["tool"], "observe.check_db_locks");
        assert_eq!(helped["model"]["stop"], "cause_shown");
    }
}

#[test]
fn the_audit_has_each_turns_prompt_provider_model_and_cost_and_the_page_shows_them() {
    let (bundle, model) = (lock_that_traces_hide(), Model::start(detective));
    let (server, _config) = serve(bundle.path(), &model.entry("main", "openai"));
    let id = server.incident("triggered", "Q1");
    let (status, turns) = (settled(&server, &id), model.told().len() as u64);

    let (asked, replied) = (events(&server, &id, "model_asked"), events(&server, &id, "model_replied"));
    assert_eq!((asked.len() as u64, replied.len() as u64), (turns, turns));
    assert!(asked.iter().all(|it| it["prompt"] == "inquiry.v1" && !items(&it["shown"]).is_empty()));
    assert!(replied.iter().all(|it| it["attempts"][0]["provider"] == "main" && it["attempts"][0]["model"] == "main-1"));
    assert_eq!(status["model"]["cost"]["micro_dollars"], turns * 1500);
    assert_eq!(server.get("/report").body["cost"], status["model"]["cost"]);

    let page = Visitor::with_token(&server, OPERATOR).page(&server, &page_of(&id));
    let cost = format!("${:.4}", turns as f64 * 0.0015);
    assert!(
        ["the database is not cleared", "observe_check_db_locks(dispatch)", &cost].iter().all(|it| page.contains(it))
    );
}

#[test]
fn by_default_no_model_is_asked_once_code_is_sure_and_none_ever_sees_a_secret() {
    let (bundle, model) = (Copy::of("golden_path"), silent());
    assert!(std::fs::read_to_string(bundle.file("logs.jsonl")).unwrap().contains("hunter2"));
    assert_eq!(investigate(&bundle, &model.entry("m", "openai"))["confidence"], "high");
    assert_eq!(model.told().len(), 0);

    let always = investigate(&bundle, &(model.entry("m", "openai") + "[reasoning]\nwhen = 'always'"));
    assert_eq!(always["model"]["stop"], "asked_nothing");
    let told = model.told().pop().unwrap();
    assert!(told.evidence("orders.user_id").is_some() && model.told().iter().all(|it| !it.0.contains("hunter2")));
}

#[test]
fn a_later_collection_takes_the_fruitful_look_again_without_the_model() {
    let (bundle, model) = (lock_that_traces_hide(), Model::start(detective));
    let (server, _config) = serve(bundle.path(), &model.entry("m", "openai"));
    let id = server.incident("triggered", "Q1");
    settled(&server, &id);
    model.server.fail();
    assert_eq!(server.post(&format!("/investigations/{id}/collect"), OPERATOR, &json!({})).status, 200);
    let again = settled(&server, &id);
    assert_eq!((&again["audit"]["collections"], &again["suspects"][0]["kind"]), (&2.into(), &"database_lock".into()));
}

#[test]
fn reasoning_streams_while_a_turn_is_under_way_and_a_restart_pays_only_for_that_turn() {
    let bundle = lock_that_traces_hide();
    let model = Model::start(|told| match told.own() {
        None if !told.0.contains("check_db_locks(labels)") => {
            Says::default().and_calls("observe_check_db_locks", json!({"service": "labels"}))
        }
        _ => Says::default(),
    });
    model.server.intercept(|request, usual| {
        if !Told::in_request(request).0.contains("check_db_locks(labels)") {
            return usual(request);
        }
        let whole =
            model::reply(request, &Says::words(&"Labels holds no lock, so I think of what else there is. ".repeat(8)));
        let mut stalled = Response::stalled();
        (stalled.headers, stalled.body) = (whole.headers, whole.body);
        stalled
    });
    let (mut server, _config) = serve(bundle.path(), &(model.entry("m", "openai") + "[reasoning]\nmost_seconds = 600"));
    let id = server.incident("triggered", "Q1");
    let mut stream =
        Stream::of(&server, &format!("/investigations/{id}/events"), &[("authorization", "Bearer operator-token")]);
    let (_, spoken) = stream.find(|(_, event)| event["event"] == "model_spoke").unwrap();
    assert!(text(&spoken["text"]).starts_with("Labels holds no lock"));
    assert!(events(&server, &id, "model_replied").iter().all(|it| it["turn"] != spoken["turn"]));

    let before = model.told();
    server.kill();
    model.server.behave();
    server.restart();
    assert_eq!(settled(&server, &id)["model"]["stop"], "asked_nothing");
    let after = model.told();
    assert_eq!((after.len(), &after.last().unwrap().0), (before.len() + 1, &before.last().unwrap().0));
}

#[test]
fn rate_limits_open_the_first_providers_breaker_and_the_second_finishes_the_run() {
    let (bundle, first) = (lock_that_traces_hide(), silent());
    first
        .server
        .intercept(|_, _| Response::json(429, &json!({"error": {"message": "slow down"}})).header("retry-after", 7));
    let second = Model::start(|told| match (told.own(), told.replies_left()) {
        (Some(_), _) => Says::default(),
        (None, Some(left @ 3..)) => {
            Says::default().and_calls("observe_check_db_locks", json!({"service": format!("s{left}")}))
        }
        (None, _) => detective(told),
    });
    let (server, _config) =
        serve(bundle.path(), &(first.entry("first", "openai") + &second.entry("second", "anthropic")));
    let status = settled(&server, &server.incident("triggered", "Q1"));
    assert_eq!((&status["suspects"][0]["kind"], &status["confidence"]), (&"database_lock".into(), &"high".into()));

    let turns = items(&status["model"]["turns"]);
    assert!(turns.len() >= 5 && turns.iter().all(|it| it["attempts"][1]["provider"] == "second"));
    assert!(text(&turns.last().unwrap()["attempts"][0]["failure"]["message"]).starts_with("not asked"));
    assert_eq!(first.told().len(), 3);
    let tree = server.get("/supervision").body;
    let breaker = |name: &str| &items(&tree["adapters"]).iter().find(|it| it["endpoint"] == name).unwrap()["breaker"];
    assert_eq!([breaker("model/first"), breaker("model/second")], ["open", "closed"]);
}

#[test]
fn with_every_model_down_the_investigation_ends_as_it_would_without_one() {
    let (bundle, failing, hanging) = (lock_that_traces_hide(), silent(), silent());
    failing.server.fail();
    hanging.server.hang();
    let alone = investigate(&bundle, "");
    let both = hanging.entry("a", "anthropic") + &failing.entry("b", "openai") + "[reasoning]\nmost_seconds = 4";
    for config in [failing.entry("b", "openai"), both] {
        let status = investigate(&bundle, &config);
        assert!(["status", "confidence", "suspects", "evidence_gaps"].iter().all(|key| status[key] == alone[key]));
        assert!(["unavailable", "time"].contains(&text(&status["model"]["stop"])), "{}", status["model"]);
    }
}

#[test]
fn a_model_whose_key_is_missing_is_refused_by_name() {
    let (bundle, config) =
        (Copy::of("watch"), ConfigFile::of(&(silent().entry("main", "openai") + "variable = 'NO_SUCH'")));
    let ran = run(&["investigate", bundle.path(), "--config", config.path()]);
    assert!(ran.code == 2 && ran.stderr.contains("[[models]] main: the environment variable"), "{}", ran.stderr);
}
