//! Every tool, called through a real handle. A registered tool that has no case here fails the suite.
#![cfg(test)]

mod background;
mod case;
mod catalog;
mod comms;
mod deployment;
mod handles;
mod infra;
mod lore;
mod monitors;
mod observe;
mod profiles;
mod releases;
mod repo;

use case::Case;
use sentinel_domain::{evidence::GapReason, tool::Outcome};
use sentinel_tools::{Permission, contracts};

async fn cases() -> Vec<Case> {
    let families = [
        observe::cases(),
        monitors::cases(),
        profiles::cases(),
        lore::cases(),
        repo::cases(),
        releases::cases(),
        deployment::cases().await,
        infra::cases().await,
        comms::cases().await,
        catalog::cases().await,
    ];
    families.into_iter().flatten().collect()
}

#[tokio::test]
async fn every_registered_tool_has_a_case_that_expects_a_finding() {
    let cases = cases().await;
    let is_covered = |tool: &&str| cases.iter().any(|case| case.tool() == *tool && case.expects_a_finding());
    let uncovered: Vec<_> = contracts().iter().map(|tool| tool.name).filter(|tool| !is_covered(tool)).collect();
    assert!(uncovered.is_empty(), "no test calls {uncovered:?}");
}

#[tokio::test]
async fn every_case_gives_what_it_expects() {
    let mut faults = Vec::new();
    for case in cases().await {
        faults.extend(case.fault().await);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[tokio::test]
async fn without_sources_every_tool_says_that_its_own_is_not_configured() {
    for case in cases().await {
        let result = case.call_without_sources().await;
        let gaps: Vec<_> = result.gaps.iter().map(|gap| (gap.source, gap.reason)).collect();
        let expected =
            (Outcome::Succeeded { evidence: Vec::new() }, vec![(case.contract().source, GapReason::NotConfigured)]);
        assert_eq!((result.outcome, gaps), expected, "{}", case.tool());
    }
}

#[test]
fn only_the_rollback_remediates_and_only_comms_speak() {
    let tools = contracts();
    let remediating = tools.iter().filter(|tool| tool.permission == Permission::ApprovedRemediation);
    assert_eq!(remediating.map(|tool| tool.name).collect::<Vec<_>>(), ["infra.rollback_deployment"]);
    assert!(tools.iter().all(|tool| tool.permission != Permission::Communication || tool.namespace == "comms"));
}

#[test]
fn the_names_that_scripts_rely_on_are_kept() {
    let observe = "check_db_slow_queries check_pod_health check_uptime_history fetch_alerting_rules fetch_apm_data \
        fetch_cdn_logs fetch_service_logs get_distributed_traces get_error_rate_timeseries get_memory_cpu_usage \
        get_network_latency query_metrics_range read_dashboard_snapshot read_flame_graph read_queue_depth";
    let repo = "blame_file_line check_dependency_changes diff_pull_request fetch_pr_metadata fetch_test_results \
        get_commit_author get_deploy_history get_feature_flags get_recent_commits get_rollback_targets read_changelog \
        read_ci_pipeline_status read_deployment_config";
    let tools = contracts();
    for (namespace, names) in [("observe", observe), ("repo", repo)] {
        for name in names.split_whitespace().map(|name| format!("{namespace}.{name}")) {
            assert!(tools.iter().any(|tool| tool.name == name), "there is no {name}");
        }
    }
}
