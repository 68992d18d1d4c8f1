"""Prints what recording and reading cost, each beside its floor or peer from the same run.

Needs cargo, a C and a C++ compiler, uftrace, two cores and 2 GB in the temporary folder.
Exits with 1 if a target is missed.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import ROOT, arguments, cost, in_turn, output, report_of

HERE = Path(__file__).resolve().parent
PAIRS = 2_500_000
LONG_PAIRS = 50_000_000
TIMED_CALL = "instrumented call + return"
UFTRACE_CALL = "uftrace, -finstrument-functions"
UFTRACE = ["uftrace", "record", "--no-libcall", "--no-event", "-d", "uftrace.data"]


@dataclass
class Timing:
    """One run of a `pairs` program."""

    pair_ns: float
    peak_mb: float


def threads_of(pid: int) -> list[int]:
    return [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()]


def family(pid: int) -> list[int]:
    """The process and its children."""
    children = subprocess.run(["pgrep", "-P", str(pid)], stdout=subprocess.PIPE, check=False)
    return [pid, *map(int, children.stdout.split())]


def peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def time_pairs(command: list[str], pairs: int = PAIRS, one_core: bool = False) -> Timing:
    pipe = subprocess.PIPE
    with subprocess.Popen([*command, str(pairs)], stdin=pipe, stdout=pipe, bufsize=0) as process:
        assert process.stdin and process.stdout
        process.stdout.readline()
        # The collector widens the affinity that it inherits, so it is pinned once it runs.
        core = {max(os.sched_getaffinity(0))}
        for pid in family(process.pid) if one_core else []:
            for thread in threads_of(pid):
                os.sched_setaffinity(thread, core)
        process.stdin.write(b"\n")
        pair_ns = float(process.stdout.readline())
        peak = sum(map(peak_mb, family(process.pid)))
    if process.returncode != 0:
        sys.exit(f"{command} failed")
    return Timing(pair_ns, peak)


def medians(rounds: int, trials: dict[str, Callable[[], float]]) -> dict[str, float]:
    return {name: statistics.median(it) for name, it in in_turn(rounds, trials).items()}


class Bench:
    """The built programs in the working folder, and the table so far."""

    def __init__(self, ergscope: str, rounds: int) -> None:
        self.ergscope, self.rounds, self.missed = ergscope, rounds, False
        self.run = [ergscope, "run", "--quiet", "--force", "-o", "run.erg", "--mode", "trace", "--"]
        flags = output(ergscope, "config", "--cflags", "--libs").split()
        for name, extra in {
            "floor": ["-DFLOOR"],
            "handles": ["-DHANDLES", *flags],
            "names": ["-DNAMES", *flags],
            "hooks": ["-finstrument-functions"],
        }.items():
            output("cc", "-O2", HERE / "pairs.c", "-o", name, *extra)
        output(ergscope, "cc", "cc", "-O2", HERE / "pairs.c", "-o", "functions")
        rules = "SCOREP_REGION_NAMES_BEGIN EXCLUDE region? SCOREP_REGION_NAMES_END"
        Path("all.filter").write_text(rules)
        target = ROOT / "target/tracy"
        manifest = HERE / "tracy/Cargo.toml"
        build = ["cargo", "build", "-q", "--release", "--examples"]
        output(*build, "--manifest-path", manifest, "--target-dir", target)
        shutil.copy(target / "release/examples/pairs", "tracy")

    def show(self, what: str, figure: str, beside: str = "", met: bool | None = None) -> None:
        self.missed |= met is False
        verdict = {None: "", True: "met", False: "MISSED"}[met]
        print(f"{what:<46}{figure:>12}  {beside:<48}{verdict}".rstrip(), flush=True)

    def record(self, program: str, pairs: int = PAIRS, one_core: bool = False) -> Timing:
        timing = time_pairs([*self.run, program], pairs, one_core)
        report = report_of(self.ergscope, "run.erg")
        if report["run"]["events"] != 2 * pairs:
            sys.exit(f"{program}: {report['run']['events']} of {2 * pairs} events were kept")
        return timing

    def instrumented(self, *options: str, pairs: int = PAIRS, kept: bool = True) -> Timing:
        timing = time_pairs([*self.run[:-1], *options, "--", "./functions"], pairs)
        report = report_of(self.ergscope, "run.erg")
        visits = sum(row["visits"] for row in report["regions"])
        if visits != pairs * kept:
            sys.exit(f"{options}: {visits} of {pairs} visits were kept")
        return timing

    def uftrace(self, pairs: int = PAIRS) -> Timing:
        shutil.rmtree("uftrace.data", ignore_errors=True)
        return time_pairs([*UFTRACE, "./hooks"], pairs)

    def pairs(self) -> None:
        rows: dict[str, tuple[Callable[[], Timing], float | None]] = {
            "two cycle-counter reads": (lambda: time_pairs(["./floor"]), None),
            "enter + exit by handle": (lambda: self.record("./handles"), 1.25),
            "enter + exit by name": (lambda: self.record("./names"), 1.5),
            "by handle, collector on the program's core": (
                lambda: self.record("./handles", one_core=True),
                2.2,
            ),
            "by handle, linked but not measured": (lambda: time_pairs(["./handles"]), 0.25),
            "by name, linked but not measured": (lambda: time_pairs(["./names"]), 0.25),
            TIMED_CALL: (lambda: self.instrumented("--throttle", "off"), 1.4),
            "  throttled": (lambda: self.instrumented(pairs=LONG_PAIRS), 0.4),
            "  filtered": (
                lambda: self.instrumented("--filter", "all.filter", pairs=LONG_PAIRS, kept=False),
                0.4,
            ),
            "  not measured": (lambda: time_pairs(["./functions"]), None),
            "  timed, with --counters page-faults": (
                lambda: self.instrumented(
                    "--throttle", "off", "--counters", "page-faults", pairs=PAIRS // 25
                ),
                None,
            ),
            UFTRACE_CALL: (self.uftrace, None),
            "Tracy, queueing in memory": (lambda: time_pairs(["./tracy"]), None),
        }
        results = [[trial().pair_ns for trial, _ in rows.values()] for _ in range(self.rounds)]
        for column, (what, (_, target)) in enumerate(rows.items()):
            pair_ns = statistics.median(row[column] for row in results)
            ratio = statistics.median(row[column] / row[0] for row in results)
            beside = f"{ratio:.2f}x the floor" + (f", target {target}x" if target else "")
            self.show(what, f"{pair_ns:.1f} ns", beside, ratio <= target if target else None)
        ours, theirs = map(list(rows).index, (TIMED_CALL, UFTRACE_CALL))
        ratio = statistics.median(row[ours] / row[theirs] for row in results)
        self.show("an instrumented call against uftrace's", f"{ratio:.2f}x", "target 1x", ratio < 1)

    def long_run(self) -> None:
        alone = time_pairs(["./handles"]).peak_mb
        for pairs in (PAIRS, LONG_PAIRS):
            added = self.record("./handles", pairs).peak_mb - alone
            what = f"memory added, {2 * pairs:,} events"
            self.show(what, f"{added:.0f} MB", "all our processes, target 64 MB", added <= 64)
        self.uftrace(LONG_PAIRS)
        ours, theirs = (
            sum(file.stat().st_size for file in Path(folder).iterdir()) / (2 * LONG_PAIRS)
            for folder in ("run.erg", "uftrace.data")
        )
        beside = f"uftrace {theirs:.1f} B, target 2 B"
        self.show("trace on disk, an event", f"{ours:.2f} B", beside, ours <= 2)

    def reading(self) -> None:
        """Reads what `long_run` recorded."""
        report = [self.ergscope, "report", "run.erg"]
        trials = {
            "ours": lambda: cost(*report).wall_s,
            "theirs": lambda: cost("uftrace", "report", "-d", "uftrace.data").wall_s,
            "floor": lambda: time_pairs(["./floor"]).pair_ns,
        }
        ours, theirs, floor_ns = medians(3, trials).values()
        what = f"report on {2 * LONG_PAIRS:,} events"
        beside = f"{theirs / ours:.1f}x as fast as uftrace's {theirs:.1f} s, target 5x"
        self.show(what, f"{ours:.2f} s", beside, theirs / ours >= 5)
        pair_ns = ours * 1e9 / LONG_PAIRS
        beside = f"{pair_ns / floor_ns:.2f}x the floor, target 1.5x"
        self.show("  a pair read", f"{pair_ns:.1f} ns", beside, pair_ns <= 1.5 * floor_ns)
        peak = cost(*report).peak_mb
        self.show("  its memory", f"{peak:.0f} MB", "target 200 MB", peak <= 200)

    def start(self) -> None:
        run = [self.ergscope, "run", "--force", "-o", "true.erg", "--", "true"]
        trials = {
            "ours": lambda: 1e3 * cost(*run).wall_s,
            "shell": lambda: 1e3 * cost("sh", "-c", "true").wall_s,
        }
        ours, shell = medians(51, trials).values()
        beside = f"sh -c true {shell:.2f} ms, target {10 * shell + 30:.1f} ms"
        self.show("ergscope run -- true", f"{ours:.1f} ms", beside, ours <= 10 * shell + 30)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--only-pairs", action="store_true", help="leave out the long runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["ERGSCOPE_HOME"] = f"{folder}/home"
        bench = Bench(str(options.ergscope), options.rounds)
        bench.pairs()
        if not options.only_pairs:
            bench.long_run()
            bench.reading()
            bench.start()
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
