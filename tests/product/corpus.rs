//! The labelled public incidents, through the corpus's own scorer.

use std::{env, path::PathBuf, process::Command};

use serde_json::Value;

use crate::support::*;

fn score(command: &[&str]) -> Value {
    let scorer = corpus().join("score");
    finish(Command::new("python3").arg(scorer).args(["--json", "--"]).args(command)).json()
}

pub fn corpus() -> PathBuf {
    PathBuf::from(env::var_os("SENTINEL_SHARED").expect("SENTINEL_SHARED must name the folder that holds corpus/"))
        .join("corpus")
}

#[test]
#[ignore = "needs the labelled corpus, in the folder that SENTINEL_SHARED names"]
fn every_real_incident_is_investigated_at_least_as_well_as_by_the_baseline() {
    let ours = score(&[env!("CARGO_BIN_EXE_sentinel"), "investigate", "{}", "--json"]);
    let baseline = score(&["python3", corpus().join("baseline").to_str().unwrap(), "{}"]);
    println!("{ours}");
    let right = |figures: &Value| figures["top1"][0].as_u64().unwrap();
    for (set, to_beat) in baseline.as_object().unwrap() {
        assert_eq!((&ours[set]["crashes"], &to_beat["crashes"]), (&0.into(), &0.into()), "{set}");
        assert!(right(&ours[set]) >= right(to_beat), "{set}: {} against {to_beat}", ours[set]);
    }
}
