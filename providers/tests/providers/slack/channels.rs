//! The right channel, and never one that outsiders can read.

use std::{
    sync::mpsc::{Sender, channel},
    time::Duration,
};

use sentinel_domain::{
    FailureKind,
    catalogue::Entry,
    message::{Message, Place},
};
use sentinel_providers::{
    slack::{SCOPES, Slack},
    source::{Chat, Preflight},
};
use sentinel_stand_ins::{Response, slack::CHANNEL_ID};
use serde_json::json;

use super::{Rig, card, reply, request};

fn housed(service: &str, channel: &str) -> Entry {
    Entry { channel: Some(channel.into()), ..Entry::named(service) }
}

#[tokio::test]
async fn a_channel_is_given_by_its_id_or_by_its_name_as_people_type_it() {
    let mut rig = Rig::new();
    (0..120).for_each(|n| drop(rig.vendor.add_channel(&format!("filler-{n}"))));
    let id = rig.vendor.add_channel("core");
    rig.vendor.edit_channel(&id, "is_private", true);
    for form in ["core", "#core", " #Core ", "CORE", &id] {
        rig.settings.channel = Some(form.into());
        assert_eq!(&*rig.post(&card(form.trim(), "One")).await.unwrap(), "#core", "{form}");
    }
    assert_eq!(rig.vendor.messages().iter().filter(|message| message.channel == id).count(), 5);
    rig.settings.channel = Some("absent".into());
    assert!(rig.post(&card("m1", "One")).await.unwrap_err().message.contains("no channel #absent"));
}

#[tokio::test]
async fn a_service_has_its_own_channel_and_a_reply_follows_its_card() {
    let mut rig = Rig::new();
    rig.vendor.add_channel("web-team");
    rig.entries = vec![housed("web", "#web-team"), Entry::named("api")];
    let slack = rig.connect();
    for (service, channel) in [("web", "#web-team"), ("api", "#incidents"), ("unlisted", "#incidents")] {
        let mut message = card(service, "One");
        message.place = Place { service: Some(service.into()), thread: None };
        assert_eq!(&*slack.post(&message).await.unwrap(), channel);
    }
    assert_eq!(&*slack.post(&reply("web", "r1", "Detail")).await.unwrap(), "#web-team");
    assert_eq!(rig.calls("conversations.list"), 1);
}

#[tokio::test]
async fn a_channel_that_becomes_shared_gets_no_more_posts_updates_or_replies() {
    let rig = Rig::new();
    let slack = rig.connect();
    slack.show(&card("m1", "One")).await.unwrap();
    rig.vendor.share_externally();
    for message in [card("m1", "Two"), card("m2", "Other"), reply("m1", "r1", "Detail")] {
        let failure = slack.show(&message).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Permanent);
        assert_eq!(
            &*failure.message,
            "nothing is posted to #incidents, because it is shared with another organisation"
        );
    }
    assert_eq!(rig.texts(), ["One"]);
}

#[tokio::test]
async fn a_pending_share_or_one_that_cannot_be_established_is_refused() {
    for (field, value, why) in [
        ("is_pending_ext_shared", json!(true), "about to be shared"),
        ("pending_shared", json!(["T2"]), "about to be shared"),
        ("is_ext_shared", json!(null), "does not say"),
        ("is_pending_ext_shared", json!(null), "does not say"),
        ("is_shared", json!(true), "does not say"),
    ] {
        let rig = Rig::new();
        rig.vendor.edit_channel(CHANNEL_ID, field, value);
        let failure = rig.post(&card("m1", "One")).await.unwrap_err();
        assert!(failure.kind == FailureKind::Permanent && failure.message.contains(why), "{field}: {failure}");
        assert_eq!(rig.calls("chat.postMessage"), 0);
    }
    let other = json!({"id": "COTHER", "is_ext_shared": false, "is_pending_ext_shared": false});
    for channel in [json!(null), other] {
        let rig = Rig::new();
        rig.answer("conversations.info", Response::json(200, &json!({"ok": true, "channel": channel})));
        assert!(rig.post(&card("m1", "One")).await.unwrap_err().message.contains("does not describe it"));
    }
}

#[tokio::test]
async fn a_channel_shared_only_within_our_organisation_is_ours() {
    let rig = Rig::new();
    ["is_shared", "is_org_shared"].iter().for_each(|field| rig.vendor.edit_channel(CHANNEL_ID, field, true));
    assert_eq!(&*rig.post(&card("m1", "One")).await.unwrap(), "#incidents");
}

