use futures_util::future::join_all;
use sentinel_domain::{
    approval::Principal,
    command::Command,
    mode::{Mode, Modes, Switch},
};
use sentinel_store::MAX_SWITCHES;

use crate::{
    support::{Fixture, at},
    workload::{API, lock},
};

fn switch(service: Option<&str>, mode: Option<Mode>, second: i64) -> Switch {
    Switch { service: service.map(Into::into), mode, by: Principal::Operator, at: at(second) }
}

#[tokio::test]
async fn the_latest_switch_of_each_scope_holds_and_all_are_audited() {
    let mut store = Fixture::new().await;
    assert_eq!(store.modes().await, Ok(Modes::default()));
    // The clock goes backwards, since it is the order of arrival that counts.
    let mut switches = vec![
        switch(None, Some(Mode::Live), 9),
        switch(Some("api"), Some(Mode::DryRun), 8),
        switch(Some("web"), Some(Mode::Live), 7),
        switch(None, Some(Mode::Advise), 6),
        switch(Some("installation"), Some(Mode::Live), 5),
        switch(Some("web"), None, 4),
    ];
    for switch in &switches {
        store.switch_mode(switch.clone()).await.unwrap();
    }
    store.close().await;
    store.store = store.open_again().await.unwrap();

    let services = [("api".into(), Mode::DryRun), ("installation".into(), Mode::Live)].into();
    assert_eq!(store.modes().await, Ok(Modes { installation: Some(Mode::Advise), services }));
    switches.reverse();
    assert_eq!(store.mode_switches().await, Ok(switches));
}

#[tokio::test]
async fn a_long_history_is_cut_in_the_audit_and_never_read_for_the_modes() {
    let store = Fixture::new().await;
    store.switch_mode(switch(Some("api"), Some(Mode::Advise), 0)).await.unwrap();
    for second in 1..=150 {
        store.switch_mode(switch(None, Some(Mode::DryRun), second)).await.unwrap();
    }
    let audit = store.mode_switches().await.unwrap();
    assert_eq!((audit.len() as u64, audit[0].at), (MAX_SWITCHES, at(150)));

    store.sql("DROP TABLE mode_switches").await;
    assert_eq!(store.modes().await.unwrap().of(Some(&"api".into())), Some(Mode::Advise));
}

#[tokio::test]
async fn a_switch_wakes_those_who_hold_or_await_a_workload_and_nobody_else() {
    let store = Fixture::new().await;
    let [holder, waiter, other] = [store.own("a").await, store.own("b").await, store.own("c").await];
    lock(&store, &holder, "held", API).await;
    lock(&store, &waiter, "r", API).await;

    store.switch_mode(switch(None, Some(Mode::Advise), 5)).await.unwrap();
    assert_eq!(store.commands(&holder.id).await, [Command::ModeSwitched]);
    assert_eq!(store.commands(&waiter.id).await, [Command::ModeSwitched]);
    assert_eq!(store.commands(&other.id).await, []);
}

#[tokio::test]
async fn a_switch_that_cannot_tell_the_holder_does_not_happen() {
    let store = Fixture::new().await;
    lock(&store, &store.own("a").await, "held", API).await;
    store.sql("DROP TABLE inbox").await;

    assert!(store.switch_mode(switch(None, Some(Mode::Advise), 5)).await.is_err());
    assert_eq!(store.modes().await, Ok(Modes::default()));
    assert_eq!(store.mode_switches().await, Ok(vec![]));
}

#[tokio::test]
async fn a_condition_sees_every_switch_that_came_before_it() {
    let store = Fixture::new().await;
    let first = |second| store.switch_mode_if(switch(None, Some(Mode::Live), second), |it| it.installation.is_none());
    let switched = join_all((0..5).map(first)).await;
    assert_eq!(switched.iter().filter(|it| **it == Ok(true)).count(), 1);
    assert_eq!(store.mode_switches().await.unwrap().len(), 1);
}
