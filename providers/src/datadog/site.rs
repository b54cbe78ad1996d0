//! Datadog's regions. Keys are sent only to a host of this list, or to one that the operator wrote out in full.

use std::{fmt, str::FromStr};

use crate::http::BaseUrl;

const DOMAINS: [&str; 9] = [
    "datadoghq.com",
    "us3.datadoghq.com",
    "us5.datadoghq.com",
    "ap1.datadoghq.com",
    "ap2.datadoghq.com",
    "uk1.datadoghq.com",
    "datadoghq.eu",
    "ddog-gov.com",
    "us2.ddog-gov.com",
];

/// What `DD_SITE` names. The default is `datadoghq.com`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Site {
    /// Its place in [`DOMAINS`].
    at: usize,
}

/// It does not quote the text, which may be a key in the wrong variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a Datadog site is one of {}", DOMAINS.join(", "))]
pub struct SiteError;

impl Site {
    pub fn api(self) -> BaseUrl {
        base(&format!("api.{self}"))
    }

    /// Where people sign in. A site that has its region in its name has no `app.` before it.
    pub fn app(self) -> BaseUrl {
        let is_regional = self.to_string().matches('.').count() > 1;
        base(&format!("{}{self}", if is_regional { "" } else { "app." }))
    }

    /// The host that serves database samples, which has `app.` before every site.
    pub(super) fn samples(self) -> BaseUrl {
        base(&format!("app.{self}"))
    }
}

fn base(host: &str) -> BaseUrl {
    format!("https://{host}").parse().expect("each documented site is a host name")
}

/// Also takes the address of any page of the site's app or API.
impl FromStr for Site {
    type Err = SiteError;

    fn from_str(text: &str) -> Result<Self, SiteError> {
        let text = text.trim().trim_matches(['"', '\'']).to_ascii_lowercase();
        let rest = ["https://", "http://"].iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(&text);
        let host = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let domain = ["app.", "api."].iter().find_map(|prefix| host.strip_prefix(prefix)).unwrap_or(host);
        DOMAINS.iter().position(|known| *known == domain).map(|at| Self { at }).ok_or(SiteError)
    }
}

impl TryFrom<String> for Site {
    type Error = SiteError;

    fn try_from(text: String) -> Result<Self, SiteError> {
        text.parse()
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(DOMAINS[self.at])
    }
}
