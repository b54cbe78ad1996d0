//! A message arrives at least once, in its place and in its turn.

use futures_util::future::join_all;
use sentinel_domain::FailureKind;
use sentinel_domain::{
    catalogue::Entry,
    message::{Buttons, Message, Offer},
};
use sentinel_providers::{gate::Access, source::Chat};
use sentinel_stand_ins::Response;
use serde_json::{Value, json};

use super::{Rig, card, refusal, reply, request};

#[tokio::test]
async fn a_message_is_posted_once_across_restarts_without_a_search() {
    let rig = Rig::new();
    for headline in ["First", "Second"] {
        assert_eq!(&*rig.post(&card("m1", headline)).await.unwrap(), "#incidents");
    }
    assert_eq!(rig.texts(), ["First"]);
    assert_eq!(rig.methods(), ["conversations.list", "conversations.info", "chat.postMessage", "conversations.info"]);
    assert_eq!(rig.gate.accesses()[1..3], [Access::FreshRead, Access::Write]);
    let sent = rig.vendor.server.requests()[2].json();
    assert_eq!([&sent["unfurl_links"], &sent["unfurl_media"]], [false, false]);
}

#[tokio::test]
async fn a_card_is_updated_in_place_and_loses_its_buttons() {
    let rig = Rig::new();
    rig.show(&request(Vec::new())).await.unwrap();
    let before = rig.vendor.messages().remove(0);
    rig.show(&card("request", "Approved")).await.unwrap();
    let [after] = &rig.vendor.messages()[..] else { panic!("expected one message") };
    assert_eq!((before.buttons(), after.buttons()), (vec!["Approve", "Reject"], vec![]));
    assert_eq!((&after.ts, after.updates, after.words().as_str()), (&before.ts, 1, "Approved"));
    assert_ne!(after.blocks[0]["block_id"], before.blocks[0]["block_id"]);
}

#[tokio::test]
async fn a_deleted_card_is_posted_anew_and_remembered() {
    let rig = Rig::new();
    for round in 0..2 {
        rig.show(&card("m1", "One")).await.unwrap();
        rig.vendor.delete(&rig.vendor.messages()[0].ts);
        rig.show(&card("m1", "Two")).await.unwrap();
        rig.show(&card("m1", "Three")).await.unwrap();
        assert_eq!((rig.texts(), rig.calls("chat.postMessage")), (vec!["Three".to_owned()], 2 + round));
    }
    rig.post(&reply("m1", "r1", "Detail")).await.unwrap();
    let messages = rig.vendor.messages();
    assert_eq!(messages[1].thread_ts.as_ref(), Some(&messages[0].ts));
}

#[tokio::test]
async fn an_update_that_fails_posts_no_second_card() {
    let rig = Rig::new();
    rig.show(&card("m1", "One")).await.unwrap();
    for error in ["internal_error", "invalid_blocks"] {
        rig.answer("chat.update", refusal(error));
        assert!(rig.show(&card("m1", "Two")).await.unwrap_err().message.contains(error));
    }
    assert_eq!(rig.texts(), ["One"]);
}

#[tokio::test]
async fn after_a_lost_reply_the_message_is_found_and_not_repeated() {
    let rig = Rig::new();
    rig.post_unconfirmed(&card("m1", "One")).await;
    rig.show(&card("m1", "Two")).await.unwrap();
    rig.post_unconfirmed(&reply("m1", "r1", "Detail")).await;
    for _ in 0..2 {
        rig.post(&reply("m1", "r1", "Detail")).await.unwrap();
    }
    assert_eq!(rig.texts(), ["Two", "Detail"]);
    assert_eq!((rig.calls("conversations.history"), rig.calls("conversations.replies")), (1, 1));
}

#[tokio::test]
async fn a_search_reads_past_its_first_page() {
    let rig = Rig::new();
    rig.post_unconfirmed(&card("m1", "One")).await;
    for n in 0..100 {
        rig.post(&card(&format!("other-{n}"), "Other")).await.unwrap();
    }
    rig.post(&card("m1", "One")).await.unwrap();
    assert_eq!((rig.vendor.messages().len(), rig.calls("conversations.history")), (101, 2));
}

#[tokio::test]
async fn a_reply_finds_a_card_whose_confirmation_was_lost() {
    let rig = Rig::new();
    rig.post_unconfirmed(&card("m1", "One")).await;
    rig.post(&reply("m1", "r1", "Detail")).await.unwrap();
    let messages = rig.vendor.messages();
    assert_eq!(messages[1].thread_ts.as_ref(), Some(&messages[0].ts));
}

#[tokio::test]
async fn an_attempt_that_never_arrived_is_made_again_and_only_an_unknown_one_is_searched_for() {
    let unavailable = Response::text(503, "text/plain", "");
    for (response, searches) in [(unavailable, 1), (refusal("not_in_channel"), 0), (refusal("ratelimited"), 0)] {
        let rig = Rig::new();
        rig.answer("chat.postMessage", response);
        rig.post(&card("m1", "One")).await.unwrap_err();
        rig.vendor.server.behave();
        rig.post(&card("m1", "One")).await.unwrap();
        assert_eq!((rig.texts().len(), rig.calls("conversations.history")), (1, searches));
    }
}

