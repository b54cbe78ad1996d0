//! A PostgreSQL that is up, and yet takes no write.

use sea_orm::{ConnectionTrait, Database, TransactionTrait};

use crate::{backing::*, support::*};

fn assert_refuses_new_incidents(node: &Server) {
    for reply in at_once(20, |number| node.deliver(&webhook("triggered", &format!("L{number}")))) {
        assert!(is_told_to_come_back(&reply) && reply.body["reason"] == "store_unavailable", "{}", reply.text);
    }
}

fn assert_carries_on(node: &Server, acknowledged: String) {
    for id in [acknowledged, node.incident("triggered", "L0")] {
        node.status_when(&id, "waiting_for_approval");
    }
    assert_eq!(items(&node.get("/investigations").body["investigations"]).len(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis"]
async fn a_locked_table_is_a_503_and_loses_nothing() {
    let backing = Backing::start();
    let node = backing.node(GOLDEN, &[]);
    let locker = Database::connect(backing.postgres.url("postgres", "postgres")).await.unwrap().begin().await.unwrap();
    let acknowledged = node.incident("triggered", "Q1");
    locker.execute_unprepared("LOCK TABLE investigations IN EXCLUSIVE MODE").await.unwrap();
    assert_refuses_new_incidents(&node);

    locker.rollback().await.unwrap();
    assert_carries_on(&node, acknowledged);
}

/// Filling a real volume takes a mount, so a trigger raises the error that PostgreSQL then gives.
#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_full_disk_is_a_503_and_loses_nothing() {
    let backing = Backing::start();
    let node = backing.node(GOLDEN, &[]);
    let acknowledged = node.incident("triggered", "Q1");
    backing.query(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER no_room BEFORE INSERT ON investigations FOR EACH ROW EXECUTE FUNCTION no_room()",
    );
    assert_refuses_new_incidents(&node);

    backing.query("DROP TRIGGER no_room ON investigations");
    assert_carries_on(&node, acknowledged);
}
