use std::{
    num::NonZeroU32,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use sentinel_domain::FailureKind::*;
use tokio::time::{Instant, sleep};

use super::*;

/// An endpoint that takes a while, fails as scripted, and then answers with the number of the attempt.
#[derive(Clone)]
struct Scripted {
    gate: Arc<dyn Gate>,
    attempts: Arc<AtomicUsize>,
    script: Arc<Vec<Failure>>,
    takes: Duration,
}

impl Scripted {
    fn new(limits: AdapterLimits, script: &[FailureKind]) -> Self {
        let script = Arc::new(script.iter().map(|kind| Failure::new(*kind, "scripted")).collect());
        let gate = Adapters::default().start("endpoint", &limits);
        Self { gate, attempts: Arc::default(), script, takes: Duration::from_millis(10) }
    }

    async fn call(&self, access: Access) -> Result<usize, FailureKind> {
        let this = self.clone();
        let attempt = move || {
            let (number, this) = (this.attempts.fetch_add(1, SeqCst), this.clone());
            async move {
                sleep(this.takes).await;
                this.script.get(number).cloned().map_or(Ok(number), Err)
            }
        };
        self.gate.call(access, attempt).await.map_err(|failure| failure.kind)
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

#[test]
fn a_provider_that_panics_costs_one_request() {
    on_paused_clock(async {
        let endpoint = Scripted::new(no_retry(), &[]);
        let crashed = endpoint.gate.call::<(), _>(read("a"), || async { panic!("asked to") }).await.unwrap_err();
        assert_eq!((crashed.kind, crashed.message.as_str()), (MalformedOutput, "its provider crashed: asked to"));
        assert_eq!(endpoint.call(read("a")).await, Ok(0));
    });
}
