//! `faults.json` makes a replayed source fail or lag as a real one would.

use sentinel_domain::FailureKind;
use serde_json::{Value, json};

use crate::{replay_reads::bundle, support::*};

fn with_faults(faults: Value) -> Replayed {
    bundle().with("faults.json", faults.to_string()).replay()
}

#[tokio::test]
async fn each_kind_of_failure_reaches_only_its_own_source() {
    use FailureKind::*;
    for kind in [Retryable, Permanent, Authorization, RateLimit, Timeout, MalformedOutput] {
        let replay =
            with_faults(json!({"failures": [{"source": "metrics", "kind": kind, "message": "no token=abc123"}]}));
        let failure = replay.try_series(&everything()).await.unwrap_err();
        assert_eq!((failure.kind, failure.message.as_str()), (kind, "no token=[redacted]"));
        assert_eq!(failure.retry_after.is_some(), kind == RateLimit);
        assert_eq!(replay.messages(&about("web", -9, 0)).await, ["other"]);
    }
}

#[tokio::test]
async fn a_gate_that_retries_gets_past_a_failure_of_the_first_attempts() {
    for (attempts, answers) in [(2, false), (3, true)] {
        let replay = with_faults(json!({"failures": [{"source": "metrics", "kind": "retryable", "times": 2}]}));
        *replay.attempts.lock().unwrap() = attempts;
        assert_eq!(replay.try_series(&everything()).await.is_ok(), answers);
        assert_eq!(replay.passed.lock().unwrap().len(), 1);
    }
}

#[tokio::test]
async fn counted_failures_follow_one_another() {
    let failures = ["timeout", "rate_limit"].map(|kind| json!({"source": "metrics", "kind": kind, "times": 1}));
    let replay = with_faults(json!({"failures": failures}));
    for expected in [Some(FailureKind::Timeout), Some(FailureKind::RateLimit), None] {
        assert_eq!(replay.try_series(&everything()).await.err().map(|failure| failure.kind), expected);
    }
}

#[tokio::test]
async fn a_failure_for_one_service_spares_other_questions_and_is_not_used_up_by_them() {
    let replay =
        with_faults(json!({"failures": [{"source": "metrics", "service": "api", "kind": "timeout", "times": 1}]}));
    assert!(replay.try_series(&all(-100, 0)).await.is_ok());
    assert!(replay.try_series(&about("web", -100, 0)).await.is_ok());
    assert!(replay.try_series(&about("api", -100, 0)).await.is_err());
}

#[tokio::test]
async fn a_lagging_source_catches_up_as_the_window_moves() {
    let lag = ["metrics", "logs", "traces", "database"].map(|source| json!({"source": source, "seconds": 100}));
    let replay = with_faults(json!({"lag": lag}));
    let question = about("api", -300, 0);
    assert_eq!(replay.series(&question).await.newest, Some(at(-120)));
    assert_eq!(replay.messages(&question).await, ["untimed", "early"]);
    assert_eq!(replay.spans(&question).await.newest, Some(at(-200)));
    let statements = replay.sources.database.as_ref().unwrap().statements(&"api".into(), question.window).await;
    assert_eq!(statements.unwrap().newest, Some(at(-200)));

    assert_eq!(replay.samples(&about("api", -70, 0)).await, []);
    assert!(replay.spans(&all(-70, 0)).await.items.is_empty());
    assert_eq!(replay.samples(&about("api", -70, 40)).await, [(-60, 1.0)]);
}
