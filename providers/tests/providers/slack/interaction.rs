//! Only a signed, recent press of one of our buttons is believed.

use sentinel_domain::{
    Time,
    message::{Button, Message, Offer, Press},
};
use sentinel_providers::slack::interaction::{
    BadSignature, Interaction, MAX_BODY_BYTES, MalformedInteraction, SIGNATURE_HEADER, TIMESTAMP_HEADER, parse, verify,
};
use sentinel_stand_ins::slack::{SIGNING_SECRET, Signed};
use serde_json::{Value, json};

use super::{Rig, offering, request, titled};

const SENT: i64 = 1_700_000_000;

fn check(signed: &Signed, secret: &str, now: i64) -> Result<(), BadSignature> {
    let header = |name| signed.headers().into_iter().find(|(key, _)| *key == name).map(|(_, value)| value);
    let now = Time::from_timestamp(now, 0).unwrap();
    verify(&secret.into(), header(TIMESTAMP_HEADER), header(SIGNATURE_HEADER), signed.body.as_bytes(), now)
}

pub fn form(payload: &Value) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair("payload", &payload.to_string()).finish()
}

fn approval() -> Value {
    let action = json!({"type": "button", "action_id": "sentinel.approve", "value": r#"["inv-1","req-1"]"#});
    json!({"type": "block_actions", "user": {"id": "U1"}, "actions": [action]})
}

fn altered(pointer: &str, value: Value) -> Result<Interaction, MalformedInteraction> {
    let mut payload = approval();
    *payload.pointer_mut(pointer).unwrap() = value;
    parse(form(&payload).as_bytes())
}

#[test]
fn a_signature_holds_for_five_minutes_either_way() {
    let signed = Signed::at(SENT, "payload=%7B%7D");
    let holds = [-301, -300, 0, 300, 301].map(|off| check(&signed, SIGNING_SECRET, SENT + off).is_ok());
    assert_eq!(holds, [false, true, true, true, false]);
}

#[test]
fn anything_altered_missing_or_partial_is_refused() {
    let good = Signed::at(SENT, "payload=%7B%7D");
    let signatures =
        ["", "v0=", "v0=zz", &good.signature[..35], &good.signature[3..], &good.signature.replace("v0", "v1")];
    let mut bad = signatures.map(|it| Signed { signature: it.into(), ..good.clone() }).to_vec();
    bad.extend(["", "soon", "1700000001"].map(|it| Signed { timestamp: it.into(), ..good.clone() }));
    bad.extend([
        Signed { body: good.body.clone() + " ", ..good.clone() },
        Signed::at(i64::MIN, ""),
        Signed::at(i64::MAX, ""),
    ]);
    for signed in bad {
        assert_eq!(check(&signed, SIGNING_SECRET, SENT), Err(BadSignature), "{signed:?}");
    }
    assert_eq!(check(&good, "another", SENT), Err(BadSignature));
    let (secret, body, now) = (&SIGNING_SECRET.into(), good.body.as_bytes(), Time::from_timestamp(SENT, 0).unwrap());
    assert_eq!(verify(secret, None, Some(&good.signature), body, now), Err(BadSignature));
    assert_eq!(verify(secret, Some(&good.timestamp), None, body, now), Err(BadSignature));
}

#[test]
fn an_empty_secret_accepts_nothing() {
    let of_nothing_by_no_key = "v0=5ecdd6a302632478e756ce43c418142da16648f26e21ecf36c81f37969ce0310".into();
    assert_eq!(check(&Signed { signature: of_nothing_by_no_key, ..Signed::at(SENT, "") }, "", SENT), Err(BadSignature));
}

#[tokio::test]
async fn each_button_comes_back_as_its_press() {
    let rig = Rig::new();
    let longest = request(vec![titled("Evidence", vec!["語".repeat(2000); 9])]);
    rig.show(&longest).await.unwrap();
    rig.show(&Message { marker: "expired".into(), buttons: offering(Offer::Renewal), ..longest }).await.unwrap();
    assert_eq!(rig.vendor.messages()[1].buttons(), ["Request again"]);
    for (label, button) in [("Approve", Button::Approve), ("Reject", Button::Reject), ("Request again", Button::Renew)]
    {
        let signed = rig.vendor.press(label, "U0ALICE");
        check(&signed, SIGNING_SECRET, signed.timestamp.parse().unwrap()).unwrap();
        let Ok(Interaction::Pressed { investigation_id, press, .. }) = parse(signed.body.as_bytes()) else {
            panic!("{label} was not read")
        };
        assert_eq!(&*investigation_id, "inv-1");
        assert_eq!(press, Press { user: "U0ALICE".into(), request_id: "req \"1\"".into(), button });
    }
}

#[tokio::test]
async fn a_replay_is_the_same_delivery_and_a_second_press_is_another() {
    let rig = Rig::new();
    rig.show(&request(Vec::new())).await.unwrap();
    let (first, second) = (rig.vendor.press("Approve", "U0ALICE"), rig.vendor.press("Approve", "U0ALICE"));
    let delivery = |signed: &Signed| match parse(signed.body.as_bytes()) {
        Ok(Interaction::Pressed { delivery, .. }) => delivery,
        other => panic!("expected a press, got {other:?}"),
    };
    assert_eq!(delivery(&first), delivery(&Signed::at(SENT, &first.body)));
    assert_ne!(delivery(&first), delivery(&second));
}

#[test]
fn typed_text_and_other_payloads_are_ignored() {
    let press = form(&approval());
    assert!(matches!(parse(press.as_bytes()), Ok(Interaction::Pressed { .. })));
    let message =
        |text: String| json!({"type": "event_callback", "event": {"type": "message", "text": text}}).to_string();
    let command = "command=%2Fsentinel&text=approve+req-1&user_id=U1".to_owned();
    for body in
        [message("approve".into()), message(format!("&{press}&")), command, approval().to_string(), String::new()]
    {
        assert_eq!(parse(body.as_bytes()), Ok(Interaction::Ignored), "{body}");
    }
    for (pointer, value) in [
        ("/type", json!("view_submission")),
        ("/actions/0/type", json!("plain_text_input")),
        ("/actions/0/action_id", json!("approve")),
        ("/actions", json!([])),
    ] {
        assert_eq!(altered(pointer, value), Ok(Interaction::Ignored), "{pointer}");
    }
}

#[test]
fn a_press_without_its_user_or_its_request_is_malformed() {
    for user in [json!(null), json!(""), json!("U\u{0}1")] {
        assert_eq!(altered("/user/id", user), Err(MalformedInteraction::NoUser));
    }
    for value in [json!(null), json!("req-1"), json!(r#"["inv-1"]"#), json!(r#"["inv-1",""]"#)] {
        assert_eq!(altered("/actions/0/value", value), Err(MalformedInteraction::NoRequest));
    }
    assert!(matches!(
        parse(format!("payload={}", "[".repeat(100_000)).as_bytes()),
        Err(MalformedInteraction::NotJson { .. })
    ));
    assert_eq!(parse(&vec![b' '; MAX_BODY_BYTES + 1]), Err(MalformedInteraction::TooLarge));
}
