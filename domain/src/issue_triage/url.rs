//! The address of an issue's page.

use std::{fmt, sync::LazyLock};

use regex::Regex;

use crate::Name;

/// Two are equal if they differ only in scheme, case or what follows the number.
#[derive(Debug, Clone, Eq)]
pub struct IssueUrl {
    scheme: Name,
    host: Name,
    repository: Name,
    number: u64,
}

impl IssueUrl {
    pub fn parse(text: &str) -> Option<Self> {
        static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
            let shape =
                r"^(?i-u:(https?)://(?:www\.)?([a-z0-9.:\[\]-]{1,200})/([a-z0-9_-]{1,99}/[a-z0-9._-]{1,100})/issues/)";
            Regex::new(&format!(r"{shape}([1-9][0-9]*)/?(?:[?#][!-~]*)?$")).expect("the pattern is valid")
        });
        let (_, [scheme, host, repository, number]) = SHAPE.captures(text.trim())?.extract();
        let [scheme, host] = [scheme, host].map(|part| part.to_lowercase().into());
        Some(Self { scheme, host, repository: repository.into(), number: number.parse().ok()? })
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// Whether it is in `OWNER/NAME`.
    pub fn is_in(&self, repository: &str) -> bool {
        self.repository.eq_ignore_ascii_case(repository)
    }

    pub fn number(&self) -> u64 {
        self.number
    }
}

impl PartialEq for IssueUrl {
    fn eq(&self, other: &Self) -> bool {
        self.host == other.host && self.is_in(&other.repository) && self.number == other.number
    }
}

impl fmt::Display for IssueUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}/{}/issues/{}", self.scheme, self.host, self.repository, self.number)
    }
}
