"""What the CUDA adapter costs beyond a client whose callbacks are empty. Needs no GPU.

Runs on the stand-ins of tests/cuda_mock, whose own cost is small and steady. Exits with 1 if the
target is missed.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from live import Command, interleaved, measuring
from measure import output, report_of

HERE = Path(__file__).resolve().parent
MOCK = HERE.parents[1] / "tests/cuda_mock"
MOST_NS = 100
# What each kind of work gives ergscope to record.
RECORDED = {"call": 1, "launch": 2}


def build(work: Path) -> None:
    driver, cupti = work / "libcuda.so.1", work / "libcupti.so.13"
    files: list[tuple[Path, Command]] = [
        (driver, ["-shared", MOCK / "libcuda.c", MOCK / "memory.c"]),
        (cupti, ["-shared", MOCK / "libcupti.c", MOCK / "profiler.c", driver]),
        (
            work / "client.so",
            ["-shared", "-DCLIENT", "-Wl,-z,nodelete", HERE / "own_cost.c", cupti],
        ),
        (work / "program", [HERE / "own_cost.c", driver]),
    ]
    for file, words in files:
        output("cc", "-O2", "-fPIC", f"-I{MOCK}", *words, f"-Wl,-soname,{file.name}", "-o", file)


def main(ergscope: str, work: Path) -> bool:
    build(work)
    run, passed = work / "run.erg", True
    mocked: list[str | Path] = [
        "env",
        f"LD_LIBRARY_PATH={work}",
        f"LD_PRELOAD={work}/libcupti.so.13",
    ]
    for kind, recorded in RECORDED.items():
        program: list[str | Path] = [work / "program", kind]
        variants = {
            "empty": [*mocked, f"CUDA_INJECTION64_PATH={work}/client.so", *program],
            "ergscope": [*mocked, *measuring(ergscope, run, "--sample-hz=0"), *program],
        }
        empty, ours = (
            statistics.median(ns for (ns,) in runs) for runs in interleaved(variants, 5).values()
        )
        report = report_of(ergscope, run)
        visits = sum(region["visits"] for region in report["regions"])
        if visits < recorded * 2_000_000 or report["trust"]["dropped_events"]:
            sys.exit(f"ergscope recorded only {visits} visits, so its time means nothing")
        each = (ours - empty) / recorded
        print(
            f"A {kind}: {ours:.0f} ns, {empty:.0f} with empty callbacks; {each:.0f} a call or record"
        )
        passed &= each <= MOST_NS
    return passed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(sys.argv[1], Path(folder)))
