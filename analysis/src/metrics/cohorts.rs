//! Which of a service's pods run a release, and which ran before it.

use sentinel_domain::{
    Time,
    observation::{Sample, Series},
    tool::inputs::CompareVersions,
};

use super::track;
use crate::stats::elapsed;

/// A deploy is often recorded after its first pod has started.
const EARLY_SECONDS: f64 = 60.0;

/// One metric's series. A pod of a later release is in neither cohort.
pub struct Cohorts<'a> {
    new: Vec<&'a Series>,
    old: Vec<&'a Series>,
    input: &'a CompareVersions,
}

impl<'a> Cohorts<'a> {
    pub fn of(group: &[&'a Series], input: &'a CompareVersions) -> Self {
        let deploy = &input.deploy;
        let is_younger = |series: &Series| born(series).is_some_and(|it| elapsed(it, deploy.time) <= EARLY_SECONDS);
        let is_new = |series: &Series, pod: &str| {
            // A cluster lists only the pods that are left, so one that died young is known by its siblings' prefix.
            let is_sibling = || deploy.instances.iter().any(|it| owner(it).is_some() && owner(it) == owner(pod));
            let is_in_its_time =
                is_younger(series) && input.replaced_at.is_none_or(|replaced| born(series) < Some(replaced));
            deploy.instances.iter().any(|it| it.as_str() == pod)
                || (is_in_its_time && (deploy.instances.is_empty() || is_sibling()))
        };
        let (mut new, mut old) = (Vec::new(), Vec::new());
        for (series, pod) in group.iter().filter_map(|series| Some((*series, series.instance.as_ref()?))) {
            if is_new(series, pod) {
                new.push(series);
            } else if born(series) < Some(deploy.time) {
                old.push(series);
            }
        }
        Self { new, old, input }
    }

    /// The mean of the release's pods since its deploy. They may outlive the next deploy, but a pod that keeps its name
    /// from release to release is this one's only until then.
    pub fn new_pods(&self) -> Vec<Sample> {
        let CompareVersions { deploy, replaced_at, .. } = self.input;
        let keeps_names = self.new.iter().filter_map(|it| born(it)).any(|it| elapsed(it, deploy.time) > EARLY_SECONDS);
        let mut samples = track::whole(&self.new);
        samples.retain(|it| it.time >= deploy.time && replaced_at.is_none_or(|end| !keeps_names || it.time < end));
        samples
    }

    pub fn old_pods(&self) -> Vec<Sample> {
        track::whole(&self.old)
    }

    /// Every sample of the release's pods, if all of them fell silent by `time` and nothing had replaced them.
    pub fn of_the_dead(&self, time: Time) -> Vec<Sample> {
        let time = self.input.replaced_at.map_or(time, |replaced| replaced.min(time));
        let samples = self.new.iter().flat_map(|it| &it.samples).filter(|it| it.time >= self.input.deploy.time);
        let mut samples: Vec<Sample> = samples.copied().collect();
        samples.sort_by_key(|it| it.time);
        if samples.last().is_some_and(|last| last.time < time) { samples } else { Vec::new() }
    }
}

fn born(series: &Series) -> Option<Time> {
    series.samples.first().map(|sample| sample.time)
}

/// `api-5d9c7b` of `api-5d9c7b-x2k8q`.
fn owner(pod: &str) -> Option<&str> {
    pod.rsplit_once('-').map(|(owner, _)| owner)
}
