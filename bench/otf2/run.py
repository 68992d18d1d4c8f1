#!/usr/bin/env python3
"""Prints what a report on a large OTF2 trace costs, beside `otf2-print --silent` only reading it.

Needs Debian's otf2-tools and libopen-trace-format2-dev, and 30 bytes an event of temporary space.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Each with its function calls between two rounds of MPI calls.
CASES = [("Functions only", 0), ("MPI in 3% of the events", 200), ("MPI in 41% of the events", 10)]


def cost(*command: str | Path) -> tuple[float, float, float]:
    """Its seconds, CPU seconds and peak megabytes."""
    quiet = [(os.POSIX_SPAWN_OPEN, out, os.devnull, os.O_WRONLY, 0) for out in (1, 2)]
    words, start = [str(word) for word in command], time.monotonic()
    _, ending, usage = os.wait4(os.posix_spawnp(words[0], words, os.environ, file_actions=quiet), 0)
    if ending:
        sys.exit(f"{' '.join(words)} failed")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def in_words(costs: list[tuple[float, float, float]]) -> str:
    seconds, cpu_seconds, megabytes = min(costs)
    return f"{seconds:.2f} s ({cpu_seconds:.2f} s of CPU), {megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ergscope", type=Path, help="a release build")
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=5, help="the fastest counts")
    options = parser.parse_args()
    ergscope = options.ergscope.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        make, trace, copy = (Path(scratch, name) for name in ("make", "trace", "copy"))
        source = Path(__file__).with_name("make.c")
        subprocess.run(["cc", "-O2", source, "-o", make, "-lopen-trace-format2"], check=True)
        print("| Trace | Profile | `otf2-print --silent` | Ratio | With wait states | To OTF2 |")
        print("|---|---|---|---|---|---|")
        for name, calls in CASES:
            subprocess.run([make, trace, str(options.events), str(calls)], check=True)
            anchor, ours, theirs = trace / "traces.otf2", [], []
            for _ in range(options.repeats):
                ours.append(cost(ergscope, "report", anchor, "--view", "tree"))
                theirs.append(cost("otf2-print", "--silent", anchor))
            waits = cost(ergscope, "report", anchor, "--json")
            export = cost(ergscope, "export", anchor, "--to", "otf2", "-o", copy)
            cells = [name, in_words(ours), in_words(theirs), f"{min(ours)[0] / min(theirs)[0]:.2f}"]
            cells += [in_words([waits]), in_words([export])]
            print(f"| {' | '.join(cells)} |", flush=True)
            shutil.rmtree(trace)
            shutil.rmtree(copy)


if __name__ == "__main__":
    main()
