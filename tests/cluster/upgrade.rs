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
