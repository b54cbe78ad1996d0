"""A release breaks a service just before the alert, and the telemetry arrives almost three minutes late."""

from simulator.model import (
    DAY,
    MINUTE,
    Call,
    Log,
    PullRequest,
    Release,
    Rollback,
    Scenario,
    Service,
    every,
    on_version,
    since,
)

GOOD, BAD = "1.58.0", "1.59.0"
LAG = 170
DEPLOY = -168
REJECTION = "slot overlaps the clinic's closing time"

CLOSING = PullRequest(
    288,
    "amir",
    "Respect each clinic's closing time",
    {
        "Slots/SlotFinder.cs": f"""
         var end = slot.Start + slot.Length;
    +    if (end.UtcDateTime.TimeOfDay > clinic.ClosesAt)
    +        throw new InvalidOperationException("{REJECTION}");
         return slot with {{ End = end }};
"""
    },
)
HOLIDAYS = PullRequest(
    285,
    "bea",
    "Add next year's public holidays",
    {
        "Data/holidays.csv": """
     2026-12-28,Boxing Day
    +2027-01-01,New Year's Day
"""
    },
)
SENDER = PullRequest(
    92,
    "cyril",
    "Shorten the reminder text",
    {
        "templates/reminder.txt": """
    -This is a reminder that you have an appointment at $time.
    +Reminder: your appointment is at $time.
"""
    },
)

SCENARIO = Scenario(
    name="late_telemetry",
    external_id="Q7LT9MC2A6RS4F",
    title="frontdesk synthetic check is failing",
    at="2026-09-08T08:53:00Z",
    namespace="clinic",
    alerting="frontdesk",
    signal="error_ratio",
    # Counted from the newest sample that the first collection can see.
    samples=every(30, -LAG - 17 * MINUTE, -LAG + 5 * MINUTE),
    traces=every(40, -19 * MINUTE, DEPLOY - 15) + every(5, DEPLOY + 20, -LAG + 115) + every(40, -40, 80),
    services=[
        Service(
            "frontdesk",
            "POST /visits",
            [Release("7.3.2", -3 * DAY - 6500)],
            own_ms=11,
            outside_rate=24,
            calls=[Call("scheduler"), Call("patients", 0.4)],
            cpu_cores=0.25,
            logs=[
                Log("info: visit {id} requested by {email}", 0.6),
                Log("warn: form field 'fax' is obsolete", 0.4),
                Log("fail: scheduler answered 500 for visit {id}", since(DEPLOY + 15, 3)),
            ],
        ),
        Service(
            "scheduler",
            "POST /slots",
            [
                Release(GOOD, -7 * DAY - 1100, env={"BROKER_URL": "amqps://slots:hunter2-mq@mq.example.com"}),
                Release(BAD, DEPLOY, [HOLIDAYS, CLOSING]),
            ],
            own_ms=21,
            replicas=2,
            calls=[Call("rota", 0.4), Call("reminders", 0.3)],
            memory_mib=250,
            failure=on_version(BAD, 0.46, 0.001),
            failure_log=f"fail: System.InvalidOperationException: {REJECTION} (slot {{id}})",
            logs=[
                Log("info: slot {id} held in {ms}ms", 0.6),
                Log(f"fail: System.InvalidOperationException: {REJECTION} (slot {{id}})", on_version(BAD, 4)),
            ],
        ),
        Service(
            "patients",
            "GET /patients/:id",
            [Release("4.4.0", -12 * DAY - 2200)],
            own_ms=9,
            spikes=[-13 * MINUTE - 20],
            logs=[Log("fail: insurer lookup for record {id} returned nothing", 0.5)],
        ),
        Service(
            "rota",
            "GET /shifts",
            [Release("2.0.6", -25 * DAY - 4800)],
            own_ms=7,
            memory_mib=120,
            logs=[Log("info: {n} shifts loaded", 0.4)],
        ),
        Service(
            "reminders",
            "POST /reminders",
            [Release("0.8.1", -10 * DAY - 900), Release("0.8.2", -12 * MINUTE - 10, [SENDER])],
            own_ms=5,
            cpu_cores=0.06,
            memory_mib=85,
            logs=[Log("dbug: gateway=https://sms:hunter2-sms@sms.example.com", 0.4)],
        ),
    ],
    faults={"lag": [{"source": source, "seconds": LAG} for source in ("metrics", "logs", "traces")]},
    rollback=Rollback("scheduler", GOOD, every(30, 30, 7 * MINUTE + 30)),
)
