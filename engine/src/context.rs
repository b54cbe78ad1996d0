//! A spawned context: a Service Investigator, or the assessment of blast radius or rollback readiness.

use std::sync::Arc;

use sentinel_analysis::{self as analysis, Case};
use sentinel_domain::{
    Name, ServiceName, Time, Window,
    conclusion::{AffectedService, ImplicatedDeploy, ServiceReport},
    context::{Assessment, Brief, Mission, Report},
    event::{Event, Record},
    finding::{RollbackTarget, UnhealthyWorkload, VersionComparison, WorkloadState},
    lifecycle::Phase,
    model::Consulted,
    text,
    tool::{
        Scope,
        inputs::{
            CheckRolloutCapacity, CheckRolloutStrategy, GetRollbackTargets, InspectWorkload, MeasureTraffic,
            ReadDeploymentConfig, ReadRolloutHistory,
        },
    },
};

use crate::{
    Decided, Effect, Input, Machine, Policy,
    counsel::{Briefing, Outlook},
    ledger::{Findings, Ledger},
    plan::{Inquiry, look_closely},
    turn::{State, Turn},
};

#[derive(Debug, Clone, PartialEq)]
pub struct Context {
    brief: Arc<Brief>,
    opened: bool,
    ledger: Ledger,
    assessment: Option<Assessment>,
}

impl Context {
    /// The context as its own events leave it. With none, it has yet to start.
    pub fn load(brief: Arc<Brief>, records: &[Record]) -> Self {
        let known = Findings { evidence: brief.evidence.clone(), gaps: brief.gaps.clone(), ..Findings::default() };
        let ledger = Ledger::new(brief.context_id.clone(), known);
        let mut context = Self { brief, opened: false, ledger, assessment: None };
        records.iter().for_each(|record| context.apply(record.at, &record.event));
        context
    }

    /// What it hands back, once it has finished.
    pub fn report(&self) -> Option<Report> {
        let findings = &self.ledger.findings;
        Some(Report {
            assessment: self.assessment.clone()?,
            evidence: findings.evidence.iter().skip(self.brief.evidence.len()).cloned().collect(),
            gaps: findings.gaps.iter().skip(self.brief.gaps.len()).cloned().collect(),
            failed_calls: findings.failed_calls.clone(),
            consulted: self.brief.allowance.map(|_| Consulted {
                spend: self.ledger.counsel.spend,
                opinions: findings.opinions.clone(),
                fruitful: self.ledger.counsel.fruitful.clone(),
            }),
        })
    }

    fn outlook(&self) -> Outlook {
        let Brief { alert, window, onset, mission, calls_made, .. } = &*self.brief;
        let (own, made_elsewhere) = (mission.service().cloned(), calls_made.clone());
        Outlook { alert: alert.clone(), window: *window, onset: *onset, own, made_elsewhere, hindrance: None }
    }

    fn assess(&self, service: &ServiceName) -> ServiceReport {
        analysis::assess_service(self.case(), service, self.brief.context_id.clone())
    }

    fn thoughts(&self, policy: &Policy) -> Option<Effect> {
        let (ledger, alert, own) = (&self.ledger, &self.brief.alert, self.brief.mission.service());
        let (asking, model) = (ledger.counsel.under_way.first()?, policy.model.as_ref()?);
        let briefing = Briefing { policy, model, alert, ledger, findings: &ledger.findings, own, question: None };
        let (prompt, until) = (Arc::new(briefing.recall(asking)), self.brief.allowance?.until);
        Some(Effect::Think { turn: asking.turn.clone(), prompt, until })
    }

    fn case(&self) -> Case<'_> {
        let Findings { evidence, gaps, .. } = &self.ledger.findings;
        Case { alert: &self.brief.alert, evidence, gaps, reports: &[] }
    }
}

impl State for Context {
    fn apply(&mut self, _: Time, event: &Event) {
        match event {
            Event::ContextOpened { .. } => self.opened = true,
            Event::ToolCalled(call) => self.ledger.called(call),
            Event::ToolFinished(result) => drop(self.ledger.finished(result)),
            Event::ContextReported { assessment } => self.assessment = Some(assessment.clone()),
            _ => self.ledger.apply_to_counsel(event),
        }
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn phase(&self) -> Phase {
        match self.brief.mission {
            Mission::BlastRadius { .. } => Phase::Triage,
            Mission::Service { .. } => Phase::ServiceInvestigation,
            Mission::RollbackReadiness { .. } => Phase::ResponseProposal,
        }
    }
}

impl Machine for Context {
    fn decide(self, inputs: Vec<Input>, now: Time, policy: &Policy) -> (Self, Decided) {
        let brief = Arc::clone(&self.brief);
        let mut turn = Turn::new(self, now, policy);
        if !turn.state.opened {
            turn.emit(Event::ContextOpened { brief: Box::new(Brief::clone(&brief)) });
        }
        if policy.model.is_none() {
            for reply in turn.state.ledger.counsel.abandoned(now) {
                turn.take_step(reply, &turn.state.outlook());
            }
        }
        for input in inputs {
            match input {
                Input::ToolFinished(result) => turn.finish_call(*result),
                Input::ModelSpoke(id, text) => turn.hear(id, text),
                Input::ModelReplied(reply) => drop(turn.take_step(*reply, &turn.state.outlook())),
                _ => {}
            }
        }
        if turn.state.assessment.is_none() {
            let assessment = match &brief.mission {
                Mission::Service { service } => investigate(&mut turn, &brief, service),
                Mission::BlastRadius { affected } => measure_blast_radius(&mut turn, &brief, affected),
                Mission::RollbackReadiness { deploy } => check_readiness(&mut turn, &brief, deploy),
            };
            if let Some(assessment) = assessment {
                turn.emit(Event::ContextReported { assessment });
            }
        }
        (turn.state, turn.decided)
    }

