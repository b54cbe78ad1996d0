//! What helps with an Investigation but decides nothing in it: models, runbooks, and the memory of earlier ones.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use sentinel_actors::Adapters;
use sentinel_domain::{Name, ServiceName, Time, memory::Memory};
use sentinel_engine::Policy;
use sentinel_providers::{
    model::{Model, Models},
    source::{Answer, MemorySource, Provider, Sources},
};
use sentinel_store::Store;

use super::limits;
use crate::{
    config::{Config, secret},
    fault::Fault,
};

pub fn add_helpers(
    config: &Config,
    adapters: &Adapters,
    sources: &mut Sources,
    policy: &mut Policy,
) -> Result<(), Fault> {
    sources.runbooks = Some(config.runbooks()?).filter(|it| !it.is_empty()).map(Arc::new);
    sources.models = Some(models(config, adapters)?).filter(|it| !it.0.is_empty()).map(Arc::new);
    policy.model = sources.models.as_ref().map(|models| config.reasoning.policy(models.dearest()));
    Ok(())
}

pub(super) fn models(config: &Config, adapters: &Adapters) -> Result<Models, Fault> {
    let (mut models, mut names) = (Vec::new(), BTreeSet::new());
    for settings in &config.models {
        let mut name = settings.name.clone().unwrap_or_else(|| settings.url.host().into());
        if !names.insert(name.clone()) {
            name = Name::new(format!("{name}-{}", models.len() + 1));
        }
        let unusable = |cause: String| Fault::unusable(format!("[[models]] {name}: {cause}"));
        // The name is not repeated, in case the key itself was put there.
        let lacking = || unusable("the environment variable that its `variable` names is not set".to_owned());
        let key = settings.variable.as_deref().map(|variable| secret(variable)?.ok_or_else(lacking)).transpose()?;
        let gate = adapters.start(format!("model/{name}"), &limits::model());
        let model = Model::connect(name.clone(), settings.clone(), key, &config.network(), gate);
        models.push(model.map_err(|error| unusable(error.to_string()))?);
    }
    Ok(Models(models))
}

pub fn with_memory(sources: Sources, store: &Store) -> Sources {
    Sources { memory: Some(Arc::new(StoredMemories(store.clone()))), ..sources }
}

struct StoredMemories(Store);

impl Provider for StoredMemories {
    fn name(&self) -> &'static str {
        "sentinel"
    }
}

#[async_trait]
impl MemorySource for StoredMemories {
    async fn memories(&self, services: &[ServiceName], before: Time) -> Answer<Vec<Memory>> {
        let shelves = services.iter().map(Some).chain([None]).map(|service| self.0.recall(service, before));
        Ok(try_join_all(shelves).await?.concat())
    }
}
