//! The labelled public incidents, through the corpus's own scorer.

use std::{env, path::PathBuf, process::Command};

use serde_json::Value;

use crate::support::*;

fn score(shift: i32, command: &[&str]) -> Value {
    let scorer = corpus().join("score");
    finish(Command::new("python3").arg(scorer).arg(format!("--shift={shift}")).args(["--json", "--"]).args(command))
        .json()
}

pub fn corpus() -> PathBuf {
    PathBuf::from(env::var_os("SENTINEL_SHARED").expect("SENTINEL_SHARED must name the folder that holds corpus/"))
        .join("corpus")
}

#[test]
#[ignore = "needs the labelled corpus, in the folder that SENTINEL_SHARED names"]
fn the_goals_for_accuracy_hold_also_when_the_alert_is_a_minute_off() {
    let ours = |shift| score(shift, &[env!("CARGO_BIN_EXE_sentinel"), "investigate", "{}", "--json"]);
    let share = |table: &Value, set: &str, measure: &str| {
        table[set][measure][0].as_f64().unwrap() / table[set][measure][1].as_f64().unwrap()
    };
    let goals = [
        ("kubernetes", "top1_and_kind", 0.92),
        ("nezha traced", "top1", 0.90),
        ("nezha", "top1", 0.75),
        ("petshop", "top1", 0.80),
        ("petshop", "top3", 0.95),
        ("all", "right_when_high", 0.97),
        ("all", "high_share", 0.5),
    ];
    let tables = [0, -60, 60].map(ours);
    for table in &tables {
        println!("{table}");
        assert_eq!(table["all"]["crashes"], 0);
        assert!(share(table, "all", "false_alarms") <= 0.05);
        for (set, measure, goal) in goals {
            let on_time = share(&tables[0], set, measure);
            assert!(on_time >= goal && share(table, set, measure) >= on_time - 0.05, "{set} {measure}");
        }
    }
    for (set, baseline) in
        score(0, &["python3", corpus().join("baseline").to_str().unwrap(), "{}"]).as_object().unwrap()
    {
        assert_eq!(baseline["crashes"], 0);
        assert!(tables[0][set]["top1"][0].as_u64() >= baseline["top1"][0].as_u64(), "{set}");
    }
}