    fn effects(&self, _: Time, policy: &Policy) -> Vec<Effect> {
        let scope = match &self.brief.mission {
            Mission::Service { service } => Scope::ServiceInvestigator(service.clone()),
            Mission::BlastRadius { .. } => Scope::BlastRadius,
            Mission::RollbackReadiness { deploy } => Scope::RollbackReadiness(deploy.service.clone()),
        };
        self.ledger.effects(&scope, self.brief.window.end).into_iter().chain(self.thoughts(policy)).collect()
    }

    fn window_end(&self) -> Time {
        self.brief.window.end
    }
}

fn investigate(turn: &mut Turn<'_, Context>, brief: &Brief, service: &ServiceName) -> Option<Assessment> {
    let Brief { alert, window, onset, calls_made, .. } = brief;
    let inquiry = Inquiry { service, alert, window: *window, onset: *onset, made_elsewhere: calls_made };
    let done = match brief.allowance {
        None => look_closely(turn, &inquiry),
        Some(allowance) => {
            if turn.state.ledger.counsel.current.is_none() {
                turn.emit(Event::ModelLoopBegan { allowance, investigators: Vec::new() });
            }
            let read = |state: &Context| {
                let ServiceReport { confidence, summary, citations, .. } = state.assess(service);
                (confidence, (text!("With {confidence} confidence: {summary}"), citations))
            };
            turn.deliberate(&turn.state.outlook(), read).is_some()
        }
    };
    (done && turn.state.ledger.pending().next().is_none()).then(|| Assessment::Service(turn.state.assess(service)))
}

fn measure_blast_radius(
    turn: &mut Turn<'_, Context>,
    brief: &Brief,
    affected: &[AffectedService],
) -> Option<Assessment> {
    let window = Window::new(brief.onset.unwrap_or(brief.alert.at), brief.window.end);
    let mut done = true;
    for AffectedService { service, .. } in affected {
        let reason = format!("count the requests that {service} took while it was affected");
        done &= turn.ask(MeasureTraffic { service: service.clone(), window }, reason).is_some();
    }
    done.then(|| {
        Assessment::BlastRadius(analysis::triage::blast_radius(turn.state.case(), affected, brief.context_id.clone()))
    })
}

fn check_readiness(turn: &mut Turn<'_, Context>, brief: &Brief, deploy: &ImplicatedDeploy) -> Option<Assessment> {
    let ImplicatedDeploy { service, version, previous_version, .. } = deploy;
    let namespace = &brief.alert.namespace;
    let targets = GetRollbackTargets {
        service: service.clone(),
        namespace: namespace.clone(),
        bad_version: version.clone(),
        previous_version: previous_version.clone(),
        unhealthy_versions: unhealthy_versions(turn.findings()),
    };
    let targets = turn.ask(targets, format!("{version} is to blame: find what ran before it"));
    let workload = InspectWorkload { service: service.clone(), namespace: namespace.clone(), workload: None };
    let workload = turn.ask(workload, format!("see whether {service} is in a state to be rolled back"));
    targets.and(workload)?;
    check_rollout(turn, namespace.as_ref())?;
    let readiness = analysis::rollout::readiness(turn.state.case(), deploy, brief.context_id.clone());
    Some(Assessment::RollbackReadiness(Box::new(readiness)))
}

/// With a target, sees what the rollback would do to the service. Without one, shows a person what there is to work with.
fn check_rollout(turn: &mut Turn<'_, Context>, namespace: Option<&Name>) -> Option<()> {
    let Some(WorkloadState { service, workload, .. }) = turn.findings().all().next().cloned() else { return Some(()) };
    let target = turn.findings().all::<RollbackTarget>().next().map(|plan| plan.target.template_hash.clone());
    let answers = match target {
        Some(target_template) => [
            turn.ask(
                CheckRolloutStrategy { service: service.clone(), workload: workload.clone() },
                "see whether the service stays up while its pods are replaced",
            ),
            turn.ask(
                CheckRolloutCapacity { service, workload, target_template },
                "see whether the quota has room for the old pods beside the new",
            ),
        ],
        None => [
            turn.ask(
                ReadDeploymentConfig { service: service.clone(), namespace: namespace.cloned() },
                "there is no safe target: show what runs now",
            ),
            turn.ask(
                ReadRolloutHistory { service, workload },
                "there is no safe target: show which revisions are kept",
            ),
        ],
    };
    answers.iter().all(Option::is_some).then_some(())
}

fn unhealthy_versions(findings: &Findings) -> Vec<Name> {
    let regressed =
        findings.all::<VersionComparison>().filter(|it| it.regression.is_some()).map(|it| it.version.clone());
    regressed.chain(findings.all::<UnhealthyWorkload>().filter_map(|it| it.version.clone())).collect()
}
