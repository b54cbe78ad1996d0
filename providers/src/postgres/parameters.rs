//! The parameters of a server's URL. The driver ignores one that it does not know, and logs its value.

use std::fs::File;

use reqwest::Url;
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};

use super::SettingsError;

const FOLLOWED: &[&str] = &[
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
];
/// Doing without these makes a connection no less safe.
const DROPPED: &[&str] = &[
    "application_name",
    "client_encoding",
    "connect_timeout",
    "fallback_application_name",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "load_balance_hosts",
    "sslcompression",
    "sslnegotiation",
    "sslpassword",
    "sslsni",
    "statement-cache-capacity",
    "target_session_attrs",
    "tcp_user_timeout",
];
/// Protections that the driver lacks. A URL may prefer them, but not require them.
const LACKING: &[&str] = &["channel_binding", "gssencmode"];
const LONGEST_KEY: usize = 40;

/// `variable` is where the URL came from.
pub(super) fn options(mut url: Url, variable: &str) -> Result<PgConnectOptions, SettingsError> {
    let mut kept = followed(&url, variable)?;
    let last = |kept: &[(String, String)], key| kept.iter().rfind(|it| it.0 == key).map(|it| it.1.clone());
    let root = last(&kept, "sslrootcert");
    // The driver always trusts the system's CAs. Any of them vouches for anyone, so the name must be checked too.
    let is_system = root.as_deref() == Some("system");
    if is_system {
        kept.retain(|(key, _)| key != "sslrootcert");
        kept.push(("sslmode".into(), "verify-full".into()));
    }
    url.query_pairs_mut().clear().extend_pairs(&kept);
    let mut options = PgConnectOptions::from_url(&url).map_err(|_| SettingsError::Parameter(variable.to_owned()))?;

    let has_root = root.is_some() || std::env::var_os("PGSSLROOTCERT").is_some_and(|it| !it.is_empty());
    if has_root && matches!(options.get_ssl_mode(), PgSslMode::Require) {
        options = options.ssl_mode(PgSslMode::VerifyCa);
    }
    let files: &[&str] = match options.get_ssl_mode() {
        PgSslMode::Disable | PgSslMode::Allow => &[],
        PgSslMode::Prefer | PgSslMode::Require => &["sslcert", "sslkey"],
        PgSslMode::VerifyCa | PgSslMode::VerifyFull => &["sslrootcert", "sslcert", "sslkey"],
    };
    // The driver's error for a missing file reads like one of the network.
    for &key in files {
        if let Some(Err(error)) = last(&kept, key).map(File::open) {
            return Err(SettingsError::File { variable: variable.to_owned(), key, cause: error.kind() });
        }
    }
    Ok(options)
}

fn followed(url: &Url, variable: &str) -> Result<Vec<(String, String)>, SettingsError> {
    let mut kept = Vec::new();
    for (key, value) in url.query_pairs() {
        let key = match &*key {
            "ssl-mode" => "sslmode",
            "ssl-root-cert" | "ssl-ca" => "sslrootcert",
            "ssl-cert" => "sslcert",
            "ssl-key" => "sslkey",
            key => key,
        };
        let variable = variable.to_owned();
        if FOLLOWED.contains(&key) || (key.starts_with("options[") && key.ends_with(']')) {
            let is_no_file = value.is_empty() && matches!(key, "sslrootcert" | "sslcert" | "sslkey");
            kept.extend((!is_no_file).then(|| (key.to_owned(), value.into_owned())));
        } else if LACKING.contains(&key) {
            if !matches!(&*value, "disable" | "prefer") {
                return Err(SettingsError::Lacking { variable, key: key.to_owned() });
            }
        } else if !DROPPED.contains(&key) {
            // Anything else may be a value that has lost its key, such as the rest of a password after an `&`.
            let is_word = key.len() <= LONGEST_KEY && key.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c));
            return Err(if is_word && !key.is_empty() && !value.is_empty() {
                SettingsError::Unknown { variable, key: key.to_owned() }
            } else {
                SettingsError::Shapeless(variable)
            });
        }
    }
    Ok(kept)
}
