//! The tools that spawn contexts, try a rollback out and make it.

use async_trait::async_trait;
use sentinel_analysis::{Case as Known, assess_service, rollout};
use sentinel_domain::{
    Digest, Failure,
    conclusion::{Cited, ImplicatedDeploy},
    context::{Assessment, Brief, Mission, Report},
    evidence::{Evidence, Provenance, Source},
    finding::*,
    observation::Rollout,
    remediation::{Intent, Workload},
    tool::inputs::*,
};
use sentinel_tools::Spawner;

use crate::case::*;

async fn golden_rollout() -> Rollout {
    replayed(&GOLDEN).cluster.unwrap().rollout(&payment(), None).await.unwrap().unwrap()
}

pub async fn golden_workload() -> Workload {
    rollout::state(&golden_rollout().await, &payment()).workload
}

/// The intent to go back to the release before the bad one.
pub async fn golden_intent() -> Intent {
    let found = golden_rollout().await;
    Intent {
        request_id: "request".into(),
        approver: "PALICE1".into(),
        service: payment(),
        workload: golden_workload().await,
        generation: found.deployment.generation(),
        current_template: found.deployment.template_hash(),
        target_template: found.replica_sets.iter().find(|set| set.revision() == Some(7)).unwrap().template_hash(),
        idempotency_key: Digest::of_bytes("key"),
        recorded_at: at(1),
    }
}

pub async fn cases() -> Vec<Case> {
    let (intent, workload) = (golden_intent().await, golden_workload().await);
    let dry_run =
        |target_template| Case::of(DryRunRollback { service: payment(), workload: workload.clone(), target_template });
    let roll_back = |intent: Intent| Case::of(RollbackDeployment { intent: intent.clone() }).intending(intent);
    let mut cases = vec![
        Case::of(InspectWorkload { service: payment(), namespace: None, workload: None })
            .claims(&["Deployment shop/payment-service is fully rolled out at v2.15.0 (revision 8)"]),
        Case::of(CheckRollbackPermission { service: payment(), workload: workload.clone() })
            .claims(&["SENTINEL has permission to patch Deployment shop/payment-service"]),
        dry_run(intent.target_template.clone()).finds(|it: &RollbackTrial| it.passed),
        dry_run(Digest::of_bytes("unknown")).finds(|it: &RollbackTrial| !it.passed),
        roll_back(Intent { generation: 1, ..intent.clone() })
            .finds(|it: &RollbackReceipt| it.status == PatchStatus::Superseded),
        roll_back(intent).finds(|it: &RollbackReceipt| it.status == PatchStatus::Applied),
    ];
    cases.extend(contexts());
    cases
}

/// Stands in for the Supervisor. Its one Finding names the context that it was asked to run.
struct Echo;

#[async_trait]
impl Spawner for Echo {
    async fn spawn(&self, brief: Brief) -> Result<Report, Failure> {
        let Brief { context_id, alert, window, .. } = brief;
        let finding = LogsQuiet { service: context_id.as_str().into(), lines: 1 };
        let provenance = Provenance {
            provider: "test".into(),
            link: None,
            receipt: None,
            tool: "t".into(),
            call_id: "c".into(),
            context_id: context_id.clone(),
        };
        let report =
            assess_service(Known { alert: &alert, evidence: &[], gaps: &[], reports: &[] }, &payment(), context_id);
        Ok(Report {
            consulted: None,
            assessment: Assessment::Service(report),
            evidence: vec![Evidence::new(finding.into(), Source::Logs, window, provenance)],
            gaps: Vec::new(),
            failed_calls: Vec::new(),
        })
    }
}

fn contexts() -> [Case; 3] {
    let brief = |mission| Brief {
        allowance: None,
        context_id: "child".into(),
        mission,
        alert: GOLDEN.alert.clone(),
        window: hour(),
        onset: None,
        evidence: Vec::new(),
        gaps: Vec::new(),
        calls_made: Vec::new(),
    };
    let link = Cited { summary: "a test".into(), citations: Vec::new() };
    let deploy =
        ImplicatedDeploy { service: payment(), time: at(-8), version: "v2.15.0".into(), previous_version: None, link };
    [
        Case::of(SpawnServiceInvestigator { brief: brief(Mission::Service { service: payment() }) }),
        Case::of(AssessBlastRadius { brief: brief(Mission::BlastRadius { affected: Vec::new() }) }),
        Case::of(AssessRollbackReadiness { brief: brief(Mission::RollbackReadiness { deploy }) }),
    ]
    .map(|case| case.spawning(Echo).finds(|it: &LogsQuiet| it.service.as_str() == "child"))
}
