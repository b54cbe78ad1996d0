//! The pages of the manual that the product writes, and the skill that describes it to agents.

use std::fs;

use regex::Regex;
use serde_json::Value;

use crate::{data, support::*};

#[test]
fn the_tool_reference_is_current() {
    let (reference, tools) = (run(&["tools", "--markdown"]).stdout, run(&["tools", "--json"]).json());
    assert_eq!(reference.lines().filter(|line| line.starts_with("| `")).count(), items(&tools).len());
    assert_current("docs/tool-reference.md", &reference);
}

#[test]
fn the_examples_are_what_the_product_writes() {
    let data::examples::Left { issue, patch, assertion } = data::examples::of_a_renamed_column();
    let sections = [
        (
            "Card",
            "Of `golden_path`, as it stands when approval is asked for. Slack shows these words above Approve and Reject.",
            "text",
            card(),
        ),
        ("Post-Mortem", "Of `golden_path`, from `sentinel demo --yes --post-mortem FILE`.", "markdown", post_mortem()),
        ("Issue", "Of `data_schema`, as GitHub receives it.", "markdown", issue),
        ("Patch", "Of `data_schema`: the one commit of its draft pull request.", "diff", patch),
        ("Assertion", "Of `data_schema`, as DataHub receives it.", "json", assertion),
    ];
    let mut page =
        "# Examples\n\nWhat SENTINEL writes for two of [the built-in scenarios](scenarios.md). A test generates this \
                    page, and puts `…` for what differs from run to run.\n"
            .to_owned();
    for (title, about, language, text) in sections {
        page += &format!("\n## {title}\n\n{about}\n\n````{language}\n{}\n````\n", text.trim_end());
    }
    let ids = Regex::new(r"(ev-|req-|item-|rollback key )[0-9a-f]{8,}|[0-9a-f-]{36}").unwrap();
    assert_current("docs/examples.md", &ids.replace_all(&page, "${1}…"));
}

fn post_mortem() -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    run(&["demo", "--yes", "--json", "--post-mortem", file.path().to_str().unwrap()]).json();
    fs::read_to_string(file).unwrap()
}

fn card() -> String {
    let server = Server::replaying("golden_path");
    let id = server.incident("triggered", "Q1");
    server.status_when(&id, "waiting_for_approval");
    let card = eventually("the card with buttons", || {
        let audit = server.audit(&id);
        items(&audit["events"]).iter().map(|it| it["input"]["card"].clone()).find(|it| it["buttons"].is_object())
    });
    let mut lines = vec![text(&card["headline"])];
    for section in items(&card["sections"]) {
        lines.push("");
        lines.extend(section["title"].as_str());
        lines.extend(items(&section["lines"]).iter().map(|line| text(&line["text"])));
    }
    Regex::new(r"until \S+ UTC").unwrap().replace(&lines.join("\n"), "until … UTC").into_owned()
}

#[test]
fn the_skill_is_of_this_version_and_names_only_commands_that_exist() {
    let (skill, plugin) = (kept("skills/sentinel-triage/SKILL.md"), kept(".claude-plugin/plugin.json"));
    assert!(skill.starts_with("---\nname: sentinel-triage\n"));
    assert_eq!(serde_json::from_str::<Value>(&plugin).unwrap()["version"], env!("CARGO_PKG_VERSION"));
    let commands = all_of(&skill, r"(?m)(?:`|^ *)sentinel ([a-z-]+)");
    assert!(commands.len() > 3 && commands.iter().all(|it| run(&[it, "--help"]).code == 0), "{commands:?}");
}
