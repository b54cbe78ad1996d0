use sentinel_domain::FailureKind::*;

use super::*;

const CAP: usize = 16 << 20;

async fn outcome(response: Response) -> Result<Value, Failure> {
    let server = answering(response);
    ask(&api(&server.url()), get()).await
}

#[tokio::test]
async fn a_reply_may_reach_the_cap_and_not_pass_it_whether_or_not_it_states_its_length() {
    let of = |bytes: usize| Response::text(200, "application/json", format!("1{}", " ".repeat(bytes - 1)));
    for shape in [|response| response, Response::without_length] {
        assert_eq!(outcome(shape(of(CAP))).await, Ok(json!(1)));
        assert_eq!(outcome(shape(of(CAP + 1))).await, Err(Failure::new(MalformedOutput, "the reply is over 16 MiB")));
    }
}

#[tokio::test]
async fn a_stated_length_over_the_cap_is_refused_without_waiting_for_the_body() {
    let response = Response::text(200, "application/json", "1").without_length().header("content-length", CAP + 1);
    assert_eq!(outcome(response).await.unwrap_err().kind, MalformedOutput);
}

#[tokio::test]
async fn a_body_that_breaks_off_is_never_taken_for_a_whole_one() {
    let response = Response::text(200, "application/json", "12").without_length().header("content-length", 4);
    assert_eq!(outcome(response).await.unwrap_err().kind, Retryable);
}

#[tokio::test]
async fn an_error_quotes_a_plain_body_and_not_a_page() {
    let plain = outcome(Response::text(500, "text/plain", "quota exceeded for this key\n")).await;
    assert_eq!(plain, Err(Failure::new(Retryable, "HTTP 500: quota exceeded for this key")));
    let page = outcome(Response::text(502, "text/html", "<html><body>Bad gateway</body></html>")).await;
    assert_eq!(page, Err(Failure::new(Retryable, "HTTP 502")));
}

#[tokio::test]
async fn a_status_stands_for_a_kind_of_failure_unless_it_means_absence() {
    let kinds = [(400, Permanent), (401, Authorization), (403, Authorization), (429, RateLimit), (504, Timeout)];
    for (status, kind) in kinds.into_iter().chain([(404, Permanent), (503, Retryable)]) {
        let server = answering(Response::json(status, &json!({})));
        assert_eq!(ask(&api(&server.url()), get()).await.unwrap_err().kind, kind);
        let found = api(&server.url()).json_unless::<Value>(&[404], get()).await;
        assert_eq!(
            found.map(|it| it.is_some()).map_err(|it| it.kind),
            if status == 404 { Ok(false) } else { Err(kind) }
        );
    }
}

#[tokio::test]
async fn a_reply_that_cannot_be_read_is_not_quoted() {
    for body in ["private words".to_owned(), r#""private words""#.to_owned(), String::new(), "[".repeat(100_000)] {
        let server = answering(Response::text(200, "application/json", body));
        let failure = api(&server.url()).json::<Vec<Value>>(get()).await.map(drop).unwrap_err();
        assert!(failure.kind == MalformedOutput && !failure.message.contains("private"), "{failure}");
    }
    assert_eq!(outcome(Response::text(200, "application/json", "\u{feff}[1]\r\n")).await, Ok(json!([1])));
}

#[tokio::test]
async fn our_key_is_taken_out_of_a_reply_that_repeats_it() {
    for spelling in [KEY, r"plain\/looking+words", "plain%2Flooking%2Bwords"] {
        let refusal = outcome(Response::text(401, "text/plain", format!("we do not know {spelling} here"))).await;
        assert_eq!(refusal.unwrap_err().message.as_str(), "HTTP 401: we do not know [redacted] here");
        let echo = outcome(Response::text(200, "application/json", format!(r#"["you sent {spelling}"]"#))).await;
        assert_eq!(echo, Ok(json!(["you sent [redacted]"])));
    }
}
