"""Prints what ergscope and EZTrace add to an MPI call, between two pinned ranks of Open MPI.

Needs two idle cores, and Debian's libopenmpi-dev and eztrace. Exits with 1 if ergscope adds
more than twice two reads of the cycle counter to a call of the ping-pong.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from measure import arguments

HERE = Path(__file__).resolve().parent
MOST_FLOORS = 2
LAUNCHER = (
    "mpirun.openmpi --allow-run-as-root --bind-to core --mca pml ob1 --mca btl self,vader "
    "--mca plm isolated --mca oob_tcp_if_include lo -np 2"
)


class Times(NamedTuple):
    """Nanoseconds, as pingpong.c prints them."""

    two_reads: float
    message: float
    allreduce: float
    alone: float


def measure(command: list[str | Path]) -> Times:
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return Times(*map(float, output.split("figures")[1].split()[:4]))


def commands(ergscope: Path) -> dict[str, list[str | Path]]:
    launcher = LAUNCHER.split()
    tools: dict[str, list[str | Path]] = {"none": [*launcher, "./pingpong"]}
    for mode in ("trace", "profile"):
        options = ["--quiet", "--force", "-o", "run.erg", "--mode", mode]
        tools[f"ergscope, {mode}"] = [ergscope, "run", *options, "--", *tools["none"]]
    if shutil.which("eztrace"):
        tools["EZTrace"] = [*launcher, "eztrace", "-t", "openmpi", "./pingpong"]
    else:
        print("EZTrace is not installed, and is left out")
    return tools


def compare(ergscope: Path, rounds: int) -> bool:
    tools = commands(ergscope)
    runs: dict[str, list[Times]] = {name: [] for name in tools}
    # In turn, so that a change of load hits all.
    for _ in range(rounds):
        for name, command in tools.items():
            runs[name].append(measure(command))
            shutil.rmtree("pingpong_trace", ignore_errors=True)
    best = {name: Times(*map(min, zip(*times, strict=True))) for name, times in runs.items()}
    plain = best.pop("none")
    print(f"two counter reads: {plain.two_reads:.1f} ns; a message is a send and a receive")
    print(f"{'ns':20}{'message':>9}{'a call':>9}{'floors':>8}{'allreduce':>11}{'alone':>8}")
    print(f"{'no tool':20}{plain.message:9.1f}{'':17}{plain.allreduce:11.1f}{plain.alone:8.1f}")
    is_met = True
    for name, times in best.items():
        added = Times(*(ours - base for ours, base in zip(times, plain, strict=True)))
        floors = added.message / 2 / plain.two_reads
        print(
            f"{name:20}{added.message:+9.1f}{added.message / 2:+9.1f}{floors:8.2f}"
            f"{added.allreduce:+11.1f}{added.alone:+8.1f}"
        )
        is_met &= floors <= MOST_FLOORS or not name.startswith("ergscope")
    print(f"target: at most {MOST_FLOORS} floors: {'met' if is_met else 'MISSED'}")
    return is_met


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    ergscope = options.ergscope
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run(["mpicc.openmpi", "-O2", HERE / "pingpong.c", "-o", "pingpong"], check=True)
        return 0 if compare(ergscope, options.rounds) else 1


if __name__ == "__main__":
    sys.exit(main())
