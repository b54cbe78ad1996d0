//! The tool that reads profiles.

use futures_util::future::try_join;
use sentinel_analysis::profiles;
use sentinel_domain::{
    lifecycle::Phase,
    tool::{inputs::ReadFlameGraph, outputs::ProfileScan},
};

use crate::{
    Reach,
    tool::{COLLECTING, Halt, Tool, analyse, configured},
};

impl Tool for ReadFlameGraph {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<ProfileScan, Halt> {
        let source = configured(&reach.sources.profiles)?;
        let [before, during] = profiles::windows(&self).map(|it| source.stacks(&self.service, self.resource, it));
        let (before, mut during) = try_join(before, during).await?;
        let only_before: Vec<_> = before.gaps.iter().filter(|gap| !during.gaps.contains(gap)).cloned().collect();
        during.gaps.extend(only_before);
        during.truncated |= before.truncated;
        analyse(during, move |during| profiles::compare(&before, during, &self)).await
    }
}
