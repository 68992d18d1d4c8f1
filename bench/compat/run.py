"""Prints what a region costs through Caliper's and Score-P's calls, beside two cycle-counter reads.

Needs a C and a C++ compiler and two cores. Exits with 1 if a target is missed.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import arguments, in_turn, output, report_of

SOURCE = Path(__file__).resolve().with_name("pairs.c")
MEASURED, DORMANT, LULESH_PERCENT = 1.6, 0.25, 1.0
# LULESH frees large arrays at each step. Whether malloc then returns their pages turns on what else
# lies in the heap, and is worth a sixth of the time, so it never does.
STEADY = {
    "OMP_NUM_THREADS": "1",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
}
SCOREP = "scorep --user --nocompiler gcc"
# Each program's name in the table, and how it is built.
PROGRAMS = {
    "caliper": ("CALI_MARK_BEGIN and _END", "gcc -DCALIPER", "-lcaliper"),
    "phases": ("CALI_MARK_PHASE_BEGIN and _END", "gcc -DCALIPER_PHASES", "-lcaliper"),
    "guards": ("CALI_CXX_MARK_SCOPE", "g++ -DCALIPER_GUARDS", "-lcaliper"),
    "handles": ("SCOREP_USER_REGION_BEGIN and _END", f"{SCOREP} -DSCOREP_HANDLES", ""),
    "names": ("SCOREP_USER_REGION_BY_NAME_BEGIN and _END", f"{SCOREP} -DSCOREP_NAMES", ""),
}
NO_SCOREP = {"SCOREP_ENABLE_PROFILING": "false", "SCOREP_ENABLE_TRACING": "false"}


def adopt_environment(ergscope: str) -> None:
    listing = output("sh", "-c", 'eval "$("$0" env)" && env -0', ergscope)
    for entry in filter(None, listing.split("\0")):
        name, _, value = entry.partition("=")
        os.environ[name] = value


def pair_ns(*command: str, pairs: int) -> float:
    return float(output(*command, str(pairs), **NO_SCOREP).split()[1])


def measured_pair_ns(ergscope: str, program: str, pairs: int) -> float:
    run = [ergscope, "run", "--quiet", "--force", "-o", "run.erg", "--mode", "trace", "--"]
    nanoseconds = pair_ns(*run, program, pairs=pairs)
    events = report_of(ergscope, "run.erg")["run"]["events"]
    if events != 2 * pairs:
        sys.exit(f"{program}: {events} of {2 * pairs} events were kept")
    return nanoseconds


def show(what: str, figures: str, met: bool | None = None) -> bool:
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"{what:<58}{figures:<44}{verdict}".rstrip(), flush=True)
    return met is not False


def regions(ergscope: str, pairs: int, rounds: int) -> bool:
    output("gcc", "-O2", "-DFLOOR", SOURCE, "-o", "floor")
    trials: dict[str, Callable[[], float]] = {"floor": partial(pair_ns, "./floor", pairs=pairs)}
    for program, (name, compiler, libraries) in PROGRAMS.items():
        output(*compiler.split(), "-O2", SOURCE, "-o", program, *libraries.split())
        trials[name] = partial(measured_pair_ns, ergscope, f"./{program}", pairs)
        trials[f"{name}, not measured"] = partial(pair_ns, f"./{program}", pairs=pairs)
    medians = {name: statistics.median(all_ns) for name, all_ns in in_turn(rounds, trials).items()}
    floor = medians.pop("floor")
    met = show("two cycle-counter reads", f"{floor:5.1f} ns")
    for name, nanoseconds in medians.items():
        target = DORMANT if name.endswith("not measured") else MEASURED
        figures = f"{nanoseconds:5.1f} ns  {nanoseconds / floor:.2f} x floor  target {target}"
        met &= show(name, figures, nanoseconds <= target * floor)
    return met


def lulesh(plain: Path, annotated: Path, words: list[str], rounds: int) -> bool:
    """LULESH's own time is that of its main loop; the wall time adds the start and the report."""
    report = "runtime-report,output=report.txt"
    runs = {"plain": (plain, ""), "not measured": (annotated, ""), "measured": (annotated, report)}
    walls: dict[str, list[float]] = {name: [] for name in runs}

    def loop_s(name: str) -> float:
        program, config = runs[name]
        start = time.perf_counter()
        lines = output(program, *words, CALI_CONFIG=config, **STEADY).splitlines()
        walls[name].append(time.perf_counter() - start)
        grind = next(line for line in lines if line.startswith("Grind time"))
        return float(grind.rpartition("(")[2].split()[0])

    loops = in_turn(rounds, {name: partial(loop_s, name) for name in runs})
    if Path("report.txt").read_text().count("Path") != rounds:
        sys.exit("LULESH was not measured")
    base = loops["plain"]
    met = show("LULESH's main loop, plain", f"{statistics.median(base):.3f} s")
    for name in ["not measured", "measured"]:
        ratios = [seconds / before for seconds, before in zip(loops[name], base, strict=True)]
        percent = 100 * (statistics.median(ratios) - 1)
        figures = f"{percent:+.2f}%  target {LULESH_PERCENT}%"
        met &= show(f"LULESH's main loop, annotated, {name}", figures, percent <= LULESH_PERCENT)
    outside_s = {
        name: statistics.median(a - b for a, b in zip(walls[name], loops[name], strict=True))
        for name in runs
    }
    show("Starting and writing", f"{outside_s['measured'] - outside_s['plain']:+.3f} s")
    return met


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--pairs", type=int, default=2_500_000, help="a multiple of 8")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument(
        "--lulesh",
        type=lambda path: Path(path).resolve(),
        nargs=2,
        metavar=("PLAIN", "ANNOTATED"),
        help="one LULESH, built without its annotations and with them",
    )
    parser.add_argument("--lulesh-arguments", default="-s 30 -i 100")
    options = parser.parse_args()
    ergscope = str(options.ergscope)
    adopt_environment(ergscope)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        met = regions(ergscope, options.pairs, options.rounds)
        if options.lulesh:
            plain, annotated = options.lulesh
            met &= lulesh(plain, annotated, options.lulesh_arguments.split(), options.rounds)
    sys.exit(not met)


if __name__ == "__main__":
    main()