#[tokio::test]
async fn a_name_passes_to_the_channel_that_replaces_an_archived_one() {
    let rig = Rig::new();
    let slack = rig.connect();
    slack.post(&card("m1", "One")).await.unwrap();
    rig.vendor.edit_channel(CHANNEL_ID, "is_archived", true);
    let new = rig.vendor.add_channel("incidents");
    slack.post(&card("m2", "Two")).await.unwrap();
    assert_eq!(rig.vendor.messages()[1].channel, new);
}

#[tokio::test]
async fn the_preflight_proves_every_configured_channel_and_posts_nothing() {
    let mut rig = Rig::new();
    let id = rig.vendor.add_channel("web-team");
    rig.entries = vec![housed("web", "web-team")];
    assert_eq!(&*rig.connect().prove().await.unwrap(), "signed in to Stand-in, and can post to #incidents, #web-team");
    for (field, value, fix) in [
        ("is_member", false, "In #web-team, type /invite"),
        ("is_read_only", true, "In place of #web-team"),
        ("is_ext_shared", true, "In place of #web-team"),
        ("is_archived", true, "In place of #web-team"),
    ] {
        rig.vendor.edit_channel(&id, field, value);
        assert!(rig.connect().prove().await.unwrap_err().fix.contains(fix), "{field}");
        rig.vendor.edit_channel(&id, field, !value);
    }
    assert_eq!(rig.calls("chat.postMessage"), 0);
}

#[tokio::test]
async fn the_preflight_names_the_scopes_that_are_missing() {
    let rig = Rig::new();
    let granted = "chat:write, channels:read,groups:read,channels:history,users:read";
    rig.answer("auth.test", Response::json(200, &json!({"ok": true})).header("x-oauth-scopes", granted));
    let unready = rig.connect().prove().await.unwrap_err();
    assert_eq!(&*unready.failure.message, "the app lacks groups:history, users:read.email, app_mentions:read");
    assert!(unready.fix.contains("deploy/slack-app.yaml"));
}

#[test]
fn the_manifest_asks_for_the_scopes_that_we_need_and_no_others() {
    let manifest = include_str!("../../../../deploy/slack-app.yaml");
    let listed = manifest.lines().skip_while(|line| line.trim() != "bot:").skip(1);
    let scopes = listed.map_while(|line| line.trim().strip_prefix("- ")?.split(' ').next());
    assert_eq!(scopes.collect::<Vec<_>>(), SCOPES);
}

/// A card, and a check that has passed for a request in its thread.
async fn cleared(rig: &Rig) -> (Slack, Message) {
    let slack = rig.connect();
    slack.show(&card("m1", "One")).await.unwrap();
    let request = Message { place: reply("m1", "", "").place, ..request(Vec::new()) };
    slack.prepare_to_ask(&request.place).await;
    (slack, request)
}

/// Time passes only when the test says so: it cannot jump while a blocking task is parked.
fn stop_the_clock() -> Sender<()> {
    let (running, stopped) = channel::<()>();
    tokio::task::spawn_blocking(move || stopped.recv());
    tokio::time::pause();
    running
}

#[tokio::test]
async fn a_check_made_for_a_request_serves_that_one_post_and_no_other() {
    let (rig, _clock) = (Rig::new(), stop_the_clock());
    let (slack, request) = cleared(&rig).await;
    let before = rig.methods().len();
    slack.post(&reply("m1", "r1", "Detail")).await.unwrap();
    slack.ask(&request, None).await.unwrap();
    slack.ask(&Message { marker: "again".into(), ..request }, None).await.unwrap();
    let (check, post) = ("conversations.info", "chat.postMessage");
    assert_eq!(rig.methods()[before..], [check, post, post, check, post]);
}

#[tokio::test]
async fn a_request_is_refused_once_its_early_check_is_a_second_old_or_a_later_one_has_failed() {
    let _clock = stop_the_clock();
    for meanwhile in ["another early check", "a reply", "a second"] {
        let rig = Rig::new();
        let (slack, request) = cleared(&rig).await;
        rig.vendor.share_externally();
        match meanwhile {
            "another early check" => slack.prepare_to_ask(&request.place).await,
            "a reply" => drop(slack.post(&reply("m1", "r1", "Detail")).await.unwrap_err()),
            _ => tokio::time::advance(Duration::from_secs(1)).await,
        }
        assert!(slack.ask(&request, None).await.unwrap_err().message.contains("shared with another organisation"));
        assert_eq!(rig.texts(), ["One"]);
    }
}

#[tokio::test]
async fn early_checks_leave_the_quota_that_is_kept_for_requests() {
    let (rig, _clock) = (Rig::new(), stop_the_clock());
    let (slack, request) = cleared(&rig).await;
    for _ in 0..50 {
        slack.prepare_to_ask(&request.place).await;
    }
    assert_eq!(rig.calls("conversations.info"), 1 + 15);
    slack.ask(&request, None).await.unwrap();
}
