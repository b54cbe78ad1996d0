//! What one Investigation leaves for the next, what people say of it, and the report.

use std::fs;

use sentinel_stand_ins::model::Model;
use serde_json::{Value, json};

use crate::{
    model::{detective, lock_that_traces_hide, serve, settled},
    support::*,
};

const ON_CALL: &str = "PALICE1";

fn finished(server: &Server, incident: &str) -> (String, Value) {
    let id = server.incident("triggered", incident);
    (
        id.clone(),
        eventually("its end", || {
            Some(server.status(&id)).filter(|it| it["post_mortem"].is_object() && it["status"] != "running")
        }),
    )
}

/// Another scenario, on the store of the first.
fn after(first: &mut Server, scenario: &str) -> Server {
    first.kill();
    Server::start(&["--scenario", scenario], &[("DATABASE_URL", &first.database_url())])
}

fn markdown(server: &Server, id: &str) -> String {
    server.get(&format!("/investigations/{id}/post-mortem")).text
}

fn cli(server: &Server, token: &str, arguments: &[&str]) -> Ran {
    finish(sentinel().env("SENTINEL_TOKEN", token).env("SENTINEL_URL", server.url()).args(arguments))
}

#[test]
fn the_second_run_cites_the_firsts_post_mortem_and_its_open_correction_until_that_is_done() {
    let server = Server::replaying("golden_path");
    let (token, first) = (server.token(ON_CALL), server.incident("triggered", "Q1"));
    let waiting = server.status_when(&first, "waiting_for_approval");
    assert_eq!(waiting["similar_incidents"], json!([]));
    server.decide(&waiting, &token, ON_CALL, "approve");
    let draft = server.status_when(&first, "completed")["post_mortem"].clone();

    let (second, status) = finished(&server, "Q2");
    let earlier = &status["similar_incidents"][0];
    assert_eq!([&earlier["investigation_id"], &earlier["bearing"]], [&first, "recurrence"]);
    assert_eq!((&earlier["helped"], &earlier["open_correction"]), (&true.into(), &draft["long_term_correction"]));
    assert_eq!(server.get(text(&earlier["post_mortem"])).text, markdown(&server, &first));
    let cited = items(&status["evidence"]).iter().find(|it| it["id"] == earlier["citations"][0]).unwrap();
    assert!(cited["source"] == "memory" && !items(&status["diagnosis"]["citations"]).contains(&cited["id"]));
    let words = [&format!("Post-Mortem of Investigation {first}"), "rolled back", "which helped", "is still open"];
    assert!(words.iter().all(|it| markdown(&server, &second).contains(it)), "{}", markdown(&server, &second));
    let page = Visitor::with_token(&server, OPERATOR).page(&server, &page_of(&second));
    assert!(page.contains("Recurrence") && page.contains(&format!("{}/post-mortem", page_of(&first))));

    let item = text(&draft["proposed_action_items"][0]["id"]);
    assert_eq!(cli(&server, OPERATOR, &["post-mortem", &first, "--done", item]).code, 1);
    assert_eq!([0, 1].map(|_| cli(&server, &token, &["post-mortem", &first, "--done", item]).code), [0, 1]);
    let third = finished(&server, "Q3").1;
    assert!(
        text(&third["similar_incidents"][0]["summary"]).ends_with("This is a recurrence."),
        "{}",
        third["similar_incidents"]
    );
}

#[test]
fn a_look_alike_with_another_cause_comes_to_the_same_answer_as_with_no_past() {
    let mut first = Server::replaying("innocent_deploy");
    assert_eq!(finished(&first, "Q1").1["suspects"][0]["kind"], "database_lock");

    // The same alert, metrics, logs and spans, but nothing is locked and the statement has lost its index.
    let bundle = Copy::of("innocent_deploy");
    bundle.edit("database.json", |text| {
        let mut database: Value = serde_json::from_str(&text).unwrap();
        database["locks"] = json!([]);
        database["tables"].as_array_mut().unwrap().iter_mut().for_each(|table| table["indexes"] = json!([]));
        database.to_string()
    });
    let (with_past, without) = (after(&mut first, bundle.path()), Server::replaying(bundle.path()));
    let [status, fresh] = [&with_past, &without].map(|server| finished(server, "Q2").1);
    assert_eq!(
        [&status["similar_incidents"][0]["bearing"], &status["suspects"][0]["kind"]],
        ["look_alike", "missing_index"]
    );
    for key in ["confidence", "suspects", "diagnosis", "recommendation"] {
        assert_eq!(status[key], fresh[key], "{key}");
    }
}

