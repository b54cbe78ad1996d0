//! What the `observe.*` tools take.

use crate::{
    Metric, Name, Redacted, ServiceName, Time, Window,
    finding::{ChangeMade, Statement, TableFilter},
    memory::Signature,
    observation::Resource,
    tool::outputs::*,
};

scans! {
    /// Scores every metric for anomalies, and finds their onset.
    QueryMetricsRange = "observe.query_metrics_range", Metrics -> MetricScan;
    /// Scores latency and request rate for anomalies.
    FetchApmData = "observe.fetch_apm_data", Metrics -> MetricScan;
    /// Scores the error ratio for anomalies.
    GetErrorRateTimeseries = "observe.get_error_rate_timeseries", Metrics -> MetricScan;
    /// Scores CPU, throttling and memory for anomalies.
    GetMemoryCpuUsage = "observe.get_memory_cpu_usage", Metrics -> MetricScan;
    /// Scores the time spent waiting on other services, and network volume, for anomalies.
    GetNetworkLatency = "observe.get_network_latency", Metrics -> MetricScan;
    /// Finds log templates that are new or surging.
    FetchServiceLogs = "observe.fetch_service_logs", Logs -> LogScan;
    /// Finds where time is spent, where errors begin and where requests leave their usual path.
    GetDistributedTraces = "observe.get_distributed_traces", Traces -> TraceScan;
    /// Lists who calls whom.
    GetServiceDependencies = "observe.get_service_dependencies", Topology -> DependencyScan;
    /// Finds unhealthy workloads, nodes and namespaces.
    CheckPodHealth = "observe.check_pod_health", Cluster -> WorkloadScan;
}

tools! {
    /// Counts the requests that a service took, and failed, over a window.
    MeasureTraffic = "observe.measure_traffic", Metrics -> TrafficScan {
        service: ServiceName,
        window: Window,
    } about |it| Some(&it.service), over window;

    /// Compares how a deployed version fares with how the one before it did.
    CompareVersions = "observe.compare_versions", Metrics -> VersionScan {
        deploy: ChangeMade,
        /// When the next deploy replaced it, if one did.
        replaced_at: Option<Time>,
        window: Window,
    } about |it| Some(&it.deploy.service), over window;

    /// Compares one signal before the fault, during it and after a mitigation, on a read of its own.
    VerifyRecovery = "observe.verify_recovery", Metrics -> RecoveryScan {
        service: ServiceName,
        metric: Metric,
        window: Window,
        onset: Time,
        /// When the mitigation began.
        mitigated_at: Time,
        /// When it was fully in place. Only later samples count as after.
        settled_at: Time,
    } about |it| Some(&it.service), over window;

    /// Finds the statements that slowed down, and the columns that they filter on.
    CheckDbSlowQueries = "observe.check_db_slow_queries", Database -> StatementScan {
        service: ServiceName,
        window: Window,
        /// Without one, it is taken from the statistics.
        onset: Option<Time>,
        /// Statements that slow spans named. They come first.
        statements: Vec<Statement>,
    } about |it| Some(&it.service), over window;

    /// Checks whether an index serves a statement's filter.
    CheckDbIndexes = "observe.check_db_indexes", Database -> IndexScan {
        service: ServiceName,
        filter: TableFilter,
        window: Window,
    } about |it| Some(&it.service), over window;

    /// Finds locks that a service's sessions wait for, and a database that is short of connections.
    CheckDbLocks = "observe.check_db_locks", Database -> LockScan {
        service: ServiceName,
        window: Window,
    } about |it| Some(&it.service), over window;

    /// Finds the functions that grew in a service's CPU or memory profile.
    ReadFlameGraph = "observe.read_flame_graph", Profiles -> ProfileScan {
        service: ServiceName,
        resource: Resource,
        window: Window,
        /// When the fault began or, failing that, the alert.
        onset: Time,
    } about |it| Some(&it.service), over window;

    /// Says what the service catalogue and the conventions find for one service.
    LookUpService = "observe.look_up_service", Catalogue -> ServiceLookup {
        service: ServiceName,
        namespace: Option<Name>,
        window: Window,
    } about |it| Some(&it.service), over window;

    /// Finds earlier Investigations that began with like symptoms, and what their cause was.
    RecallIncidents = "observe.recall_incidents", Memory -> Recollection {
        signature: Signature,
        /// Whose past is searched.
        services: Vec<ServiceName>,
        /// Only those that had finished by then count, so that one storm is not its own past.
        before: Time,
    } about |_| None;

    /// Finds the sections of a service's runbook that speak of a fault.
    MatchRunbook = "observe.match_runbook", Runbooks -> RunbookScan {
        service: ServiceName,
        fault: Redacted,
    } about |it| Some(&it.service);

    /// Lists a service's alert rules that are not OK.
    FetchAlertingRules = "observe.fetch_alerting_rules", Monitors -> RuleScan {
        service: ServiceName,
    } about |it| Some(&it.service);

    /// Counts the failures of the checks that call a service from outside.
    CheckUptimeHistory = "observe.check_uptime_history", Monitors -> UptimeScan {
        service: ServiceName,
        window: Window,
    } about |it| Some(&it.service), over window;

    /// Sets a service's objectives against what it attained, and gives their burn rates.
    CheckServiceObjectives = "observe.check_service_objectives", Monitors -> ObjectiveScan {
        service: ServiceName,
        window: Window,
    } about |it| Some(&it.service), over window;

    /// Finds the graphs of a service's dashboards that moved around the alert.
    ReadDashboardSnapshot = "observe.read_dashboard_snapshot", Monitors -> DashboardScan {
        service: ServiceName,
        window: Window,
        alert_at: Time,
    } about |it| Some(&it.service), over window;

    /// Compares the errors that a CDN answered with before the fault and since.
    FetchCdnLogs = "observe.fetch_cdn_logs", Monitors -> EdgeScan {
        service: ServiceName,
        window: Window,
        /// When the fault began or, failing that, the alert.
        onset: Time,
    } about |it| Some(&it.service), over window;

    /// Compares the depth of a service's queues with what it was before the fault.
    ReadQueueDepth = "observe.read_queue_depth", Monitors -> QueueScan {
        service: ServiceName,
        window: Window,
        /// When the fault began or, failing that, the alert.
        onset: Time,
    } about |it| Some(&it.service), over window;
}
