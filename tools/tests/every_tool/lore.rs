//! The tools that read what the team already knows.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    ServiceName, Time,
    memory::Memory,
    tool::inputs::{MatchRunbook, RecallIncidents},
};
use sentinel_providers::{
    runbooks::Runbooks,
    source::{Answer, MemorySource, Provider, Sources},
};
use serde_json::json;

use crate::case::*;

struct Past;

impl Provider for Past {
    fn name(&self) -> &'static str {
        "past"
    }
}

#[async_trait]
impl MemorySource for Past {
    async fn memories(&self, _: &[ServiceName], _: Time) -> Answer<Vec<Memory>> {
        let memory = |id: &str, signature: &[&str], cause: Option<&str>| {
            serde_json::from_value(json!({
                "investigation_id": id, "external_id": id, "title": "", "opened_at": at(-60), "signature": signature,
                "cause": cause.map(|it| json!({"summary": it})), "confidence": "high", "gaps": [],
                "spend": sentinel_domain::model::Spend::default(),
            }))
        };
        let all = [
            memory("half", &["a", "b", "x"], Some("A lock.")),
            memory("same", &["a", "b", "c"], Some("A leak")),
            memory("unexplained", &["a", "b", "c"], None),
            memory("only the alert", &["a"], Some("x")),
            memory("mostly other", &["a", "b", "v", "w", "x", "y"], Some("x")),
        ];
        Ok(all.map(Result::unwrap).into())
    }
}

pub fn cases() -> Vec<Case> {
    let recall =
        RecallIncidents { signature: ["a", "b", "c"].map(Into::into).into(), services: Vec::new(), before: at(0) };
    let recall = Case::of(recall).on(Sources { memory: Some(Arc::new(Past)), ..Sources::default() });
    let claim = |id: &str, percent: u8, cause: &str| {
        format!(
            "{id}, of {}, had {percent}% of the same symptoms. Its cause, as a person corrected it: {cause}. See Investigation {id}",
            sentinel_domain::time::date_and_clock(at(-60))
        )
    };
    let matching = |fault: &str| {
        let mut runbooks = Runbooks::default();
        runbooks.add(
            &"api".into(),
            &"api.md".into(),
            "# api\nOurs.\n# Memory leaks\nRestart with token=hunter2\n# Disks\nGrow.",
        );
        let sources = Sources { runbooks: Some(Arc::new(runbooks)), ..Sources::default() };
        Case::of(MatchRunbook { service: "api".into(), fault: fault.into() }).on(sources)
    };
    vec![
        recall.claims(&[&claim("same", 100, "A leak"), &claim("half", 50, "A lock")]),
        matching("api has a memory leak").claims(&[
            r#"the runbook of api (api.md, line 3) says under "Memory leaks": Restart with token=[redacted]"#,
        ]),
        matching("api has an expired certificate").claims(&[]),
    ]
}
