//! Says where in the code a cause lies. It runs once ranking and confidence are settled, so it can change neither.

use sentinel_domain::{conclusion::CauseKind, finding::ProfileCompared, observation::Resource};

use super::hypothesis::Hypothesis;
use crate::facts::Facts;

pub fn name_in<'a>(facts: &Facts<'a>, leader: &mut Hypothesis<'a>) {
    let resources: &[Resource] = match leader.kind {
        CauseKind::CpuThrottling | CauseKind::CpuSaturation | CauseKind::PodCpuOverload => &[Resource::Cpu],
        CauseKind::MemoryLeak | CauseKind::OomKilled => &[Resource::Memory],
        CauseKind::BadDeploy => &[Resource::Cpu, Resource::Memory],
        _ => return,
    };
    let profiles = facts.all::<ProfileCompared>();
    let own = profiles.filter(|it| leader.service() == Some(&it.service) && resources.contains(&it.resource));
    let hottest = own.filter_map(|it| Some((it, it.finding.grown.first()?))).max_by_key(|(_, function)| function.share);
    let Some((profile, function)) = hottest else { return };

    let (service, resource) = (&profile.finding.service, profile.resource);
    leader.infer(format!("The added {resource} use of {service} lies in {}.", function.name), [profile.id]);
    leader.story.go_on(&format!("In the {resource} profile of {service}, {function}."));
    leader.story.correction += &format!(" Start with {}.", function.name);
}
