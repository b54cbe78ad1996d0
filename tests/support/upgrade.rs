//! Holds a store that an earlier release wrote against what that release said of it.

use std::io::Read;

use flate2::read::GzDecoder;
use serde_json::Value;

use super::{Server, eventually, items, text};

pub fn unzip(zipped: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(zipped).read_to_end(&mut bytes).unwrap();
    bytes
}

/// Later releases may add fields, and a timer that has come due may add to a list.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match then {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, then)| assert_holds(&now[name], then, &format!("{place}.{name}")))
        }
        Value::Array(list) => {
            list.iter().enumerate().for_each(|(at, then)| assert_holds(&now[at], then, &format!("{place}[{at}]")))
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

pub fn assert_as_it_was(server: &Server, then: &Value) {
    let (now, mut then) = (server.status(text(&then["id"])), then.clone());
    let fields = then.as_object_mut().unwrap();
    let (audit, _) = (fields.remove("audit").unwrap(), fields.remove("watching_until"));
    assert!(now["audit"]["events"].as_u64() >= audit["events"].as_u64());
    assert_holds(&now, &then, "status");
}

/// `left` is what `scripts/store-fixture` printed, compressed.
pub fn assert_finishes_what_was_left(server: &Server, left: &[u8]) {
    let left: Value = serde_json::from_slice(&unzip(left)).unwrap();
    let (finished, waiting) = (items(&left["finished"]), items(&left["waiting"]));
    let running = items(&left["running"]).iter().map(|id| server.status_when(text(id), "waiting_for_approval"));
    let unfinished: Vec<_> = waiting.iter().cloned().chain(running).collect();
    for mut then in finished.iter().chain(waiting).cloned() {
        // Those that were running have the same cause, so the links have changed.
        then.as_object_mut().unwrap().remove("link");
        assert_as_it_was(server, &then);
    }

    // The request and the token are the old release's.
    let reply = server.decide(&waiting[0], text(&left["token"]), "PALICE1", "approve");
    assert_eq!(reply.status, 200, "{}", reply.text);
    let mut rollbacks = 0;
    for id in unfinished.iter().map(|status| text(&status["id"])) {
        let status = eventually("a Post-Mortem", || Some(server.status(id)).filter(|it| it["post_mortem"].is_object()));
        assert_eq!(status["remediation_result"]["outcome"], "mitigated");
        server.status_when(id, "completed");
        let audit = server.audit(id);
        rollbacks += items(&audit["tool_calls"]).iter().filter(|it| it["tool"] == "infra.rollback_deployment").count();
    }
    assert_eq!((finished.len(), unfinished.len(), rollbacks), (2, 4, 1));
}
