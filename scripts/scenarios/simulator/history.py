"""changes.jsonl and code.json: what was deployed, and the pull requests in it."""

from itertools import pairwise
from textwrap import dedent

from .dice import Dice
from .model import MINUTE, Json, PullRequest, Service
from .world import World


def changes(world: World) -> list[Json]:
    made: list[Json] = [
        {"time": world.stamp(toggle.time), "service": toggle.service, "kind": toggle.kind, "version": toggle.version}
        for toggle in world.scenario.toggles
    ]
    made += [
        {
            "time": world.stamp(release.time),
            "service": service.name,
            "kind": "deploy",
            "version": release.version,
            "previous_version": previous.version,
            "instances": [pod.name for pod in world.pods[service.name] if pod.release is release],
        }
        for service in world.scenario.services
        for previous, release in pairwise(service.releases)
    ]
    return sorted(made, key=lambda change: str(change["time"]))


def code(world: World) -> Json:
    return {"repositories": [_repository(world, service) for service in world.scenario.services]}


def _repository(world: World, service: Service) -> Json:
    """Pull requests are squashed, and each release ends in a commit that sets its version."""
    name = f"{world.scenario.namespace}/{service.name}"
    dice = world.dice("code", service.name)
    releases: list[Json] = []
    commits: list[Json] = []
    pull_requests: list[Json] = []

    def commit(time: float, author: str, message: str) -> Json:
        sha = dice.hex(40)
        while str(world.scenario.renamable_number) in sha:
            sha = dice.hex(40)
        return {"sha": sha, "time": world.stamp(time), "author": author, "message": message}

    for release in service.releases:
        cut = release.time - dice.whole(5 * MINUTE, 8 * MINUTE)
        for place, pull in enumerate(release.pull_requests):
            merged = cut - (len(release.pull_requests) - place) * 30 * MINUTE + dice.whole(0, 25 * MINUTE)
            commits.append(
                commit(merged, pull.author, f"{pull.title} (#{pull.number})") | {"pull_request": pull.number}
            )
            pull_requests.append(_pull_request(pull, name, world.stamp(merged), dice))
        commits.append(commit(cut, "release-bot", f"Release {release.version}"))
        releases.append({"version": release.version, "commit": commits[-1]["sha"]})
    return {
        "name": name,
        "services": [service.name],
        "releases": releases,
        "commits": commits,
        "pull_requests": pull_requests,
    }


def _pull_request(pull: PullRequest, repository: str, merged_at: str, dice: Dice) -> Json:
    return {
        "number": pull.number,
        "title": pull.title,
        "author": pull.author,
        "merged_at": merged_at,
        "url": f"https://git.example.com/{repository}/pull/{pull.number}",
        "files": [{"path": path, "patch": _hunk(text, dice.whole(8, 120))} for path, text in pull.patches.items()],
    }


def _hunk(text: str, first_line: int) -> str:
    lines = dedent(text).strip("\n").splitlines()
    old = sum(not line.startswith("+") for line in lines)
    new = sum(not line.startswith("-") for line in lines)
    header = f"@@ -{first_line},{old} +{first_line},{new} @@" if old else f"@@ -0,0 +1,{new} @@"
    return "\n".join([header, *lines])
