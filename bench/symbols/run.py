"""Times symbols for a 500 MB debug binary beside `perf report`, and what they add to a short run.

Needs g++, binutils, perf and 2 GB of disk. Exits with 1 if a target is missed.
"""

import json
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measure import ROOT, arguments

HERE = Path(__file__).resolve().parent
HZ = "100"

MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
typedef long Work(int);
extern Work {names};
static Work *const units[] = {{{names}}};
static double now(clockid_t clock) {{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}}
/* Runs in so many units for so many seconds, and says when it ends. */
int main(int count, char **words) {{
    for (int turn = 0; now(CLOCK_PROCESS_CPUTIME_ID) < atof(words[2]); turn++)
        units[turn % atoi(words[1])](2000);
    printf("%f", now(CLOCK_MONOTONIC));
}}
"""


def run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def link(folder: Path, units: int, program: str) -> None:
    """Links that many copies of the unit, each with its own code and debug information."""
    names = [f"work{number}" for number in range(units)]
    for name in names:
        run(folder, "objcopy", f"--redefine-sym=work={name}", "-G", name, "unit.o", f"{name}.o")
    (folder / "main.c").write_text(MAIN.format(names=", ".join(names)))
    linker = ["-fuse-ld=gold"] if shutil.which("ld.gold") else []
    objects = [f"{name}.o" for name in names]
    run(folder, "cc", "-O2", "-g", "main.c", *objects, *linker, "-lstdc++", "-o", program)
    for name in objects:
        (folder / name).unlink()


def build(folder: Path, megabytes: int) -> int:
    """Makes `large` unless it is there, and gives its number of units."""
    folder.mkdir(parents=True, exist_ok=True)
    note = folder / "units"
    if not note.exists():
        run(folder, "c++", "-O2", "-g", "-fno-gnu-unique", "-c", HERE / "unit.cpp", "-o", "raw.o")
        run(folder, "ld", "-r", "--force-group-allocation", "raw.o", "-o", "unit.o")
        link(folder, 1, "small")
        link(folder, 2, "large")
        each = (folder / "large").stat().st_size - (folder / "small").stat().st_size
        units = megabytes * 10**6 // each + 1
        link(folder, units, "large")
        note.write_text(str(units))
    return int(note.read_text())


def closing_s(folder: Path, ergscope: Path, options: list[str], program: list[str]) -> float:
    """From the program's end until its summary is printed."""
    ended = run(folder, ergscope, "run", "-o", "run.erg", "--force", *options, "--", *program)
    return time.monotonic() - float(ended)


def perf_report_s(folder: Path, options: list[str], program: list[str], rounds: int) -> float:
    record = ["record", "-o", "perf.data", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", HZ]
    run(folder, "perf", *record, *options, "--", *program)
    times = []
    for _ in range(rounds):
        started = time.monotonic()
        run(folder, "perf", "report", "-i", "perf.data", "--stdio")
        times.append(time.monotonic() - started)
    return statistics.median(times)


def check_lines(folder: Path, ergscope: Path) -> None:
    lines = json.loads(run(folder, ergscope, "report", "run.erg", "--json"))["source"]["lines"]
    inlined = sum(line["share"] for line in lines if line["line"] and line["inlined_at"])
    if inlined == 0:
        sys.exit("the run has no inlined lines, so its time says nothing")


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--seconds", default="10", help="how long the program runs")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    ergscope = given.ergscope
    folder = ROOT / f"target/bench-symbols-{given.megabytes}"
    units = build(folder, given.megabytes)
    print(f"{(folder / 'large').stat().st_size / 1e6:.0f} MB in {units} compilation units")

    def median_closing_s(hz: str, program: list[str]) -> float:
        options, rounds = ["--sample-hz", hz], range(given.rounds)
        return statistics.median(closing_s(folder, ergscope, options, program) for _ in rounds)

    missed = False
    for hot in sorted({min(10, units), units}):
        program = ["./large", str(hot), given.seconds]
        ours = median_closing_s(HZ, program)
        check_lines(folder, ergscope)
        print(f"samples in {hot} units: ergscope closes the run in {ours:.3f} s")
        for what, options, rounds in [
            ("with call stacks and inlined frames", ["-g"], 1),
            ("with function names alone", [], given.rounds),
        ]:
            theirs = perf_report_s(folder, options, program, rounds)
            missed |= ours > theirs
            print(f"  perf report {what}: {theirs:.3f} s; ergscope takes {ours / theirs:.2f} of it")
    sampled, bare = (median_closing_s(hz, ["./small", "1", "0.3"]) for hz in (HZ, "0"))
    print(f"a run of 0.3 s closes in {sampled * 1e3:.0f} ms; without samples, {bare * 1e3:.0f} ms")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
