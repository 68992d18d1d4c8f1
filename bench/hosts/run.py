"""What OpenMP constructs, Python annotations and --torch cost, each beside the bare program.

usage: run.py ERGSCOPE RIG [ROUNDS], where RIG is the folder of rigs/hosts.sh
A team has one thread, unless OMP_NUM_THREADS says otherwise.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def nanoseconds(command: list[str]) -> float:
    variables = {
        "OMP_NUM_THREADS": "1",
        **os.environ,
        "PYTHONPATH": str(HERE.parents[1] / "python"),
    }
    return float(subprocess.run(command, env=variables, capture_output=True, check=True).stdout)


def main(ergscope: str, rig: Path, rounds: int, scratch: str) -> None:
    llvm = [f"{flag}{rig}/omp-new" for flag in ("-I", "-L", "-Wl,-rpath,")]
    for compiler, flags in [("gcc", []), ("clang-19", llvm)]:
        build = [compiler, "-O2", "-g", "-fopenmp", str(HERE / "teams.c"), *flags]
        subprocess.run([*build, "-o", f"{scratch}/{compiler}"], check=True)
    python = [str(rig / "3.12/bin/python3"), str(HERE / "calls.py")]
    run = [ergscope, "run", "--quiet", "--force", "-o", f"{scratch}/run.erg"]

    def pair(command: list[str], *options: str) -> tuple[list[str], list[str]]:
        return command, [*run, *options, "--", *command]

    cases = {
        "parallel region, libgomp": pair([f"{scratch}/gcc", "region"]),
        "parallel region, libomp": pair([f"{scratch}/clang-19", "region"]),
        "loop with its barrier, libomp": pair([f"{scratch}/clang-19", "loop"]),
        "task, libomp": pair([f"{scratch}/clang-19", "task"]),
        "with region()": pair([*python, "block"]),
        "@region": pair([*python, "call"]),
        "operator, --torch": pair([*python, "operator"], "--torch"),
        "operator, PyTorch's profiler": ([*python, "operator"], [*python, "profiled"]),
    }
    print(f"{'':32}{'bare':>10}{'measured':>12}{'ratio':>8}")
    for name, commands in cases.items():
        times = [[nanoseconds(command) for command in commands] for _ in range(rounds)]
        bare, measured = (statistics.median(column) for column in zip(*times))
        print(f"{name:32}{bare:7.0f} ns{measured:9.0f} ns{measured / bare:8.2f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        count = int(sys.argv[3]) if sys.argv[3:] else 5
        main(sys.argv[1], Path(sys.argv[2]).resolve(), count, folder)
