"""What the benchmarks share. bench/run.sh puts it on Python's path."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

ROOT = Path(__file__).resolve().parents[1]
T = TypeVar("T")


class Cost(NamedTuple):
    """Of one command. The least is the quickest."""

    wall_s: float
    cpu_s: float
    peak_mb: float


def cost(*command: object, stdout: str | Path = os.devnull, status: int = 0) -> Cost:
    """Ends the benchmark unless the command ends with `status`."""
    words = [str(word) for word in command]
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    streams = [
        (os.POSIX_SPAWN_OPEN, 1, str(stdout), flags, 0o600),
        (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
    ]
    start = time.perf_counter()
    child = os.posix_spawnp(words[0], words, os.environ, file_actions=streams)
    _, ending, usage = os.wait4(child, 0)
    wall_s = time.perf_counter() - start
    if os.waitstatus_to_exitcode(ending) != status:
        sys.exit(f"{' '.join(words)} did not end with {status}")
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def output(*command: object, **variables: str) -> str:
    words = [str(word) for word in command]
    return subprocess.check_output(words, input="", text=True, env={**os.environ, **variables})


def report_of(ergscope: str | Path, run: str | Path) -> Any:
    return json.loads(output(ergscope, "report", run, "--json"))


def in_turn(rounds: int, trials: dict[str, Callable[[], T]]) -> dict[str, tuple[T, ...]]:
    """Takes the trials in turn, so that a change of load hits them all."""
    results = [[trial() for trial in trials.values()] for _ in range(rounds)]
    return dict(zip(trials, zip(*results, strict=True), strict=True))


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser that takes the binary first."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("ergscope", type=lambda it: Path(it).resolve(), help="a release build")
    return parser
