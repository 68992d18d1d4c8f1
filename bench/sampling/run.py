"""Samples xz, sqlite3, NumPy and LAMMPS: how right the result is, and what it costs.

`agree` has `perf record` sample the same execution, and needs root or perf_event_paranoid <= 1.
`cost` runs each program in pairs, bare and measured, in alternating order.
`stolen` gives the time that samples take from a spinning thread.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import peer
from programs import ENVIRONMENT, Program, prepare

PARTS = ["agree", "stolen", "cost"]
TOP = 5
MAX_DEVIATIONS = 3.0
MIN_WHOLE = 0.99
MAX_SLOWDOWN = 0.01


@dataclass
class Bench:
    ergscope: str
    folder: Path

    def execute(self, command: list[str]) -> tuple[float, tuple[int, bytes]]:
        """The seconds that it took, and its status and output."""
        start = time.perf_counter()
        done = subprocess.run(
            command, cwd=self.folder, env=ENVIRONMENT, capture_output=True, check=False
        )
        return time.perf_counter() - start, (done.returncode, done.stdout)

    def measured(self, program: Program, sampler: str) -> list[str]:
        options = ["-o", "run.erg", "--force", "--sampler", sampler]
        return [self.ergscope, "run", *options, "--", *program.command]

    def report(self) -> Any:
        return json.loads(self.execute([self.ergscope, "report", "run.erg", "--json"])[1][1])


def shares(report: Any) -> dict[str, float]:
    """By symbol, as perf counts."""
    found: dict[str, float] = defaultdict(float)
    for row in report["samples"]:
        is_python = row["module"] == "[python]"
        name = "_PyEval_EvalFrameDefault" if is_python else row["function"].split("(")[0]
        # glibc gives one function both names.
        name = name.replace("__memcpy_", "__memmove_")
        found[name] += row["symbol_s"] / report["sampling"]["cpu_s"]
    return found


def agree(bench: Bench, program: Program, sampler: str) -> bool:
    _, bare = bench.execute(program.command)
    _, result = bench.execute([*peer.RECORD, "--", *bench.measured(program, sampler)])
    report = bench.report()
    sampling, ours = report["sampling"], shares(report)
    theirs = peer.samples(bench.folder / "perf.data", Path(program.command[0]).name)
    count, searched = sampling["samples"], sampling["searched_stacks"]
    whole = 1 - sampling["cut_stacks"] / count
    is_same = result == bare and bare[0] == 0 and bool(bare[1])
    print(
        f"{program.name}, {sampler}: output and status {'unchanged' if is_same else 'DIFFER'}; "
        f"{whole:.2%} of {count} stacks reach the entry ({searched} by a search)"
    )
    worst = 0.0 if theirs else math.inf
    for name, samples in theirs.most_common(TOP):
        share = samples / theirs.total()
        deviation = math.sqrt(share * (1 - share) * (1 / count + 1 / theirs.total()))
        off = abs(ours[name] - share) / deviation
        worst = max(worst, off)
        print(f"  {name[-50:]:50} {ours[name]:6.1%}  perf {share:6.1%}  {off:4.1f} deviations")
    return is_same and whole >= MIN_WHOLE and worst <= MAX_DEVIATIONS


def summary(ratios: list[float]) -> str:
    error = 2.5 * statistics.stdev(ratios) / math.sqrt(len(ratios))
    return f"{statistics.median(ratios) - 1:+.2%} ± {error:.2%}"


def cost(bench: Bench, program: Program, sampler: str, pairs: int) -> bool:
    own, whole, bares = [], [], []
    commands = [program.command, bench.measured(program, sampler)]
    bench.execute(program.command)
    for pair in range(pairs):
        order = -1 if pair % 2 else 1
        bare_s, measured_s = [bench.execute(it)[0] for it in commands[::order]][::order]
        own.append(bench.report()["run"]["wall_s"] / bare_s)
        whole.append(measured_s / bare_s)
        bares.append(bare_s)
    print(
        f"{program.name}, {sampler}: bare {statistics.median(bares):.1f} s; the program "
        f"{summary(own)}; with ergscope's start, symbols and summary {summary(whole)}"
    )
    return statistics.median(whole) - 1 <= MAX_SLOWDOWN


def stolen(bench: Bench, sampler: str, pairs: int) -> bool:
    source = Path(__file__).resolve().with_name("stolen.c")
    bench.execute(["cc", "-O2", str(source), "-o", "stolen"])
    program = Program("stolen", ["./stolen", "1"])
    commands = [program.command, bench.measured(program, sampler)]
    rounds = [[float(bench.execute(it)[1][1]) for it in commands] for _ in range(pairs)]
    ratios = [1 + measured - bare for bare, measured in rounds]
    print(f"interruptions, {sampler}: {summary(ratios)} of the thread's time")
    return statistics.median(ratios) - 1 <= MAX_SLOWDOWN


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ergscope", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--programs", nargs="+", choices=["xz", "sqlite3", "numpy", "lammps"])
    parser.add_argument("--samplers", nargs="+", default=["auto", "timer"])
    parser.add_argument("--seconds", type=float, default=10, help="about how long a run takes")
    parser.add_argument("--pairs", type=int, default=6, help="at least 2")
    asked = parser.parse_args()
    met = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(str(asked.ergscope.resolve()), Path(folder))
        programs = prepare(bench.folder, asked.seconds)
        chosen = [it for it in programs if not asked.programs or it.name in asked.programs]
        cases = [(program, sampler) for program in chosen for sampler in asked.samplers]
        if "agree" in asked.parts:
            met += [agree(bench, *case) for case in cases]
        if "stolen" in asked.parts:
            met += [stolen(bench, it, max(2, asked.pairs)) for it in asked.samplers]
        if "cost" in asked.parts:
            met += [cost(bench, *case, max(2, asked.pairs)) for case in cases]
    print(f"{sum(met)} of {len(met)} cases meet their targets")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