#[test]
fn the_earlier_cause_is_checked_first_and_counts_only_if_it_is_found_again() {
    let (bundle, model) = (lock_that_traces_hide(), Model::start(detective));
    let (mut first, _config) = serve(bundle.path(), &model.entry("m", "openai"));
    assert_eq!(finished(&first, "Q1").1["suspects"][0]["kind"], "database_lock");

    let mut second = after(&mut first, bundle.path());
    let (id, status) = finished(&second, "Q2");
    assert!(status["suspects"][0]["kind"] == "database_lock" && status["model"].is_null());
    let audit = second.audit(&id);
    let after_triage = items(&audit["tool_calls"]).iter().find(|it| it["phase"] == "evidence_collection").unwrap();
    assert_eq!(after_triage["reason"], "Q1 began like this, and dispatch was at fault: check that first");

    second.kill();
    fs::remove_file(bundle.file("database.json")).unwrap();
    let status = finished(&after(&mut first, bundle.path()), "Q3").1;
    assert!(status["confidence"] != "high" && !status["suspects"].to_string().contains("database_lock"));
    assert_ne!(status["similar_incidents"][0]["bearing"].as_str().unwrap(), "recurrence");
}

#[test]
fn a_corrected_cause_replaces_ours_in_the_post_mortem_and_in_memory() {
    let server = Server::replaying("innocent_deploy");
    let (id, own) = finished(&server, "Q1");
    let visitor = Visitor::with_token(&server, &server.token(ON_CALL));
    let submit =
        |words, typed: &[_]| visitor.submit(&server, &visitor.page(&server, &page_of(&id)), words, typed).status;

    assert_eq!(submit("SENTINEL is wrong", &[]), 303);
    assert!(markdown(&server, &id).contains("## Summary\n\nThe cause is not recorded."));
    let earlier = finished(&server, "Q2").1["similar_incidents"][0].clone();
    assert!(earlier["cause"].is_null() && earlier["bearing"] == "disputed", "{earlier}");

    let cause = "Not dispatch: a retry storm from <b>Portal</b> filled the pool.";
    assert_eq!([submit("Correct it", &[("cause", cause)]), submit("SENTINEL is wrong", &[])], [303; 2]);
    let status = server.status(&id);
    assert_eq!([&status["post_mortem"]["summary"], &status["review"]["correction"]["service"]], [cause, "portal"]);
    assert_eq!((&status["diagnosis"], &status["post_mortem"]["inferences"]), (&own["diagnosis"], &json!([])));
    assert!(!markdown(&server, &id).contains(text(&own["diagnosis"]["long_term_correction"])));
    assert!(visitor.page(&server, &page_of(&id)).contains("from &lt;b&gt;Portal"));

    let later = finished(&server, "Q3").1;
    let earlier = &later["similar_incidents"][0];
    assert_eq!(
        [&earlier["cause"]["summary"], &earlier["bearing"], &later["suspects"][0]["kind"]],
        [cause, "disputed", "database_lock"]
    );
    let found = |q: &str| items(&server.get(&format!("/past-incidents?q={q}")).body["incidents"]).len();
    assert_eq!((found("RETRY+storm"), found("retry+kafka")), (1, 0));

    assert_eq!(submit("SENTINEL is right", &[]), 303);
    assert_eq!(server.status(&id)["post_mortem"]["summary"], own["diagnosis"]["summary"]);
}

#[test]
fn a_correction_is_no_verdict_on_a_later_diagnosis() {
    for (cause, stays) in [("The dispatch database was locked.", false), ("A power cut.", true)] {
        let bundle = lock_that_traces_hide();
        let (mut server, _config) = serve(bundle.path(), "");
        let id = finished(&server, "Q1").0;
        server.post(&format!("/investigations/{id}/rating"), OPERATOR, &json!({"verdict": "wrong", "cause": cause}));

        let server = after(&mut server, "innocent_deploy");
        assert_eq!(server.post(&format!("/investigations/{id}/collect"), OPERATOR, &json!({})).status, 200);
        let status = server.status_when(&id, "completed");
        assert_eq!((&status["confidence"], status["post_mortem"]["summary"] == cause), (&"high".into(), stays));
        assert_eq!(server.get("/report").body["by_confidence"]["high"], json!({"right": 0, "wrong": 0, "unrated": 1}));
    }
}

