//! The pages of Datadog's app on which a person sees what a source said.

use sentinel_domain::{ServiceName, Window, evidence::Source};

use super::{Datadog, changes::CHANGES};
use crate::source::Provider;

impl Provider for Datadog {
    fn name(&self) -> &'static str {
        "datadog"
    }

    fn link(&self, source: Source, service: &ServiceName, window: Window) -> Option<String> {
        // Evidence about every service has a star for one.
        let scope = self.scope(Some(service).filter(|service| service.as_str() != "*")).ok()?;
        let (env, search, tag) = (scope.env.to_string(), scope.search(), scope.tag().map(ToString::to_string));
        let (start, end) = (window.start.timestamp_millis().to_string(), window.end.timestamp_millis().to_string());
        let apm = [("start", &*start), ("end", &*end), ("paused", "true")];
        let explorer = [("from_ts", &*start), ("to_ts", &*end), ("live", "false")];
        let changes = format!("{search} {CHANGES}");
        let monitors = format!("service:{}", scope.tag().map_or("*".to_owned(), |tag| tag.escaped()));
        let (path, filter, times): (Vec<&str>, _, &[_]) = match source {
            Source::Metrics => (["apm", "services"].into_iter().chain(tag.as_deref()).collect(), ("env", &env), &apm),
            Source::Logs => (vec!["logs"], ("query", &search), &explorer),
            Source::Traces => (vec!["apm", "traces"], ("query", &search), &apm),
            Source::Topology => (vec!["apm", "map"], ("env", &env), &apm),
            Source::Changes => (vec!["event", "explorer"], ("query", &changes), &explorer),
            Source::Database => (vec!["databases", "queries"], ("query", &search), &apm),
            Source::Monitors => (vec!["monitors", "manage"], ("q", &monitors), &[]),
            _ => return None,
        };
        let mut url = self.app.join(&path).ok()?;
        let focus = tag.as_deref().filter(|_| source == Source::Topology).map(|tag| ("service", tag));
        url.query_pairs_mut().append_pair(filter.0, filter.1).extend_pairs(focus).extend_pairs(times);
        Some(url.into())
    }
}
