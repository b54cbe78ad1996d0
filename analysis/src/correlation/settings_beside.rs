//! What a changed setting adds to a Diagnosis that names another cause. It is read only once the ranking is settled.

use sentinel_domain::{
    Name,
    conclusion::CauseKind,
    figure::listed,
    finding::{ChangeMade, DiffSummary},
    observation::ChangeKind,
};

use super::{
    hypothesis::{Hypothesis, cited},
    links::Link,
    rules::settings::{is_setting, undo},
    triggers::{self, described},
};
use crate::facts::{Facts, Profile, together};

const MOST: usize = 3;

pub fn name_in<'a>(facts: &Facts<'a>, leader: &mut Hypothesis<'a>) {
    let Some(profile) = leader.service().and_then(|it| facts.profile(it)).filter(|_| !is_setting(leader.kind)) else {
        return;
    };
    match leader.link.clone() {
        Some(link) => beside_release(profile, &link, leader),
        None => before_mechanism(profile, leader),
    }
}

/// Whoever approves a rollback must know what it leaves as it is.
fn beside_release<'a>(profile: &Profile<'a>, link: &Link<'a>, leader: &mut Hypothesis<'a>) {
    let came_with = |it: &ChangeMade| {
        let mut times = [it.time].into_iter().chain(it.uptake().first_start().map(|start| start.time));
        it.kind != ChangeKind::Deploy && times.any(|time| together(time, link.deploy.time))
    };
    let mut settings: Vec<_> = profile.all::<ChangeMade>().filter(|it| came_with(it)).collect();
    settings.dedup_by_key(|it| it.id);
    settings.truncate(MOST);
    if !settings.is_empty() {
        let note = format!("A rollback would not undo {}.", listed(settings.iter().map(|it| described(it))));
        leader.story.go_on(&note);
        let factor = format!("A setting changed along with {} {}. {note}", profile.service, link.version);
        leader.story.factors.push(cited(factor, settings.iter().map(|it| it.id)));
    }

    let mut diffs = profile.all::<DiffSummary>().filter(|it| it.version == *link.version);
    if let Some((diff, file)) =
        diffs.find_map(|it| Some((it, it.finding.files.iter().find(|it| is_applied_apart(it))?)))
    {
        let factor =
            format!("The release also changes {file}. A rollback restores only the pod template and its image.");
        leader.story.factors.push(cited(factor, [diff.id]));
    }
}

/// By its path, a ConfigMap's manifest or a file of flags, which are seldom part of an image.
fn is_applied_apart(path: &Name) -> bool {
    let path = path.to_lowercase();
    let is_data = [".yaml", ".yml", ".json", ".toml"].iter().any(|extension| path.ends_with(extension));
    let mut words = path.split(|c: char| !c.is_alphanumeric());
    is_data && words.any(|word| matches!(word, "configmap" | "configmaps" | "flags" | "flagd" | "toggles"))
}

/// A mechanism says how the service fails. A setting that took effect just before may be why it began to.
fn before_mechanism<'a>(profile: &Profile<'a>, leader: &mut Hypothesis<'a>) {
    let ramp = profile.leak().filter(|_| leader.kind == CauseKind::MemoryLeak).map(|it| it.onset);
    let Some(onset) = ramp.or(leader.onset) else { return };
    let mut timely = triggers::before(profile, onset).into_iter();
    let Some(trigger) = timely.find(|it| it.named.is_some() || it.is_prompt()) else { return };
    let what = described(&trigger.change);
    let note = match trigger.named {
        Some((_, name)) => format!("It followed {what}, and a new error names {name}."),
        None => format!("It followed {what}, though only timing ties the two."),
    };
    let ids = [trigger.change.id].into_iter().chain(trigger.named.map(|(error, _)| error.id));
    leader.story.factors.push(cited(format!("{note} A rollback would not undo that change."), ids.clone()));
    leader.cite(ids);
    let story = &mut leader.story;
    story.go_on(&note);
    story.immediate_step = match trigger.named {
        Some(_) => format!("{} Failing that: {}", undo(&trigger.change), story.immediate_step),
        None => format!("{} Failing that: {}", story.immediate_step, undo(&trigger.change)),
    };
}
