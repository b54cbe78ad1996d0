//! Advice on faults of an application, its resources and its database.

use sentinel_domain::conclusion::CauseKind::{self, *};

use super::Texts;

pub fn texts(kind: CauseKind) -> Option<Texts> {
    Some(match kind {
        MissingIndex => [
            "Create an index on the columns by which the slow statement of {} filters.",
            "Check the plan of each new statement of {} on a table of real size.",
            "The plan of the slowest statement of {}: a sequential scan that discards most of its rows.",
        ],
        SlowStatement => [
            "Cancel or rewrite the slow statement of {}.",
            "Set a statement timeout for {}, and alert on its slowest statement.",
            "The plan of the slowest statement of {}, and the database's own load.",
        ],
        DatabaseLock => [
            "End the session that blocks the statements of {}.",
            "Set a lock timeout for {}, and keep long transactions out of its tables.",
            "The database's list of blocked sessions: those of {} wait on one holder.",
        ],
        DatabaseConnections => [
            "End the idle sessions on the database of {}.",
            "Cap all connection pools together below the limit of the database of {}.",
            "The errors that {} has on connecting, and the database's count of sessions against its limit.",
        ],
        MemoryLeak => [
            "Restart the pods of {} one at a time.",
            "Find and fix the leak in {}, and alert on the growth of memory.",
            "Two heap profiles of {}, some minutes apart, and its memory limit.",
        ],
        BadDeploy => [
            "Roll back the latest release of {}.",
            "Add a test that shows the fault before releasing {} again.",
            "One failing or slow request to {}, tried on the old release and the new.",
        ],
        ApplicationError => [
            "Start with {}. Read the stack trace of its errors, and ask its owners what changed.",
            "Establish the mechanism in {} before choosing a correction.",
            "One failing request to {}, with its log lines: the error begins there and in nothing that it calls.",
        ],
        SlowOperation => [
            "Start with {}. Profile its slow operation, and ask its owners what changed.",
            "Establish the mechanism in {} before choosing a correction.",
            "A profile of {}, to see what its slow operation does or waits for.",
        ],
        CpuThrottling | CpuSaturation | PodCpuOverload => [
            "Raise the CPU limit of {}, or add replicas.",
            "Profile what takes the CPU in {}, and size its limit and autoscaling for its peak.",
            "A CPU profile of {}, with its limit and its throttled share.",
        ],
        PodNetworkDelay => [
            "Check the network and sidecars of {}. If its pods are slow to reach, move them to other nodes.",
            "Alert on the gap between client and server latency for {}.",
            "Round-trip times and retransmits for the pods of {}, against other pods on their nodes.",
        ],
        PodMemoryOverload => [
            "Raise the memory limit of {}, or restart its pods one at a time.",
            "Find what took the memory of {}, and bound it.",
            "A heap profile of {}, with the time that it spends collecting garbage or reclaiming pages.",
        ],
        NodeCpuSaturation => [
            "Cordon {}, and move or limit the pod that takes its CPU.",
            "Give every pod on {} a CPU request that matches its use.",
            "`kubectl top pods --all-namespaces` for the pods on {}.",
        ],
        NodeNetworkDelay => [
            "Cordon and drain {}.",
            "Alert on round-trip times and retransmits between {} and other nodes.",
            "Round-trip times from {} to two other nodes, against those between the two.",
        ],
        TrafficSurge => [
            "Add replicas to {}, or limit the rate of its busiest clients.",
            "Scale {} on its request rate, and shed load beyond its capacity.",
            "The requests of {} by client and route, and its latency once the rate falls or replicas are added.",
        ],
        ExcessiveCalls => [
            "Turn down the retries of {}, or restore the cache or batching that it has lost.",
            "Give {} a retry budget, and alert on its calls per request.",
            "A trace of {} from before and one from now, with the number of calls in each.",
        ],
        _ => return None,
    })
}
