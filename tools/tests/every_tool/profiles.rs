//! The tool that reads profiles.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    ServiceName, Window,
    observation::{Reading, Resource, Stack},
    tool::inputs::ReadFlameGraph,
};
use sentinel_providers::source::{Answer, ProfileSource, Provider, Sources};

use crate::case::*;

/// Only of CPU. A function that has a password in its name starts at the onset.
struct Profiler;

impl Provider for Profiler {
    fn name(&self) -> &'static str {
        "profiler"
    }
}

#[async_trait]
impl ProfileSource for Profiler {
    async fn stacks(&self, _: &ServiceName, resource: Resource, window: Window) -> Answer<Reading<Stack>> {
        let stack = |name: &str, cores: f64| Stack {
            functions: vec!["main".into(), name.into()],
            value: cores * window.length().as_seconds_f64(),
        };
        let new = (window.start >= at(-7)).then(|| stack("eval password=hunter2", 1.5));
        Ok([stack("serve", 0.5)].into_iter().chain(new).filter(|_| resource == Resource::Cpu).collect())
    }
}

pub fn cases() -> Vec<Case> {
    let read = |resource| {
        let sources = Sources { profiles: Some(Arc::new(Profiler)), ..Sources::default() };
        Case::of(ReadFlameGraph { service: "api".into(), resource, window: hour(), onset: at(-7) }).on(sources)
    };
    let claim = "the CPU profile of api is 4 times its earlier size, and eval password=[redacted] went from 0% to 75%";
    vec![read(Resource::Cpu).claims(&[claim]), read(Resource::Memory).only_gap("no memory profile since the onset")]
}
