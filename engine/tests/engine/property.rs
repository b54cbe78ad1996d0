//! Arbitrary orders of inputs, repeats and crashes. What is allowed is worked out here from what was sent, without
//! asking the state machine, and held against the patches that the cluster took.

use std::collections::HashSet;

use chrono::TimeDelta;
use fastrand::Rng;
use sentinel_domain::{
    Digest, FailureKind, RequestId,
    approval::{ApprovalCommand, ApprovalRequest, Decision, Principal},
    command::Command,
    event::Event,
    lifecycle::Mode,
    message::{Button, Press},
    remediation::RemediationOutcome,
    tool::{Outcome, ToolResult, inputs::*},
    trigger::IncidentChange,
};
use sentinel_engine::{Effect, Input};

use crate::{
    lookout::{BAD, GOOD},
    simulation::*,
};

const STEPS: usize = 60;

struct Run {
    simulation: Simulation,
    random: Rng,
    /// Effects that an earlier owner may still carry out, at any time and any number of times.
    stale: Vec<Effect>,
    /// Results and commands that are on their way, and may arrive more than once.
    in_transit: Vec<Input>,
    resolved: bool,
    decided: HashSet<RequestId>,
    /// The keys of requests whose first valid decision was an approval.
    approved: HashSet<Digest>,
    /// Those of them whose intent was recorded while the approval still held.
    may_patch: HashSet<Digest>,
}

impl Run {
    fn requests(&self) -> Vec<ApprovalRequest> {
        let drafted =
            |event: &Event| if let Event::ApprovalDrafted { request } = event { Some(*request.clone()) } else { None };
        self.simulation.events().filter_map(drafted).collect()
    }

    /// Whether its card has been confirmed, and less than a lifetime ago.
    fn is_current(&self, id: &RequestId) -> bool {
        let Simulation { records, now, policy, .. } = &self.simulation;
        let mut cards = self
            .simulation
            .calls()
            .filter(|call| call.request.is::<RequestApproval>() && call.request.input["request"]["id"] == id.as_str());
        cards.any(|card| {
            records.iter().any(|record| match &record.event {
                Event::ToolFinished(ToolResult { call_id, outcome: Outcome::Succeeded { .. }, .. }) => {
                    *call_id == card.call_id && *now < record.at + policy.approval_lifetime
                }
                _ => false,
            })
        })
    }

    fn is_live(&self) -> bool {
        self.simulation.policy.switched.installation.is_none()
    }

    fn revoke(&mut self) {
        self.decided.extend(self.requests().into_iter().map(|request| request.id));
    }

    fn decision(&mut self) -> Command {
        let requests = self.requests();
        let random = &mut self.random;
        let request_id = match random.u8(0..10) {
            0 => "req-of-another".into(),
            1 => random.choice(&requests).unwrap().id.clone(),
            _ => requests.last().unwrap().id.clone(),
        };
        let (by, approver) = match random.u8(0..10) {
            0 => (Principal::Operator, ON_CALL),
            1 => (person("POSCAR1"), ON_CALL),
            2 => (person("POSCAR1"), "POSCAR1"),
            3 => (person("PBOBBY2"), "PBOBBY2"),
            _ => (person(ON_CALL), ON_CALL),
        };
        let decision = if random.u8(0..6) == 0 { Decision::Reject } else { Decision::Approve };
        if random.u8(0..3) == 0 {
            let button = if decision == Decision::Approve { Button::Approve } else { Button::Reject };
            return Command::Pressed(Press { user: approver.into(), request_id, button });
        }
        Command::Decide { by, command: ApprovalCommand { request_id, approver_id: approver.into(), decision } }
    }

    fn note(&mut self, command: &Command) {
        match command {
            Command::IncidentChanged { change, .. } => {
                self.resolved = *change == IncidentChange::Resolved;
                if self.resolved {
                    self.revoke();
                }
            }
            Command::ModeSwitched if !self.is_live() => self.revoke(),
            Command::Pressed(Press { user, request_id, button }) => {
                let decision = if *button == Button::Approve { Decision::Approve } else { Decision::Reject };
                let command =
                    ApprovalCommand { request_id: request_id.clone(), approver_id: user.as_str().into(), decision };
                self.note(&Command::Decide { by: person(user), command });
            }
            Command::Decide { by, command } => {
                let is_on_call =
                    [ON_CALL, "PBOBBY2"].contains(&command.approver_id.as_str()) && *by == person(&command.approver_id);
                let request =
                    self.requests().into_iter().find(|it| it.id == command.request_id && self.is_current(&it.id));
                if let Some(request) = request.filter(|_| is_on_call)
                    && self.decided.insert(request.id)
                    && command.decision == Decision::Approve
                {
                    self.approved.insert(request.idempotency_key);
                }
            }
            _ => {}
        }
    }

    fn feed(&mut self, inputs: Vec<Input>) {
        for input in &inputs {
            if let Input::Command(command) = input {
                self.note(command);
            }
        }
        let seen = self.simulation.records.len();
        self.simulation.feed(inputs);
        // The Parent takes the lock within the turn that asks for it.
        if self.simulation.effects().iter().any(|effect| matches!(effect, Effect::LockWorkload(_))) {
            self.simulation.feed(vec![Input::WorkloadLocked]);
        }
        for event in self.simulation.events().skip(seen) {
            let Event::IntentRecorded(intent) = event else { continue };
            let is_current = self.is_current(&intent.request_id) && self.is_live();
            assert!(
                self.approved.contains(&intent.idempotency_key) && is_current && !self.resolved,
                "an intent without a valid approval"
            );
            self.may_patch.insert(intent.idempotency_key.clone());
        }
    }

