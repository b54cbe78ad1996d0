"""Writes the built-in scenarios under scenarios/. Each folder's oracle.json is left alone."""

import argparse
import sys
from pathlib import Path

from simulator.bundle import render
from stories import SCENARIOS

ROOT = Path(__file__).resolve().parents[2] / "scenarios"


def differences(folder: Path, files: dict[str, str]) -> dict[Path, bytes | None]:
    """What each path that is out of date should hold; None for one that should not exist."""
    wanted = {folder / name: text.encode() for name, text in files.items()}
    found = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path != folder / "oracle.json"}
    return {path: wanted.get(path) for path in sorted(wanted | found) if wanted.get(path) != found.get(path)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if any file would change")
    check: bool = parser.parse_args().check

    stale: dict[Path, bytes | None] = {}
    for scenario in SCENARIOS:
        stale |= differences(ROOT / scenario.name, render(scenario))

    if check:
        for path in stale:
            print(f"{path.relative_to(ROOT.parent)} is not what the generator writes", file=sys.stderr)
        return 1 if stale else 0
    for path, content in stale.items():
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    print(f"files changed: {len(stale)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
