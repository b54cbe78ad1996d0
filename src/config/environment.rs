//! The environment, which is the only place that secrets come from.

use std::env;

use secrecy::SecretString;

use crate::fault::Fault;

pub struct Environment {
    pub is_production: bool,
    pub operator_token: Option<SecretString>,
    /// Can only deliver alerts.
    pub alert_token: Option<SecretString>,
    pub github_webhook_secret: Option<SecretString>,
    pub grafana_webhook_secret: Option<SecretString>,
    pub pagerduty_webhook_secret: Option<SecretString>,
    pub slack_signing_secret: Option<SecretString>,
}

impl Environment {
    pub fn read() -> Result<Self, Fault> {
        let is_production = match variable("SENTINEL_ENV")?.map(|it| it.to_lowercase()).as_deref() {
            None | Some("local") => false,
            Some("production") => true,
            Some(other) => {
                return Err(Fault::unusable(format!("SENTINEL_ENV is {other:?}; it must be local or production")));
            }
        };
        Ok(Self {
            is_production,
            operator_token: secret("SENTINEL_API_TOKEN")?,
            alert_token: secret("SENTINEL_ALERT_TOKEN")?,
            github_webhook_secret: secret("GITHUB_WEBHOOK_SECRET")?,
            grafana_webhook_secret: secret("GRAFANA_WEBHOOK_SECRET")?,
            pagerduty_webhook_secret: secret("PAGERDUTY_WEBHOOK_SECRET")?,
            slack_signing_secret: secret("SLACK_SIGNING_SECRET")?,
        })
    }
}

/// An empty variable is an absent one, and the newline that a secret file ends in is no part of the value.
pub fn variable(name: &str) -> Result<Option<String>, Fault> {
    match env::var(name) {
        Ok(value) => Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty())),
        Err(env::VarError::NotPresent) => Ok(None),
        Err(env::VarError::NotUnicode(_)) => Err(Fault::unusable(format!("{name} is not valid UTF-8"))),
    }
}

pub fn secret(name: &str) -> Result<Option<SecretString>, Fault> {
    Ok(variable(name)?.inspect(|value| sentinel_domain::redaction::conceal(value)).map(Into::into))
}
