//! Only an active, full member of the workspace is anybody.

use sentinel_domain::FailureKind;
use sentinel_providers::{gate::Access, source::Chat};
use sentinel_stand_ins::{Response, slack::BYSTANDER};
use serde_json::json;

use super::Rig;

async fn who(rig: &Rig, email: Option<&str>) -> Option<String> {
    rig.connect().user(&"PALICE1".into(), email).await.unwrap().map(|user| user.to_string())
}

#[tokio::test]
async fn a_person_is_found_by_the_configured_id_or_else_by_address() {
    let mut rig = Rig::new();
    assert_eq!(who(&rig, Some(" alice@example.com")).await, Some(rig.vendor.user_id("alice")));
    for email in [Some("nobody@example.com"), Some(""), None] {
        assert_eq!(who(&rig, email).await, None);
    }
    assert_eq!(rig.gate.accesses(), [Access::FreshRead, Access::FreshRead]);

    let other = rig.vendor.user_id(BYSTANDER);
    rig.settings.users.insert("PALICE1".into(), other.as_str().into());
    assert_eq!(who(&rig, Some("alice@example.com")).await, Some(other));
    rig.settings.users.insert("PALICE1".into(), "U0MISTYPED".into());
    assert_eq!(who(&rig, Some("alice@example.com")).await, None);
}

#[tokio::test]
async fn an_address_with_a_plus_or_an_ampersand_stays_one_value() {
    let rig = Rig::new();
    let id = rig.vendor.add_user("r&d+pager");
    assert_eq!(who(&rig, Some("r&d+pager@example.com")).await, Some(id));
}

#[tokio::test]
async fn the_deactivated_bots_guests_and_strangers_are_nobody_however_they_are_found() {
    for field in ["deleted", "is_bot", "is_restricted", "is_ultra_restricted", "is_stranger"] {
        let mut rig = Rig::new();
        rig.vendor.edit_user("alice", field, true);
        assert_eq!(who(&rig, Some("alice@example.com")).await, None, "{field}");
        rig.settings.users.insert("PALICE1".into(), rig.vendor.user_id("alice").into());
        assert_eq!(who(&rig, None).await, None, "{field}");
    }
}

#[tokio::test]
async fn a_failure_never_repeats_the_address() {
    const ADDRESS: &str = "ольга@пример.рф";
    for (response, kind) in [
        (Response::text(502, "text/plain", format!("no route for {ADDRESS}")), FailureKind::Retryable),
        (Response::json(200, &json!({"ok": false, "error": format!("bad {ADDRESS}")})), FailureKind::Permanent),
        (
            Response::json(200, &json!({"ok": false, "error": "missing_scope", "needed": ADDRESS})),
            FailureKind::Authorization,
        ),
        (Response::json(200, &json!({"ok": true, "user": ADDRESS})), FailureKind::MalformedOutput),
    ] {
        let rig = Rig::new();
        rig.answer("", response);
        let failure = rig.connect().user(&"PALICE1".into(), Some(ADDRESS)).await.unwrap_err();
        assert!(failure.kind == kind && failure.message.is_ascii() && !failure.message.contains('%'), "{failure}");
    }
}
