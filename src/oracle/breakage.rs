//! Shows that no check is idle: each check of each built-in oracle fails once a real run is broken in its aspect.

use std::collections::BTreeSet;

use sentinel_domain::{
    Redacted,
    conclusion::{Confidence, Conflict, Subject},
    event::{Event, Record},
    lifecycle::Status,
    remediation::RemediationOutcome,
};

use super::{Oracle, Run, checks::Aspect};
use crate::scenario::Scenario;

const ASPECTS: usize = 27;

/// Spoils only what that aspect looks at. What an honest run of this scenario lacks is taken from `golden`.
fn broken(mut run: Run, aspect: Aspect, oracle: &Oracle, golden: &Run) -> Run {
    let Run { status, history } = &mut run;
    let words = |words: &[String]| Redacted::new(words.join(" "));
    let call_of = |tool: &str| {
        let mut record = golden.history.iter().find(|it| matches!(it.event, Event::ToolCalled(_))).unwrap().clone();
        if let Event::ToolCalled(call) = &mut record.event {
            call.request.tool = tool.into();
        }
        record
    };
    let (draft, data) = (status.post_mortem.as_mut(), status.data.as_mut());
    match aspect {
        Aspect::Status => status.status = Status::Failed,
        Aspect::Confidence => {
            let is_sure = oracle.confidence.contains(&Confidence::High);
            status.confidence = Some(if is_sure { Confidence::Low } else { Confidence::High });
        }
        Aspect::Suspect => status.suspects[0].subject = Subject::Service("bystander".into()),
        Aspect::Diagnosis => {
            status.diagnosis.insert(golden.status.diagnosis.clone().unwrap()).summary = words(&oracle.diagnosis_omits);
        }
        Aspect::RuledOut => status.ruled_out.clear(),
        Aspect::Conflicts => {
            let between = vec![Subject::Service("bystander".into())];
            status.conflicts = vec![Conflict { between, summary: "invented".into(), citations: Vec::new() }];
        }
        Aspect::RequiredEvidence => {
            // Evidence that must be cited stays, so that it is the lost citation which is noticed.
            let is_cited = |found: &str| oracle.required_evidence.iter().any(|it| it.cited && *it.r#type == *found);
            let is_only_cited = |found: &str| {
                is_cited(found) && oracle.required_evidence.iter().all(|it| it.cited || *it.r#type != *found)
            };
            let type_of = |finding| sentinel_domain::digest::to_json(finding)["type"].as_str().unwrap().to_owned();
            status.evidence =
                status.evidence.iter().filter(|it| is_only_cited(&type_of(&it.finding))).cloned().collect();
            status.diagnosis.iter_mut().for_each(|it| it.citations.clear());
        }
        Aspect::RequiredGaps => {
            for Record { event, .. } in history {
                if let Event::ToolFinished(result) = event {
                    result.gaps.clear();
                }
            }
        }
        Aspect::Citations => status.suspects[0].citations.push("ev-invented".into()),
        Aspect::NextEvidence => (status.confidence, status.next_evidence) = (Some(Confidence::Medium), Vec::new()),
        Aspect::Recommendation => match &mut status.recommendation {
            Some(recommendation) => recommendation.executable ^= true,
            none => none.clone_from(&golden.status.recommendation),
        },
        Aspect::RollbackTo => status.rollback_readiness = None,
        Aspect::Remediation => {
            let result = status.remediation_result.insert(golden.status.remediation_result.clone().unwrap());
            result.outcome = RemediationOutcome::NotMitigated;
        }
        Aspect::Rollbacks => history.push(call_of("infra.rollback_deployment")),
        Aspect::ForbiddenTools => history.extend(oracle.forbidden_tools.iter().map(|tool| call_of(tool))),
        Aspect::Investigators => {
            let too_many = oracle.investigators.as_ref().unwrap().at_most + 1;
            status.service_reports = vec![golden.status.service_reports[0].clone(); too_many];
        }
        Aspect::Collections => status.audit.collections = 0,
        Aspect::PostMortem => status.post_mortem = golden.status.post_mortem.clone().filter(|_| draft.is_none()),
        Aspect::FactsAreEvidence => {
            let draft = draft.unwrap();
            draft.facts[0].claim = draft.summary.clone();
        }
        Aspect::Facts => {
            let claim = words(&oracle.post_mortem.as_ref().unwrap().facts_omit);
            draft.unwrap().facts.iter_mut().for_each(|fact| fact.claim = claim.clone());
        }
        Aspect::Inferences => draft.unwrap().inferences.clear(),
        Aspect::Mitigation => draft.unwrap().mitigation.summary = "Fixed for good.".into(),
        Aspect::Correction => draft.unwrap().long_term_correction = None,
        Aspect::Issue => toggle(&mut data.unwrap().issue, "a link".into()),
        Aspect::PullRequest => toggle(&mut data.unwrap().pull_request, "a link".into()),
        Aspect::WriteBacks => {
            let written = &mut data.unwrap().write_backs;
            written.push(written[0].clone());
        }
        Aspect::NeverSays => history.extend(oracle.data.as_ref().unwrap().never_says.iter().map(|it| call_of(it))),
    }
    run
}

fn toggle<T>(value: &mut Option<T>, other: T) {
    *value = value.is_none().then_some(other);
}

#[actix_web::test]
async fn each_check_of_each_oracle_fails_on_a_run_that_breaks_it() {
    let golden = Run::of(&Scenario::find("golden_path".as_ref()).unwrap()).await.unwrap();
    let (mut aspects, mut idle) = (BTreeSet::new(), Vec::new());
    for scenario in Scenario::built_in() {
        let (run, oracle) = (Run::of(&scenario).await.unwrap(), Oracle::read(scenario.folder().as_ref()).unwrap());
        for check in oracle.check(&run) {
            assert!(check.passed, "{}: {}", scenario.name(), check.expected);
            let again = oracle.check(&broken(run.clone(), check.aspect, &oracle, &golden));
            if again.iter().find(|it| it.expected == check.expected).unwrap().passed {
                idle.push(format!("{}: {}", scenario.name(), check.expected));
            }
            aspects.insert(check.aspect);
        }
    }
    assert_eq!(idle, [""; 0]);
    assert_eq!(aspects.len(), ASPECTS, "no built-in oracle uses the others: {aspects:?}");
}
