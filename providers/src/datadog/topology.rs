//! Who calls whom, from APM's service map.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use sentinel_domain::{
    ServiceName,
    evidence::{GapReason, Shortfall},
    observation::{Dependency, Reading},
};
use serde::Deserialize;

use super::Datadog;
use crate::{
    fields::nullable,
    http::Call,
    source::{Answer, TopologySource},
};

#[derive(Deserialize)]
struct Node {
    #[serde(default, deserialize_with = "nullable")]
    calls: Vec<String>,
}

#[async_trait]
impl TopologySource for Datadog {
    /// Every question asks for the whole map, so that those asked at once share one request.
    async fn dependencies(&self, service: Option<&ServiceName>) -> Answer<Reading<Dependency>> {
        let scope = self.scope(service)?;
        let call = Call::get(["api", "v1", "service_dependencies"]).query("env", &scope.env);
        let Some(map) = self.service_map.json_unless::<BTreeMap<String, Node>>(&[404], call).await? else {
            let gap = Shortfall::new(GapReason::NotOffered, "this Datadog account has no service map");
            return Ok(Reading::lacking(gap));
        };
        let calls = map.body.iter().flat_map(|(caller, node)| node.calls.iter().map(move |callee| (caller, callee)));
        let named =
            calls.map(|(caller, callee)| Dependency { caller: scope.named(caller), callee: scope.named(callee) });
        let wanted = |it: &Dependency| service.is_none_or(|service| [&it.caller, &it.callee].contains(&service));
        Ok(named.filter(|it| it.caller != it.callee && wanted(it)).collect::<BTreeSet<_>>().into_iter().collect())
    }
}
