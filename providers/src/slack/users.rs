//! Who someone is in Slack. It decides whose press counts, so it is always read afresh.

use sentinel_domain::name::ChatUser;
use serde::Deserialize;

use super::web::{Method, Web};
use crate::{failures::malformed, http::Call, source::Answer};

#[derive(Deserialize)]
struct Found {
    user: Option<User>,
}

#[derive(Deserialize)]
struct User {
    id: Option<ChatUser>,
    deleted: Option<bool>,
    is_bot: Option<bool>,
    is_restricted: Option<bool>,
    is_ultra_restricted: Option<bool>,
    is_stranger: Option<bool>,
}

/// Slack's own bot does not say that it is one.
const SLACKBOT: &str = "USLACKBOT";

pub(super) async fn by_id(web: &Web, id: &ChatUser) -> Answer<Option<ChatUser>> {
    member(&web.user_info, web.user_info.get().query("user", id)).await
}

pub(super) async fn by_email(web: &Web, email: &str) -> Answer<Option<ChatUser>> {
    member(&web.user_by_email, web.user_by_email.get().query("email", email)).await
}

async fn member(method: &Method, call: Call) -> Answer<Option<ChatUser>> {
    let reply = match method.send::<Found>(call.fresh()).await? {
        Err(refusal) if matches!(&*refusal.code, "users_not_found" | "user_not_found" | "user_not_visible") => {
            return Ok(None);
        }
        reply => reply?,
    };
    let user = reply.body.fields.user.as_ref().ok_or_else(|| malformed("the reply has no user"))?;
    let id = user.id.clone().filter(|id| !id.is_empty()).ok_or_else(|| malformed("the reply's user has no id"))?;
    let bars = [user.deleted, user.is_bot, user.is_restricted, user.is_ultra_restricted, user.is_stranger];
    Ok(Some(id).filter(|id| !bars.contains(&Some(true)) && id.as_str() != SLACKBOT))
}
