//! Datadog: metrics, logs, spans, the service map, change events, Database Monitoring and monitors.

mod settings;
mod site;

use secrecy::SecretString;

pub use self::{
    settings::Settings,
    site::{Site, SiteError},
};
use crate::http::Keys;

/// An API key and an application key, as one credential.
pub fn keys(api_key: SecretString, app_key: SecretString) -> Keys {
    Keys::default().with("dd-api-key", "", api_key).with("dd-application-key", "", app_key)
}
