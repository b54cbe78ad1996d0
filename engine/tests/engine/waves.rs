//! Collections that join a Wave, so as to ask what others ask.

use chrono::TimeDelta;
use sentinel_domain::{
    Window,
    conclusion::Confidence,
    event::Event,
    evidence::Source,
    model::Stop,
    tool::inputs::{FindApproversInSlack, QueryMetricsRange, RequestApproval},
};
use sentinel_engine::{Input, Instructions, ModelPolicy, Pace, Wave};

use crate::simulation::*;

/// The golden incident, whose alert comes so long after the Wave began.
fn joining(after: TimeDelta, is_storm: bool) -> Simulation {
    let mut simulation = Simulation::new("golden_path");
    simulation.policy.pace = Pace::Live;
    simulation.policy.is_one_of_many = true;
    simulation.policy.background = [Source::Monitors].into();
    simulation.policy.wave = Some(Wave { began_at: simulation.now - after, is_storm });
    simulation
}

fn windows(simulation: &Simulation) -> Vec<Window> {
    let window = |event: &Event| if let Event::CollectionStarted { window, .. } = event { Some(*window) } else { None };
    simulation.events().filter_map(window).collect()
}

#[test]
fn alerts_of_one_wave_ask_about_one_window_and_get_the_diagnosis_of_a_lone_alert() {
    let first = joining(TimeDelta::seconds(5), false).started();
    let mut later = joining(TimeDelta::seconds(5), false);
    later.now += TimeDelta::seconds(9);
    let later = later.started();

    assert_eq!(windows(&first), windows(&later));
    assert_eq!(later.inputs::<QueryMetricsRange>()[0].focus.window.end, first.now - TimeDelta::seconds(5));
    let (view, alone) = (later.view(), Simulation::waiting().view());
    assert_eq!((view.confidence, &view.suspects[0].subject), (Some(Confidence::High), &alone.suspects[0].subject));
}

#[test]
fn a_window_that_ends_before_the_fault_is_not_taken_for_health() {
    let simulation = joining(TimeDelta::minutes(30), false).started();
    let ends: Vec<_> = windows(&simulation).iter().map(|window| window.end).collect();
    assert_eq!(ends, [simulation.now - TimeDelta::minutes(30), simulation.now]);
    assert_eq!(simulation.view().confidence, Some(Confidence::High));
}

#[test]
fn a_storm_leaves_the_monitors_unread_and_says_so_without_losing_confidence() {
    // The replay has no monitors, so each question to them leaves a gap that names its tool.
    let asked = |simulation: &Simulation| -> Vec<_> {
        let gaps = simulation.view().evidence_gaps.into_iter();
        gaps.filter(|gap| gap.source == Source::Monitors).map(|gap| gap.tool.to_string()).collect()
    };
    let calm = asked(&joining(TimeDelta::zero(), false).started());
    assert!(!calm.is_empty() && calm.iter().all(|tool| tool.starts_with("observe.")), "{calm:?}");

    let mut storm = joining(TimeDelta::zero(), true).started();
    storm.crash();
    assert_eq!(asked(&storm), ["storm"]);
    assert_eq!(storm.view().confidence, Some(Confidence::High));
}

#[test]
fn a_storm_asks_no_model() {
    let instructions = Instructions { version: "v1".into(), text: "".into() };
    let mut storm = joining(TimeDelta::zero(), true);
    storm.policy.model = Some(ModelPolicy {
        runs_up_to: Some(Confidence::High),
        steps: 6,
        time: TimeDelta::minutes(1),
        tokens: 100_000,
        micro_dollars: 0,
        context_tokens: 8000,
        price: Default::default(),
        for_inquiry: instructions.clone(),
        for_issue_triage: instructions.clone(),
        for_questions: instructions,
    });
    let view = storm.started().view();
    assert_eq!(
        (view.confidence, view.model.map(|it| (it.stop, it.turns))),
        (Some(Confidence::High), Some((Some(Stop::Storm), Vec::new())))
    );
}

#[test]
fn the_channel_of_a_request_is_checked_early_except_in_a_storm() {
    for is_storm in [false, true] {
        let mut simulation = joining(TimeDelta::zero(), is_storm);
        simulation.feed(vec![Input::Resumed]);
        simulation.run();
        let place = simulation.inputs::<RequestApproval>().remove(0).place;
        let checked: Vec<_> = simulation.inputs::<FindApproversInSlack>().into_iter().map(|it| it.asking_at).collect();
        assert_eq!(checked, [(!is_storm).then_some(place)]);
    }
}
