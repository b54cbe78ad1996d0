//! Extended tests against Slack's specification, its method reference and its published replies.

use sentinel_providers::slack::events::{self, Notice};
use std::{collections::BTreeSet, time::Duration};

use sentinel_domain::{FailureKind, Time};
use sentinel_providers::{
    slack::interaction::{Interaction, SIGNATURE_HEADER, TIMESTAMP_HEADER, parse, verify},
    source::{Chat, Preflight},
};
use sentinel_stand_ins::contract::{Recorded, Spec, document};

use super::{Rig, card, interaction::form, reply, request, titled};

#[tokio::test]
#[ignore = "needs Slack's specification in SENTINEL_SHARED"]
async fn every_request_fits_the_specification_and_the_method_reference() {
    let mut rig = Rig::new();
    rig.settings.users.insert("PBOBBY2".into(), rig.vendor.user_id("bob").into());
    (0..100).for_each(|n| drop(rig.vendor.add_channel(&format!("filler-{n}"))));
    rig.settings.channel = Some("filler-99".into());
    for message in [request(vec![titled("Evidence", ["One", "Two"])]), reply("request", "r1", "Detail")] {
        rig.post_unconfirmed(&message).await;
        rig.show(&message).await.unwrap();
    }
    rig.connect().prove().await.unwrap();
    for approver in ["PALICE1", "PBOBBY2"] {
        rig.connect().user(&approver.into(), Some("alice@example.com")).await.unwrap().unwrap();
    }

    let (spec, reference) = (Spec::load("slack/openapi.json"), document("slack/methods-2026.json"));
    for (request, name) in rig.vendor.server.requests().iter().zip(rig.methods()) {
        spec.check(request);
        let (method, body) = (&reference[&name], request.json());
        assert!(body.is_null() || method["json_input_supported"] == true, "{name} takes no JSON");
        let fields = body.as_object().into_iter().flat_map(|body| body.keys());
        let sent: BTreeSet<_> = fields.chain(request.query.iter().map(|it| &it.0)).map(String::as_str).collect();
        assert!(sent.iter().all(|it| method["args"]["properties"].get(it).is_some()), "{name}: {sent:?}");
        let mut required = method["args"]["required"].as_array().into_iter().flatten().filter(|it| *it != "token");
        assert!(required.all(|it| sent.contains(it.as_str().unwrap())), "{name}: {sent:?}");
    }
    assert_eq!(rig.methods().into_iter().collect::<BTreeSet<_>>().len(), 9);
}

#[tokio::test]
#[ignore = "needs Slack's examples in SENTINEL_SHARED"]
async fn every_published_reply_reads_as_it_should() {
    let recorded = Recorded::of("slack");
    identities(&recorded).await;
    channels(&recorded).await;
    writes(&recorded).await;
    searches(&recorded).await;
    users(&recorded).await;
    requests_to_us(&recorded);
    let no_socket = "presses come over HTTP, not Socket Mode";
    recorded.assert_all_used(&[
        ("oauth_v2_access*", "the tests of the OAuth install read them"),
        ("apps_connections_open*", no_socket),
        ("socket_*", no_socket),
        ("chat_getPermalink*", "the method is not called"),
        ("conversations_create*", "no channel is created"),
        ("conversations_invite*", "nobody is invited"),
    ]);
}

