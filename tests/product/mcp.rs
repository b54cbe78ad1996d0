//! `sentinel mcp`, as a coding agent meets it.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::*;

const TOOLS: [&str; 7] = [
    "ask",
    "diagnose",
    "find_past_incidents",
    "get_investigation",
    "get_post_mortem",
    "list_investigations",
    "start_investigation",
];

fn names(tools: &Value) -> Vec<&str> {
    let mut names: Vec<_> = items(tools).iter().map(|it| text(&it["name"])).collect();
    names.sort_unstable();
    names
}

/// Sends each message in turn, and gives the reply to each request.
fn converse(messages: &[Value]) -> Vec<Value> {
    let mut process = sentinel().arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut lines) =
        (process.stdin.take().unwrap(), BufReader::new(process.stdout.take().unwrap()).lines());
    let exchange = |message: &Value| {
        writeln!(input, "{message}").unwrap();
        message.get("id").map(|_| serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap())
    };
    let replies = messages.iter().filter_map(exchange).collect();
    drop(input);
    assert!(process.wait().unwrap().success() && lines.next().is_none());
    replies
}

fn request(id: u8, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn hello() -> Value {
    let client = json!({"name": "test", "version": "1"});
    request(1, "initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}))
}

pub fn listed_tools() -> Value {
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    converse(&[hello(), initialized, request(2, "tools/list", json!({}))])[1]["result"]["tools"].clone()
}

#[test]
fn both_generations_of_the_protocol_get_the_tools_and_none_of_them_approves() {
    let call = |id, name: &str, arguments| request(id, "tools/call", json!({"name": name, "arguments": arguments}));
    let bundle = Copy::of("golden_path");
    let replies = converse(&[
        hello(),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        request(2, "tools/list", json!({})),
        call(3, "diagnose", json!({"bundle": bundle.path()})),
        call(4, "diagnose", json!({"bundle": "--html=x"})),
        call(5, "get_investigation", json!({"id": "x"})),
        call(6, "approve", json!({})),
    ]);
    assert_eq!(names(&replies[1]["result"]["tools"]), TOOLS);
    assert_eq!(replies[2]["result"]["structuredContent"]["suspects"][0]["kind"], "missing_index");
    for (reply, why) in replies[3..5].iter().zip(["\"--html=x\" does not exist", "set SENTINEL_TOKEN"]) {
        assert!(
            reply["result"]["isError"] == true && text(&reply["result"]["content"][0]["text"]).contains(why),
            "{reply}"
        );
    }
    assert!(replies[5]["error"].is_object());

    let meta = json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {},
    }});
    let replies = converse(&[request(1, "server/discover", meta.clone()), request(2, "tools/list", meta)]);
    assert_eq!(names(&replies[1]["result"]["tools"]), TOOLS, "{replies:?}");
}

#[test]
#[ignore = "needs python3 with the mcp package"]
fn the_official_client_lists_and_calls_every_tool() {
    let server = Server::replaying("innocent_deploy");
    let (id, bundle) = (server.incident("triggered", "Q1"), Copy::of("golden_path"));
    server.status_when(&id, "completed");
    let calls = json!([
        ["diagnose", {"bundle": bundle.path()}],
        ["start_investigation", {"service": "dispatch"}],
        ["list_investigations", {"q": "Q1"}],
        ["get_investigation", {"id": id}],
        ["get_post_mortem", {"id": id}],
        ["find_past_incidents", {"q": "lock checkout"}],
        ["ask", {"id": id, "question": "who holds the lock?"}],
        ["get_investigation", {"id": "absent"}],
    ]);
    let mut client = Command::new("python3");
    client.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/mcp-client.py")).arg(env!("CARGO_BIN_EXE_sentinel"));
    let got =
        finish(client.arg(calls.to_string()).env("SENTINEL_URL", server.url()).env("SENTINEL_TOKEN", OPERATOR)).json();

    assert_eq!(names(&got["tools"]), TOOLS);
    let result = |number: usize, pointer: &str| {
        text(got["results"][number]["structuredContent"].pointer(pointer).unwrap_or_else(|| panic!("{got}")))
    };
    assert_eq!([result(0, "/suspects/0/kind"), result(1, "/suspects/0/kind")], ["missing_index", "database_lock"]);
    assert_eq!(
        [result(2, "/investigations/0/id"), result(3, "/id"), result(5, "/incidents/0/investigation_id")],
        [&id; 3]
    );
    assert!(result(1, "/similar_incidents/0").contains(&id) && result(4, "/markdown").starts_with("# Post-Mortem"));
    assert!(result(6, "/evidence/0/claim").contains("lock") && got["results"][7]["isError"] == true);
}
