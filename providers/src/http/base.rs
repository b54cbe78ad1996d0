//! Where an API is. Nothing that carries a credential goes anywhere else.

use std::{fmt, net::IpAddr, str::FromStr};

use reqwest::Url;

use crate::{failures::permanent, source::Answer};

/// An `http` or `https` URL that may have a path, with or without a closing slash.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(Url);

/// It does not quote the URL, which may hold a password.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("it must be an http or https URL with no user, password, query or fragment")]
pub struct BaseUrlError;

impl FromStr for BaseUrl {
    type Err = BaseUrlError;

    fn from_str(text: &str) -> Result<Self, BaseUrlError> {
        let mut url = Url::parse(text.trim()).map_err(|_| BaseUrlError)?;
        let is_bare = url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none();
        if !is_bare || !matches!(url.scheme(), "http" | "https") {
            return Err(BaseUrlError);
        }
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(&path);
        Ok(Self(url))
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = BaseUrlError;

    fn try_from(text: String) -> Result<Self, BaseUrlError> {
        text.parse()
    }
}

impl BaseUrl {
    /// Each segment stays one segment, whatever it holds, or is refused.
    pub fn join<S: AsRef<str>>(&self, segments: &[S]) -> Answer<Url> {
        // A URL drops tabs and line breaks, and would then climb a folder for `.\t.`.
        let is_unfit = |segment: &&str| matches!(*segment, "" | "." | "..") || segment.contains(['\t', '\n', '\r']);
        if let Some(wrong) = segments.iter().map(S::as_ref).find(is_unfit) {
            return Err(permanent(format!("{wrong:?} cannot be part of a URL's path")));
        }
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        Ok(url)
    }

    /// Reads a link that the API gave, absolute or relative. `None` unless it has our origin and lies under our path.
    pub fn own(&self, link: &str) -> Option<Url> {
        let url = self.0.join(link.trim()).ok()?;
        let rest = url.path().strip_prefix(self.0.path().trim_end_matches('/'))?;
        let is_ours = url.origin() == self.0.origin() && url.username().is_empty() && url.password().is_none();
        (is_ours && rest.starts_with('/')).then_some(url)
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(self.host())
    }

    pub fn is_plain(&self) -> bool {
        self.0.scheme() == "http"
    }
}

/// Of a host as a URL has it, with an IPv6 address in brackets.
pub(crate) fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Without a closing slash.
impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}