#[test]
fn the_report_counts_ratings_by_confidence_with_time_and_gaps() {
    let mut first = Server::replaying("innocent_deploy");
    assert!(cli(&first, OPERATOR, &["report"]).stdout.starts_with("0 Investigations came to a conclusion"));
    let rate =
        |server: &Server, id: &str, body| server.post(&format!("/investigations/{id}/rating"), OPERATOR, &body).status;
    for (incident, verdict) in [("Q1", "right"), ("Q2", "right"), ("Q3", "wrong")] {
        assert_eq!(rate(&first, &finished(&first, incident).0, json!({"verdict": verdict})), 200);
    }
    let unrated = finished(&first, "Q4").0;
    assert_eq!(
        [json!({"verdict": "maybe"}), json!({"verdict": "right", "cause": "x"})].map(|it| rate(&first, &unrated, it)),
        [400; 2]
    );

    let server = after(&mut first, "conflicting_reports");
    let (open, status) = finished(&server, "Q5");
    assert_eq!(
        (&status["confidence"], rate(&server, &open, json!({"verdict": "right"}))),
        (&"insufficient".into(), 409)
    );

    let report = cli(&server, OPERATOR, &["report", "--since", "7d", "--json"]).json();
    assert_eq!(
        ["investigations", "right", "wrong", "unrated", "insufficient"].map(|key| &report[key]),
        [5, 2, 1, 1, 1]
    );
    assert_eq!(report["by_confidence"]["high"], json!({"right": 2, "wrong": 1, "unrated": 1}));
    assert!(report["time_to_diagnosis"]["median_ms"].as_u64() > Some(0));
    assert!(
        items(&report["commonest_gaps"])
            .contains(&json!({"source": "traces", "reason": "not_configured", "investigations": 1}))
    );
    assert!(cli(&server, OPERATOR, &["report"]).stdout.contains("high                2      1        1"));
    assert_eq!(cli(&server, OPERATOR, &["report", "--since", "0s", "--json"]).json()["investigations"], 0);
    assert_eq!(
        (cli(&server, OPERATOR, &["report", "--since", "a week"]).code, server.get("/report?since=x").status),
        (2, 400)
    );
}

#[test]
fn the_section_of_a_runbook_that_speaks_of_the_fault_is_cited_however_the_file_was_saved() {
    let text_of = "# Dispatch\n\nOwned by freight.\n\n## Certificates\n\nRenew them.\n\n## Database locks\n\nEnd the *holder's* session, with password=hunter2.\n";
    let windows = format!("\u{feff}{}", text_of.replace('\n', "\r\n"));
    let (bundle, folder) = (Copy::of("innocent_deploy"), tempfile::tempdir().unwrap());
    let (config, file) = (folder.path().join("sentinel.toml"), folder.path().join("books/dispatch.md"));
    let investigate = |runbook: &str| {
        fs::write(&config, format!("[[services]]\nname = 'dispatch'\nrunbook = '{runbook}'")).unwrap();
        run(&["investigate", bundle.path(), "--json", "--config", config.to_str().unwrap()])
    };
    let missing = investigate("books/dispatch.md");
    assert!(missing.code == 2 && missing.stderr.contains("the runbook of dispatch"), "{}", missing.stderr);

    fs::create_dir(file.parent().unwrap()).unwrap();
    let in_utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, runbook) in
        [(text_of.into(), "books/dispatch.md"), (windows.into_bytes(), "books"), (in_utf16, "books/")]
    {
        fs::write::<_, Vec<u8>>(&file, bytes).unwrap();
        let status = investigate(runbook).json();
        let [section] = items(&status["runbook_sections"]) else { panic!("{}", status["runbook_sections"]) };
        assert_eq!(
            section["summary"],
            "Database locks (dispatch.md, line 9): End the holder's session, with password=[redacted]"
        );
        assert!(
            items(&status["evidence"])
                .iter()
                .any(|it| it["id"] == section["citations"][0] && it["source"] == "runbooks")
        );
    }
    assert_eq!(investigate("https://example.com/dispatch.md").json()["runbook_sections"], json!([]));
}

#[test]
fn an_incident_that_began_otherwise_is_not_cited() {
    let mut first = Server::replaying("innocent_deploy");
    finished(&first, "Q1");
    let server = after(&mut first, "golden_path");
    assert_eq!(settled(&server, &server.incident("triggered", "Q2"))["similar_incidents"], json!([]));
}
