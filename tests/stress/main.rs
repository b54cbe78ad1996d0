//! A storm of Incidents on three processes, while everything that they depend on fails. It is a program of its own, so
//! that no other test runs beside it.
//!
//! `SENTINEL_SEED` chooses the faults, the order of the deliveries and the nodes that get them.
#![cfg(test)]

#[path = "../cluster/backing.rs"]
#[allow(dead_code, reason = "it is shared with the cluster's tests, which use the rest")]
mod backing;
#[path = "../support/fleet/mod.rs"]
#[allow(dead_code, reason = "it is shared with the benchmarks, which use the rest")]
mod fleet;
#[path = "../support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "it is shared with the product's tests, which use the rest")]
mod support;

mod people;
mod rates;
mod schedule;
mod world;

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use self::{schedule::Schedule, world::World};

const INCIDENTS: usize = 1000;
const SERVICES: usize = 60;
const NODES: usize = 3;
const USUAL_SEED: u64 = 1;
const TAKEOVER: Duration = Duration::from_secs(10);
/// It only keeps a run that hangs from hanging the suite.
const DEADLINE: Duration = Duration::from_secs(900);

#[test]
#[ignore = "needs PostgreSQL, Redis and a real API server"]
fn nothing_is_lost_and_nothing_is_done_twice() {
    let seed = env::var("SENTINEL_SEED").map_or(USUAL_SEED, |seed| seed.parse().expect("SENTINEL_SEED is a number"));
    let schedule = Schedule::of(seed);
    println!("SENTINEL_SEED={seed}\n{schedule}");
    let world = World::start();

    let is_over = AtomicBool::new(false);
    let (acknowledged, takeovers, losses, accepted) = thread::scope(|scope| {
        let _end = End(&is_over);
        let approver = scope.spawn(|| people::approve_until(&is_over, &world, seed));
        let nodes = scope.spawn(|| world.upset_nodes(&schedule.nodes));
        let redis = scope.spawn(|| world.upset_redis(&schedule.redis));
        let vendors = scope.spawn(|| world.upset_vendors(&schedule.vendors));
        let acknowledged = people::deliver(&world, &schedule.deliveries);
        let (takeovers, losses, ()) = (nodes.join().unwrap(), redis.join().unwrap(), vendors.join().unwrap());
        wait_until_all_have_finished(&world);
        is_over.store(true, Ordering::Relaxed);
        (acknowledged, takeovers, losses, approver.join().unwrap())
    });
    let ended = "SELECT status, summary::json->>'confidence', count(*) FROM investigations GROUP BY 1, 2 ORDER BY 1, 2";
    println!("after {:.0?}:\n{}", world.began.elapsed(), world.query(ended));

    let results = "SELECT event::json#>>'{result,outcome}', count(*), min(event::json#>>'{result,summary}') FROM events \
                   WHERE event LIKE '{\"event\":\"remediation_ended\"%' GROUP BY 1";
    println!("{}", world.query(results));

    // Every acknowledged Incident has one Investigation, which is the one that each of its replies named.
    assert_eq!(acknowledged.len(), INCIDENTS);
    let mut stored = BTreeMap::<_, BTreeSet<_>>::new();
    for row in world.query("SELECT summary::json->>'external_id', id FROM investigations").lines() {
        let (incident, id) = row.split_once('|').unwrap();
        stored.entry(incident.to_owned()).or_default().insert(id.to_owned());
    }
    assert!(stored.values().all(|ids| ids.len() == 1) && stored == acknowledged);
    assert_eq!(world.query("SELECT count(*) FROM investigations WHERE status = 'failed'"), "0");
    assert_eq!(world.query("SELECT count(*) FROM workload_locks"), "0");

    let patches = world.fleet.effective_patches();
    println!("{} approvals were accepted, and {} workloads patched", accepted.len(), patches.len());
    assert!(patches.len() >= 50 && patches.values().all(|count| *count == 1), "{patches:?}");
    assert!(accepted.values().all(|count| *count == 1), "a request was approved twice: {accepted:?}");

    println!("{takeovers:#.1?}");
    assert!(takeovers.iter().all(|it| it.took <= TAKEOVER));
    for how in ["KILL", "STOP"] {
        assert!(takeovers.iter().any(|it| it.signal == how && it.moved > 0), "no {how} hit a node that had work");
    }
    rates::assert_held(&world.fleet, &losses);
}

fn wait_until_all_have_finished(world: &World) {
    // One that has finished may still be waiting for Slack's quota to say so.
    let unfinished =
        "FROM investigations WHERE status IN ('running', 'waiting_for_approval') OR inbox_since IS NOT NULL";
    let mut shown_at = Instant::now();
    while world.query(&format!("SELECT count(*) {unfinished}")) != "0" {
        if shown_at.elapsed() > Duration::from_secs(15) {
            shown_at = Instant::now();
            let left =
                world.query(&format!("SELECT summary::json->>'phase', status, count(*) {unfinished} GROUP BY 1, 2"));
            println!("at {:.0?}: {}", world.began.elapsed(), left.replace('\n', ", "));
        }
        assert!(world.began.elapsed() < DEADLINE, "{}", world.query(&format!("SELECT * {unfinished} LIMIT 20")));
        thread::sleep(Duration::from_secs(1));
    }
}

/// Lets the approver go when a check has failed.
struct End<'a>(&'a AtomicBool);

impl Drop for End<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
