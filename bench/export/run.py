#!/usr/bin/env python3
"""Prints the CPU time, peak memory and size of each export of a long trace, beside the report.

Needs a C compiler, and for 100 million events 7 GB in the temporary folder.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FORMATS = ["otf2", "perfetto", "chrome", "parquet", "cali", "json-split", "cubex", "folded"]
TARGET_MB = 300


def cost(command: list[str]) -> tuple[float, float]:
    """Its CPU seconds and peak megabytes."""
    quiet = [(os.POSIX_SPAWN_OPEN, out, os.devnull, os.O_WRONLY, 0) for out in (1, 2)]
    child = os.posix_spawn(command[0], command, os.environ, file_actions=quiet)
    _, ending, usage = os.wait4(child, 0)
    if ending != 0:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def record(ergscope: str, events: int, folder: Path) -> str:
    flags = subprocess.check_output([ergscope, "config", "--cflags", "--libs"], text=True).split()
    source, program, run = Path(__file__).with_name("events.c"), folder / "events", folder / "run"
    subprocess.run(["cc", "-O2", "-pthread", source, "-o", program, *flags], check=True)
    options = ["--quiet", "--mode=trace", f"--output={run}"]
    subprocess.run([ergscope, "run", *options, "--", program, str(events)], check=True)
    return str(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ergscope", type=os.path.abspath, help="a release build")
    parser.add_argument("--events", type=int, default=100_000_000)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        run = record(arguments.ergscope, arguments.events, Path(temporary))
        print(f"{arguments.events:,} events; the target is {TARGET_MB} MB\n")
        print("| Format | CPU time | Peak memory | Size |\n|---|---|---|---|")
        seconds, peak_mb = cost([arguments.ergscope, "report", run])
        print(f"| The report alone | {seconds:.1f} s | {peak_mb:.0f} MB | |", flush=True)
        too_large = []
        for name in arguments.formats:
            out = Path(temporary, "out")
            command = [arguments.ergscope, "export", run, f"--to={name}", f"--output={out / name}"]
            seconds, peak_mb = cost(command)
            size_mb = sum(it.stat().st_size for it in out.rglob("*") if it.is_file()) / 1e6
            shutil.rmtree(out)
            print(
                f"| `{name}` | {seconds:.1f} s | {peak_mb:.0f} MB | {size_mb:,.1f} MB |", flush=True
            )
            if peak_mb > TARGET_MB:
                too_large.append(name)
    if too_large:
        sys.exit(f"over the target: {', '.join(too_large)}")


if __name__ == "__main__":
    main()
