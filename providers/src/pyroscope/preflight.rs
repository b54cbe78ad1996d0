//! Proves that some service has profiles that can be read.

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use sentinel_domain::{Failure, FailureKind, Redacted, Window, figure::count, text};
use serde::Deserialize;
use serde_json::json;

use super::{Pyroscope, SERVICE};
use crate::{
    failures::permanent,
    source::{Preflight, Unready},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values {
    names: Vec<String>,
}

#[async_trait]
impl Preflight for Pyroscope {
    async fn prove(&self) -> Result<Redacted, Unready> {
        let (now, selector) = (Utc::now(), self.selector([format!("{SERVICE}=~\".+\"")]));
        let question = json!({"name": SERVICE, "matchers": [selector]});
        let call = self.call("LabelValues", Window::new(now - TimeDelta::hours(1), now), question).fresh();
        match self.api.json::<Values>(call).await.map(|reply| reply.body.names.len()) {
            Ok(0) => Err(Unready {
                failure: permanent(format!("no profile of the last hour matches {selector}")),
                fix: text!("Check `tenant` and `labels` under [pyroscope], and that a profiler sends to it."),
            }),
            Ok(services) => Ok(text!("found profiles of {}", count(services, "service"))),
            Err(failure) => Err(Unready { fix: self.fix(&failure), failure }),
        }
    }
}

impl Pyroscope {
    fn fix(&self, failure: &Failure) -> Redacted {
        let host = self.api.base().host();
        match failure.kind {
            _ if failure.message.contains("no org id") => text!("Set `tenant` under [pyroscope]."),
            FailureKind::Authorization => {
                text!("Check PYROSCOPE_TOKEN, or PYROSCOPE_USERNAME and PYROSCOPE_PASSWORD, and `tenant`.")
            }
            FailureKind::RateLimit => text!("Wait, or raise the tenant's query limits in Pyroscope."),
            FailureKind::Retryable | FailureKind::Timeout => {
                text!("Check that {host} can be reached from here, through the proxy if there is one.")
            }
            _ => text!("Check `url` under [pyroscope], or PYROSCOPE_URL: {host} did not answer as Pyroscope does."),
        }
    }
}
