//! Intake and migration on PostgreSQL, while another node is part of the way through a transaction.

use std::time::Duration;

use sea_orm::{ConnectionTrait, Database, DatabaseTransaction, TransactionTrait};
use sentinel_domain::trigger::Kind;
use sentinel_services::Postgres;
use sentinel_store::{Admission, Admitted, Store};
use tokio::time::sleep;

use crate::{
    migrating::with_a_table_of_keys,
    support::{ROOMY, at, incident, watch},
};

pub async fn open(server: &Postgres) -> Store {
    Store::open_postgres(server.url("postgres", "postgres").parse().unwrap()).await.unwrap()
}

async fn under_way(server: &Postgres, statement: &str) -> DatabaseTransaction {
    let transaction = Database::connect(server.url("postgres", "postgres")).await.unwrap().begin().await.unwrap();
    transaction.execute_unprepared(statement).await.unwrap();
    transaction
}

async fn until(server: &Postgres, holds: &str) {
    for _ in 0..3000 {
        if server.execute("postgres", &format!("SELECT {holds}")) == "t" {
            return;
        }
        sleep(Duration::from_millis(20)).await;
    }
    panic!("it never held that {holds}");
}

const ONE_WAITS: &str = "EXISTS (SELECT FROM pg_locks WHERE NOT granted)";

fn repeat_of(id: &str) -> Admitted {
    Admitted { id: id.into(), created: false }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_repeat_does_not_wait_for_whoever_is_changing_its_investigation() {
    let server = Postgres::with_settings(&[]);
    let store = open(&server).await;
    let admissions = [incident("P1", 0), watch("W1", 0)];
    for admission in admissions.clone() {
        store.admit(admission, ROOMY).await.unwrap();
    }
    let _paused = under_way(&server, "UPDATE investigations SET status = 'completed'").await;
    for admission in admissions {
        let expected = repeat_of(&admission.id);
        assert_eq!(store.admit(Admission { id: "again".into(), ..admission }, ROOMY).await, Ok(expected));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn whoever_loses_the_race_for_a_key_is_given_the_winner() {
    let server = Postgres::with_settings(&[]);
    let store = open(&server).await;
    store.admit(watch("watch", 0), ROOMY).await.unwrap();
    let joining = Admission { adopt_watch_since: Some(at(0)), ..incident("P2", 0) };
    for loser in [incident("P1", 0), joining] {
        let (key, winner) = (loser.id.to_string(), format!("winner of {}", loser.id));
        let insert = format!(
            "INSERT INTO investigations (id, incident_id, epoch, status, format, summary, created_at, updated_at)
             VALUES ('{winner}', '{key}', 0, 'running', 1, '', 0, 0)"
        );
        let other_node = under_way(&server, &insert).await;
        let win = async {
            until(&server, ONE_WAITS).await;
            other_node.commit().await.unwrap();
        };
        let neighbour = store.admit(incident(&format!("beside {key}"), 0), ROOMY);
        let (lost, neighbour, ()) = tokio::join!(store.admit(loser, ROOMY), neighbour, win);
        assert_eq!(lost, Ok(repeat_of(&winner)));
        assert!(neighbour.unwrap().created);
    }
    assert_eq!(store.inbox(&"watch".into()).await, Ok(vec![]));
    let next = Admission { adopt_watch_since: Some(at(0)), ..incident("P3", 0) };
    assert_eq!(store.admit(next, ROOMY).await, Ok(repeat_of("watch")));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_migration_that_loses_a_deadlock_is_tried_again_and_keeps_what_the_winner_wrote() {
    let server = Postgres::with_settings(&[]);
    with_a_table_of_keys(&server.url("postgres", "postgres")).await;
    // It never looks for the deadlock, so the migration is the one to end.
    let adoption = "SET deadlock_timeout = '1h'; UPDATE investigations SET has_incident = true WHERE id = 'watched'";
    let old_node = under_way(&server, adoption).await;
    let finish = async {
        until(&server, ONE_WAITS).await;
        old_node.execute_unprepared("INSERT INTO external_keys VALUES ('incident', 'late', 'watched')").await.unwrap();
        old_node.commit().await.unwrap();
    };
    server.execute("postgres", "ALTER DATABASE postgres SET deadlock_timeout = '5s'");
    let (store, ()) = tokio::join!(open(&server), finish);
    assert_eq!(store.find(Kind::Incident, &"late".into()).await, Ok(Some("watched".into())));
}
