//! Refusals, limits, broken replies, paging and redirects.

use std::time::Duration;

use async_trait::async_trait;
use sentinel_domain::FailureKind::*;
use sentinel_providers::{
    gate::{Reply, Request},
    source::{CodeSource, RepositorySource},
};
use sentinel_stand_ins::StandIn;

use super::*;

#[tokio::test]
async fn each_bad_reply_is_a_failure_of_its_kind() {
    let rig = Rig::new();
    fails(
        connect(&rig.settings(), token("wrong"), Vec::new()).diff(&web(), 1).await,
        Authorization,
        "401: Bad credentials",
    );
    let forbidden =
        refusal(403, "Resource not accessible").header("x-accepted-github-permissions", "pull_requests=read");
    for (response, kind, words) in [
        (forbidden, Authorization, "needs the permission pull_requests=read"),
        (refusal(404, "Not Found"), Permanent, "may not see it"),
        (Response::json(422, &json!({"message": "Failed", "errors": ["too big"]})), Permanent, "Failed: too big"),
        (Response::text(503, "text/html", "<html>Unicorn</html>"), Retryable, "HTTP 503"),
        (Response::text(200, "application/json", "[{\"filename\": "), MalformedOutput, "not JSON"),
        (refusal(200, "Server Error"), MalformedOutput, "wrong type"),
    ] {
        rig.reply([("/files", response)]);
        fails(rig.github().diff(&web(), 1).await, kind, words);
    }
}

#[tokio::test]
async fn both_kinds_of_rate_limit_stop_requests_for_as_long_as_github_says() {
    for status in [403, 429] {
        let quota = |response: Response, remaining| {
            let response = response.header("date", "Thu, 01 Jan 1970 01:00:00 GMT").header("x-ratelimit-reset", 4500);
            response.header("x-ratelimit-limit", 5000).header("x-ratelimit-remaining", remaining)
        };
        for (response, seconds) in [
            (quota(refusal(status, "No"), 0), 900),
            (quota(refusal(status, "No"), 4000).header("retry-after", 30), 30),
            (quota(refusal(status, "You have exceeded a secondary rate limit."), 4000), 60),
        ] {
            let rig = Rig::new();
            let github = rig.github();
            rig.reply([("/files", response)]);
            assert_eq!(
                fails(github.diff(&web(), 1).await, RateLimit, "HTTP").retry_after,
                Some(Duration::from_secs(seconds))
            );
            fails(github.repository(&web()).await, RateLimit, "not asked");
            assert_eq!(rig.asked("/"), 1);
        }
    }
}

#[tokio::test]
async fn only_our_share_of_the_quota_is_used() {
    let rig = Rig::new();
    let github = connect(
        &Settings { quota_percent: 1.try_into().unwrap(), ..rig.settings() },
        token(stand_in::TOKEN),
        Vec::new(),
    );
    for _ in 0..45 {
        github.diff(&web(), 1).await.unwrap();
    }
    fails(github.diff(&web(), 1).await, RateLimit, "our share");
}

#[tokio::test]
async fn a_graphql_error_inside_200_is_a_failure_unless_the_file_is_missing() {
    let rig = Rig::new();
    let blame = async |error: Value| {
        rig.reply([("/graphql", ok(json!({"data": {"repository": {"object": {"blame": null}}}, "errors": [error]})))]);
        rig.github().blame(&web(), &"v1.1.0".into(), &"a.rs".into(), 1).await
    };
    for (name, kind) in [("RATE_LIMITED", RateLimit), ("FORBIDDEN", Authorization), ("NOT_FOUND", Permanent)] {
        fails(blame(json!({"type": name, "path": ["repository"], "message": "Its words"})).await, kind, "Its words");
    }
    assert_eq!(blame(json!({"type": "NOT_FOUND", "path": ["repository", "object", "blame"]})).await, Ok(None));
}

