//! What PostgreSQL reads for the everyday work of a node does not grow with the store, though its statistics are stale.

use sentinel_domain::{ContextId, command::Verdict, lifecycle::Status, trigger::Kind};
use sentinel_services::Postgres;
use sentinel_store::{Admission, Commit, Store, Urgency};

use crate::{
    contention::{open, until},
    support::{NODE, Owned, ROOMY, at, collect_again, event, incident},
};

const STORED: usize = 100_000;
/// PostgreSQL settles on a plan at its sixth use on one connection, and there are five for reading.
const ROUNDS: usize = 35;
/// A round takes about 330, and one walk through a whole index at least 270 more.
const MOST_PAGES: usize = 500;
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

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_step_reads_every_investigation() {
    let grow = format!(
        "INSERT INTO investigations (id, incident_id, epoch, owner, status, format, summary, created_at, updated_at)
         SELECT n, n, epoch, owner, status, format, summary, created_at - n, updated_at
         FROM investigations, generate_series(1, {STORED}) AS n WHERE id = 'early-0'"
    );
    let locks = "INSERT INTO workload_locks SELECT '', '', id, id, '', 1, '' FROM investigations";
    let analyse = "ANALYZE";
    for (while_small, once_large) in [("", ""), (analyse, ""), ("", analyse), ("", "ANALYZE investigations")] {
        let server = Postgres::with_settings(&["autovacuum=off"]);
        let store = open(&server).await;
        for round in 0..FEW + ROUNDS {
            if round == FEW {
                server.execute("postgres", &format!("{locks}; {while_small}"));
            }
            work(&store, &format!("early-{round}")).await;
        }
        server.execute("postgres", &format!("{grow}; {once_large}"));
        let table = "FROM pg_stat_user_tables WHERE relname = 'investigations'";
        until(&server, &format!("n_tup_ins >= {STORED} {table}")).await;
        server.execute("postgres", "SELECT pg_stat_reset()");
        for round in 0..ROUNDS {
            work(&store, &format!("late-{round}")).await;
        }
        // A server process gives in its counts as it ends.
        store.close().await;
        until(&server, "count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'").await;
        until(&server, &format!("n_tup_ins >= {ROUNDS} {table}")).await;

        // Pages, since a walk through a whole index for one row counts as one row.
        let pages = "SELECT heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read FROM pg_statio_user_tables";
        let pages: usize =
            server.execute("postgres", &format!("{pages} WHERE relname = 'investigations'")).parse().unwrap();
        assert!(pages < MOST_PAGES * ROUNDS, "{pages} pages, with {while_small:?} and {once_large:?}");
    }
}
