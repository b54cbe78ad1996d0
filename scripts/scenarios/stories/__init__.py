"""One module per built-in scenario."""

from . import golden_path

SCENARIOS = [golden_path.SCENARIO]
