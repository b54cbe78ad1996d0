use std::{
    num::{NonZeroU16, NonZeroU32},
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use chrono::Utc;
use sentinel_domain::{FailureKind::*, Time};
use sentinel_providers::{
    errand::Reuse,
    gate::{Access, Measured},
};
use tokio::time::{Instant, sleep};

use super::*;

const KEPT_FOR: Duration = Duration::from_secs(30);
const LONG_AGO: Time = Time::UNIX_EPOCH;

/// An endpoint that takes a while, fails as scripted, and then answers with the number of the attempt.
#[derive(Clone)]
struct Scripted {
    gate: Arc<dyn Gate>,
    attempts: Arc<AtomicUsize>,
    script: Arc<Vec<Failure>>,
    takes: Duration,
    bytes: Option<usize>,
}

impl Scripted {
    fn new(limits: AdapterLimits, script: &[FailureKind]) -> Self {
        let script = Arc::new(script.iter().map(|kind| Failure::new(*kind, "scripted")).collect());
        let gate = Adapters::default().start("endpoint", &limits);
        Self { gate, attempts: Arc::default(), script, takes: Duration::from_millis(10), bytes: Some(100) }
    }

    async fn call(&self, access: Access) -> Result<usize, FailureKind> {
        let this = self.clone();
        let attempt = move || {
            let (number, this) = (this.attempts.fetch_add(1, SeqCst), this.clone());
            async move {
                sleep(this.takes).await;
                this.script.get(number).cloned().map_or(Ok(Measured { value: number, bytes: this.bytes }), Err)
            }
        };
        self.gate.call_measured(access, attempt).await.map_err(|failure| failure.kind)
    }

    /// For a collection whose window ends then.
    async fn collect(&self, access: Access, asked_since: Time) -> Result<usize, FailureKind> {
        Errand::run(Some(Errand::Collecting(Reuse { asked_since, kept_for: KEPT_FOR })), self.call(access)).await
    }

    fn attempts(&self) -> usize {
        self.attempts.load(SeqCst)
    }
}

fn read(key: impl ToString) -> Access {
    Access::Read { key: key.to_string() }
}

fn no_retry() -> AdapterLimits {
    AdapterLimits { retries: 0, ..AdapterLimits::default() }
}

fn on_paused_clock(test: impl Future<Output = ()>) {
    actix::System::new().block_on(async {
        tokio::time::pause();
        test.await;
    });
}

#[test]
fn a_transient_failure_is_retried_with_growing_pauses_up_to_the_limit() {
    on_paused_clock(async {
        let (recovers, start) = (Scripted::new(AdapterLimits::default(), &[Retryable, RateLimit]), Instant::now());
        assert_eq!(recovers.call(read("a")).await, Ok(2));
        assert!(start.elapsed() >= Duration::from_millis(250 + 500));

        let stays_down = Scripted::new(AdapterLimits::default(), &[Timeout; 9]);
        assert_eq!((stays_down.call(Access::FreshRead).await, stays_down.attempts()), (Err(Timeout), 3));
    });
}

#[test]
fn a_write_and_a_failure_that_would_repeat_are_attempted_once() {
    on_paused_clock(async {
        let cases = [
            (Access::Write, Retryable),
            (read("a"), Permanent),
            (read("a"), Authorization),
            (read("a"), MalformedOutput),
        ];
        for (access, kind) in cases {
            let endpoint = Scripted::new(AdapterLimits::default(), &[kind]);
            assert_eq!((endpoint.call(access).await, endpoint.attempts()), (Err(kind), 1));
        }
    });
}

#[test]
fn a_request_to_stay_away_is_honoured_or_ends_the_retries() {
    on_paused_clock(async {
        for (seconds, expected) in [(5, Ok(1)), (60, Err(RateLimit))] {
            let retry_after = Some(Duration::from_secs(seconds));
            let script = Arc::new(vec![Failure { retry_after, ..Failure::new(RateLimit, "slow down") }]);
            let (endpoint, start) =
                (Scripted { script, ..Scripted::new(AdapterLimits::default(), &[]) }, Instant::now());
            assert_eq!(endpoint.call(read("a")).await, expected);
            assert_eq!(start.elapsed() >= Duration::from_secs(5), expected.is_ok());
        }
    });
}

#[test]
fn an_attempt_that_stalls_ends_at_the_deadline() {
    on_paused_clock(async {
        let (endpoint, start) =
            (Scripted { takes: Duration::from_secs(3600), ..Scripted::new(no_retry(), &[]) }, Instant::now());
        assert_eq!(endpoint.call(read("a")).await, Err(Timeout));
        assert_eq!(start.elapsed().as_secs(), 15);
    });
}

#[test]
fn only_identical_ordinary_reads_are_shared() {
    on_paused_clock(async {
        let cases = [
            ([read("a"), read("a")], 1),
            ([read("a"), read("b")], 2),
            ([Access::FreshRead, Access::FreshRead], 2),
            ([Access::Write, Access::Write], 2),
        ];
        for (accesses, attempts) in cases {
            let endpoint = Scripted::new(no_retry(), &[]);
            assert!(join_all(accesses.map(|access| endpoint.call(access))).await.iter().all(Result::is_ok));
            assert_eq!(endpoint.attempts(), attempts);
            assert_eq!(endpoint.call(read("a")).await, Ok(attempts), "a read that has ended is not shared");
        }
    });
}

#[test]
fn the_breaker_opens_lets_one_probe_through_and_closes() {
    on_paused_clock(async {
        let endpoint = Scripted::new(no_retry(), &[Timeout; 6]);
        for _ in 0..5 {
            assert_eq!(endpoint.call(read("a")).await, Err(Timeout));
        }
        assert_eq!((endpoint.call(read("a")).await, endpoint.attempts()), (Err(Retryable), 5));

        sleep(Duration::from_secs(30)).await;
        assert_eq!(
            join_all([endpoint.call(read("a")), endpoint.call(read("b"))]).await,
            [Err(Timeout), Err(Retryable)]
        );
        assert_eq!((endpoint.call(read("a")).await, endpoint.attempts()), (Err(Retryable), 6));
        assert_eq!(endpoint.call(Access::FreshRead).await, Ok(6), "the reserved lane has a breaker of its own");

        sleep(Duration::from_secs(30)).await;
        assert_eq!(endpoint.call(read("a")).await, Ok(7));
        assert_eq!(join_all([endpoint.call(read("a")), endpoint.call(read("b"))]).await, [Ok(8), Ok(9)]);
    });
}

#[test]
fn a_rate_limit_that_says_when_to_return_neither_opens_nor_closes_the_breaker() {
    on_paused_clock(async {
        let held = Failure { retry_after: Some(Duration::from_secs(10)), ..Failure::new(RateLimit, "not now") };
        let down = Failure::new(Timeout, "down");
        let script = [vec![held.clone(); 9], vec![down.clone(); 4], vec![held.clone(), down.clone(), held, down]];
        let endpoint = Scripted { script: Arc::new(script.concat()), ..Scripted::new(no_retry(), &[]) };
        for kind in [[RateLimit; 9].as_slice(), &[Timeout; 4], &[RateLimit, Timeout, Retryable]].concat() {
            assert_eq!(endpoint.call(read("a")).await, Err(kind));
        }
        sleep(Duration::from_secs(30)).await;
        for kind in [RateLimit, Timeout, Retryable] {
            assert_eq!(endpoint.call(read("a")).await, Err(kind), "the probe's turn goes to the next request");
        }
    });
}

#[test]
fn our_own_mistakes_do_not_open_the_breaker() {
    on_paused_clock(async {
        let endpoint = Scripted::new(no_retry(), &[[Permanent, Authorization]; 5].concat());
        for _ in 0..10 {
            assert!(endpoint.call(read("a")).await.is_err());
        }
        assert_eq!(endpoint.call(read("a")).await, Ok(10));
    });
}

#[test]
fn the_rate_limit_holds_and_a_write_does_not_queue_behind_reads() {
    on_paused_clock(async {
        let endpoint = Scripted::new(AdapterLimits { rate: NonZeroU32::new(10).unwrap(), ..no_retry() }, &[]);
        let start = Instant::now();
        let write = async {
            sleep(Duration::from_secs(2)).await;
            assert!(endpoint.attempts() <= 9 * 3 + 1, "one burst and two seconds' worth");
            endpoint.call(Access::Write).await.unwrap();
            assert!(start.elapsed() < Duration::from_millis(2100));
        };
        let (reads, ()) = tokio::join!(join_all((0..200).map(|key| endpoint.call(read(key)))), write);
        let refused = reads.iter().filter(|read| **read == Err(RateLimit)).count();
        assert!((50..=60).contains(&refused), "those that cannot go out within the deadline are refused: {refused}");
    });
}

fn one_of_four_nodes_without_redis(limits: &AdapterLimits) -> Arc<dyn Gate> {
    let cluster = Cluster { redis: None, most_nodes: NonZeroU16::new(4).unwrap(), lease: Cluster::USUAL_LEASE };
    Adapters::of(Some(cluster)).start("endpoint", limits)
}

#[test]
fn without_redis_a_node_keeps_to_its_part_of_a_shared_rate() {
    on_paused_clock(async {
        // Ordinary reads have 36 of the 40. The burst is followed by two seconds' worth.
        for (is_shared, rate) in [(true, 9), (false, 36)] {
            let limits = AdapterLimits { rate: NonZeroU32::new(40).unwrap(), is_shared, ..no_retry() };
            let endpoint = Scripted { gate: one_of_four_nodes_without_redis(&limits), ..Scripted::new(limits, &[]) };
            let reads = join_all((0..200).map(|key| endpoint.call(read(key))));
            assert!(tokio::time::timeout(Duration::from_millis(2015), reads).await.is_err());
            assert_eq!(endpoint.attempts(), 3 * rate);
        }
    });
}

#[test]
fn without_redis_a_node_draws_its_part_of_a_budget_in_each_period() {
    on_paused_clock(async {
        let (gate, period) = (one_of_four_nodes_without_redis(&no_retry()), Duration::from_secs(60));
        let draw = |name: &str| gate.draw(Budget { name: name.into(), most: 10, period });
        for _ in 0..2 {
            assert_eq!(join_all(["a", "a", "a", "b"].map(draw)).await, [Ok(()), Ok(()), Err(period), Ok(())]);
            sleep(period).await;
        }
    });
}

#[test]
fn a_provider_that_panics_costs_one_request() {
    on_paused_clock(async {
        let endpoint = Scripted::new(no_retry(), &[]);
        let crashed = endpoint.gate.call::<(), _>(read("a"), || async { panic!("asked to") }).await.unwrap_err();
        assert_eq!((crashed.kind, crashed.message.as_str()), (MalformedOutput, "its provider crashed: asked to"));
        assert_eq!(endpoint.call(read("a")).await, Ok(0));
    });
}

#[test]
fn a_kept_reply_serves_only_an_ordinary_read_whose_window_ended_before_it_was_asked_for() {
    on_paused_clock(async {
        let endpoint = Scripted::new(no_retry(), &[]);
        assert_eq!(endpoint.collect(read("a"), LONG_AGO).await, Ok(0));
        assert_eq!(endpoint.collect(read("a"), LONG_AGO).await, Ok(0));
        assert_eq!(endpoint.call(read("a")).await, Ok(1));
        assert_eq!(endpoint.collect(Access::FreshRead, LONG_AGO).await, Ok(2));
        assert_eq!(endpoint.collect(Access::FreshRead, LONG_AGO).await, Ok(3));
        assert_eq!(endpoint.collect(read("a"), Utc::now() + Duration::from_secs(1)).await, Ok(4));
    });
}

#[test]
fn neither_a_failure_nor_a_partial_reply_is_kept() {
    on_paused_clock(async {
        let endpoint = Scripted { bytes: None, ..Scripted::new(no_retry(), &[Permanent]) };
        for expected in [Err(Permanent), Ok(1), Ok(2)] {
            assert_eq!(endpoint.collect(read("a"), LONG_AGO).await, expected);
        }
    });
}

#[test]
fn the_oldest_kept_reply_makes_room_and_a_huge_one_is_not_kept() {
    on_paused_clock(async {
        let endpoint = Scripted { bytes: Some(6 << 20), ..Scripted::new(no_retry(), &[]) };
        for (key, expected) in [("a", 0), ("b", 1), ("a", 0), ("c", 2), ("b", 1), ("a", 3)] {
            assert_eq!(endpoint.collect(read(key), LONG_AGO).await, Ok(expected));
        }
        let endpoint = Scripted { bytes: Some(9 << 20), ..endpoint };
        for (key, expected) in [("d", 4), ("d", 5), ("c", 2)] {
            assert_eq!(endpoint.collect(read(key), LONG_AGO).await, Ok(expected));
        }
    });
}

#[test]
fn a_kept_reply_is_released_when_it_expires_though_nothing_more_is_asked() {
    on_paused_clock(async {
        let gate = Adapters::default().start("endpoint", &no_retry());
        let attempt = || async { Ok(Measured { value: Arc::new(()), bytes: Some(1) }) };
        let errand = Errand::Collecting(Reuse { asked_since: LONG_AGO, kept_for: KEPT_FOR });
        let reply = Errand::run(Some(errand), gate.call_measured(read("a"), attempt)).await.unwrap();
        sleep(KEPT_FOR - Duration::from_secs(1)).await;
        assert_eq!(Arc::strong_count(&reply), 2);
        sleep(Duration::from_secs(2)).await;
        assert_eq!(Arc::strong_count(&reply), 1);
    });
}

#[test]
fn a_collection_waits_out_our_own_queue_but_not_an_endpoint_that_died_meanwhile() {
    on_paused_clock(async {
        let limits = AdapterLimits { rate: NonZeroU32::new(10).unwrap(), ..no_retry() };
        let endpoint = Scripted::new(limits, &[]);
        assert!(join_all((0..900).map(|key| endpoint.collect(read(key), LONG_AGO))).await.iter().all(Result::is_ok));

        let (endpoint, start) =
            (Scripted { takes: Duration::from_secs(3600), ..Scripted::new(no_retry(), &[]) }, Instant::now());
        assert!(join_all((0..900).map(|key| endpoint.collect(read(key), LONG_AGO))).await.iter().all(Result::is_err));
        assert!(start.elapsed() < 3 * no_retry().deadline && endpoint.attempts() <= 2 * no_retry().concurrency);
    });
}

#[test]
fn what_every_incident_asks_leaves_the_reserved_lane_to_an_approval() {
    on_paused_clock(async {
        let reuse = Reuse { asked_since: LONG_AGO, kept_for: KEPT_FOR };
        let crowds = [(Errand::Proposing(reuse), Access::FreshRead), (Errand::Routine, Access::Write)];
        for (errand, access) in crowds {
            let (endpoint, start) = (Scripted::new(no_retry(), &[]), Instant::now());
            let crowd = join_all((0..500).map(|_| Errand::run(Some(errand), endpoint.call(access.clone()))));
            let approval = async {
                sleep(Duration::from_secs(1)).await;
                endpoint.call(Access::FreshRead).await.unwrap();
                endpoint.call(Access::Write).await.unwrap();
                start.elapsed()
            };
            let (crowd, done_after) = tokio::join!(crowd, approval);
            assert!(crowd.iter().all(Result::is_ok) && done_after < Duration::from_millis(1100));
            assert_eq!(endpoint.attempts(), 502);
        }
    });
}

#[test]
fn a_fresh_read_does_not_join_one_in_flight_whatever_its_errand() {
    on_paused_clock(async {
        let reuse = Reuse { asked_since: LONG_AGO, kept_for: KEPT_FOR };
        for errand in [None, Some(Errand::Collecting(reuse)), Some(Errand::Proposing(reuse)), Some(Errand::Routine)] {
            let endpoint = Scripted::new(no_retry(), &[]);
            let reads = [read("a"), Access::FreshRead, Access::FreshRead, read("a")];
            let replies = join_all(reads.map(|access| Errand::run(errand, endpoint.call(access)))).await;
            assert_eq!((endpoint.attempts(), replies[0]), (3, replies[3]));
            assert!(replies[0] != replies[1] && replies[1] != replies[2] && replies[2] != replies[0]);
        }
    });
}

#[test]
fn a_dead_endpoint_with_a_full_mailbox_delays_neither_another_nor_its_own_rollback() {
    on_paused_clock(async {
        let adapters = Adapters::default();
        let [dead, well] = ["dead", "well"]
            .map(|name| Scripted { gate: adapters.start(name, &no_retry()), ..Scripted::new(no_retry(), &[]) });
        let stalling = Scripted { takes: Duration::from_secs(3600), ..dead.clone() };
        let crowd = join_all((0..2 * MAILBOX).map(|key| stalling.collect(read(key), LONG_AGO)));
        let others = async {
            sleep(Duration::from_secs(1)).await;
            let start = Instant::now();
            assert_eq!(well.collect(read(0), LONG_AGO).await, Ok(0));
            dead.call(Access::Write).await.unwrap();
            assert_eq!(start.elapsed(), well.takes + dead.takes);
        };
        assert!(tokio::join!(crowd, others).0.iter().all(Result::is_err));
    });
}
