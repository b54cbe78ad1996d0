use sentinel_domain::FailureKind::{MalformedOutput, Permanent};
use sentinel_providers::http::{BaseUrl, Pages};

use super::*;

/// Sends `/base/thing` on to `location`, and serves the rest.
fn redirecting(status: u16, location: &str) -> StandIn {
    let redirect = Response::text(status, "text/plain", "").header("location", location);
    StandIn::start(move |request| if request.path == "/base/thing" { redirect.clone() } else { fine(request) })
}

fn under_base(server: &StandIn) -> Api {
    api(&format!("{}/base", server.url()))
}

#[tokio::test]
async fn a_base_url_keeps_its_path_with_or_without_a_closing_slash() {
    for (path, prefix) in [("", ""), ("/", ""), ("/prometheus", "/prometheus"), ("/prometheus/\r\n", "/prometheus")] {
        let server = StandIn::start(fine);
        ask(&api(&format!("{}{path}", server.url())), Call::get(["api", "v1", "query"])).await.unwrap();
        assert_eq!(paths(&server), [format!("{prefix}/api/v1/query")]);
    }
}

#[test]
fn a_base_url_has_nothing_but_a_host_and_a_path() {
    for url in ["", "host:80", "ftp://host", "http://me:pw@host", "http://me@host", "http://host?a", "http://host#a"] {
        assert!(url.parse::<BaseUrl>().is_err(), "{url}");
    }
}

#[tokio::test]
async fn outside_text_stays_one_segment_or_one_parameter() {
    let server = StandIn::start(fine);
    let call = Call::get(["a/b", "../c", "d?e#f", "%2e%2e", "g\\h", " é "]).query("q", "a&b=c #+\n");
    ask(&under_base(&server), call).await.unwrap();
    assert_eq!(paths(&server), ["/base/a%2Fb/..%2Fc/d%3Fe%23f/%252e%252e/g%5Ch/%20%C3%A9%20"]);
    assert_eq!(server.requests()[0].query, [("q".to_owned(), "a&b=c #+\n".to_owned())]);
}

#[tokio::test]
async fn text_that_cannot_stay_a_segment_or_a_header_is_not_sent() {
    let server = StandIn::start(fine);
    let segments = ["", ".", "..", ".\t.", "..\n", "\r", "a\nb"].map(|segment| Call::get(["first", segment, "last"]));
    for call in segments.into_iter().chain([get().header("from", "a\r\nx-other: b")]) {
        assert_eq!(ask(&under_base(&server), call).await.map_err(|it| it.kind), Err(Permanent), "{:?}", paths(&server));
    }
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_redirect_within_the_base_url_is_followed_with_the_key() {
    for (status, location) in [(301, "/base/moved"), (302, "moved"), (303, "moved"), (307, "moved"), (308, "moved")] {
        let server = redirecting(status, location);
        assert_eq!(ask(&under_base(&server), get()).await, Ok(json!("fine")));
        assert_eq!(paths(&server), ["/base/thing", "/base/moved"]);
        assert_eq!(server.requests()[1].header("authorization"), Some(format!("Bearer {KEY}").as_str()));
    }
}

#[tokio::test]
async fn a_redirect_to_another_origin_or_out_of_the_base_path_gets_no_request() {
    let other = StandIn::start(fine);
    let elsewhere = format!("{}/base/thing", other.url());
    let outside = ["/outside", "/basement/thing", "../outside", "/base/%2e%2e/outside"];
    for location in outside.into_iter().chain([elsewhere.as_str(), elsewhere.trim_start_matches("http:")]) {
        let server = redirecting(307, location);
        let failure = ask(&under_base(&server), get()).await.unwrap_err();
        assert!(failure.kind == Permanent && failure.message.contains("redirects away"), "{location}: {failure}");
        assert_eq!((server.requests().len(), other.requests().len()), (1, 0), "{location}");
    }
}

#[tokio::test]
async fn a_post_is_redirected_whole_or_not_at_all() {
    for (status, requests) in [(301, 1), (302, 1), (303, 1), (307, 2), (308, 2)] {
        let server = redirecting(status, "moved");
        let outcome = ask(&under_base(&server), Call::post(["thing"]).json(&json!([1])).write()).await;
        assert_eq!(outcome.is_ok(), requests == 2, "{status}");
        let sent: Vec<_> = server.requests().into_iter().map(|it| (it.method, it.body)).collect();
        assert_eq!(sent, vec![("POST".to_owned(), "[1]".to_owned()); requests], "{status}");
    }
}

#[tokio::test]
async fn a_circle_of_redirects_ends() {
    let server = redirecting(302, "thing");
    assert_eq!(ask(&under_base(&server), get()).await.unwrap_err().kind, Permanent);
    assert_eq!(server.requests().len(), 4);
}

#[tokio::test]
async fn a_link_is_followed_only_within_the_base_url() {
    let (server, other) = (StandIn::start(fine), StandIn::start(fine));
    let (api, url) = (under_base(&server), server.url());
    let with_user = url.replace("//", "//me@");
    for link in [format!("{}/base/next", other.url()), format!("{url}/next"), format!("{with_user}/base/next")] {
        assert_eq!(ask(&api, Call::follow(&link)).await.unwrap_err().kind, MalformedOutput, "{link}");
    }
    for link in [format!("{url}/base/next?page=2"), "/base/next?page=2".to_owned()] {
        ask(&api, Call::follow(link)).await.unwrap();
    }
    assert_eq!((paths(&server), paths(&other)), (vec!["/base/next".to_owned(); 2], vec![]));
    assert_eq!(server.requests()[0].parameter("page").unwrap(), "2");
}

#[test]
fn a_walk_ends_at_the_last_page_at_its_limit_or_at_a_page_already_read() {
    let token = |text: &str| Some(text.to_owned());
    let mut pages = Pages::at_most(2);
    assert_eq!((pages.next(token("a")), pages.next(token("")), pages.truncated()), (Ok(token("a")), Ok(None), false));
    assert_eq!(pages.next(token("a")).unwrap_err().kind, MalformedOutput);
    assert_eq!((pages.next(token("b")), pages.truncated()), (Ok(None), true));
}
