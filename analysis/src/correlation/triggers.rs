//! Which changed setting can have set a fault off, and whether it or a deploy is the likelier.

use std::cmp::Reverse;

use sentinel_domain::{
    EvidenceId, Time,
    finding::{ChangeMade, LogPattern, OldPods, VersionComparison},
    observation::{ChangeKind, Start, Uptake},
    time::{clock, span},
};

use super::{diffs, links};
use crate::{
    facts::{Fact, Profile, TOGETHER_SECONDS},
    stats::elapsed,
};

/// Clocks differ, and a sample is dated by the start of its interval, so a symptom may seem this much earlier.
pub const SKEW_SECONDS: f64 = 30.0;
/// Time for a flag to be polled, or a mounted file to be synced, and for a sample to show it.
const PROMPT_SECONDS: f64 = 150.0;
/// A change that served for this long before the next one came was not harmful by itself.
const SERVED_SECONDS: f64 = 180.0;

/// A configuration or flag change that took effect shortly before a symptom.
#[derive(Debug, Clone, Copy)]
pub struct Trigger<'a> {
    pub change: Fact<'a, ChangeMade>,
    /// The start of pods through which it took effect, if it had to wait for one.
    pub start: Option<Start>,
    /// A new error, and the name or the key of the setting that it holds.
    pub named: Option<(Fact<'a, LogPattern>, &'a str)>,
    onset: Time,
}

impl Trigger<'_> {
    pub fn effective(&self) -> Time {
        self.start.map_or(self.change.time, |start| start.time)
    }

    pub fn is_prompt(&self) -> bool {
        elapsed(self.effective(), self.onset) <= PROMPT_SECONDS
    }

    /// `40 s after it`
    pub fn delay(&self) -> String {
        match self.onset > self.effective() {
            true => format!("{} after it took effect", span(self.onset - self.effective())),
            false => "as it took effect".to_owned(),
        }
    }
}

/// `the flag change new-cart at 14:02:10 UTC`
pub fn described(change: &ChangeMade) -> String {
    let name = change.setting_name().map(|name| format!(" ({name})")).unwrap_or_default();
    format!("the {}{name} at {}", change.kind, clock(change.time))
}

/// The likeliest first: one that an error names, and then the latest.
pub fn before<'a>(profile: &Profile<'a>, onset: Time) -> Vec<Trigger<'a>> {
    let settings = profile.all::<ChangeMade>().filter(|it| it.kind != ChangeKind::Deploy);
    let mut triggers: Vec<_> = settings.filter_map(|change| trigger(profile, change, onset)).collect();
    triggers.sort_by_key(|it| (it.named.is_none(), it.effective() > onset, Reverse(it.effective()), it.change.id));
    triggers.dedup_by_key(|it| it.change.id);
    triggers
}

fn trigger<'a>(profile: &Profile<'a>, change: Fact<'a, ChangeMade>, onset: Time) -> Option<Trigger<'a>> {
    let delay = elapsed(change.time, onset);
    if delay < -SKEW_SECONDS {
        return None;
    }
    let named = naming_error(profile, change.finding);
    let is_near = |start: &Start| (-links::ROLLOUT_SECONDS..=TOGETHER_SECONDS).contains(&elapsed(start.time, onset));
    // Most configuration is read at run time, or may be, so a later start counts only with more to go by.
    let is_telling = |start: &Start| is_near(start) && (named.is_some() || !start.is_release);
    let start = match change.uptake() {
        Uptake::AtStart { first_start } => Some(first_start.filter(is_near)?),
        _ if delay <= TOGETHER_SECONDS => None,
        Uptake::Mounted { first_start } => Some(first_start.filter(is_telling)?),
        Uptake::Unstated | Uptake::Committed if change.kind == ChangeKind::Config => {
            let later = profile.all::<ChangeMade>().filter(|it| it.kind == ChangeKind::Deploy && it.time > change.time);
            Some(later.map(|it| Start { time: it.time, is_release: !is_restart(&it) }).min().filter(is_telling)?)
        }
        Uptake::Unstated | Uptake::Committed => return None,
    };
    Some(Trigger { change, start, named, onset })
}

fn is_restart(deploy: &ChangeMade) -> bool {
    deploy.version.is_some() && deploy.version == deploy.previous_version
}

fn naming_error<'a>(profile: &Profile<'a>, change: &'a ChangeMade) -> Option<(Fact<'a, LogPattern>, &'a str)> {
    let keys = change.setting.iter().flat_map(|setting| &setting.keys).map(|key| key.as_str());
    // A ConfigMap is often named after its service, which any of its messages may name.
    let names = keys.chain(change.setting_name()).filter(|name| folded(name) != folded(profile.service));
    let names: Vec<&str> = names.map(|name| name.rsplit('/').next().unwrap_or(name)).collect();
    let errors = profile.new_errors();
    let naming = errors.filter_map(|error| Some((error, *names.iter().find(|it| is_named(it, &error.template))?)));
    naming.max_by_key(|(error, _)| error.lines)
}

