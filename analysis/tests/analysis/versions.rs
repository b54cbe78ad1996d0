//! New pods against old ones.

use sentinel_analysis::metrics::compare_versions;
use sentinel_domain::{
    finding::{ChangeMade, OldPods},
    observation::{Sample, Series},
    tool::inputs::CompareVersions,
};

use crate::support::{at, deploy, hours};

const WELL: f64 = 0.05;
const ILL: f64 = 2.0;

/// A sample every 30 s over the minutes `from..=to`, at `later` from minute -6 on. No name is the whole service.
fn pod(name: &str, from: i32, to: i32, later: f64) -> Series {
    let sample = |half: i32| Sample { time: at(f64::from(half) / 2.0), value: if half < -12 { WELL } else { later } };
    let instance = Some(name.into()).filter(|_| !name.is_empty());
    Series {
        service: "api".into(),
        instance,
        metric: "latency_p95".into(),
        samples: (2 * from..=2 * to).map(sample).collect(),
    }
}

/// Whether the release of minute -7 is worse, and how the old pods fared.
fn compared(series: &[Series], listed: &[&str], replaced: Option<i32>) -> (bool, Option<OldPods>) {
    let deploy = ChangeMade { instances: listed.iter().map(|it| (*it).into()).collect(), ..deploy("api", "v2", -7) };
    let input = CompareVersions { deploy, replaced_at: replaced.map(at), window: hours(1) };
    let it = compare_versions(&series.iter().cloned().collect(), &input).comparison.expect("the fixture is sound");
    (it.regression.is_some(), it.old_pods)
}

#[test]
fn a_canary_is_held_to_the_old_pods_beside_it_whatever_the_services_mean() {
    let fleet = |old, mean| [pod("", -60, 0, mean), pod("api-a-1", -60, 0, old), pod("api-b-1", -6, 0, ILL)];
    for listed in [&["api-b-1"][..], &[]] {
        assert_eq!(compared(&fleet(WELL, 0.052), listed, None), (true, Some(OldPods::Spared)));
        assert_eq!(compared(&fleet(0.2, 0.3), listed, None), (true, Some(OldPods::Spared)), "load spills over");
        assert_eq!(compared(&fleet(ILL, ILL), listed, None), (false, Some(OldPods::Alike)));
    }
}

#[test]
fn old_pods_that_only_drain_are_no_control() {
    let rolled = [pod("api-a-1", -60, -5, WELL), pod("api-b-1", -6, 0, ILL)];
    assert_eq!(compared(&rolled, &["api-b-1"], None), (true, None));
}

#[test]
fn pods_that_die_young_count_for_their_release_though_the_cluster_no_longer_lists_them() {
    let fleet = |level| [pod("api-a-1", -60, 0, WELL), pod("api-b-1", -6, -6, level), pod("api-b-2", -6, -6, level)];
    assert!(compared(&fleet(ILL), &["api-b-3"], None).0);
    assert!(!compared(&fleet(WELL), &["api-b-3"], None).0);
}

#[test]
fn of_two_releases_side_by_side_each_answers_for_its_own_pods() {
    let fleet = |own, next| [pod("api-a-1", -60, 0, WELL), pod("api-b-1", -7, 0, own), pod("api-c-1", -6, 0, next)];
    for listed in [&["api-b-1"][..], &[]] {
        assert_eq!(compared(&fleet(ILL, WELL), listed, Some(-6)), (true, Some(OldPods::Spared)));
        assert_eq!(compared(&fleet(WELL, ILL), listed, Some(-6)), (false, None));
    }
}

#[test]
fn a_pod_that_keeps_its_name_is_a_releases_only_until_the_next() {
    assert!(compared(&[pod("api-0", -60, 0, ILL)], &["api-0"], None).0);
    assert!(!compared(&[pod("api-0", -60, 0, ILL)], &["api-0"], Some(-6)).0);
}
