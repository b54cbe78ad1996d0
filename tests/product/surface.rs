//! All that a program can be written against. The snapshot only ever grows: a line that is lost is a broken promise.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::Value;

use crate::support::*;

const SNAPSHOT: &str = "tests/fixtures/surface.txt";

type Surface = BTreeSet<String>;

#[test]
fn nothing_that_was_released_is_gone() {
    let mut surface = Surface::new();
    command(&mut surface, &[]);
    configuration(&mut surface);
    environment(&mut surface);
    api(&mut surface);
    tools(&mut surface);
    printed(&mut surface);

    let released = kept(SNAPSHOT);
    let gone: Vec<_> = released.lines().filter(|line| !surface.contains(*line)).collect();
    assert_eq!(gone, [""; 0], "these were released, so they must stay");
    assert_current(SNAPSHOT, &surface.into_iter().map(|line| line + "\n").collect::<String>());
}

fn command(surface: &mut Surface, path: &[&str]) {
    let (help, name) = (run(&[path, &["-h"]].concat()).stdout, [&["sentinel"], path].concat().join(" "));
    let part = |heading| help.split_once(heading).map_or("", |(_, rest)| rest.split("\n\n").next().unwrap());
    // An argument that becomes required, or a new one that is, changes this line.
    surface.insert(format!("usage {}", part("Usage: ").lines().next().unwrap().replace(" [OPTIONS]", "")));
    for line in part("\nOptions:").lines().chain(part("\nArguments:").lines()) {
        let names = line.trim().split("  ").next().unwrap();
        let value = if names.contains(" <") || names.contains(" [") { " VALUE" } else { "" };
        let flags = names.split([' ', ',']).filter(|word| word.starts_with('-'));
        surface.extend(flags.map(|flag| format!("flag {name} {flag}{value}")));
        let choices = all_of(line, r"\[possible values: ([^\]]*)\]");
        surface.extend(choices.iter().flat_map(|it| it.split(", ")).map(|choice| format!("choice {name} {choice}")));
    }
    for inner in part("\nCommands:").lines().filter_map(|line| line.split_whitespace().next()) {
        if inner != "help" {
            command(surface, &[path, &[inner]].concat());
        }
    }
}

/// A unit test shows that the product takes every key of the example, also those in its comments.
fn configuration(surface: &mut Surface) {
    fn keys(surface: &mut Surface, path: &str, value: &toml::Value) {
        surface.insert(format!("{path} {}", value.type_str()));
        for (key, value) in value.as_table().into_iter().flatten() {
            keys(surface, &format!("{path}.{key}"), value);
        }
        value.as_array().into_iter().flatten().for_each(|value| keys(surface, &format!("{path}[]"), value));
    }
    let setting = regex::Regex::new(r"(?m)^# ([a-z_]+ = |\[)").unwrap();
    let example: toml::Table =
        toml::from_str(&setting.replace_all(include_str!("../../config/sentinel.example.toml"), "$1")).unwrap();
    example.iter().for_each(|(key, value)| keys(surface, &format!("config {key}"), value));
}

/// The manual names every variable, and the source spells out all but those that it makes from a prefix.
fn environment(surface: &mut Surface) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["src", "providers/src"].into_iter().flat_map(|folder| files_in(&root.join(folder)));
    let source: String = files.filter_map(|file| fs::read_to_string(file).ok()).map(without_tests).collect();
    for name in all_of(&kept("docs/configuration.md"), r"`([A-Z][A-Z0-9_]+[A-Z])`") {
        surface.extend(source.contains(&format!("\"{name}\"")).then(|| format!("variable {name} is read")));
        surface.insert(format!("variable {name}"));
    }
}

fn without_tests(file: String) -> String {
    file.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned()
}

fn tools(surface: &mut Surface) {
    for tool in items(&run(&["tools", "--json"]).json()) {
        surface.insert(format!("tool {}", text(&tool["name"])));
        surface.extend(fields(tool).map(|(key, _)| format!("json tools[].{key}")));
    }
    for tool in items(&crate::mcp::listed_tools()) {
        let place = format!("mcp {}", text(&tool["name"]));
        surface.insert(format!("{place} needs {}", tool["inputSchema"]["required"]));
        shape(surface, &place, &tool["inputSchema"]);
    }
}

/// The keys of `eval --json`.
fn printed(surface: &mut Surface) {
    let scores = run(&["eval", Copy::of("watch").path(), "--json"]).json();
    let scenario = &scores["scenarios"][0];
    for (place, object) in
        [("", &scores), (".scenarios[]", scenario), (".scenarios[].checks[]", &scenario["checks"][0])]
    {
        surface.extend(fields(object).map(|(key, _)| format!("json eval{place}.{key}")));
    }
}

fn api(surface: &mut Surface) {
    let server = Server::replaying("golden_path");
    server.status_when(&server.incident("triggered", "Q1"), "waiting_for_approval");
    let metrics = all_of(&server.get("/metrics").text, r"(?m)^# TYPE (.*)");
    surface.extend(metrics.iter().map(|metric| format!("metric {metric}")));

    let document = server.get("/openapi.json").body;
    for (path, operations) in fields(&document["paths"]) {
        for (method, operation) in fields(operations) {
            let route = format!("route {} {path}", method.to_uppercase());
            // Whatever a request begins to need changes this line.
            let body = &operation["requestBody"]["content"]["application/json"]["schema"];
            let body = body["$ref"].as_str().and_then(|name| document.pointer(&name[1..])).unwrap_or(body);
            let mut needs = BTreeSet::from_iter(body["required"].as_array().into_iter().flatten().map(text));
            for parameter in operation["parameters"].as_array().into_iter().flatten() {
                let name = text(&parameter["name"]);
                needs.extend((parameter["required"] == true).then_some(name));
                shape(surface, &format!("{route} {} {name}", text(&parameter["in"])), &parameter["schema"]);
            }
            surface.insert(format!("{route} needs {needs:?}"));
            let replies = fields(&operation["responses"]).map(|(status, reply)| (status.as_str(), reply));
            for (part, message) in replies.chain([("request", &operation["requestBody"])]) {
                for (kind, content) in fields(&message["content"]) {
                    shape(surface, &format!("{route} {part} {kind}"), &content["schema"]);
                }
            }
        }
    }
    for (name, schema) in fields(&document["components"]["schemas"]) {
        shape(surface, &format!("schema {name}"), schema);
    }
}

/// A line for each type, field and value that the schema allows.
fn shape(surface: &mut Surface, place: &str, schema: &Value) {
    let each = |key: &str| schema[key].as_array().cloned().unwrap_or_else(|| Vec::from_iter(schema.get(key).cloned()));
    let required = each("required");
    for kind in each("type").iter().chain(&each("$ref")) {
        surface.insert(format!("{place} is {}", text(kind).rsplit('/').next().unwrap()));
    }
    surface.extend(each("enum").iter().chain(&each("const")).map(|value| format!("{place} = {value}")));
    for (name, field) in fields(&schema["properties"]) {
        // A reply must go on having what it always had.
        let presence = if required.contains(&name.as_str().into()) { "" } else { "?" };
        shape(surface, &format!("{place}.{name}{presence}"), field);
    }
    each("items").iter().for_each(|item| shape(surface, &format!("{place}[]"), item));
    for variant in ["oneOf", "anyOf", "allOf"].into_iter().flat_map(each) {
        let tag = fields(&variant["properties"]).find_map(|(_, field)| field["const"].as_str());
        shape(surface, &tag.map_or(place.to_owned(), |tag| format!("{place}({tag})")), &variant);
    }
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
