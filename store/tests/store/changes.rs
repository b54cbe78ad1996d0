//! Posted changes: kept once, found by service and time, and bounded.

use chrono::TimeDelta;
use sentinel_domain::{Window, finding::ChangeMade, observation::ChangeKind};
use sentinel_store::{CHANGE_RETENTION, MAX_CHANGES, StoreError};

use crate::support::{Fixture, at};

fn flag(service: &str, moment: i64) -> ChangeMade {
    let (version, previous_version, instances, setting) = Default::default();
    let (service, kind, time) = (service.into(), ChangeKind::Flag, at(moment));
    ChangeMade { service, kind, time, version, previous_version, instances, setting }
}

#[tokio::test]
async fn a_change_is_kept_once_and_found_by_its_service_and_time() {
    let (store, window) = (Fixture::new().await, Window::new(at(1), at(3)));
    for (change, is_new) in [(flag("a", 3), true), (flag("a", 3), false), (flag("b", 2), true), (flag("a", 4), true)] {
        assert_eq!(store.record_change(&change, at(5)).await, Ok(is_new));
    }
    assert_eq!(store.changes(None, window, 9).await.unwrap(), [flag("b", 2), flag("a", 3)]);
    assert_eq!(store.changes(None, window, 1).await.unwrap(), [flag("a", 3)]);
    assert_eq!(store.changes(Some(&"b".into()), window, 9).await.unwrap(), [flag("b", 2)]);
    assert_eq!((store.latest_change(at(3)).await, store.latest_change(at(1)).await), (Ok(Some(at(3))), Ok(None)));
}

#[tokio::test]
async fn a_full_table_refuses_news_until_old_changes_expire() {
    let store = Fixture::new().await;
    store.record_change(&flag("a", 1), at(1)).await.unwrap();
    let numbers = format!("WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < {MAX_CHANGES})");
    store
        .sql(&format!(
            "{numbers} INSERT INTO changes SELECT i, service, made_at, received_at, format, change FROM n, changes"
        ))
        .await;
    let last_moment = at(1) + CHANGE_RETENTION;
    assert_eq!(store.record_change(&flag("a", 2), last_moment).await, Err(StoreError::TooManyChanges));
    assert_eq!(store.record_change(&flag("a", 1), last_moment).await, Ok(false));
    assert_eq!(store.record_change(&flag("a", 2), last_moment + TimeDelta::seconds(1)).await, Ok(true));
    assert_eq!(store.changes(None, Window::new(at(0), at(9)), 9).await.unwrap(), [flag("a", 2)]);
}
