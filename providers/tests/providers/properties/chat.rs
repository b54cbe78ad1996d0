//! Slack's interactions and events.

use proptest::{prelude::*, sample::select};
use sentinel_domain::{
    Redacted,
    message::{Button, Press},
};
use sentinel_providers::slack::{
    events::{self, Mention, Notice, Words},
    interaction::{self, Interaction},
};
use serde_json::{Value, json};

use super::form;
use crate::generated::{SECRET, damage, odd_text, seeded, spelling};

const BUTTONS: [(&str, Button); 3] =
    [("sentinel.approve", Button::Approve), ("sentinel.reject", Button::Reject), ("sentinel.renew", Button::Renew)];

fn pressed(action: &str, [user, investigation, request]: [&str; 3]) -> Value {
    let action = json!({"type": "button", "action_id": action, "value": json!([investigation, request]).to_string()});
    json!({"type": "block_actions", "user": {"id": user}, "actions": [action]})
}

/// With the Investigation that it is for.
fn press_in(body: &str) -> Option<(String, Press)> {
    match interaction::parse(body.as_bytes()) {
        Ok(Interaction::Pressed { investigation_id, press, .. }) => Some((investigation_id.to_string(), press)),
        _ => None,
    }
}

fn mentioned(typed: &str) -> Value {
    let text = format!("<@UBOT> {}", typed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
    let event = json!({"type": "app_mention", "user": "U1", "text": text, "channel": "C1", "thread_ts": "1.5"});
    json!({"type": "event_callback", "event_id": "Ev1", "event": event})
}

fn mention_in(body: &str) -> Option<Mention> {
    match events::parse(body.as_bytes())? {
        Notice::Mention(mention) => Some(mention),
        Notice::Challenge(_) => None,
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_press_is_read_as_it_was_made(
        (action, button) in select(&BUTTONS[..]),
        ids in prop::array::uniform3("[!-~é]{1,40}"),
        spelling in spelling(),
    ) {
        let [user, investigation, request] = ids.each_ref().map(String::as_str);
        let body = form(&spelling.of(&pressed(action, [user, investigation, request])));
        let press = Press { user: user.into(), request_id: request.into(), button };
        prop_assert_eq!(press_in(&body), Some((investigation.to_owned(), press)));
    }

    #[test]
    fn damage_never_makes_a_press_that_the_payload_does_not_state(damage in damage()) {
        let payload = damage.to(&pressed("sentinel.reject", ["U1", "inv-1", "req-1"]));
        if let Some((investigation, Press { user, request_id, button })) = press_in(&form(&payload)) {
            let sent: Value = serde_json::from_str(&payload).unwrap();
            prop_assert!(sent["type"] == "block_actions" && sent["user"]["id"] == user.as_str() && !user.is_empty());
            prop_assert_eq!((&*investigation, request_id.as_str(), button), ("inv-1", "req-1", Button::Reject));
        }
    }

    #[test]
    fn a_mention_is_read_as_it_was_typed_and_is_never_a_press(text in odd_text(), spelling in spelling()) {
        let words = |typed: &str| mention_in(&spelling.of(&mentioned(typed))).map(|it| it.words);
        let (question, cause) = (format!("why &lt; {text}"), format!("a {text}"));
        prop_assert_eq!(words(&question), Some(Words::Question(Redacted::new(&question))));
        prop_assert_eq!(words(&format!("Cause: {cause}")), Some(Words::Cause(Redacted::new(&cause))));

        let approval = form(&pressed("sentinel.approve", ["U1", "inv-1", "req-1"]).to_string());
        prop_assert_eq!(press_in(&mentioned(&format!("{text}&{approval}&")).to_string().replace("&amp;", "&")), None);
    }

    #[test]
    fn a_damaged_mention_is_dropped_or_is_by_the_user_that_it_names(damage in damage()) {
        let body = damage.to(&mentioned("why?"));
        if let Some(Mention { user, words: Words::Question(words) | Words::Cause(words), .. }) = mention_in(&body) {
            let sent: Value = serde_json::from_str(&body).unwrap();
            prop_assert!(sent["event"]["user"] == user.as_str() && !user.is_empty() && !words.contains(SECRET));
        }
    }
}

#[test]
fn a_mention_by_nobody_or_by_a_lookalike_is_dropped() {
    for user in ["", "U\u{200b}1"] {
        let mut body = mentioned("why?");
        body["event"]["user"] = user.into();
        assert_eq!(mention_in(&body.to_string()), None);
    }
}