/// A `shape` has every field that the method can give, with `ok` false. As a success it must still be readable.
fn serving(recorded: &Recorded, method: &'static str, name: &str) -> Rig {
    let (rig, mut response) = (Rig::new(), recorded.response(name));
    if name.ends_with(".shape") {
        response.body = response.body.replace(r#""ok":false"#, r#""ok":true"#);
    }
    rig.answer(method, response);
    rig
}

async fn identities(recorded: &Recorded) {
    for (name, words) in [
        ("auth_test_success.example", "signed in to Subarachnoid Workspace"),
        ("auth_test_success_with_bot_token.example", "Slack did not list the app's scopes"),
        ("auth_test.shape", "can post to #incidents"),
        ("auth_test", "not authorized: the app lacks chat:write"),
        ("auth_test_error.example", "not authorized: Slack answered invalid_auth"),
        ("auth_test_error_with_no_token.example", "not authorized: Slack answered not_authed"),
        ("error_not_authed", "not authorized: Slack answered not_authed"),
    ] {
        let outcome = serving(recorded, "auth.test", name).connect().prove().await;
        let said = outcome.map_or_else(|unready| unready.failure.to_string(), |proof| proof.to_string());
        assert!(said.contains(words), "{name}: {said}");
    }
}

async fn channels(recorded: &Recorded) {
    for (name, id, words) in [
        ("conversations_info_success.example", "C012AB3CD", "can post to #general"),
        ("conversations_info_success_im.example", "C012AB3CD", "does not say whether it is shared"),
        ("conversations_info_success_im_num_members.example", "C012AB3CD", "does not say whether it is shared"),
        ("conversations_info_mpim", "G0K7EV5A7", "does not say whether it is shared"),
        ("conversations_info.shape", "C00000000", "about to be shared"),
        ("conversations_info_error.example", "C012AB3CD", "channel_not_found"),
    ] {
        let mut rig = serving(recorded, "conversations.info", name);
        rig.settings.channel = Some(id.into());
        let said = rig.connect().prove().await.unwrap_or_else(|unready| unready.failure.message);
        assert!(said.contains(words), "{name}: {said}");
    }
    for (name, channel, id) in [
        ("conversations_list_success.example", "random", Some("C061EG9T2")),
        (
            "conversations_list_success_with_mixed_results.example",
            "mpdm-mr.banks--slactions-jackson--beforebot-1",
            Some("G0AKFJBEU"),
        ),
        ("conversations_list_error.example", "random", None),
    ] {
        let mut rig = serving(recorded, "conversations.list", name);
        rig.settings.channel = Some(channel.into());
        // The stand-in has no such channel, but is asked about the right one.
        let failure = rig.post(&card("m1", "One")).await.unwrap_err();
        assert_eq!(rig.vendor.server.requests().last().unwrap().parameter("channel").as_deref(), id, "{name}");
        assert_eq!(failure.kind == FailureKind::Authorization, id.is_none());
    }
}

async fn writes(recorded: &Recorded) {
    for (name, ts) in
        [("chat_postMessage_success.example", "1503435956.000247"), ("chat_postMessage.shape", "0000000000.000000")]
    {
        let rig = serving(recorded, "chat.postMessage", name);
        rig.show(&card("m1", "One")).await.unwrap();
        rig.show(&card("m1", "Two")).await.unwrap();
        let update = rig.vendor.server.requests().into_iter().find(|it| it.path.ends_with("chat.update"));
        assert_eq!(update.unwrap().json()["ts"], ts);
    }
    for (name, kind, pause) in [
        ("chat_postMessage_error.example", FailureKind::Permanent, None),
        ("error_invalid_arguments", FailureKind::Permanent, None),
        ("error_429.assembled", FailureKind::RateLimit, Some(Duration::from_secs(30))),
    ] {
        let failure = serving(recorded, "chat.postMessage", name).post(&card("m1", "One")).await.unwrap_err();
        assert_eq!((failure.kind, failure.retry_after), (kind, pause));
        assert!(failure.message.contains(recorded.file(name)["response"]["body"]["error"].as_str().unwrap()));
    }
    for (name, posts) in
        [("chat_update_success.example", 1), ("chat_update.shape", 1), ("chat_update_error.example", 2)]
    {
        let rig = serving(recorded, "chat.update", name);
        rig.show(&card("m1", "One")).await.unwrap();
        rig.show(&card("m1", "Two")).await.unwrap();
        assert_eq!(rig.calls("chat.postMessage"), posts, "{name}");
    }
}

/// None holds our message, so it is posted again. A reply that was understood has its cursor followed.
async fn searches(recorded: &Recorded) {
    for name in [
        "conversations_history_success.example",
        "conversations_history_success_with_formatted_messages.example",
        "conversations_history_success_with_timestamp_inclusive.example",
        "conversations_history.shape",
        "conversations_history_error.example",
        "conversations_replies_success.example",
        "conversations_replies.shape",
        "conversations_replies_error.example",
    ] {
        let (method, message) = match name.contains("history") {
            true => ("conversations.history", card("m2", "Two")),
            false => ("conversations.replies", reply("m1", "r1", "Two")),
        };
        let rig = Rig::new();
        rig.post(&card("m1", "One")).await.unwrap();
        rig.post_unconfirmed(&message).await;
        rig.answer(method, recorded.response(name));
        rig.post(&message).await.unwrap();
        let body = &recorded.file(name)["response"]["body"];
        let cursor = body["response_metadata"]["next_cursor"].as_str().filter(|_| body["ok"] == true);
        let last = rig.vendor.server.requests().into_iter().rfind(|it| it.path.ends_with(method)).unwrap();
        assert_eq!((last.parameter("cursor").as_deref(), rig.texts().len()), (cursor, 3), "{name}");
    }
}

async fn users(recorded: &Recorded) {
    for (name, id) in [
        ("users_lookupByEmail_success.example", Some("W012A3CDE")),
        ("users_lookupByEmail.shape", Some("U00000000")),
        ("users_lookupByEmail_error.example", None),
        ("users_info_success.example", Some("W012A3CDE")),
        ("users_info.shape", Some("U00000000")),
        ("users_info_deleted_user", None),
        ("users_info_error.example", None),
    ] {
        let mut rig = serving(recorded, "", name);
        rig.settings.users.extend(name.starts_with("users_info").then(|| ("P1".into(), "U1".into())));
        assert_eq!(rig.connect().user(&"P1".into(), Some("a@example.com")).await.unwrap().as_deref(), id, "{name}");
    }
}

fn requests_to_us(recorded: &Recorded) {
    let vector = recorded.file("webhook_signed_block_actions.vector");
    let (timestamp, signature) =
        (vector["headers"][TIMESTAMP_HEADER].as_str(), vector["headers"][SIGNATURE_HEADER].as_str());
    let (body, now) = (vector["body"].as_str().unwrap().as_bytes(), Time::from_timestamp(1_531_420_618, 0).unwrap());
    assert_eq!(verify(&vector["secrets"][0].as_str().unwrap().into(), timestamp, signature, body, now), Ok(()));
    assert_eq!(parse(body), Ok(Interaction::Ignored));

    for name in ["app_mention.sdk", "app_mention_ext_shared.sdk", "app_mention_retry.assembled", "url_verification.sdk"]
    {
        let body = recorded.file(&format!("webhook_{name}"))["body"].to_string();
        assert_eq!(parse(body.as_bytes()), Ok(Interaction::Ignored), "{name}");
        let challenge = name.starts_with("url").then(|| Notice::Challenge("PLACEHOLDER_CHALLENGE".into()));
        assert_eq!(events::parse(body.as_bytes()), challenge, "{name} is in no thread");
        let in_thread = body.replace(r#""event_ts""#, r#""thread_ts""#);
        let is_heard = matches!(events::parse(in_thread.as_bytes()), Some(Notice::Mention(_)));
        assert_eq!(is_heard, matches!(name, "app_mention.sdk" | "app_mention_retry.assembled"), "{name}");
    }
    for (name, user) in [("", "UA8RXUSPL"), ("_confirm", "U12345678"), ("_thread", "U111")] {
        let mut payload = recorded.file(&format!("webhook_block_actions{name}.sdk"))["body"].clone();
        assert_eq!(parse(form(&payload).as_bytes()), Ok(Interaction::Ignored), "{name}");
        let action = &mut payload["actions"][0];
        (action["action_id"], action["value"]) = ("sentinel.reject".into(), r#"["inv-1","req-1"]"#.into());
        assert!(
            matches!(parse(form(&payload).as_bytes()), Ok(Interaction::Pressed { press, .. }) if &*press.user == user)
        );
    }
}
