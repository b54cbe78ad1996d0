//! Which functions a profile names, and what that may change.

use sentinel_analysis::profiles;
use sentinel_domain::{
    conclusion::Conclusion,
    evidence::{GapReason, Source},
    finding::ProfileCompared,
    observation::{Reading, Resource, Stack},
    tool::{inputs::ReadFlameGraph, outputs::ProfileScan},
};

use crate::support::*;

type Rates<'a> = &'a [(&'a str, f64)];

/// Each stack has its use for each second of its window.
fn compare(resource: Resource, before: Rates<'_>, during: Rates<'_>) -> ProfileScan {
    let input = ReadFlameGraph { service: "api".into(), resource, window: hours(1), onset: at(-5) };
    let reading = |rates: Rates<'_>, minutes: f64| -> Reading<Stack> {
        let stack = |(names, rate): &(&str, f64)| Stack {
            functions: names.split(';').map(Into::into).collect(),
            value: rate * minutes * 60.0,
        };
        rates.iter().map(stack).collect()
    };
    assert_eq!(profiles::windows(&input).map(|it| it.length().num_minutes()), [54, 5]);
    profiles::compare(&reading(before, 54.0), &reading(during, 5.0), &input)
}

const USUAL: Rates<'_> = &[("main;serve;encode", 0.2), ("main;serve;query", 0.2), ("gc", 0.1)];

fn with(more: Rates<'static>) -> Vec<(&'static str, f64)> {
    [USUAL, more].concat()
}

#[test]
fn the_function_that_brought_the_work_is_named_and_not_its_callers_or_callees() {
    for (during, expected) in [
        (with(&[("main;serve;encode", 1.5)]), vec!["encode went from 40% to 85%"]),
        (
            with(&[("main;serve;check;compile;parse", 1.0), ("main;serve;check;compile;alloc", 0.5)]),
            vec!["check went from 0% to 75% (mostly in parse)"],
        ),
        (with(&[("main;serve;walk;walk;walk", 0.5)]), vec!["walk went from 0% to 50%"]),
        (
            with(&[("main;serve;sign", 1.0), ("flush", 0.5)]),
            vec!["sign went from 0% to 50%", "flush went from 0% to 25%"],
        ),
        // More load, less of everything else, and frames that are no functions.
        (USUAL.iter().map(|(stack, rate)| (*stack, rate * 4.0)).collect(), vec![]),
        (vec![("gc", 0.1)], vec![]),
        (with(&[("total;other", 2.0)]), vec![]),
    ] {
        let grown = compare(Resource::Cpu, USUAL, &during).comparison.unwrap().grown;
        assert_eq!(grown.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_few_samples_name_nothing_and_no_profile_is_a_gap() {
    let idle = compare(Resource::Cpu, &[("a", 1e-5), ("b", 1e-5)], &[("a", 1e-4), ("b", 3e-4)]);
    assert_eq!(idle.comparison.unwrap().grown, []);
    for (before, during) in [(USUAL, &[][..]), (&[][..], USUAL)] {
        let scan = compare(Resource::Cpu, before, during);
        assert_eq!((scan.comparison, reasons(&scan.shortfalls)), (None, vec![GapReason::Empty]));
    }
}

fn hot(resource: Resource) -> ProfileCompared {
    compare(resource, USUAL, &with(&[("main;serve;encode", 1.5)])).comparison.expect("both sides have stacks")
}

#[test]
fn a_profile_adds_words_to_a_cause_of_its_kind_and_changes_nothing_else() {
    let slow = || Incident::new(&[("web", "api")]).slow("web").slow("api");
    let regressed = || slow().deployed("api", "v2", -6).compared("api", "v2", Some("latency_p95"));
    let cases: [(&dyn Fn() -> Incident, _, _); 6] = [
        (&|| slow().rose("api", "cpu_throttled_ratio", 0.0, 0.6), Resource::Cpu, true),
        (&|| slow().rose("api", "cpu_cores", 0.5, 2.0), Resource::Cpu, true),
        (&|| slow().with(Source::Metrics, leak("api")), Resource::Memory, true),
        (&regressed, Resource::Cpu, true),
        (&|| slow().with(Source::Metrics, leak("api")), Resource::Cpu, false),
        (&slow, Resource::Cpu, false),
    ];
    for (incident, resource, is_named) in cases {
        let (without, with) = (incident().conclude(), incident().with(Source::Profiles, hot(resource)).conclude());
        let [plain, told] = [&without, &with].map(|it| it.diagnosis.clone().unwrap());
        assert_eq!(told.summary.contains("encode went from 40% to 85%"), is_named, "{}", told.summary);
        assert_eq!(told.citations.len(), plain.citations.len() + usize::from(is_named));
        assert_eq!(Conclusion { diagnosis: None, ..with }, Conclusion { diagnosis: None, ..without });
    }
}