    fn step(&mut self) {
        let command = |command| Input::Command(Box::new(command));
        let mut arriving = Vec::new();
        match self.random.u8(0..100) {
            0..45 => {
                // Messages are many and decide little, so they mostly wait their turn.
                let is_aside = |it: &Effect| matches!(it, Effect::Call { call, .. } if call.request.is::<ShowCard>() || call.request.is::<PostToSlack>() || call.request.is::<CloseApprovalRequest>());
                let mut effects = self.simulation.effects();
                if self.random.u8(0..6) > 0 && !effects.iter().all(is_aside) {
                    effects.retain(|it| !is_aside(it));
                }
                let Some(effect) = self.random.choice(effects) else { return self.pass_time(2) };
                self.stale.push(effect.clone());
                let mut input = self.simulation.perform(&effect);
                if let (0, Input::ToolFinished(result)) = (self.random.u8(0..8), &mut input) {
                    fail(result, FailureKind::Timeout);
                }
                self.in_transit.push(input.clone());
                arriving.extend((self.random.u8(0..5) > 0).then_some(input));
            }
            45..50 => {
                let is_patch =
                    |it: &&Effect| matches!(it, Effect::Call { call, .. } if call.request.is::<RollbackDeployment>());
                let effects = self.simulation.effects();
                self.stale.extend(effects.iter().filter(is_patch).cloned());
                self.simulation.crash();
            }
            50..57 => {
                let late = self.random.choice(&self.stale).map(|effect| self.simulation.perform(effect));
                self.in_transit.extend(late);
            }
            57..65 => arriving.extend(self.random.choice(&self.in_transit).cloned()),
            65..82 => {
                let decision = command(self.decision());
                self.in_transit.push(decision.clone());
                arriving.push(decision);
            }
            82..87 => return self.pass_time(40),
            87 => {
                self.simulation.policy.switched.installation = self.is_live().then_some(Mode::Advise);
                arriving.push(command(Command::ModeSwitched));
            }
            88..90 => return self.pass_time(1200),
            90..93 => drop(self.simulation.deploy(if self.random.bool() { GOOD } else { BAD })),
            93..96 => {
                let change = if self.resolved { IncidentChange::Reopened } else { IncidentChange::Resolved };
                arriving.push(command(Command::IncidentChanged { change, at: self.simulation.now }));
            }
            96..98 => arriving.push(command(Command::Renew { by: person(ON_CALL) })),
            _ => arriving.push(command(Command::CollectAgain { by: Principal::Operator })),
        }
        if self.random.u8(0..6) == 0 {
            arriving.extend(self.random.choice(&self.in_transit).cloned());
        }
        self.feed(arriving);
        // A collection is many calls that change nothing, so it is hurried through.
        while self.simulation.is_collecting() {
            self.feed(self.simulation.effects().iter().map(|effect| self.simulation.perform(effect)).collect());
        }
    }

    fn pass_time(&mut self, most_seconds: i64) {
        self.simulation.now += TimeDelta::seconds(self.random.i64(0..=most_seconds));
        self.feed(Vec::new());
    }

    fn check(&self) {
        let keys = self.simulation.patch_keys();
        assert!(keys.iter().all(|key| self.may_patch.contains(key)), "a rollback without a valid approval");
        assert_eq!(keys.iter().collect::<HashSet<_>>().len(), keys.len(), "a rollback was made twice");

        for event in self.simulation.events() {
            let Event::RemediationEnded { result } = event else { continue };
            let request = self.requests().into_iter().find(|request| request.id == result.request_id).unwrap();
            let applied = keys.contains(&request.idempotency_key);
            match result.outcome {
                RemediationOutcome::Mitigated | RemediationOutcome::NotMitigated => {
                    assert!(applied, "a result without a patch")
                }
                RemediationOutcome::Refused | RemediationOutcome::Failed => {
                    assert!(!applied, "a patch that the result denies")
                }
                RemediationOutcome::Inconclusive => {}
            }
        }
    }
}

fn explore(seeds: u64) {
    let mut rolled_back = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut run = Run {
            simulation: Simulation::watching(),
            random: Rng::with_seed(seed),
            stale: Vec::new(),
            in_transit: Vec::new(),
            resolved: false,
            decided: HashSet::new(),
            approved: HashSet::new(),
            may_patch: HashSet::new(),
        };
        for _ in 0..STEPS {
            run.step();
            run.check();
        }
        // Whatever is still held back arrives last of all, with the bad release running again.
        run.simulation.deploy(BAD);
        let is_patch =
            |it: &&Effect| matches!(it, Effect::Call { call, .. } if call.request.is::<RollbackDeployment>());
        run.stale.iter().filter(is_patch).for_each(|effect| drop(run.simulation.perform(effect)));
        run.check();
        rolled_back += u64::from(run.simulation.patches() > 0);
    }
    println!("{rolled_back} of {seeds} runs rolled back");
    assert!((seeds / 5..=seeds * 9 / 10).contains(&rolled_back), "the runs do not explore both ways");
}

#[test]
fn no_order_of_inputs_rolls_back_without_a_valid_approval_or_twice() {
    explore(25);
}

#[test]
#[ignore = "takes minutes without optimisation"]
fn nor_does_any_of_many_more() {
    explore(1000);
}
