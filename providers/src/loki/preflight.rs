//! Proves that a label names services, and that their lines can be read with the filters that Investigations use.

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use sentinel_domain::{Failure, FailureKind, Redacted, Window, figure::count, text};

use super::{
    Loki,
    api::{Direction, range},
    sampling::Kind,
    scope::About,
};
use crate::{
    failures::permanent,
    source::{Freshness::Fresh, Preflight, Question, Unready},
};

#[async_trait]
impl Preflight for Loki {
    async fn prove(&self) -> Result<Redacted, Unready> {
        let unready = |failure| Unready { fix: self.fix(&failure), failure };
        let empty = |why: String| Unready {
            failure: permanent(why),
            fix: text!("Check `tenant`, `labels` and `service_label` under [loki], and that a collector sends to it."),
        };
        let now = Utc::now();
        let question = Question { service: None, window: Window::new(now - TimeDelta::hours(1), now) };
        let scope = self.scope(&question, Fresh).await.map_err(unready)?.map_err(empty)?;
        for kind in [Kind::Rest, Kind::TroubleInText, Kind::TroubleInLevel] {
            let (query, range) = (kind.query(&scope.selector, ""), range(question.window));
            let page = self.page(&query, &range, Direction::Backward, 1, Fresh).await.map_err(unready)?;
            if let (About::All { label, services }, false) = (&scope.about, page.entries.is_empty()) {
                return Ok(text!("read logs; the label {label} names {}", count(*services, "service")));
            }
        }
        Err(empty(format!("no line of the last hour matches {}", scope.selector)))
    }
}

impl Loki {
    fn fix(&self, failure: &Failure) -> Redacted {
        let host = self.api.base().host();
        match failure.kind {
            _ if failure.message.contains("no org id") => text!("Set `tenant` under [loki]."),
            FailureKind::Authorization => text!("Check LOKI_TOKEN, or LOKI_USERNAME and LOKI_PASSWORD, and `tenant`."),
            FailureKind::RateLimit => text!("Wait, or raise the tenant's query limits in Loki."),
            FailureKind::Retryable | FailureKind::Timeout => {
                text!("Check that {host} can be reached from here. If it is only slow, narrow `labels` under [loki].")
            }
            _ if failure.message.starts_with("HTTP 400") => {
                text!("Loki refused the query. Add what it asks for to `labels` under [loki], or raise its limit.")
            }
            _ => text!("Check `url` under [loki], or LOKI_URL. It ends before /loki/api/v1: {host} did not answer so."),
        }
    }
}