#[tokio::test]
async fn a_search_that_is_refused_or_endless_ends_in_a_second_post() {
    fn endless(cursor: String) -> Value {
        json!({"ok": true, "messages": [], "response_metadata": {"next_cursor": cursor}})
    }
    type Page = fn(String) -> Value;
    let pages: [(Page, usize); 3] = [
        (|_| json!({"ok": false, "error": "missing_scope"}), 1),
        (|_| endless("same".into()), 2),
        (|cursor| endless(cursor + "+"), 5),
    ];
    for (page, searches) in pages {
        let rig = Rig::new();
        rig.post_unconfirmed(&card("m1", "One")).await;
        rig.vendor.server.intercept(move |request, usual| match request.path.ends_with("history") {
            true => Response::json(200, &page(request.parameter("cursor").unwrap_or_default())),
            false => usual(request),
        });
        rig.post(&card("m1", "One")).await.unwrap();
        assert_eq!((rig.texts().len(), rig.calls("conversations.history")), (2, searches));
    }
}

#[tokio::test]
async fn someone_elses_copy_of_our_message_does_not_count() {
    let rig = Rig::new();
    rig.post_unconfirmed(&card("m1", "One")).await;
    let copy = json!({"ts": "1.2", "user": "UOTHER", "bot_id": "BOTHER", "blocks": rig.vendor.messages()[0].blocks});
    rig.answer("history", Response::json(200, &json!({"ok": true, "messages": [copy]})));
    rig.post(&card("m1", "One")).await.unwrap();
    assert_eq!(rig.calls("chat.postMessage"), 2);
}

#[tokio::test]
async fn only_ok_with_a_channel_and_a_ts_is_success() {
    for body in [json!({"ok": true}), json!({"ok": true, "channel": "C1", "ts": ""}), json!({"ok": true, "ts": "1.2"})]
    {
        let rig = Rig::new();
        rig.post(&card("m1", "One")).await.unwrap();
        for (method, marker) in [("chat.update", "m1"), ("chat.postMessage", "m2")] {
            rig.answer(method, Response::json(200, &body));
            assert_eq!(rig.show(&card(marker, "Two")).await.unwrap_err().kind, FailureKind::MalformedOutput);
        }
    }
}

#[tokio::test]
async fn calls_for_one_card_run_in_the_order_of_their_arrival() {
    let rig = Rig::new();
    let slack = rig.connect();
    let messages =
        [card("m1", "One"), reply("m1", "r1", "A"), card("m1", "Two"), reply("m1", "r2", "B"), card("m1", "Three")];
    for outcome in join_all(messages.iter().map(|message| slack.show(message))).await {
        outcome.unwrap();
    }
    let written = rig.vendor.server.requests().into_iter().filter(|request| request.method == "POST");
    assert_eq!(written.map(|it| it.json()["text"].clone()).collect::<Vec<_>>(), ["One", "A", "Two", "B", "Three"]);
    let messages = rig.vendor.messages();
    assert_eq!(rig.texts(), ["Three", "A", "B"]);
    assert!(messages[1..].iter().all(|reply| reply.thread_ts.as_ref() == Some(&messages[0].ts)));
}

#[tokio::test]
async fn a_reply_without_its_card_goes_to_the_channel() {
    let rig = Rig::new();
    rig.post(&reply("never", "r1", "A")).await.unwrap();
    rig.post(&card("m1", "One")).await.unwrap();
    rig.vendor.delete(&rig.vendor.messages()[1].ts);
    rig.post(&reply("m1", "r2", "B")).await.unwrap();
    assert_eq!(rig.texts(), ["A", "B"]);
    assert!(rig.vendor.messages().iter().all(|message| message.thread_ts.is_none()));
}

#[tokio::test]
async fn updates_that_only_report_progress_leave_room_for_posts_and_buttons() {
    let rig = Rig::new();
    let (slack, plain) = (rig.connect(), card("card", "Investigating"));
    let mut shown = 0;
    while slack.show(&plain).await.inspect_err(|it| assert_eq!(it.kind, FailureKind::RateLimit)).is_ok() {
        shown += 1;
    }
    assert_eq!(shown, 1 + 15);
    slack.post(&card("findings", "Found")).await.unwrap();
    let buttons = Buttons { investigation_id: "inv".into(), request_id: "req".into(), offer: Offer::Renewal };
    slack.show(&Message { buttons: Some(buttons), ..plain }).await.unwrap();
}

#[tokio::test]
async fn a_preflight_of_many_channels_passes_and_leaves_quota_to_post() {
    use sentinel_providers::source::Preflight;

    let mut rig = Rig::new();
    for name in (0..60).map(|number| format!("team-{number}")) {
        rig.entries.push(Entry { channel: Some(rig.vendor.add_channel(&name).into()), ..Entry::named(name) });
    }
    let slack = rig.connect();
    let proved = slack.prove().await.unwrap();
    assert!(proved.contains("#incidents") && proved.ends_with("53 more were not checked"), "{proved}");
    slack.post(&card("card", "Investigating")).await.unwrap();
}
