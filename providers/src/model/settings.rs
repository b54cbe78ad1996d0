//! One `[[models]]` entry.

use sentinel_domain::{Name, model::Price};
use serde::Deserialize;

use crate::http::BaseUrl;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// What the audit trail calls it. Without one, the host of its address.
    pub name: Option<Name>,
    #[serde(default)]
    pub api: Api,
    /// What comes before `/chat/completions` or `/messages`.
    pub url: BaseUrl,
    pub model: Name,
    /// The environment variable that holds its key, if it needs one.
    pub variable: Option<String>,
    /// For Azure's addresses that name a deployment.
    pub api_version: Option<Name>,
    #[serde(default = "yes")]
    pub stream: bool,
    /// Dollars for a million tokens of input, and for a million of output.
    dollars_per_million: Option<[Dollars; 2]>,
}

fn yes() -> bool {
    true
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// OpenAI, and the servers that copy it.
    #[default]
    OpenAi,
    Azure,
    Anthropic,
}

/// A sum of money, kept in millionths.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(pub u64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, &'static str> {
        let millionths = (0.0..=1e6).contains(&dollars).then_some((dollars * 1e6).round() as u64);
        millionths.map(Self).ok_or("dollars are a number from 0 to 1000000")
    }
}

impl Settings {
    pub fn price(&self) -> Option<Price> {
        self.dollars_per_million.map(|[input, output]| Price { input: input.0, output: output.0 })
    }

    /// People copy a base with its version, or without, or the whole route.
    pub(super) fn path(&self, route: &[&'static str]) -> Vec<&'static str> {
        let base = self.url.to_string();
        if base.ends_with(&format!("/{}", route.join("/"))) {
            return Vec::new();
        }
        let has_no_path = base.matches('/').count() == 2;
        let version: &[&str] = match self.api {
            Api::Anthropic if !base.ends_with("/v1") => &["v1"],
            Api::OpenAi if has_no_path => &["v1"],
            Api::Azure if has_no_path => &["openai", "v1"],
            _ => &[],
        };
        [version, route].concat()
    }
}