#[tokio::test]
async fn a_stalled_body_ends_at_the_gates_deadline() {
    struct Deadline;

    #[async_trait]
    impl Gate for Deadline {
        async fn run(&self, request: Request) -> Answer<Reply> {
            let outcome = tokio::time::timeout(Duration::from_millis(300), (request.attempt)()).await;
            outcome.unwrap_or_else(|_| Err(Failure::new(Timeout, "the deadline passed")))
        }
    }

    let rig = Rig::new();
    rig.reply([("/files", Response::stalled())]);
    let (credential, gates) = (token(stand_in::TOKEN), |_: &str| Arc::new(Deadline) as Arc<dyn Gate>);
    let github =
        GitHub::connect(&rig.settings(), credential, &Network::default(), catalogue(Vec::new()), &gates).unwrap();
    fails(github.diff(&web(), 1).await, Timeout, "deadline");
}

#[tokio::test]
async fn enterprise_server_is_reached_under_its_paths_page_by_page() {
    for end in ["/api/v3", "/api/v3/"] {
        let rig = Rig::new();
        rig.stand_in.cut_pages_at(2);
        let url = Some(format!("{}{end}", rig.stand_in.server.url()).parse().unwrap());
        let github = connect(&Settings { url, ..rig.settings() }, token(stand_in::TOKEN), Vec::new());
        assert_eq!(github.diff(&web(), 2).await.unwrap().items.len(), 3);
        github.blame(&web(), &"v1.1.0".into(), &"site/page.rs".into(), 4).await.unwrap().unwrap();
        let paths: Vec<_> = rig.stand_in.server.requests().into_iter().map(|request| request.path).collect();
        assert_eq!(
            paths,
            [
                "/api/v3/repos/acme/web/pulls/2/files",
                "/api/v3/repositories/900/pulls/2/files",
                "/api/v3/repos/acme/web/commits/tags/v1.1.0",
                "/api/graphql",
            ]
        );
    }
}

#[tokio::test]
async fn endless_paging_is_cut_and_circular_paging_refused() {
    let rig = Rig::new();
    let (url, page) = (rig.stand_in.server.url(), ok(json!([{"filename": "a"}])));
    rig.reply([("/files", page.clone().header("link", format!("<{url}/files?a=1,2;3>; rel=\"next\"")))]);
    fails(rig.github().diff(&web(), 1).await, MalformedOutput, "leads back");

    rig.stand_in.server.intercept(move |request, _| {
        page.clone()
            .header("link", format!("<{url}/more?page=1{}>; rel=next", request.parameter("page").unwrap_or_default()))
    });
    let diff = rig.github().diff(&web(), 1).await.unwrap();
    assert_eq!((diff.items.len(), diff.truncated), (10, true));
}

#[tokio::test]
async fn a_link_or_a_redirect_elsewhere_is_refused_and_nothing_is_sent_there() {
    let (rig, elsewhere) = (Rig::new(), StandIn::start(|_| ok(json!([]))));
    let (own, other) = (rig.stand_in.server.url(), elsewhere.url());
    let links = [
        format!("<{other}/files>; rel=\"next\""),
        format!("{own}/files; rel=\"next\""),
        format!("<{own}/files; rel=\"next\""),
        format!("<{own}/files>"),
        "<>; rel=\"next\"".to_owned(),
    ];
    for link in &links {
        rig.reply([("/files", ok(json!([])).header("link", link))]);
        fails(rig.github().diff(&web(), 1).await, MalformedOutput, "its ");
    }
    rig.reply([("/files", refusal(301, "Moved Permanently").header("location", format!("{other}/files")))]);
    fails(rig.github().diff(&web(), 1).await, Permanent, "redirects away");
    assert_eq!((rig.asked("/"), elsewhere.requests().len()), (links.len() + 1, 0));
}

#[tokio::test]
async fn a_renamed_repository_is_followed() {
    let rig = Rig::new();
    let url = rig.stand_in.server.url();
    rig.stand_in.server.intercept(move |request, usual| match request.path.strip_prefix("/repos/acme/old") {
        Some(rest) => {
            let status = if request.method == "GET" { 301 } else { 307 };
            refusal(status, "Moved Permanently").header("location", format!("{url}/repositories/900{rest}"))
        }
        None => usual(request),
    });
    let (github, old) = (rig.github(), "old".into());
    assert_eq!(github.repository(&old).await.unwrap().as_str(), "acme/web");
    assert_eq!(github.pull_request_of(&old, &sha(2)).await.unwrap().unwrap().number, 1);
    github.comment(&old, 1, &note("m", &["Text"])).await.unwrap();
    assert_eq!(rig.stand_in.comments()[0].place, "acme/web#1");
}
