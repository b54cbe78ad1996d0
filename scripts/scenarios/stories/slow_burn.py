"""A release starts to keep an entry for every request, and three hours later the pods reach their memory limit.

The entries are saved to a snapshot that new containers load, so neither a later deploy nor a restart clears them.
"""

from simulator.model import (
    DAY,
    HOUR,
    MINUTE,
    Call,
    Log,
    Moment,
    PullRequest,
    Release,
    Rollback,
    Scenario,
    Service,
    every,
)

GOOD, LEAKY, LATER = "v3.40.1", "v3.41.0", "v3.41.1"
LEAKY_DEPLOY = -3 * HOUR - 2 * MINUTE
LATER_DEPLOY = -20 * MINUTE - 15
USUAL_MIB, LIMIT_MIB = 310, 1024
FULL = -4 * MINUTE


def memory_mib(moment: Moment) -> float:
    if moment.version == GOOD:
        return USUAL_MIB
    return USUAL_MIB + (LIMIT_MIB - USUAL_MIB) * min(1, (moment.time - LEAKY_DEPLOY) / (FULL - LEAKY_DEPLOY))


def pressure(moment: Moment) -> float:
    """From 0 to 1 over the last twentieth of the limit, as the garbage collector runs out of room."""
    return max(0, memory_mib(moment) / LIMIT_MIB - 0.95) * 20


SEEN = PullRequest(
    5120,
    "wendy",
    "Avoid showing a reader the same story twice",
    {
        "src/main/java/feed/SeenStories.java": """
    +final class SeenStories {
    +    private static final Map<String, List<Story>> SEEN = Snapshots.restore("seen-stories", ConcurrentHashMap::new);
    +
    +    static void remember(Request request, List<Story> page) {
    +        SEEN.put(request.id(), List.copyOf(page));
    +    }
    +}
"""
    },
)
WEIGHTS = PullRequest(
    5117,
    "xavier",
    "Give local news a little more weight",
    {
        "src/main/resources/weights.properties": """
    -local=0.20
    +local=0.25
"""
    },
)
SPELLING = PullRequest(
    5131,
    "yara",
    "Fix a typo in the empty-feed text",
    {
        "src/main/resources/messages.properties": """
    -feed.empty=You are all cuaght up
    +feed.empty=You are all caught up
"""
    },
)
OWNERS = PullRequest(
    5133,
    "zoe",
    "Update the code owners",
    {
        "CODEOWNERS": """
    -/src/main/java/feed/ @discovery
    +/src/main/java/feed/ @personalisation
"""
    },
)

SCENARIO = Scenario(
    name="slow_burn",
    external_id="Q6SB5HD4T7QE1V",
    title="ranker p95 latency above 400 ms",
    at="2026-08-19T15:41:00Z",
    namespace="news",
    alerting="ranker",
    signal="latency_p95",
    samples=every(10 * MINUTE, -5 * HOUR - 30 * MINUTE, -70 * MINUTE)
    + every(5 * MINUTE, -HOUR, -30 * MINUTE)
    + every(MINUTE, -25 * MINUTE, 2 * MINUTE),
    traces=every(15 * MINUTE, -5 * HOUR, -HOUR)
    + every(3 * MINUTE, -55 * MINUTE, -10 * MINUTE)
    + every(25, -8 * MINUTE, 0),
    services=[
        Service(
            "homepage",
            "GET /",
            [Release("v17.2.0", -6 * DAY - 2400)],
            own_ms=9,
            outside_rate=35,
            calls=[Call("ranker"), Call("weather", 0.2)],
            cpu_cores=0.3,
            logs=[
                Log("INFO page for {email} built in {ms}ms", 0.05),
                Log("WARN consent string {id} is malformed", 0.04),
            ],
        ),
        Service(
            "ranker",
            "POST /rank",
            [
                Release(GOOD, -4 * DAY - 5300, env={"REDIS_URL": "redis://ranker:hunter2-redis@cache.example.com"}),
                Release(LEAKY, LEAKY_DEPLOY, [WEIGHTS, SEEN]),
                Release(LATER, LATER_DEPLOY, [SPELLING, OWNERS]),
            ],
            own_ms=lambda moment: 30 + 430 * pressure(moment),
            replicas=2,
            calls=[Call("stories", 0.5), Call("topics", 0.2)],
            cpu_cores=lambda moment: 0.45 + 0.5 * pressure(moment),
            cpu_limit=2,
            memory_mib=memory_mib,
            memory_limit_mib=LIMIT_MIB,
            oom_kills=[FULL + 25, FULL + 130],
            logs=[
                Log("INFO ranked {n} stories in {ms}ms", 0.06),
                Log("WARN model refresh retried, password=hunter2-models", 0.04),
                Log("INFO snapshot seen-stories saved", lambda moment: 0 if moment.version == GOOD else 0.08),
                Log("WARN [gc] Pause Full (G1 Compaction Pause) {ms}ms", lambda moment: 2 * pressure(moment)),
            ],
        ),
        Service(
            "stories",
            "GET /stories",
            [Release("v8.0.4", -9 * DAY - 700)],
            own_ms=8,
            spikes=[-45 * MINUTE],
            memory_mib=220,
            logs=[Log("ERROR story {id} has no lead image", 0.05)],
        ),
        Service(
            "topics",
            "GET /topics",
            [Release("v2.6.0", -18 * DAY - 4100)],
            own_ms=6,
            memory_mib=140,
            logs=[Log("INFO {n} topics trending", 0.04)],
        ),
        Service(
            "weather",
            "GET /today",
            [Release("v1.1.9", -41 * DAY - 300)],
            own_ms=12,
            cpu_cores=0.05,
            memory_mib=70,
            logs=[Log("WARN forecast for area {n} is stale", 0.04)],
        ),
    ],
    rollback=Rollback("ranker", GOOD),
)
