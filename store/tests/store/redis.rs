//! Streams and shared limits, on a real Redis.

use std::{num::NonZeroU32, time::Duration};

use sentinel_domain::InvestigationId;
use sentinel_services as services;
use sentinel_store::redis::{Contact, Offer, Offers, Redis};
use tokio::time::{sleep, timeout};

const HOUR: Duration = Duration::from_secs(3600);

/// The deadline only keeps a test that hangs from hanging the suite.
async fn soon<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let found = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => sleep(Duration::from_millis(20)).await,
            }
        }
    };
    timeout(Duration::from_secs(120), found).await.unwrap()
}

async fn next(offers: &mut Offers) -> Offer {
    soon(async || offers.next(1).await.pop()).await
}

fn id(name: &str) -> InvestigationId {
    name.into()
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn an_offer_goes_to_one_node_and_to_another_only_if_it_is_never_answered() {
    let server = services::Redis::start();
    let redis = Redis::connect(&server.url()).await.unwrap();
    let [mut dying, mut living] = ["dying", "living"].map(|node| redis.offers_for(&node.into()));
    assert!(redis.offer(&[id("answered"), id("dropped")]).await);
    redis.answer(next(&mut dying).await).await;
    assert_eq!(next(&mut dying).await.id, id("dropped"));

    let reclaimed = next(&mut living).await;
    assert_eq!(reclaimed.id, id("dropped"));
    redis.answer(reclaimed).await;
    assert!(server.execute(&["XPENDING", "sentinel:offers", "nodes"]).starts_with('0'));

    redis.keep_consumers(&["living".into()]).await;
    let consumers = server.execute(&["XINFO", "CONSUMERS", "sentinel:offers", "nodes"]);
    assert!(consumers.contains("living") && !consumers.contains("dying"), "{consumers}");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn streams_work_again_after_a_flush_and_after_a_restart() {
    let mut server = services::Redis::start();
    let redis = Redis::connect(&server.url()).await.unwrap();
    let (mut offers, mut nudges) = (redis.offers_for(&"node".into()), [redis.nudges(), redis.nudges()]);
    for round in ["first", "flushed", "restarted"] {
        soon(async || redis.offer(&[id(round)]).await.then_some(())).await;
        assert_eq!(next(&mut offers).await.id, id(round));
        for nudges in &mut nudges {
            let nudge = async || redis.nudge(&[id(round)]).await;
            soon(async || {
                tokio::join!(nudges.next(), async {
                    sleep(Duration::from_millis(100)).await;
                    nudge().await
                })
                .0
                .contains(&id(round))
                .then_some(())
            })
            .await;
        }
        server.execute(&["FLUSHALL"]);
        if round == "flushed" {
            server.stop();
            assert!(!redis.offer(&[id("lost")]).await);
            assert_eq!(redis.contact(), Contact::Lost);
            server.start_again();
        }
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn nodes_take_turns_from_one_rate_and_draw_on_one_budget() {
    let server = services::Redis::start();
    let nodes = [Redis::connect(&server.url()).await.unwrap(), Redis::connect(&server.url()).await.unwrap()];
    let (rate, started) = (NonZeroU32::new(10).unwrap(), std::time::Instant::now());
    let mut waits = Vec::new();
    for turn in 0..110 {
        waits.push(nodes[turn % 2].reserve("limit", rate, false).await.unwrap());
    }
    assert_eq!(waits[..10], [Duration::ZERO; 10]);
    let ten_seconds = Duration::from_millis(9_999)..Duration::from_millis(10_001);
    assert!(waits[109] < ten_seconds.end && waits[109] + started.elapsed() > ten_seconds.start, "{waits:?}");

    let started = std::time::Instant::now();
    assert_eq!(nodes[0].reserve("another", rate, true).await, Some(Duration::ZERO));
    assert!(nodes[1].reserve("another", rate, false).await.unwrap() + started.elapsed() > Duration::from_millis(99));

    for node in &nodes {
        assert_eq!(node.draw("budget", 2, HOUR).await, Some(Ok(())));
    }
    assert!(nodes[0].draw("budget", 2, HOUR).await.unwrap().unwrap_err() > HOUR / 2);
    assert_eq!(nodes[0].draw("budget", 3, HOUR).await, Some(Ok(())));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_server_that_can_hold_no_limit_does_not_count_as_reached() {
    let server = services::Redis::start();
    server.execute(&["CONFIG", "SET", "maxmemory", "1"]);
    let redis = Redis::connect(&server.url()).await.unwrap();
    assert_eq!((redis.contact(), redis.draw("budget", 1, HOUR).await), (Contact::NeverMade, None));
    server.execute(&["CONFIG", "SET", "maxmemory", "0"]);
    soon(async || (redis.contact() == Contact::Made).then_some(())).await;
}
