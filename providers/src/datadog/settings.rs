//! The `[datadog]` table of the configuration file.

use sentinel_domain::Name;
use serde::Deserialize;

use super::Site;
use crate::http::{BaseUrl, Share};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub site: Option<Site>,
    /// Takes the place of the site's API.
    pub url: Option<BaseUrl>,
    /// Takes the place of the site's app, which serves links and database samples. Without it, `url` does.
    pub app_url: Option<BaseUrl>,
    pub quota_percent: Share,
    /// The APM operations that stand for a request to a service. Without any, the usual ones.
    pub operations: Vec<Name>,
}

impl Settings {
    pub fn api(&self) -> BaseUrl {
        self.url.clone().unwrap_or_else(|| self.site.unwrap_or_default().api())
    }

    pub fn app(&self) -> BaseUrl {
        self.app_or(Site::app)
    }

    pub(super) fn app_or(&self, of_site: fn(Site) -> BaseUrl) -> BaseUrl {
        self.app_url.clone().or_else(|| self.url.clone()).unwrap_or_else(|| of_site(self.site.unwrap_or_default()))
    }
}
