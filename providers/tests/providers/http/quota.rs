use futures_util::future::join_all;
use sentinel_domain::FailureKind::RateLimit;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

fn stating(response: Response, limit: u64, remaining: u64) -> Response {
    response.header("limit", limit).header("remaining", remaining).header("reset", HOUR.as_secs())
}

/// How many of `times` requests, one after another, were answered. The rest must have been held back.
async fn answered(api: &Api, call: Call, times: usize) -> usize {
    let mut answers = 0;
    for _ in 0..times {
        match ask(api, call.clone()).await {
            Ok(_) => answers += 1,
            Err(failure) => assert!(failure.kind == RateLimit && failure.message.starts_with("not asked"), "{failure}"),
        }
    }
    answers
}

/// The clock runs at other times, or it would jump to a deadline while the server is answering.
async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

#[tokio::test]
async fn only_our_share_is_sent_a_tenth_is_kept_and_the_next_window_starts_afresh() {
    let server = StandIn::start(|request| stating(fine(request), 40, 39));
    let api = api(&server.url());
    for window in 1..=2 {
        assert_eq!(answered(&api, get(), 30).await, 18);
        assert_eq!(answered(&api, get().fresh(), 1).await, 1);
        assert_eq!(answered(&api, Call::post(["thing"]).write(), 5).await, 1);
        skip(HOUR / 2).await;
        assert_eq!(answered(&api, get().fresh(), 1).await, 0);
        assert_eq!(server.requests().len(), 20 * window);
        skip(HOUR / 2).await;
    }
}

#[tokio::test]
async fn a_documented_quota_holds_for_callers_that_all_come_at_once() {
    for (percent, sent) in [(1, 1), (25, 9), (100, 36)] {
        let server = StandIn::start(fine);
        let link = Link { share: percent.try_into().unwrap(), ..link(&Network::default(), &server.url()) };
        let api = through(&link).limited_to(40, HOUR);
        let answers: usize = join_all((0..50).map(|_| answered(&api, get(), 1))).await.into_iter().sum();
        assert_eq!((answers, server.requests().len()), (sent, sent));
        skip(HOUR).await;
        assert_eq!(answered(&api, get(), 1).await, 1);
    }
}

#[tokio::test]
async fn a_quota_that_others_have_spent_holds_everything_back_until_it_resets() {
    let server = StandIn::start(|request| stating(fine(request), 1000, 0));
    let api = api(&server.url());
    assert_eq!(answered(&api, get(), 3).await, 1);
    assert_eq!((answered(&api, get().write(), 3).await, server.requests().len()), (0, 1));
    skip(HOUR).await;
    assert_eq!(answered(&api, get(), 1).await, 1);
}

#[tokio::test]
async fn a_rate_limit_holds_requests_back_for_as_long_as_it_says_and_an_hour_at_most() {
    let limited = || Response::json(429, &json!({}));
    let in_ten_years = (chrono::Utc::now() + chrono::TimeDelta::days(3650)).format("%a, %d %b %Y %T GMT");
    for (response, pause) in [
        (limited().header("retry-after", 600), HOUR / 6),
        (limited().header("retry-after", u64::MAX), HOUR),
        (limited().header("retry-after", in_ten_years), HOUR),
        (stating(limited(), 100, 0), HOUR),
        (limited().header("limit", 100).header("remaining", 0).header("reset", u64::MAX), HOUR),
    ] {
        let server = answering(response);
        let api = api(&server.url());
        let failure = ask(&api, get()).await.unwrap_err();
        assert_eq!((failure.kind, failure.retry_after), (RateLimit, Some(pause)));
        server.intercept(|request, _| fine(request));
        skip(pause / 2).await;
        assert_eq!((answered(&api, get().fresh(), 3).await, server.requests().len()), (0, 1));
        skip(pause / 2).await;
        assert_eq!(answered(&api, get(), 1).await, 1);
    }
}

#[tokio::test]
async fn a_short_hold_is_waited_out() {
    let server = answering(Response::json(429, &json!({})).header("retry-after", 1));
    let api = api(&server.url());
    ask(&api, get()).await.unwrap_err();
    server.intercept(|request, _| fine(request));
    assert_eq!(answered(&api, get(), 1).await, 1);
}

#[tokio::test]
async fn a_vendor_that_states_no_quota_is_not_held_to_one() {
    let server = StandIn::start(fine);
    assert_eq!(answered(&api(&server.url()), get(), 30).await, 30);
}

#[tokio::test]
async fn the_room_is_what_is_left_of_our_share_and_of_the_accounts_quota() {
    let now = tokio::time::Instant::now;
    for (limit, remaining, room) in [(5, 4, 1), (3, 2, 0), (100, 99, 44), (100, 3, 3)] {
        let server = StandIn::start(move |request| stating(fine(request), limit, remaining));
        let api = api(&server.url());
        assert_eq!(api.room(now()), u64::MAX);
        ask(&api, get()).await.unwrap();
        assert_eq!((api.room(now()), api.room(now() + HOUR)), (room, room.max(1)));
    }
}

#[tokio::test]
async fn a_learned_quota_holds_for_callers_that_all_come_as_the_next_window_opens() {
    let server = StandIn::start(|request| stating(fine(request), 4, 3));
    let api = api(&server.url());
    assert_eq!(answered(&api, get(), 5).await, 2);
    skip(HOUR).await;
    assert_eq!(join_all((0..9).map(|_| answered(&api, get(), 1))).await.into_iter().sum::<usize>(), 2);
}

#[tokio::test]
async fn a_request_that_is_held_back_says_when_to_return() {
    let server = StandIn::start(fine);
    let api = api(&server.url()).limited_to(2, HOUR);
    ask(&api, get()).await.unwrap();
    assert!(ask(&api, get()).await.unwrap_err().retry_after > Some(HOUR / 2));
}

#[tokio::test]
async fn a_patient_read_returns_once_after_a_rate_limit_and_a_write_never() {
    for (call, sent) in [(get(), 2), (Call::post(["thing"]).write(), 1)] {
        let server = answering(Response::json(429, &json!({})).header("retry-after", 1));
        let api = api(&server.url()).waiting_up_to(HOUR);
        assert_eq!((ask(&api, call).await.unwrap_err().kind, server.requests().len()), (RateLimit, sent));
    }
}
