use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use async_trait::async_trait;
use sentinel_domain::FailureKind::{Authorization, Retryable};
use sentinel_providers::{
    gate::{self, Access, Gate},
    http::Credential,
};

use super::*;

/// Gives `key-0`, and the next after each refusal.
#[derive(Default)]
struct Renewing(AtomicUsize);

#[async_trait]
impl Credential for Renewing {
    async fn keys(&self) -> Result<Keys, Failure> {
        Ok(Keys::bearer(format!("key-{}", self.0.load(SeqCst)).into()))
    }

    async fn refused(&self, _: &Keys) -> bool {
        self.0.fetch_add(1, SeqCst);
        true
    }
}

#[derive(Default)]
struct Watching(Mutex<Vec<Access>>);

#[async_trait]
impl Gate for Watching {
    async fn run(&self, request: gate::Request) -> Result<gate::Reply, Failure> {
        self.0.lock().unwrap().push(request.access);
        (request.attempt)().await
    }
}

fn signed_by(credential: impl Credential + 'static, server: &StandIn) -> Link {
    Link { credential: Arc::new(credential), ..link(&Network::default(), &server.url()) }
}

#[tokio::test]
async fn refused_keys_are_renewed_once_and_only_a_refusal_renews_them() {
    let cases = [("key-1", 401, Ok(()), 2), ("key-2", 401, Err(Authorization), 2), ("key-1", 500, Err(Retryable), 1)];
    for (accepted, otherwise, expected, requests) in cases {
        let server = StandIn::start(move |request| {
            let is_accepted = request.header("authorization").unwrap().ends_with(accepted);
            if is_accepted { fine(request) } else { Response::json(otherwise, &json!({})) }
        });
        let api = through(&signed_by(Renewing::default(), &server));
        let outcome = ask(&api, Call::post(["thing"]).write()).await.map(drop).map_err(|it| it.kind);
        assert_eq!((outcome, server.requests().len()), (expected, requests));
    }
}

#[tokio::test]
async fn fixed_keys_are_sent_once() {
    let server = answering(Response::json(401, &json!({})));
    assert_eq!(ask(&api(&server.url()), get()).await.unwrap_err().kind, Authorization);
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_key_with_a_line_break_is_neither_sent_nor_quoted() {
    let server = StandIn::start(fine);
    let api = through(&signed_by(Keys::bearer("first\nsecond".into()), &server));
    let failure = ask(&api, get()).await.unwrap_err();
    assert!(failure.kind == Authorization && !failure.message.contains("first"), "{failure}");
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn only_the_same_question_with_the_same_keys_may_be_shared() {
    let (server, gate) = (StandIn::start(fine), Arc::new(Watching::default()));
    let api = Api::new(&link(&Network::default(), &server.url()), gate.clone(), Plain);
    let post = |body| Call::post(["thing"]).json(&json!(body));
    for call in [get(), get(), get().query("a", 1), get().header("accept", "text/plain"), post(1), post(2)] {
        ask(&api, call).await.unwrap();
    }
    let another = signed_by(Keys::bearer("another".into()), &server);
    ask(&Api::new(&another, gate.clone(), Plain), get()).await.unwrap();
    ask(&api, get().fresh()).await.unwrap();
    ask(&api, post(1).write()).await.unwrap();

    let seen = gate.0.lock().unwrap();
    let first_like: Vec<_> = seen.iter().map(|access| seen.iter().position(|it| it == access).unwrap()).collect();
    assert_eq!(first_like, [0, 0, 2, 3, 4, 5, 6, 7, 8]);
    assert_eq!(seen[7..], [Access::FreshRead, Access::Write]);
}
