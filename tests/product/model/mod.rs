//! A model that follows a script: what it can add, and what it cannot change.

mod authority;
mod caps;
mod reach;

use sentinel_stand_ins::model::{Model, Says, Told};
use serde_json::{Value, json};

use crate::support::*;

/// A lock holds up `dispatch`, but its slow requests were not sampled, so its traces clear the database.
pub fn lock_that_traces_hide() -> Copy {
    let bundle = Copy::of("innocent_deploy");
    let fast = regex::Regex::new(r"Z,\d+,(true|false)").unwrap();
    bundle.edit("spans.csv", |spans| fast.replace_all(&spans, "Z,5000,false").into());
    bundle
}

/// Asks for the locks of `dispatch`, unless it is bound to another service or has seen them.
pub fn detective(told: &Told) -> Says {
    match told.evidence("archive-backfill") {
        None if told.own().is_none_or(|own| own == "dispatch") => {
            Says::words("Sampled traces can miss the slow requests, so the database is not cleared. I ask it.")
                .and_calls("observe_check_db_locks", json!({"service": "dispatch"}))
        }
        _ => Says::words("I have no lead."),
    }
}

fn investigate(bundle: &Copy, config: &str) -> Value {
    run(&["investigate", bundle.path(), "--json", "--config", ConfigFile::of(config).path()]).json()
}

/// The scenario is collected once.
pub fn serve(scenario: &str, config: &str) -> (Server, ConfigFile) {
    let config = ConfigFile::of(&format!("{config}\n[investigations]\ncollect_again_after_seconds = []"));
    (Server::start(&["--scenario", scenario, "--config", config.path()], &[]), config)
}

pub fn settled(server: &Server, id: &str) -> Value {
    eventually("it to settle", || Some(server.status(id)).filter(|status| status["status"] != "running"))
}

fn events(server: &Server, id: &str, kind: &str) -> Vec<Value> {
    items(&server.audit(id)["events"]).iter().filter(|event| event["event"] == kind).cloned().collect()
}

fn silent() -> Model {
    Model::start(|_| Says::default())
}
