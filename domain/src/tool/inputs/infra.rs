//! What the `infra.*` tools take.

use crate::{
    Digest, Name, ServiceName,
    context::{Brief, Report},
    remediation::{Intent, Workload},
    tool::outputs::*,
};

tools! {
    /// Reads a Deployment's identity, template hash and rollout progress, on a read of its own.
    InspectWorkload = "infra.inspect_workload", Cluster -> WorkloadInspection {
        service: ServiceName,
        namespace: Option<Name>,
        /// Once it is known, the service's Deployment is not searched for again.
        workload: Option<Workload>,
    } about |it| Some(&it.service);

    /// Asks the cluster whether our credentials may patch a Deployment.
    CheckRollbackPermission = "infra.check_rollback_permission", Cluster -> TrialOutcome {
        service: ServiceName,
        workload: Workload,
    } about |it| Some(&it.service);

    /// Has the cluster judge a rollback's patch, admission included, and store nothing.
    DryRunRollback = "infra.dry_run_rollback", Cluster -> TrialOutcome {
        service: ServiceName,
        workload: Workload,
        target_template: Digest,
    } about |it| Some(&it.service);

    /// Runs a Service Investigator in an isolated, read-only context bound to one service.
    SpawnServiceInvestigator = "infra.spawn_service_investigator", Investigator -> Report {
        brief: Brief,
    } about |it| it.brief.mission.service();

    /// Works out the blast radius in an isolated, read-only context.
    AssessBlastRadius = "infra.assess_blast_radius", Investigator -> Report {
        brief: Brief,
    } about |it| it.brief.mission.service();

    /// Works out whether a rollback is safe, in an isolated, read-only context bound to one service.
    AssessRollbackReadiness = "infra.assess_rollback_readiness", Investigator -> Report {
        brief: Brief,
    } about |it| it.brief.mission.service();

    /// Carries out one approved rollback. It reads first, and its patch can apply only once.
    RollbackDeployment = "infra.rollback_deployment", Cluster -> RollbackOutcome {
        intent: Intent,
    } about |it| Some(&it.intent.service);

    /// Lists the revisions that a Deployment keeps.
    ReadRolloutHistory = "infra.read_rollout_history", Cluster -> HistoryLookup {
        service: ServiceName,
        workload: Workload,
    } about |it| Some(&it.service);

    /// Checks whether a Deployment's strategy would take its service down during a rollback.
    CheckRolloutStrategy = "infra.check_rollout_strategy", Cluster -> StrategyCheck {
        service: ServiceName,
        workload: Workload,
    } about |it| Some(&it.service);

    /// Checks whether the namespace's ResourceQuotas have room for a rollback.
    CheckRolloutCapacity = "infra.check_rollout_capacity", Cluster -> CapacityCheck {
        service: ServiceName,
        workload: Workload,
        target_template: Digest,
    } about |it| Some(&it.service);
}
