//! Where the REST API, the GraphQL API and the web pages are. Only the first is configured.

use super::Settings;
use crate::http::{BaseUrl, NetworkError};

pub(super) struct Hosts {
    pub rest: BaseUrl,
    /// `/graphql` lies under it.
    pub graphql: BaseUrl,
    pub web: BaseUrl,
}

impl Hosts {
    pub fn of(settings: &Settings) -> Result<Self, NetworkError> {
        let rest = settings.base().to_string();
        let (graphql, web) = match rest.strip_suffix("/api/v3") {
            Some(server) => (format!("{server}/api"), server.to_owned()),
            None => (rest.clone(), rest.replacen("://api.", "://", 1)),
        };
        let parse =
            |url: &str| url.parse().map_err(|error| NetworkError::Client(format!("GitHub's URL: {error}").into()));
        Ok(Self { rest: parse(&rest)?, graphql: parse(&graphql)?, web: parse(&web)? })
    }
}
