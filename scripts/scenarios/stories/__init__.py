"""One module per built-in scenario."""

from . import (
    conflicting_reports,
    golden_path,
    innocent_deploy,
    late_telemetry,
    shared_upstream,
    slow_burn,
    tool_degraded,
    watch,
)

SCENARIOS = [
    golden_path.SCENARIO,
    tool_degraded.SCENARIO,
    watch.SCENARIO,
    innocent_deploy.SCENARIO,
    shared_upstream.SCENARIO,
    conflicting_reports.SCENARIO,
    slow_burn.SCENARIO,
    late_telemetry.SCENARIO,
]
