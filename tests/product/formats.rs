//! A store that an earlier release wrote opens whole. A fixture is never rewritten: a new format adds one.

use std::{fs, io::Read};

use flate2::read::GzDecoder;
use serde_json::Value;

use crate::support::*;

fn unzip(zipped: &[u8]) -> Vec<u8> {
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

/// It holds a token, an Incident that was rolled back, and one that awaited that rollback.
#[test]
fn format_1_gives_the_statuses_that_it_gave_then() {
    let file = tempfile::tempdir().unwrap();
    let path = file.path().join("old.db");
    fs::write(&path, unzip(include_bytes!("../fixtures/format-1.db.gz"))).unwrap();
    let server = Server::start(&[], &[("DATABASE_URL", &format!("sqlite://{}", path.display()))]);

    let statuses: Vec<Value> = serde_json::from_slice(&unzip(include_bytes!("../fixtures/format-1.json.gz"))).unwrap();
    assert_eq!((statuses.len(), items(&server.get("/investigations").body["investigations"]).len()), (2, 2));
    for mut then in statuses {
        let (now, fields) = (server.status(text(&then["id"])), then.as_object_mut().unwrap());
        let (audit, _) = (fields.remove("audit").unwrap(), fields.remove("watching_until"));
        assert!(now["audit"]["events"].as_u64() >= audit["events"].as_u64());
        assert_holds(&now, &then, "status");
        assert_eq!(server.incident("triggered", text(&then["external_id"])), text(&then["id"]));
    }
    assert_eq!(server.run(&["token", "list", "--json"]).json()[0]["approver"], "PALICE1");
}
