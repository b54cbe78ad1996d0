//! A store that an earlier release wrote opens whole. A fixture is never rewritten: a new format adds one.

use std::fs;

use serde_json::Value;

use crate::support::*;

/// It holds a token, an Incident that was rolled back, and one that awaited that rollback.
#[test]
fn format_1_gives_the_statuses_that_it_gave_then() {
    let file = tempfile::tempdir().unwrap();
    let path = file.path().join("old.db");
    fs::write(&path, unzip(include_bytes!("../fixtures/format-1.db.gz"))).unwrap();
    let server = Server::start(&[], &[("DATABASE_URL", &format!("sqlite://{}", path.display()))]);

    let statuses: Vec<Value> = serde_json::from_slice(&unzip(include_bytes!("../fixtures/format-1.json.gz"))).unwrap();
    assert_eq!((statuses.len(), items(&server.get("/investigations").body["investigations"]).len()), (2, 2));
    for then in statuses {
        assert_as_it_was(&server, &then);
        assert_eq!(server.incident("triggered", text(&then["external_id"])), text(&then["id"]));
    }
    assert_eq!(server.run(&["token", "list", "--json"]).json()[0]["approver"], "PALICE1");
}

#[test]
fn what_a_killed_release_left_under_way_is_finished() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old.db");
    fs::write(&path, unzip(include_bytes!("../fixtures/under-way-1.db.gz"))).unwrap();
    let url = format!("sqlite://{}", path.display());
    let server = Server::start(&["--scenario", "golden_path"], &[("DATABASE_URL", &url)]);
    assert_finishes_what_was_left(&server, include_bytes!("../fixtures/under-way-1.db.json.gz"));
}
