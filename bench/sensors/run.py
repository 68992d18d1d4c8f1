"""Prints what polling 8 GPUs' gpu_metrics files at 1 ms costs, beside bare reads of the same files.

The files are a stand-in tree in which every counter moves each millisecond, so the figures leave
out the driver's own work. Needs a C compiler. Exits with 1 if the target is missed.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

from measure import ROOT, arguments

HERE = Path(__file__).resolve().parent
GPUS = 8
TARGET_PERCENT = 2.0
# A poller that is cheap because it is late has not met the target.
FEWEST_READS_A_SECOND = 950


@dataclass
class Cost:
    percent_of_a_core: float
    wakes_a_second: float
    reads_a_second: float


@contextmanager
def running(command: Sequence[str | Path]) -> Iterator[int]:
    with subprocess.Popen(command) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def threads(pid: int) -> list[Path]:
    return list(Path(f"/proc/{pid}/task").iterdir())


def children_threads(pid: int) -> list[Path]:
    children = subprocess.run(["pgrep", "-P", str(pid)], stdout=subprocess.PIPE, check=True)
    return [thread for child in children.stdout.split() for thread in threads(int(child))]


def sensor_threads(pid: int) -> list[Path]:
    return [t for t in children_threads(pid) if "amdgpu" in (t / "comm").read_text()]


def used(watched: list[Path]) -> list[float]:
    """The threads' CPU time in hundredths of a second, their sleeps and their reads, so far."""

    def total(file: str, key: str) -> int:
        return sum(int((t / file).read_text().split(key)[1].split()[0]) for t in watched)

    nanoseconds = sum(int((t / "schedstat").read_text().split()[0]) for t in watched)
    return [nanoseconds / 1e7, total("status", "\nvoluntary_ctxt_switches:"), total("io", "syscr:")]


def cost(command: Sequence[str | Path], pick: Callable[[int], list[Path]], seconds: float) -> Cost:
    with running(command) as pid:
        time.sleep(0.5)
        watched = pick(pid)
        began, before = time.monotonic(), used(watched)
        time.sleep(seconds)
        elapsed, after = time.monotonic() - began, used(watched)
    return Cost(*((now - then) / elapsed for now, then in zip(after, before, strict=True)))


def measure(ergscope: Path, work: Path, rounds: int, seconds: float) -> dict[str, list[Cost]]:
    tables, tree = work / "tables", work / "tree"
    subprocess.run(["cc", "-O2", "-o", tables, HERE / "tables.c"], check=True)
    rig = [sys.executable, str(ROOT / "rigs/amd/fake_sysfs.py")]
    subprocess.run([*rig, tree, "--node", "mi300x", "--metrics", "1.6"], check=True)
    files = sorted(tree.glob("sys/devices/pci*/*/gpu_metrics"))
    run: list[str | Path] = [ergscope, "run", "--quiet", "--force", "-o", work / "run.erg"]
    polling: list[str | Path] = [*run, "--sysfs", tree / "sys", "--sensors", "amdgpu"]
    idle = ["--", "sleep", "3600"]
    cases: dict[str, tuple[list[str | Path], Callable[[int], list[Path]]]] = {
        "sleeping for each millisecond": ([tables, "sleep"], threads),
        "bare reads": ([tables, "read", *files], threads),
        "polling": ([*polling, *idle], sensor_threads),
        "the whole collector": ([*polling, *idle], children_threads),
        "the same, polling each second": (
            [*polling, "--sensor-period=1s", *idle],
            children_threads,
        ),
    }
    costs: dict[str, list[Cost]] = {name: [] for name in cases}
    with running([tables, "write", *files]):
        for _ in range(rounds):
            for name, (command, pick) in cases.items():
                costs[name].append(cost(command, pick, seconds))
    return costs


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3.0, help="of each case in a round")
    options = parser.parse_args()
    # In memory, as sysfs is.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as work:
        costs = measure(options.ergscope, Path(work), options.rounds, options.seconds)

    medians = {}
    print(f"{'':30} {'% of a core':>11} {'range':>11} {'wake-ups/s':>11} {'reads/s':>8}")
    for name, rounds in costs.items():
        shares, wakes, reads = zip(*map(astuple, rounds), strict=True)
        median = medians[name] = Cost(*map(statistics.median, (shares, wakes, reads)))
        spread = f"{min(shares):.2f}-{max(shares):.2f}"
        print(
            f"{name:30} {median.percent_of_a_core:11.2f} {spread:>11} "
            f"{median.wakes_a_second:11.0f} {median.reads_a_second:8.0f}"
        )
    ours, floor = medians["polling"], medians["bare reads"]
    # Each sleep is a read of a timer.
    is_on_time = ours.reads_a_second - ours.wakes_a_second >= GPUS * FEWEST_READS_A_SECOND
    is_met = ours.percent_of_a_core <= TARGET_PERCENT and is_on_time
    print(
        f"polling takes {ours.percent_of_a_core / floor.percent_of_a_core:.2f} times bare reads; "
        f"the target of {TARGET_PERCENT}% is {'met' if is_met else 'missed'}"
    )
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
