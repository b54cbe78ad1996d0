//! `sentinel eval`

use std::{
    fs,
    path::{Path, PathBuf},
};

use console::style;
use sentinel_domain::figure::count;
use serde::Serialize;

use crate::{
    fault::Fault,
    oracle::{Check, ORACLE_FILE, Oracle},
    rehearsal::Rehearsal,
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

pub async fn run(Arguments { dir, json }: Arguments) -> Result<(), Fault> {
    let mut scenarios = Vec::new();
    for scenario in dir.map_or_else(|| Ok(Scenario::built_in()), |dir| scenarios_in(&dir))? {
        let score = score(&scenario).await?;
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
async fn score(scenario: &Scenario) -> Result<Score, Fault> {
    let (name, bundle) = (scenario.name(), scenario.load()?);
    let policy = Rehearsal::whole_loop(&bundle);
    let mut rehearsal = Rehearsal::start(&name, bundle, policy, false).await?;
    let settled = rehearsal.settle().await?;
    let status = rehearsal.approve_all(settled).await?;
    let oracle = Oracle::read(scenario.folder().as_ref())?;
    let checks = oracle.check(&status, &rehearsal.history().await?);
    let passed = checks.iter().all(|check| check.passed);
    Ok(Score { name, description: oracle.description, passed, tool_calls: status.audit.tool_calls, checks })
}

fn describe(Score { name, passed, tool_calls, checks, .. }: &Score) -> String {
    let mark = if *passed { style("pass").green() } else { style("FAIL").red().bold() };
    let mut text = format!("{mark}  {name:<22} {}, {}", count(checks.len(), "check"), count(*tool_calls, "tool call"));
    for check in checks.iter().filter(|check| !check.passed) {
        text += &format!("\n      expected {}; found {}", check.expected, check.found);
    }
    text
}
