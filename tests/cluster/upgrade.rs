//! A database that an earlier release wrote, restored from its dump.

use crate::{backing::*, support::*};

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn what_a_killed_release_left_under_way_is_finished() {
    let (backing, dump) = (Backing::start(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&dump, unzip(include_bytes!("../fixtures/under-way-1.sql.gz"))).unwrap();
    backing.query(&format!("\\i {}", dump.path().display()));
    assert_finishes_what_was_left(&backing.node(GOLDEN, &[]), include_bytes!("../fixtures/under-way-1.sql.json.gz"));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_node_that_a_later_release_has_outgrown_is_not_ready_and_says_why() {
    let backing = Backing::start();
    let node = backing.node(GOLDEN, &[]);
    eventually("it to be ready", || (node.get("/ready").status == 200).then_some(()));
    backing.query("INSERT INTO seaql_migrations VALUES ('m9999_future', 0)");
    let ready = node.get("/ready");
    assert_eq!((ready.status, &ready.body["problems"][0]), (503, &"a later version has migrated the store".into()));
}
