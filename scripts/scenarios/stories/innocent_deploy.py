"""A service is deployed and runs well for 25 minutes. Then a batch job takes a lock on its table."""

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

ONSET = -5 * MINUTE - 35
DEPLOY = ONSET - 25 * MINUTE

PHONES = PullRequest(
    731,
    "quinn",
    "Accept phone numbers with spaces",
    {
        "app/models/recipient.rb": """
       def phone=(text)
    -    super(text)
    +    super(text.delete(" "))
       end
"""
    },
)
DEPOTS = PullRequest(
    734,
    "rupert",
    "List a depot's opening hours",
    {
        "app/queries/depot_hours.rb": """
    +class DepotHours
    +  SQL = "SELECT opens, closes FROM depots WHERE code = $1"
    +
    +  def self.for(code) = DB.exec_params(SQL, [code]).first
    +end
"""
    },
)

SCENARIO = Scenario(
    name="innocent_deploy",
    external_id="Q3ND6FV0Y8LA2H",
    title="dispatch p95 latency above 1 s",
    at="2026-02-17T02:06:00Z",
    namespace="freight",
    alerting="dispatch",
    signal="latency_p95",
    samples=every(MINUTE, -45 * MINUTE, 3 * MINUTE),
    traces=every(80, -43 * MINUTE, -6 * MINUTE) + every(15, ONSET + 10, MINUTE),
    services=[
        Service(
            "portal",
            "POST /pickups",
            [Release("2026.02.3", -4 * DAY - 2900)],
            own_ms=10,
            outside_rate=9,
            calls=[Call("dispatch"), Call("tariffs", 0.4)],
            logs=[
                Log("[info] pickup {id} booked by {email} in {ms}ms", 0.4),
                Log("[warn] session cookie close to its size limit", 0.25),
            ],
        ),
        Service(
            "dispatch",
            "PUT /shipments/:id",
            [
                Release(
                    "r418",
                    -5 * DAY - 1500,
                    env={"DATABASE_URL": "postgres://dispatch:hunter2-pg@db.example.com/freight"},
                ),
                Release("r419", DEPLOY, [PHONES, DEPOTS]),
            ],
            own_ms=24,
            replicas=2,
            calls=[Call("geocoder", 0.4), Call("labels", 0.3)],
            memory_mib=290,
            queries=[
                Query(
                    "UPDATE shipments SET state = $1 WHERE id = $2", since(ONSET, 2900, 5), failure=since(ONSET, 0.14)
                ),
                Query("SELECT opens, closes FROM depots WHERE code = $1", 1.2, share=on_version("r419", 0.2)),
            ],
            failure_log="[error] PG::QueryCanceled: canceling statement due to statement timeout, shipment {id}",
            logs=[
                Log("[info] shipment {id} updated in {ms}ms", 0.4),
                Log("[warn] carrier feed retried, url=https://feed:hunter2-carrier@carrier.example.com", 0.25),
                Log(
                    "[error] PG::QueryCanceled: canceling statement due to statement timeout, shipment {id}",
                    since(ONSET, 1.5),
                ),
            ],
        ),
        Service(
            "tariffs",
            "GET /tariffs",
            [Release("r77", -13 * DAY - 400)],
            own_ms=6,
            memory_mib=110,
            logs=[Log("[info] tariff for zone {n} read", 0.25)],
        ),
        Service(
            "geocoder",
            "GET /points",
            [Release("r203", -9 * DAY - 6600)],
            own_ms=13,
            spikes=[-19 * MINUTE],
            memory_mib=380,
            logs=[Log("[error] address {id} has no match, using the postcode's centre", 0.3)],
        ),
        Service(
            "labels",
            "POST /labels",
            [Release("r58", -27 * DAY - 1200)],
            own_ms=21,
            cpu_cores=0.1,
            logs=[Log("[info] label {id} drawn in {ms}ms", 0.25)],
        ),
    ],
    tables=[
        Table("shipments", 41_207_730, {"shipments_pkey": ["id"], "shipments_created_at_idx": ["created_at"]}),
        Table("depots", 214, {"depots_pkey": ["code"]}),
    ],
    locks=[
        Lock(
            "dispatch",
            "depots",
            1,
            -38 * MINUTE - 20,
            "depot-import",
            "UPDATE depots SET closes = '18:00' WHERE code = 'LDS'",
            until=-38 * MINUTE - 19,
        ),
        Lock(
            "dispatch",
            "shipments",
            26,
            ONSET,
            "archive-backfill",
            "UPDATE shipments SET retention_class = 'standard' WHERE retention_class IS NULL",
        ),
    ],
)
