//! Stores that an earlier build made, with rows that the whole-store fixtures may lack.

use sea_orm::{ConnectionTrait, Database};
use sentinel_domain::{event::Event, trigger::Kind};
use sentinel_migrations::{Migrator, MigratorTrait};
use sentinel_store::{Admission, Admitted};

use crate::support::{Fixture, incident, watch};

/// The last schema that has `external_keys`, with Investigations that are yet to be claimed.
pub async fn with_a_table_of_keys(url: &str) {
    let old = Database::connect(url).await.unwrap();
    Migrator::up(&old, Some(13)).await.unwrap();
    let Admission { trigger, alert, summary, .. } = incident("same", 0);
    let event = serde_json::to_string(&Event::Opened { trigger, alert }).unwrap();
    let summary = serde_json::to_string(&summary).unwrap();
    let rows = format!(
        "INSERT INTO external_keys (investigation_id, kind, external_id) VALUES ('paged', 'incident', 'same'),
             ('watched', 'watch', 'same'), ('data', 'data', 'same'),
             ('promoted', 'watch', 'a/b'), ('promoted', 'incident', 'watch/same');
         INSERT INTO investigations (id, epoch, status, format, summary, has_incident, created_at, updated_at, active_since)
             SELECT investigation_id, 0, 'running', 1, '{summary}', min(kind) = 'incident', 0, 0, 0
             FROM external_keys GROUP BY investigation_id;
         INSERT INTO events (investigation_id, context_id, version, at, format, event)
             SELECT id, 'parent', 1, 0, 1, '{event}' FROM investigations"
    );
    old.execute_unprepared(&rows).await.unwrap();
    old.close().await.unwrap();
}

#[tokio::test]
async fn every_key_still_finds_its_investigation_and_none_gets_its_first_event_twice() {
    let store = Fixture::prepared(with_a_table_of_keys).await;
    for (kind, key, id) in [
        (Kind::Incident, "same", "paged"),
        (Kind::Watch, "same", "watched"),
        (Kind::Data, "same", "data"),
        (Kind::Watch, "a/b", "promoted"),
        (Kind::Incident, "watch/same", "promoted"),
    ] {
        assert_eq!(store.find(kind, &key.into()).await, Ok(Some(id.into())));
        store.claim(&id.into()).await.unwrap();
        assert_eq!(store.history(&id.into()).await.unwrap().len(), 1);
    }
    for (repeat, id) in [(incident("same", 0), "paged"), (watch("a/b", 0), "promoted")] {
        assert_eq!(store.admit(repeat).await, Ok(Admitted { id: id.into(), created: false }));
    }
    assert_eq!(store.list(&Default::default(), None, 10).await.unwrap().investigations.len(), 4);
}
