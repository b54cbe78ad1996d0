//! `sentinel eval`

use std::{
    fs,
    path::{Path, PathBuf},
};

use console::style;
use sentinel_domain::figure::count;
use sentinel_engine::StatusView;
use serde::Serialize;

use crate::{
    audit::Trail,
    fault::Fault,
    oracle::{Check, ORACLE_FILE, Oracle, Run},
    scenario::Scenario,
    terminal,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A scenario folder, or a folder of them [default: the built-in scenarios]
    dir: Option<PathBuf>,
    /// Print every check as JSON
    #[arg(long)]
    json: bool,
    /// Write each run's score, status and audit trail to NAME.json in this folder
    #[arg(long, value_name = "FOLDER")]
    traces: Option<PathBuf>,
}

#[derive(Serialize)]
struct Scores {
    passed: bool,
    scenarios: Vec<Score>,
}

#[derive(Serialize)]
struct Score {
    name: String,
    description: sentinel_domain::Redacted,
    passed: bool,
    tool_calls: usize,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Trace<'a> {
    score: &'a Score,
    status: &'a StatusView,
    audit: Trail<'a>,
}

pub async fn run(Arguments { dir, json, traces }: Arguments) -> Result<(), Fault> {
    let all = dir.map_or_else(|| Ok(Scenario::built_in()), |dir| scenarios_in(&dir))?;
    if let Some(folder) = &traces {
        let unusable = |error| Fault::unusable(format!("cannot make the folder {}: {error}", folder.display()));
        fs::create_dir_all(folder).map_err(unusable)?;
    }
    let mut scenarios = Vec::new();
    for scenario in all {
        let run = Run::of(&scenario).await?;
        let score = score(&scenario, &run)?;
        if let Some(folder) = &traces {
            let trace = Trace { score: &score, status: &run.status, audit: Trail::of(&run.status.id, &run.history) };
            let text = serde_json::to_string_pretty(&trace).map_err(Fault::failed)?;
            super::write(&folder.join(format!("{}.json", score.name)), text + "\n")?;
        }
        if !json {
            terminal::print(describe(&score))?;
        }
        scenarios.push(score);
    }
    let (all, failed) = (count(scenarios.len(), "scenario"), scenarios.iter().filter(|score| !score.passed).count());
    if json {
        terminal::print_json(&Scores { passed: failed == 0, scenarios })?;
    } else if failed == 0 {
        terminal::print(format_args!("\n{all} passed."))?;
    }
    if failed == 0 { Ok(()) } else { Err(Fault::failed(format!("{failed} of {all} failed"))) }
}

fn scenarios_in(dir: &Path) -> Result<Vec<Scenario>, Fault> {
    let is_scenario =
        |dir: &Path| ["incident.json", "incident.json.gz", ORACLE_FILE].iter().any(|it| dir.join(it).exists());
    if is_scenario(dir) || !dir.is_dir() {
        return Ok(vec![Scenario::find(dir)?]);
    }
    let entries = fs::read_dir(dir).map_err(|error| Fault::unusable(format!("{}: {error}", dir.display())))?;
    let mut folders: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|path| is_scenario(path)).collect();
    if folders.is_empty() {
        return Err(Fault::unusable(format!("{} holds no scenario: no folder with an {ORACLE_FILE}", dir.display())));
    }
    folders.sort();
    Ok(folders.into_iter().map(Scenario::Folder).collect())
}

/// The oracle is read only once the Investigation has ended.
fn score(scenario: &Scenario, run: &Run) -> Result<Score, Fault> {
    let oracle = Oracle::read(scenario.folder().as_ref())?;
    let (name, checks) = (scenario.name(), oracle.check(run));
    let passed = checks.iter().all(|check| check.passed);
    Ok(Score { name, description: oracle.description, passed, tool_calls: run.status.audit.tool_calls, checks })
}

fn describe(Score { name, passed, tool_calls, checks, .. }: &Score) -> String {
    let mark = if *passed { style("pass").green() } else { style("FAIL").red().bold() };
    let mut text = format!("{mark}  {name:<22} {}, {}", count(checks.len(), "check"), count(*tool_calls, "tool call"));
    for check in checks.iter().filter(|check| !check.passed) {
        text += &format!("\n      expected {}; found {}", check.expected, check.found);
    }
    text
}
