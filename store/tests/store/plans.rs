//! What PostgreSQL reads for the everyday work of a node does not grow with the store, though its statistics are stale.

use sentinel_domain::{ContextId, command::Verdict, lifecycle::Status, trigger::Kind};
use sentinel_services::Postgres;
use sentinel_store::{Admission, Commit, Store, Urgency};

use crate::{
    contention::open,
    support::{NODE, Owned, ROOMY, at, collect_again, event, incident},
};

const STORED: usize = 100_000;
/// PostgreSQL settles on a plan at its sixth use on one connection, and there are five for reading.
const ROUNDS: usize = 35;
/// For each run of one statement. The costliest takes 20 to 27, and a walk through a whole index at least 270.
const MOST_PAGES: usize = 50;
/// With statistics of one row, PostgreSQL cannot tell one index from another.
const FEW: usize = 3;

/// Each step that a node takes for an Incident, and a sweep and a listing.
async fn work(store: &Store, name: &str) {
    let admission = Admission { adopt_watch_since: Some(at(0)), ..incident(name, 0) };
    let id = store.admit(admission.clone(), ROOMY).await.unwrap().id;
    store.admit(admission, ROOMY).await.unwrap();
    store.find(Kind::Incident, &name.into()).await.unwrap().unwrap();
    store.history(&id).await.unwrap();
    assert!(store.due(&NODE.into(), at(0), 10).await.unwrap().iter().any(|due| due.id == id));
    let owned = Owned { epoch: store.claim(&id, &NODE.into(), at(0), Urgency::Bulk).await.unwrap().unwrap(), id };
    store.load(&owned.id, &ContextId::parent()).await.unwrap();
    let entry = store.deliver(&owned.id, collect_again(), None, at(0)).await.unwrap();
    let settled = vec![(entry, Verdict::Accepted)];
    let standing = owned.standing(Status::Completed, false, &[]);
    store.commit(Commit { events: vec![event(0)], standing, settled, ..owned.commit(1) }).await.unwrap();
    store.list(&Default::default(), None, 10).await.unwrap();
    store.forget(at(-1000)).await.unwrap();
}

/// Works on a small store, adds many rows with this `status, owner, active_since, inbox_since`, and works again.
/// `except` is a pattern for statements that may read them all.
async fn stays_cheap_beside(many: &str, except: &str) {
    let grow = format!(
        "INSERT INTO investigations
           (id, incident_id, epoch, format, summary, created_at, updated_at, status, owner, active_since, inbox_since)
         SELECT n, n, epoch, format, summary, created_at - n, updated_at, {many}
         FROM investigations, generate_series(1, {STORED}) AS n WHERE id = 'early-0'"
    );
    let locks = "INSERT INTO workload_locks SELECT '', '', id, id, '', 1, '' FROM investigations";
    let analyse = "ANALYZE";
    for (while_small, once_large) in [("", ""), (analyse, ""), ("", analyse), ("", "ANALYZE investigations")] {
        let server = Postgres::with_settings(&["autovacuum=off", "shared_preload_libraries=pg_stat_statements"]);
        let store = open(&server).await;
        for round in 0..FEW + ROUNDS {
            if round == FEW {
                server.execute("postgres", &format!("{locks}; {while_small}"));
            }
            work(&store, &format!("early-{round}")).await;
        }
        server.execute("postgres", &format!("{grow}; {once_large}"));
        // These counts are kept as each statement ends. A table's own arrive later, and may come after a reset.
        server.execute("postgres", "CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()");
        for round in 0..ROUNDS {
            work(&store, &format!("late-{round}")).await;
        }

        // Pages, since a walk through a whole index for one row counts as one row.
        let costliest = format!(
            "SELECT (shared_blks_hit + shared_blks_read) / calls, query FROM pg_stat_statements
             WHERE query NOT LIKE '{except}' ORDER BY 1 DESC LIMIT 1"
        );
        let costliest = server.execute("postgres", &costliest);
        let (pages, statement) = costliest.split_once('|').unwrap();
        let pages: usize = pages.parse().unwrap();
        assert!(pages < MOST_PAGES, "{pages} pages, with {while_small:?} and {once_large:?}: {statement}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_step_reads_every_finished_investigation() {
    stays_cheap_beside("status, owner, NULL, NULL", "").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn only_the_count_for_most_active_reads_the_whole_backlog() {
    // Each is behind the ones that are worked on, and has a command waiting.
    stays_cheap_beside("'running', NULL, updated_at + n, updated_at + n", "SELECT COUNT(*)%").await;
}
