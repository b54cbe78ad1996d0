//! Where a vendor's OAuth is. It follows from where its API is, and is that very host unless the vendor's own.

use super::Vendor;
use crate::{datadog, http::BaseUrl};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hosts {
    pub(super) vendor: Vendor,
    /// Where a person is asked.
    pub(super) consent: BaseUrl,
    /// Where the client's secret goes.
    pub(super) tokens: BaseUrl,
    /// The one `domain` that a callback may name.
    pub(super) site: Option<String>,
}

impl Hosts {
    /// `api` is what comes before a method's name, such as `https://slack.com/api`.
    pub fn slack(api: &BaseUrl) -> Self {
        let consent = rewritten(api, |url| url.strip_suffix("/api").map(str::to_owned));
        Self { vendor: Vendor::Slack, consent, tokens: api.clone(), site: None }
    }

    /// GitHub's OAuth is on its web host.
    pub fn github(api: &BaseUrl) -> Self {
        let is_hosted = api.host() == "api.github.com" || api.host().ends_with(".ghe.com");
        let web = rewritten(api, |url| match url.strip_suffix("/api/v3") {
            Some(server) => Some(server.to_owned()),
            None => is_hosted.then(|| url.replacen("://api.", "://", 1)),
        });
        Self { vendor: Vendor::GitHub, consent: web.clone(), tokens: web, site: None }
    }

    pub fn datadog(settings: &datadog::Settings) -> Self {
        let site = Some(settings.site.unwrap_or_default().to_string());
        Self { vendor: Vendor::Datadog, consent: settings.app(), tokens: settings.api(), site }
    }

    pub fn vendor(&self) -> Vendor {
        self.vendor
    }
}

fn rewritten(api: &BaseUrl, rewrite: impl FnOnce(&str) -> Option<String>) -> BaseUrl {
    rewrite(&api.to_string()).and_then(|url| url.parse().ok()).unwrap_or_else(|| api.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(hosts: impl Fn(&BaseUrl) -> Hosts, api: &str) -> [String; 2] {
        let Hosts { consent, tokens, .. } = hosts(&api.parse().unwrap());
        [consent.to_string(), tokens.to_string()]
    }

    #[test]
    fn each_vendor_has_its_oauth_beside_its_api() {
        assert_eq!(places(Hosts::slack, "https://slack.com/api/"), ["https://slack.com", "https://slack.com/api"]);
        for (api, web) in [
            ("https://api.github.com", "https://github.com"),
            ("https://api.acme.ghe.com", "https://acme.ghe.com"),
            ("https://api.acme.example/api/v3/", "https://api.acme.example"),
        ] {
            assert_eq!(places(Hosts::github, api), [web, web]);
        }
        for (site, web) in [("datadoghq.eu", "app.datadoghq.eu"), ("us3.datadoghq.com", "us3.datadoghq.com")] {
            let api = format!("https://api.{site}");
            let settings = datadog::Settings { site: site.parse().ok(), ..Default::default() };
            assert_eq!(places(|_| Hosts::datadog(&settings), &api), [format!("https://{web}"), api]);
        }
    }

    #[test]
    fn any_other_url_keeps_the_whole_flow_to_itself() {
        for url in ["http://127.0.0.1:9", "https://api.gateway.example/vendor", "http://api"] {
            assert_eq!(places(Hosts::slack, url), [url, url]);
            assert_eq!(places(Hosts::github, url), [url, url]);
            let settings = datadog::Settings { url: url.parse().ok(), ..Default::default() };
            assert_eq!(places(|_| Hosts::datadog(&settings), url), [url, url]);
        }
    }
}
