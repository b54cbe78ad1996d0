//! What answers to a service's name.

use futures_util::future::{OptionFuture, join};
use sentinel_analysis::catalogue;
use sentinel_domain::{
    lifecycle::Phase,
    tool::{inputs::LookUpService, outputs::ServiceLookup},
};
use sentinel_providers::source::{Freshness, Metrics, Question};

use crate::{
    Reach,
    tool::{Halt, SCANNING, Tool, configured},
};

impl Tool for LookUpService {
    const PHASES: &'static [Phase] = SCANNING;

    async fn run(self, reach: &Reach) -> Result<ServiceLookup, Halt> {
        let sources = &reach.sources;
        let entry = configured(&sources.catalogue)?.entry(&self.service);
        let question = Question { service: Some(self.service.clone()), window: self.window };
        let rollout = sources.cluster.as_ref().map(|cluster| cluster.rollout(&self.service, self.namespace.as_ref()));
        let series =
            sources.metrics.as_ref().map(|metrics| metrics.series(&question, &Metrics::All, Freshness::Shared));
        let (rollout, series) = join(OptionFuture::from(rollout), OptionFuture::from(series)).await;
        Ok(catalogue::look_up(&self.service, entry, rollout, series))
    }
}
