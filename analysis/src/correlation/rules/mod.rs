//! The rules that put causes forward, a file for each family. A rule never looks at another's result.

mod cluster;
mod connections;
mod database;
pub(super) mod dependencies;
mod network;
mod nodes;
pub(super) mod paths;
mod releases;
mod resources;
mod routing;
pub(super) mod settings;
mod surges;
mod symptoms;
mod traffic;

pub use resources::starved;
pub use symptoms::slow_calls;
pub use traffic::{dropped_calls, is_silence};

use super::{hypothesis::Hypothesis, victims::Victims};
use crate::facts::Facts;

/// Among equally well proved causes in one service, the earlier here is the more specific and is preferred.
pub fn hypotheses<'a>(facts: &Facts<'a>, victims: &Victims<'a>) -> Vec<Hypothesis<'a>> {
    let mut all = surges::widespread(facts);
    for profile in facts.profiles() {
        let victim = victims.get(profile.service);
        all.extend(database::lock(profile));
        all.extend(database::slow_statement(profile));
        all.extend(connections::exhausted(profile));
        all.extend(resources::leak(profile));
        all.extend(traffic::surge(facts, profile, victim));
        all.extend(resources::cpu(facts, profile));
        all.extend(resources::memory(profile));
        all.extend(releases::bad_deploy(facts, profile, victim));
    }
    all.extend(settings::hypotheses(facts, victims));
    all.extend(dependencies::hypotheses(facts));
    all.extend(cluster::hypotheses(facts));
    all.extend(network::delays(facts));
    all.extend(nodes::hypothesis(facts, victims));
    all.extend(facts.profiles().filter_map(|profile| network::all_calls_slow(facts, profile, victims)));
    all.extend(
        facts
            .profiles()
            .filter_map(|profile| traffic::gives_up(facts, profile).or_else(|| traffic::falls_silent(facts, profile))),
    );
    all.extend(paths::hypotheses(facts));
    all.extend(
        facts.profiles().filter_map(|profile| symptoms::hypothesis(facts, profile, victims.get(profile.service))),
    );
    cluster::explain_surges(&mut all);
    routing::give_way(facts, &mut all);
    all
}
