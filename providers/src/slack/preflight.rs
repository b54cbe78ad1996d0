//! Whether the token works, has its scopes, and can post to the configured channels. Nothing is posted.

use async_trait::async_trait;
use sentinel_domain::{Failure, FailureKind, Name, Redacted, text};
use serde::Deserialize;
use serde_json::Value;

use super::{SCOPES, Slack, web::Web};
use crate::{
    failures::permanent,
    source::{Answer, Preflight, Unready},
};

/// Whose token we hold.
#[derive(Clone, Deserialize)]
pub(super) struct Identity {
    team: Option<Name>,
    user_id: Option<Name>,
    bot_id: Option<Name>,
}

impl Identity {
    /// With the token's scopes, if Slack lists them.
    pub async fn read(web: &Web) -> Answer<(Self, Option<String>)> {
        let reply = web.auth_test.send::<Self>(web.auth_test.get().fresh()).await??;
        Ok((reply.body.fields.clone(), reply.header("x-oauth-scopes").map(str::to_owned)))
    }

    pub fn wrote(&self, message: &Value) -> bool {
        let is = |ours: &Option<Name>, field: &str| ours.as_deref().is_some_and(|id| message[field] == id);
        is(&self.bot_id, "bot_id") || is(&self.user_id, "user")
    }
}

/// Each takes one of the 50 sharing checks a minute that cards and Approval Requests need too.
const MOST_CHANNELS: usize = 8;

const REINSTALL: &str = "Give the app the scopes in deploy/slack-app.yaml, and install it to the workspace again.";

#[async_trait]
impl Preflight for Slack {
    async fn prove(&self) -> Result<Redacted, Unready> {
        let host = self.web.auth_test.host();
        let not_slack = format!("Check `url` in [slack]: {host} does not answer as Slack's Web API does.");
        // `refused` is the fix if Slack understood the request and would not have it.
        let unready = |failure: Failure, refused: &str| {
            let fix = match failure.kind {
                FailureKind::Authorization => {
                    text!(
                        "Set SLACK_BOT_TOKEN to the Bot User OAuth Token of an installed app with the scopes in deploy/slack-app.yaml."
                    )
                }
                FailureKind::RateLimit => text!("Wait a minute, and give SENTINEL a Slack app that nothing else uses."),
                FailureKind::Retryable | FailureKind::Timeout => {
                    text!(
                        "Check that this machine can reach {host}, through its proxy if it has one, and that Slack is up."
                    )
                }
                FailureKind::MalformedOutput => not_slack.as_str().into(),
                FailureKind::Permanent | FailureKind::PermissionDenied => refused.into(),
            };
            Unready { failure, fix }
        };

        let (identity, scopes) = Identity::read(&self.web).await.map_err(|failure| unready(failure, &not_slack))?;
        let granted: Vec<_> = scopes.iter().flat_map(|scopes| scopes.split(',')).map(str::trim).collect();
        let missing: Vec<_> = SCOPES.iter().copied().filter(|scope| !granted.contains(scope)).collect();
        if scopes.is_some() && !missing.is_empty() {
            let failure = Failure::new(FailureKind::Authorization, format!("the app lacks {}", missing.join(", ")));
            return Err(Unready { failure, fix: REINSTALL.into() });
        }

        let mut names = Vec::new();
        let (default, all) = (self.channels.of(None), self.channels.all());
        for address in [default].into_iter().chain(all.iter().copied().filter(|it| *it != default)).take(MOST_CHANNELS)
        {
            let choose = format!(
                "In place of {address}, set `channel` in [slack] or [[services]] to an open channel that only your organisation can read, and invite the app to it."
            );
            let channel = self.channels.open(&self.web, address).await.map_err(|failure| unready(failure, &choose))?;
            let barred = |why| permanent(format!("the app cannot post to {}: {why}", channel.name));
            if channel.is_member == Some(false) {
                let fix = text!("In {}, type /invite and choose the app.", channel.name);
                return Err(Unready { failure: barred("it is not a member"), fix });
            }
            if channel.is_read_only {
                return Err(unready(barred("it is read-only"), &choose));
            }
            names.push(channel.name.to_string());
        }
        let team = identity.team.as_deref().unwrap_or(host);
        let unchecked = if scopes.is_some() { "" } else { "; Slack did not list the app's scopes" };
        let others = (all.len() > names.len()).then(|| format!("; {} more were not checked", all.len() - names.len()));
        names.sort();
        Ok(text!("signed in to {team}, and can post to {}{}{unchecked}", names.join(", "), others.unwrap_or_default()))
    }
}
