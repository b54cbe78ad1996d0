//! What every route has at hand.

use std::sync::{Arc, atomic::AtomicBool};

use futures_util::future::try_join_all;
use sentinel_actors::Runtime;
use sentinel_domain::{InvestigationId, catalogue::Catalogue, data::Signal, trigger::Alert};
use sentinel_store::{Page, Selection, StoreError};

use super::{SignInLink, Streams, Traffic};
use crate::{
    config::{Environment, Filters},
    oauth::Installs,
    playground::Playground,
    preflight::Preflights,
};

pub struct Service {
    pub runtime: Runtime,
    pub environment: Environment,
    pub installs: Installs,
    pub catalogue: Arc<Catalogue>,
    pub filters: Filters,
    pub preflights: Preflights,
    /// With a scenario, every trigger is taken to be about its alert.
    pub replayed_alert: Option<Alert>,
    /// Likewise, if the scenario is a data incident.
    pub replayed_signal: Option<Signal>,
    /// Only the demo has one.
    pub playground: Option<Playground>,
    /// Production has none.
    pub sign_in_link: Option<SignInLink>,
    pub streams: Streams,
    pub traffic: Traffic,
    pub is_draining: AtomicBool,
}

impl Service {
    /// The service's own, unless the Investigation is a run of the demo.
    pub(super) fn runtime_of(&self, id: &InvestigationId) -> Runtime {
        let run = self.playground.as_ref().and_then(|playground| playground.find(id));
        run.map_or_else(|| self.runtime.clone(), |(_, runtime)| runtime)
    }

    /// The service's own, or that of the demo's latest run.
    pub(super) fn supervised(&self) -> Runtime {
        self.playground.iter().flat_map(Playground::runtimes).next().unwrap_or_else(|| self.runtime.clone())
    }

    pub(super) async fn list(
        &self,
        selection: &Selection,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page, StoreError> {
        let Some(playground) = &self.playground else {
            return self.runtime.store().list(selection, cursor, limit).await;
        };
        let runs = playground.runtimes();
        let pages = runs.iter().chain([&self.runtime]).map(|it| it.store().list(selection, cursor, limit));
        Ok(Page::merged(try_join_all(pages).await?, limit))
    }
}