/// Letters and digits alone, since `pool.size` in a file is `POOL_SIZE` in the environment and `poolSize` in code.
pub fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A name that is one plain word, such as `timeout`, turns up by chance. It counts only after a word such as `flag`.
fn is_named(name: &str, message: &str) -> bool {
    const INTRODUCTIONS: [&str; 8] = ["flag", "feature", "toggle", "key", "setting", "property", "variable", "option"];
    let has_hump = name.chars().zip(name.chars().skip(1)).any(|(a, b)| a.is_lowercase() && b.is_uppercase());
    let is_compound = has_hump || name.trim_matches(['_', '-', '.']).contains(['_', '-', '.']);
    let wanted = folded(name);
    let words = message.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).filter(|it| !it.is_empty());
    let mut is_introduced = false;
    for word in words {
        let mut tails = std::iter::successors(Some(word), |word| Some(word.split_once('.')?.1));
        if (is_compound || is_introduced) && !wanted.is_empty() && tails.any(|tail| folded(tail) == wanted) {
            return true;
        }
        is_introduced = INTRODUCTIONS.contains(&folded(word).as_str());
    }
    false
}

/// What the evidence says between a deploy and a setting. A reason goes on from the name of the one that is cleared.
#[derive(Debug, Clone)]
pub enum Choice<'a> {
    Deploy(String, Option<&'a EvidenceId>),
    Setting(String, Option<&'a EvidenceId>),
    Even,
}

pub fn choose<'a>(profile: &Profile<'a>, deploy: &ChangeMade, setting: &Trigger<'a>) -> Choice<'a> {
    let (lead, what) = (elapsed(deploy.time, setting.effective()), described(&setting.change));
    let served = span(setting.effective() - deploy.time);
    let is_in_diff = diffs::hold_symptom(profile, deploy);
    let comparison = comparison(profile, deploy);
    let (old_pods, compared) = (comparison.and_then(|it| it.old_pods), comparison.map(|it| it.id));
    let is_flag = setting.change.kind == ChangeKind::Flag;

    // Code behind a flag holds the error and the statement, and does no harm until the flag is set.
    if lead > SERVED_SECONDS && (setting.is_prompt() || elapsed(deploy.time, setting.onset) > TOGETHER_SECONDS) {
        return Choice::Setting(format!("served for {served} without the fault, until {what} took effect"), None);
    }
    if old_pods == Some(OldPods::Alike) {
        return Choice::Setting("is not it: old and new pods suffer alike".to_owned(), compared);
    }
    // Configuration may have waited for the deploy's new pods, so for it a quiet spell proves less than its name does.
    if lead < -SERVED_SECONDS && !setting.is_prompt() && (is_flag || setting.named.is_none()) {
        return Choice::Deploy(format!("was in force for {served} without the fault, until the deploy"), None);
    }
    match setting.named {
        Some(_) if is_in_diff && lead <= 0.0 => Choice::Even,
        Some((error, name)) => Choice::Setting(format!("is not it: the new error names {name}"), Some(error.id)),
        None if is_in_diff => Choice::Deploy("is not it: the deploy's diff holds the symptom".to_owned(), None),
        None if setting.start.map_or(!is_flag && lead <= 0.0 && is_restart(deploy), |it| !it.is_release) => {
            Choice::Setting(format!("only restarted the pods, which made them read {what}"), None)
        }
        None if is_flag && old_pods == Some(OldPods::Spared) => {
            Choice::Deploy("is not it: it reached the old pods too, and they are well".to_owned(), compared)
        }
        // Metrics that do not show the fault at all, as when pods crash, clear no release.
        None if comparison.is_some_and(|it| it.regression.is_none()) && profile.symptom().is_some() => {
            Choice::Setting("started out no worse than the version before".to_owned(), compared)
        }
        None => Choice::Even,
    }
}

pub fn comparison<'a>(profile: &Profile<'a>, deploy: &ChangeMade) -> Option<Fact<'a, VersionComparison>> {
    let own = profile.all::<VersionComparison>().filter(|it| Some(&it.version) == deploy.version.as_ref());
    own.max_by_key(|it| (it.regression.is_some(), it.old_pods))
}

/// How a deploy stands against every setting that took effect before the onset. Ordered from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Overtaken,
    Contested,
    Alone,
}

pub fn standing(profile: &Profile<'_>, deploy: &ChangeMade, onset: Time) -> Standing {
    let against = |setting| match choose(profile, deploy, &setting) {
        Choice::Setting(..) => Standing::Overtaken,
        Choice::Even => Standing::Contested,
        Choice::Deploy(..) => Standing::Alone,
    };
    before(profile, onset).into_iter().map(against).min().unwrap_or(Standing::Alone)
}
