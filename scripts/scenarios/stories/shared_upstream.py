"""Background work pushes one service against its CPU limit, and the three that call it all slow down."""

from simulator.model import (
    DAY,
    MINUTE,
    Call,
    Log,
    PullRequest,
    Release,
    Scenario,
    Service,
    every,
    since,
)

ONSET = -6 * MINUTE - 25
POD_METRICS = ("cpu_ratio", "cpu_throttled_ratio", "memory_bytes")

EMOJI = PullRequest(
    3021,
    "sybil",
    "Add this year's emoji",
    {
        "assets/emoji.json": """
       "melting_face": "1fae0",
    +  "face_with_bags_under_eyes": "1fae9",
       "saluting_face": "1fae1",
"""
    },
)
DRAFTS = PullRequest(
    3026,
    "trent",
    "Keep drafts for 30 days",
    {
        "src/main/kotlin/Drafts.kt": """
    -    val keepFor = 14.days
    +    val keepFor = 30.days
"""
    },
)

SCENARIO = Scenario(
    name="shared_upstream",
    external_id="Q4SU1JB7E5MX9T",
    title="chat p95 latency above 500 ms",
    at="2026-06-02T11:04:00Z",
    namespace="office",
    alerting="chat",
    signal="latency_p95",
    samples=every(MINUTE, -36 * MINUTE, 3 * MINUTE),
    traces=every(40, -34 * MINUTE, -7 * MINUTE) + every(10, ONSET + 10, MINUTE),
    services=[
        Service(
            "chat",
            "POST /messages",
            [Release("8.4.0", -3 * DAY - 5000), Release("8.4.1", -17 * MINUTE - 45, [EMOJI, DRAFTS])],
            own_ms=13,
            outside_rate=30,
            replicas=2,
            calls=[Call("identity")],
            cpu_cores=0.33,
            pod_metrics=POD_METRICS,
            logs=[
                Log("INFO message {id} delivered in {ms}ms", 0.5),
                Log("WARN socket {id} closed without a goodbye", 0.4),
                Log("WARN slow reply from identity, request {id} took {ms}ms", since(ONSET, 1)),
            ],
        ),
        Service(
            "calendar",
            "GET /events",
            [Release("3.12.0", -8 * DAY - 2100)],
            own_ms=20,
            outside_rate=11,
            calls=[Call("identity")],
            pod_metrics=POD_METRICS,
            logs=[
                Log("INFO invitation sent to {email}", 0.4),
                Log("ERROR feed {id} has an invalid recurrence rule", 0.3),
            ],
        ),
        Service(
            "files",
            "GET /files/:id",
            [Release("5.0.9", -6 * DAY - 7700)],
            own_ms=17,
            outside_rate=16,
            calls=[Call("identity"), Call("previews", 0.5)],
            memory_mib=270,
            pod_metrics=POD_METRICS,
            logs=[
                Log("INFO file {id} opened in {ms}ms", 0.4),
                Log("DEBUG store=https://files:hunter2-blob@blobs.example.com", 0.2),
            ],
        ),
        Service(
            "identity",
            "POST /introspect",
            [Release("2.27.3", -16 * DAY - 3600, env={"LDAP_URL": "ldaps://sync:hunter2-ldap@ldap.example.com"})],
            own_ms=since(ONSET, 520, 8),
            replicas=2,
            cpu_cores=since(ONSET, 1.15, 0.27),
            cpu_limit=0.5,
            memory_mib=200,
            pod_metrics=POD_METRICS,
            logs=[
                Log("INFO session of {email} checked in {ms}ms", 0.5),
                Log("WARN client {id} uses a short signing key", 0.3),
                Log("INFO directory sync: batch {id} imported, {n} groups", since(ONSET, 1.5)),
            ],
        ),
        Service(
            "previews",
            "GET /previews/:id",
            [Release("1.6.0", -21 * DAY - 900)],
            own_ms=26,
            cpu_cores=0.3,
            spikes=[-26 * MINUTE],
            pod_metrics=POD_METRICS,
            logs=[Log("WARN no preview for file {id}, unknown type", 0.3)],
        ),
    ],
)
