use futures_util::future::join_all;
use sentinel_domain::{
    approval::Closure,
    command::{Command, Release},
    lifecycle::Status,
    link::{Joining, Link, LinkQuery, LinkReply, LinkedIncident},
};
use sentinel_store::{Commit, StoreError};

use crate::{
    support::{Fixture, Owned, at},
    workload::{API, request},
};

fn joining(who: &Owned, cause: &str) -> Joining {
    let (investigation_id, external_id) = (who.id.clone(), who.id.as_str().into());
    Joining {
        cause: cause.into(),
        incident: LinkedIncident { investigation_id, external_id, title: "Latency is high".into(), url: None },
        card: format!("{}/card", who.id).into(),
        has_card: false,
        can_lead: true,
        takes_lead: false,
        would_ask: false,
        may_wait: false,
    }
}

async fn ask(store: &Fixture, who: &Owned, joining: Joining, second: i64) -> LinkReply {
    store.link(&who.id, who.epoch, LinkQuery::Join(Box::new(joining)), at(second)).await.unwrap()
}

async fn join(store: &Fixture, who: &Owned, joining: Joining, second: i64) -> Link {
    let LinkReply::Joined { link, .. } = ask(store, who, joining, second).await else { panic!("it was put off") };
    link
}

async fn opens(store: &Fixture, who: &Owned, second: i64) -> bool {
    store.link(&who.id, who.epoch, LinkQuery::Opening, at(second)).await.unwrap()
        == LinkReply::Opening { granted: true }
}

async fn own<const N: usize>(store: &Fixture, names: [&str; N]) -> [Owned; N] {
    join_all(names.map(|name| store.own(name))).await.try_into().ok().unwrap()
}

#[tokio::test]
async fn of_many_who_join_at_once_each_cause_gets_one_lead_who_is_told_once() {
    let store = &Fixture::new().await;
    let all = join_all((0..60).map(|number| async move { store.own(&format!("i{number}")).await })).await;
    let cause = |number: usize| format!("cause-{}", number % 3);
    let twice = all.iter().enumerate().cycle().take(120);
    let links = join_all(twice.map(|(number, who)| join(store, who, joining(who, &cause(number)), 1))).await;
    for (number, link) in links.iter().enumerate() {
        assert_eq!((&link.lead, &link.thread), (&links[number % 3].lead, &links[number % 3].thread));
    }
    for link in &links[..3] {
        let now = store.link_of(&link.lead).await.unwrap().unwrap();
        assert_eq!((now.incidents, now.others.len(), now.thread.as_str()), (20, 5, &*format!("{}/card", link.lead)));
        assert_eq!(store.commands(&link.lead).await, [Command::IncidentLinked]);
    }
}

#[tokio::test]
async fn only_the_first_after_a_quiet_time_opens_and_others_let_it_name_its_cause_first() {
    let store = &Fixture::new().await;
    let [a, b, c, d] = &own(store, ["a", "b", "c", "d"]).await;
    assert!(opens(store, a, 0).await && opens(store, a, 1).await);
    assert!(!opens(store, b, 500).await && !opens(store, c, 1000).await, "a storm is not quiet while it lasts");

    let patient = |who| Joining { may_wait: true, ..joining(who, "x") };
    assert_eq!(ask(store, b, patient(b), 1001).await, LinkReply::NotYet);
    assert_eq!(join(store, c, joining(c, "y"), 1001).await.lead, c.id);
    join(store, a, patient(a), 1002).await;
    assert_eq!(join(store, b, patient(b), 1003).await.lead, a.id);
    assert!(opens(store, d, 1601).await);
}

#[tokio::test]
async fn one_that_would_ask_awaits_the_leads_request_and_a_later_one_learns_of_its_rejection() {
    let store = &Fixture::new().await;
    let [lead, early, late, other] = &own(store, ["lead", "early", "late", "other"]).await;
    let asking = |who, cause| Joining { would_ask: true, may_wait: true, ..joining(who, cause) };
    join(store, lead, asking(lead, "x"), 1).await;
    assert_eq!(ask(store, early, asking(early, "x"), 1).await, LinkReply::NotYet);

    let request = request("r1", API);
    store.lock_workload(&lead.id, lead.epoch, &request).await.unwrap();
    for _ in 0..2 {
        let reply = ask(store, early, asking(early, "x"), 1).await;
        assert!(matches!(reply, LinkReply::Joined { awaited: Some(it), settled: None, .. } if *it == request));
    }
    let release =
        Release { request_id: "r1".into(), closure: Some(Closure::Rejected { approver: "P1".into() }), result: None };
    let standing = lead.standing(Status::Completed, false, &[]);
    store.commit(Commit { leave_workload: Some(release.clone()), standing, ..lead.commit(1) }).await.unwrap();
    assert_eq!(store.commands(&early.id).await, [Command::WorkloadReleased(release.clone())]);

    for (who, cause, second, expected) in
        [(late, "x", 2, Some(release)), (other, "y", 2, None), (late, "x", 7300, None)]
    {
        let reply = ask(store, who, asking(who, cause), second).await;
        let LinkReply::Joined { awaited: None, settled, .. } = reply else { panic!("{reply:?}") };
        assert_eq!(settled.map(|it| it.release), expected);
    }
}

#[tokio::test]
async fn the_lead_passes_to_one_that_locks_the_workload_or_outlasts_it_and_the_thread_stays() {
    let store = &Fixture::new().await;
    let [a, b, c, d] = &own(store, ["a", "b", "c", "d"]).await;
    let led = |link: Link| (link.lead.to_string(), link.thread.to_string());
    let by = |lead: &str| (lead.to_owned(), "a/card".to_owned());
    join(store, a, joining(a, "x"), 1).await;
    assert_eq!(led(join(store, b, Joining { takes_lead: true, ..joining(b, "x") }, 2).await), by("b"));
    assert_eq!(store.commands(&a.id).await, [Command::LeadTaken]);
    assert_eq!(led(join(store, a, Joining { has_card: true, ..joining(a, "x") }, 3).await), by("b"));

    assert_eq!(led(join(store, b, Joining { can_lead: false, ..joining(b, "x") }, 4).await), by("b"));
    assert_eq!(led(join(store, c, joining(c, "x"), 5).await), by("c"));
    store.give_up(&c.id, c.epoch, "it crashed".into(), at(6)).await.unwrap();
    assert_eq!(led(join(store, d, joining(d, "x"), 7).await), by("d"));
}

#[tokio::test]
async fn a_cause_begins_afresh_once_it_has_gone_quiet_or_its_lead_has_moved_on() {
    let store = &Fixture::new().await;
    let [a, b, c] = &own(store, ["a", "b", "c"]).await;
    join(store, a, joining(a, "x"), 0).await;
    let later = join(store, b, joining(b, "x"), 7201).await;
    assert_eq!((later.lead, later.thread.as_str(), later.incidents), (b.id.clone(), "b/card", 1));
    assert_eq!(join(store, b, joining(b, "y"), 7202).await.thread.as_str(), "b/card");
    assert_eq!(join(store, c, joining(c, "x"), 7203).await.thread.as_str(), "c/card");

    store.claim(&c.id).await.unwrap();
    assert!(matches!(store.link(&c.id, c.epoch, LinkQuery::Opening, at(7204)).await, Err(StoreError::Conflict)));
}
