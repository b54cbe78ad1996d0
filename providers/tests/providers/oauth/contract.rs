//! Against what the vendors have published. None of their specifications has GitHub's or Datadog's token endpoint.

use sentinel_stand_ins::{
    Request,
    contract::{Recorded, Spec, document},
};

use super::*;

#[tokio::test]
#[ignore = "needs SENTINEL_SHARED"]
async fn the_recorded_replies_give_the_right_grants() {
    let recorded = Recorded::of("slack");
    let slack = async |name: &str| answered(Vendor::Slack, recorded.response(&format!("oauth_v2_access{name}"))).await;
    let tokens = |grant: &Grant| {
        let refresh = grant.refresh_token.as_ref().map(|it| it.expose_secret().to_owned());
        (grant.access_token.expose_secret().to_owned(), refresh, grant.lifetime.map(|it| it.as_secs()))
    };
    let (access, refresh) = ("PLACEHOLDER_ACCESS_TOKEN".to_owned(), Some("PLACEHOLDER_REFRESH_TOKEN".to_owned()));

    let lasting = slack("_success.example").await.unwrap();
    assert_eq!(tokens(&lasting), (access.clone(), None, None));
    assert_eq!(lasting.scopes, Some(vec!["commands".into(), "incoming-webhook".into()]));
    assert!(lasting.lacks(Vendor::Slack).contains(&"chat:write"), "only the user was granted it");
    let rotating = slack("_success_with_token_rotation.example").await.unwrap();
    assert_eq!(tokens(&rotating), (access.clone(), refresh.clone(), Some(43200)));
    assert_eq!(slack("_success_with_sign_in_with_slack.example").await.unwrap_err().kind, MalformedOutput);
    assert_eq!(slack("_error.example").await.unwrap_err(), Failure::new(Authorization, "HTTP 200: invalid_client_id"));
    assert_eq!(slack(".shape").await.unwrap_err().kind, Authorization);

    let recorded_too = Recorded::of("github");
    let github = answered(Vendor::GitHub, recorded_too.response("oauth_access_token")).await.unwrap();
    assert_eq!((tokens(&github), github.lacks(Vendor::GitHub)), ((access, refresh, Some(28800)), vec![]));

    let unused = [recorded.faults(&[]), recorded_too.faults(&[]), Recorded::of("datadog").faults(&[])].concat();
    assert!(unused.iter().all(|fault| !fault.starts_with("oauth")), "{unused:#?}");
}

#[tokio::test]
#[ignore = "needs SENTINEL_SHARED"]
async fn our_requests_are_those_that_slack_describes() {
    let stand_in = OAuth::start();
    let flow = flow(Vendor::Slack, &stand_in.server);
    let grant = flow.exchange(&code(&stand_in, &flow, None), None, None).await.unwrap();
    flow.refresh(&grant.refresh_token.unwrap()).await.unwrap();

    let (requests, method) = (stand_in.server.requests(), &document("slack/methods-2026.json")["oauth.v2.access"]);
    assert_eq!(requests.len(), 2);
    for request in &requests {
        assert_eq!(method["http_method"], request.method);
        let fields = request.form();
        assert!(fields.len() == 4 && fields.iter().all(|(name, _)| method["args"]["properties"][name].is_object()));
    }
    // The OpenAPI document is older than token rotation, and writes every form as the query of a GET.
    let exchange = &requests[0];
    let as_get = Request { method: "GET".into(), query: exchange.form(), body: String::new(), ..exchange.clone() };
    Spec::load("slack/openapi.json").check(&as_get);
}

#[test]
#[ignore = "needs SENTINEL_SHARED"]
fn the_scopes_that_we_need_of_datadog_are_in_its_specification() {
    let flows = &document("datadog/openapi-v2.json")["components"]["securitySchemes"]["AuthZ"]["flows"];
    for scope in Vendor::Datadog.scopes() {
        assert!(flows["authorizationCode"]["scopes"][scope].is_string(), "{scope}");
    }
}
