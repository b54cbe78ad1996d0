"""Two unrelated faults begin together beneath the alerting service, which waits on only one of the two.

Nothing in the folder says which: the system has no tracing, and its topology does not tell the two kinds of call apart.
"""

from simulator.model import (
    DAY,
    MINUTE,
    Call,
    Lock,
    Log,
    PullRequest,
    Query,
    Release,
    Scenario,
    Service,
    Table,
    every,
    on_version,
    since,
)

GOOD, BAD = "v9.2.0", "v9.3.0"
DEPLOY = -6 * MINUTE - 50
LOCKED = -6 * MINUTE - 38
FALLBACK = "road graph tile is missing, computing the route from scratch"

TILES = PullRequest(
    964,
    "uma",
    "Read road graph tiles in the new layout",
    {
        "src/graph/tiles.rs": f"""
    -    let tile = self.tiles.get(&cell.parent(8))?;
    +    let Some(tile) = self.tiles.get(&cell.parent(9)) else {{
    +        warn!("{FALLBACK}");
    +        return self.search(from, to);
    +    }};
"""
    },
)
FERRIES = PullRequest(
    961,
    "victor",
    "Leave ferries out of cycling routes",
    {
        "profiles/bicycle.toml": """
    -avoid = ["motorway"]
    +avoid = ["motorway", "ferry"]
"""
    },
)

SCENARIO = Scenario(
    name="conflicting_reports",
    external_id="Q5CR3KP9U2GW6N",
    title="rides p95 latency above 700 ms",
    at="2026-07-14T17:26:00Z",
    namespace="mobility",
    alerting="rides",
    signal="latency_p95",
    samples=every(MINUTE, -36 * MINUTE, 22 * MINUTE),
    traces=[],
    services=[
        Service(
            "rides",
            "POST /rides",
            [Release("v21.7.0", -4 * DAY - 1800)],
            own_ms=15,
            outside_rate=14,
            replicas=2,
            calls=[Call("routing", awaited=False), Call("wallet"), Call("drivers")],
            cpu_cores=0.28,
            logs=[
                Log("INFO ride {id} requested by {email}, took {ms}ms", 0.5),
                Log("WARN pickup point {id} is {n}m from a road", 0.3),
            ],
        ),
        Service(
            "routing",
            "GET /routes",
            [Release(GOOD, -5 * DAY - 4700), Release(BAD, DEPLOY, [FERRIES, TILES])],
            own_ms=on_version(BAD, 760, 28),
            replicas=2,
            calls=[Call("traffic", 0.5)],
            cpu_cores=on_version(BAD, 1.9, 0.6),
            cpu_limit=4,
            memory_mib=350,
            logs=[Log("INFO route {id} found in {ms}ms", 0.4), Log(f"WARN {FALLBACK}", on_version(BAD, 1.2))],
        ),
        Service(
            "wallet",
            "POST /holds",
            [
                Release(
                    "v4.18.1",
                    -10 * DAY - 2600,
                    env={"DATABASE_URL": "postgres://wallet:hunter2-pg@db.example.com/mobility"},
                )
            ],
            own_ms=12,
            queries=[Query("UPDATE balances SET held = held + $1 WHERE account = $2", since(LOCKED, 980, 4))],
            logs=[
                Log("INFO hold {id} placed in {ms}ms", 0.4),
                Log("DEBUG bank link password=hunter2-bank", 0.15),
                Log("WARN {n} requests queued for a database connection", since(LOCKED, 1.2)),
            ],
        ),
        Service(
            "drivers",
            "GET /nearby",
            [Release("v7.5.3", -7 * DAY - 600)],
            own_ms=10,
            spikes=[-22 * MINUTE],
            memory_mib=230,
            logs=[Log("ERROR position of vehicle {id} is {n}s old", 0.3)],
        ),
        Service(
            "traffic",
            "GET /speeds",
            [Release("v1.3.0", -30 * DAY - 3900)],
            own_ms=5,
            cpu_cores=0.09,
            memory_mib=130,
            logs=[Log("INFO {n} road segments updated", 0.25)],
        ),
    ],
    tables=[Table("balances", 3_884_015, {"balances_pkey": ["account"]})],
    locks=[
        Lock(
            "wallet", "balances", 14, LOCKED, "interest-run", "UPDATE balances SET accrued = accrued + amount * 0.0001"
        )
    ],
)
