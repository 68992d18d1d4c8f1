"""Prints what the rocprofiler-sdk adapter costs beyond a client whose callbacks are empty.

Runs on the mock SDK of tests/rocprofiler, so the real SDK's own time is not in the figures. The
mock keeps memory for each call as the real one does.
Needs a C compiler. Exits with 1 if a target is missed.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from measure import ROOT, arguments, output, report_of

HERE = Path(__file__).resolve().parent
COUNT = 1_000_000
MOST_NS = 100
MOST_GROWTH_MB = 1
MOST_PEAK_MB = 128
SAMPLES_EACH = 12


class Cost(NamedTuple):
    """CPU time for each call or launch, and the memory at the end."""

    caller_ns: float
    other_threads_ns: float
    peak_mb: float
    private_mb: float


def parse(output: str) -> Cost:
    return Cost(*map(float, output.split()[:4]))


def with_empty_client(work: str) -> Cost:
    variables = {"ROCP_TOOL_LIBRARIES": str(Path("client.so").resolve())}
    if work == "samples":
        variables |= {"MOCK_FAULT": "client-samples", "ROCPROFILER_PC_SAMPLING_BETA_ENABLED": "1"}
    return parse(output("./launch", work, str(COUNT), **variables))


def with_ergscope(
    ergscope: Path, work: str, count: int = COUNT, tracer: str = "rocprofiler"
) -> Cost:
    options = ["--quiet", "--force", "-o", "run.erg", "--sysfs", "sys", "--amd-tracer", tracer]
    options += ["--pc-sampling"] if work == "samples" else []
    return parse(output(ergscope, "run", *options, "--", "./launch", work, str(count)))


def build() -> None:
    output(ROOT / "tests/rocprofiler/mock/build.sh", ".", "1", "0", OPTIMISE="-O2")
    Path("sys/class/kfd").mkdir(parents=True)
    libraries = ["-Llib", "-lamdhip64", "-Wl,-rpath,$ORIGIN/lib"]
    output("cc", "-O2", "-DMAJOR=1", "-DMINOR=0", HERE / "launch.c", *libraries, "-o", "launch")


def check_time(ergscope: Path, rounds: int) -> bool:
    # In turn, so that a change of load hits both.
    calls, launches, samples = (
        [(with_empty_client(work), with_ergscope(ergscope, work)) for _ in range(rounds)]
        for work in ("calls", "launches", "samples")
    )
    print(f"{'CPU time, ns':34}{'empty':>8}{'ergscope':>10}{'ours':>8}  target")
    is_met = True
    for label, pairs, field, each in (
        ("a call", calls, "caller_ns", 1),
        ("a launch, on the calling thread", launches, "caller_ns", 1),
        ("its record, on the SDK's thread", launches, "other_threads_ns", 1),
        ("a PC sample, on the SDK's thread", samples, "other_threads_ns", SAMPLES_EACH),
    ):
        empty, ours = (
            statistics.median(getattr(cost, field) / each for cost in costs)
            for costs in zip(*pairs, strict=True)
        )
        print(f"{label:34}{empty:8.1f}{ours:10.1f}{ours - empty:8.1f}  <= {MOST_NS}")
        is_met &= ours - empty <= MOST_NS
    return is_met


def check_memory(ergscope: Path) -> bool:
    # With the default tracer. The mock is so quick that the shorter run needs this many calls to
    # reach the hand-over.
    few, many = (with_ergscope(ergscope, "launches", n * COUNT, "auto") for n in (3, 10))
    report = report_of(ergscope, "run.erg")
    kernels = sum(kernel["calls"] for kernel in report["gpu"]["kernels"])
    dropped = report["trust"]["dropped_events"]
    # The peak includes the recorder's shared pool, which fills further when the collector lags.
    for label, cost in (("three million", few), ("ten million", many)):
        print(f"{label} launches: {cost.private_mb:.1f} MB private, {cost.peak_mb:.1f} MB at peak")
    print(f"the longer run holds {kernels:,} kernels, warm-up included, and dropped {dropped}")
    is_constant = many.private_mb - few.private_mb <= MOST_GROWTH_MB
    return is_constant and many.peak_mb <= MOST_PEAK_MB and kernels >= 10 * COUNT and not dropped


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    ergscope = options.ergscope
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        build()
        results = [check_time(ergscope, options.rounds), check_memory(ergscope)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
