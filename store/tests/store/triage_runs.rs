//! The queue of Triage runs: once for an occasion, one claim at a time, and bounded.

use chrono::TimeDelta;
use sentinel_domain::issue_triage::{Run, RunStatus};
use sentinel_store::{MAX_PENDING_RUNS, StoreError};

use crate::support::{Fixture, at};

const LEASE: TimeDelta = TimeDelta::seconds(10);

fn run(id: &str, issue: u64, second: i64) -> Run {
    Run::new(id.into(), "acme/shop".into(), issue, at(second))
}

#[tokio::test]
async fn a_pending_run_stands_for_its_issue_and_a_finished_one_only_for_its_occasion() {
    let store = Fixture::new().await;
    let admit = async |id, issue| store.admit_triage_run(&run(id, issue, 1)).await.unwrap().to_string();
    assert_eq!([admit("a", 1).await, admit("b", 1).await], ["a", "a"]);
    let (claim, claimed) = store.claim_triage_run(at(1), LEASE, 9).await.unwrap().unwrap();
    let done = Run { status: RunStatus::Published, ..claimed };
    store.keep_triage_run(&claim, &done, None).await.unwrap();
    assert_eq!(store.renew_triage_run(&claim, at(2)).await, Err(StoreError::ClaimLost));
    assert_eq!([admit("a", 1).await, admit("b", 1).await], ["a", "b"]);
    assert_eq!(store.triage_run("a").await, Ok(Some(done)));

    store.admit_triage_run(&run("c", 2, 91 * 86_400)).await.unwrap();
    assert_eq!(store.triage_runs(9).await.unwrap(), [run("c", 2, 91 * 86_400), run("b", 1, 1)]);
}

#[tokio::test]
async fn a_lapsed_claim_is_taken_over_and_can_write_no_more() {
    let store = Fixture::new().await;
    store.admit_triage_run(&run("a", 1, 0)).await.unwrap();
    let claim = async |second| store.claim_triage_run(at(second), LEASE, 1).await.unwrap().map(|it| it.0);
    let (first, rival) = tokio::join!(claim(0), claim(0));
    assert!(first.is_some() != rival.is_some());
    let first = first.or(rival).unwrap();
    store.renew_triage_run(&first, at(20)).await.unwrap();
    assert!(claim(19).await.is_none());
    assert_eq!(claim(20).await.unwrap().attempt(), 2);
    assert_eq!(store.keep_triage_run(&first, &run("a", 1, 0), None).await, Err(StoreError::ClaimLost));
}

#[tokio::test]
async fn runs_past_the_hourly_cap_wait_and_those_past_the_queues_are_refused() {
    let store = Fixture::new().await;
    for issue in 1..=3 {
        store.admit_triage_run(&run(&format!("r{issue}"), issue, issue.cast_signed())).await.unwrap();
    }
    let mut claimed = Vec::new();
    for second in [5, 6, 7, 3604, 3605] {
        let next = store.claim_triage_run(at(second), TimeDelta::hours(9), 2).await.unwrap();
        claimed.push(next.map(|(_, run)| run.issue));
    }
    assert_eq!(claimed, [Some(1), Some(2), None, None, Some(3)]);

    let numbers =
        format!("WITH RECURSIVE n(i) AS (SELECT 4 UNION ALL SELECT i + 1 FROM n WHERE i < {MAX_PENDING_RUNS})");
    let copies =
        "SELECT i, i, created_at, started_at, due_at, attempts, format, run FROM n, triage_runs WHERE id = 'r1'";
    store.sql(&format!("{numbers} INSERT INTO triage_runs {copies}")).await;
    assert_eq!(store.admit_triage_run(&run("more", 9999, 9)).await, Err(StoreError::Overloaded));
    assert_eq!(store.admit_triage_run(&run("again", 1, 9)).await, Ok("r1".into()));
}
