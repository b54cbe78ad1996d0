use futures_util::future::join_all;
use sentinel_domain::{Digest, approval::Principal};
use sentinel_store::{MAX_OPEN_STATES, OpenState};

use crate::support::{Fixture, at};

fn until(second: i64) -> OpenState {
    OpenState { verifier: Some(vec![0, 255]), by: Principal::Operator, expires_at: at(second) }
}

#[tokio::test]
async fn a_state_is_given_once_to_its_own_provider_before_it_expires() {
    let (store, digest) = (Fixture::new().await, Digest::of(&1));
    assert_eq!(store.open_state("slack", &digest, until(600), at(0)).await, Ok(true));
    assert_eq!(store.take_state("github", &digest, at(1)).await, Ok(None));
    assert_eq!(store.take_state("slack", &Digest::of(&2), at(1)).await, Ok(None));
    assert_eq!(store.take_state("slack", &digest, at(600)).await, Ok(None));

    let taken = join_all((0..8).map(|_| store.take_state("slack", &digest, at(599)))).await;
    assert_eq!(taken.into_iter().filter_map(Result::unwrap).collect::<Vec<_>>(), [until(600)]);
}

#[tokio::test]
async fn open_states_are_bounded_and_expired_ones_make_room() {
    let store = Fixture::new().await;
    for number in 0..=MAX_OPEN_STATES {
        let opened = store.open_state("slack", &Digest::of(&number), until(600), at(0)).await;
        assert_eq!(opened, Ok(number < MAX_OPEN_STATES));
    }
    assert_eq!(store.open_state("slack", &Digest::of(&"later"), until(1200), at(600)).await, Ok(true));
}

#[tokio::test]
async fn one_caller_at_a_time_may_refresh_until_its_time_is_up() {
    let store = Fixture::new().await;
    store.put_install("slack", vec![1], &Principal::Operator, at(0)).await.unwrap();
    let first = store.install("slack").await.unwrap().unwrap().version;
    let begin = |second| store.begin_refresh("slack", first, at(second), at(second + 60));
    let racing = join_all((0..8).map(|_| begin(1))).await;
    assert_eq!(racing.into_iter().map(Result::unwrap).filter(|won| *won).count(), 1);
    assert_eq!([begin(60).await, begin(61).await], [Ok(false), Ok(true)]);

    assert_eq!(store.end_refresh("slack", first, None).await, Ok(true));
    assert_eq!(begin(62).await, Ok(true));
    assert_eq!(store.end_refresh("slack", first, Some(vec![2])).await, Ok(true));
    assert_eq!(begin(999).await, Ok(false));
    let install = store.install("slack").await.unwrap().unwrap();
    assert_eq!((install.tokens, install.by, install.at), (vec![2], Principal::Operator, at(0)));
    assert_eq!(store.install("github").await, Ok(None));
}

#[tokio::test]
async fn a_late_refresh_cannot_undo_a_new_install() {
    let (store, person) = (Fixture::new().await, Principal::Person { name: "ana".into(), approver: None });
    store.put_install("slack", vec![1], &Principal::Operator, at(0)).await.unwrap();
    let first = store.install("slack").await.unwrap().unwrap().version;
    store.put_install("slack", vec![2], &person, at(5)).await.unwrap();

    assert_eq!(store.end_refresh("slack", first, Some(vec![3])).await, Ok(false));
    let install = store.install("slack").await.unwrap().unwrap();
    assert_eq!((install.tokens, install.by, install.at), (vec![2], person, at(5)));
}
