"""Rewrites hot-functions.txt with the functions that a node runs to start and to stay idle. Needs valgrind and nm."""

import argparse
import os
import re
import secrets
import subprocess
import sys
import time
import urllib.request
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

LIST = Path(__file__).with_name("hot-functions.txt")
CALLGRIND = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no", "--separate-recs=1"]
# A shorter prefix stands for more functions and outlives more changes. It may bring in this much more code for that.
SLACK = 1.1
SHORTEST = 5
# The copies of a generic function share one name, so all move if one runs. Where less than this share of their code
# runs, they go in a second group, so as not to thin out the first.
THIN = 0.1
IDLE_SECONDS = 15


def without_hashes(symbol: str) -> str:
    """As a pattern for the linker. The hashes change with the compiler, and with the version of any dependency."""
    symbol = symbol.partition(".llvm.")[0]
    if symbol.startswith("_R"):
        return re.sub(r"Cs[0-9A-Za-z]+_", "Cs*_", symbol)
    return re.sub(r"17h[0-9a-f]{16}E.*", "17h", symbol)


def code_sizes(binary: Path, only: set[str] | None = None) -> Counter[str]:
    """By name without hashes, of all the symbols or of `only` those."""
    listing = subprocess.run(["nm", "--print-size", binary], capture_output=True, text=True, check=True).stdout
    sizes: Counter[str] = Counter()
    for size, symbol in re.findall(r"^\w+ (\w+) [tT] (\S+)$", listing, re.MULTILINE):
        if only is None or symbol in only:
            sizes[without_hashes(symbol)] += int(size, 16)
    return sizes


@contextmanager
def serving(command: list[str | Path], folder: Path, env: dict[str, str]) -> Iterator[str]:
    """Yields the node's address."""
    log = folder / "log"
    with log.open("w") as stderr:
        node = subprocess.Popen([*command, "serve", "--listen", "127.0.0.1:0"], cwd=folder, env=env, stderr=stderr)
    try:
        while not (address := re.search(r"listening on (http://[\d.]+:\d+)", log.read_text())):
            if node.poll() is not None:
                sys.exit(f"the node did not start: {log.read_text()}")
            time.sleep(0.2)
        yield address[1]
    finally:
        node.terminate()
        node.wait()


def functions_run(binary: Path, folder: Path) -> set[str]:
    """By a node on a new store, and by one that has an Investigation to list. The Investigation is not traced."""
    token = secrets.token_hex(20)
    env = {"PATH": os.environ["PATH"], "DATABASE_URL": f"sqlite://{folder}/store.db", "SENTINEL_API_TOKEN": token}

    def send(url: str, body: bytes | None = None) -> None:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(url, body, headers)).close()

    def trace() -> set[str]:
        calls = folder / "calls"
        with serving([*CALLGRIND, f"--callgrind-out-file={calls}", binary], folder, env) as url:
            for route in ("health", "ready", "metrics", "investigations"):
                send(f"{url}/{route}")
            time.sleep(IDLE_SECONDS)
        return set(re.findall(r"^fn=(\S+)$", calls.read_text(), re.MULTILINE))

    on_a_new_store = trace()
    with serving([binary], folder, env) as url:
        send(f"{url}/watches", b'{"service": "shop"}')
        time.sleep(IDLE_SECONDS)
    return on_a_new_store | trace()


def prefixes(sizes: Counter[str], hot: set[str], names: list[str], length: int) -> Iterator[str]:
    """The shortest that cover what is hot among `names`, which are alike in their first `length` characters."""
    wanted = sum(sizes[name] for name in names if name in hot)
    if wanted == 0:
        return
    prefix = names[0][:length]
    if prefix in hot or (length >= SHORTEST and sum(sizes[name] for name in names) <= SLACK * wanted):
        yield prefix
        return
    by_next: defaultdict[str, list[str]] = defaultdict(list)
    for name in names:
        by_next[name[length : length + 1]].append(name)
    for group in by_next.values():
        yield from prefixes(sizes, hot, group, length + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build that has its symbols")
    binary: Path = parser.parse_args().binary.resolve()
    if not binary.is_file():
        parser.error(f"there is no file {binary}")
    sizes = code_sizes(binary)
    if not sizes:
        parser.error(f"{binary} has no symbols; docs/benchmarks.md says how to build it with them")
    with TemporaryDirectory() as folder:
        hot = code_sizes(binary, functions_run(binary, Path(folder)))
    # The names are as deep as they are long.
    sys.setrecursionlimit(max(map(len, hot)) + 1000)
    thin = {name for name, size in hot.items() if size < THIN * sizes[name]}
    groups = [list(prefixes(sizes, names, sorted(sizes), 0)) for names in (hot.keys() - thin, thin)]
    LIST.write_text("\n\n".join("\n".join(group) for group in groups) + "\n")
    lines = [line for group in groups for line in group]
    covered = sum(size for name, size in sizes.items() if name.startswith(tuple(lines)))
    print(f"{len(lines)} prefixes cover {covered / 1e6:.1f} of {sizes.total() / 1e6:.1f} MB of code")


if __name__ == "__main__":
    main()
