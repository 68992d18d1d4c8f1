"""Prints the CPU time and memory of a report on each format, at a usual size and at ten times that.

It fails if either grows faster than the input. It needs 1 GB in the temporary folder.
"""

import itertools
import json
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from measure import ROOT, Cost, arguments, cost

CALI, CHROME, EXPORT, TABLES = (
    runpy.run_path(f"{ROOT}/bench/{name}/run.py") for name in ("cali", "chrome", "export", "tables")
)
# Ten, and room for sorting and for caches that a larger input outgrows.
MOST_TIME, MOST_MEMORY = 16, 11
RANKS = 8
END = ["__rec=globals,ref=30"]

Inputs = Iterator[tuple[str, Path]]


def save(path: Path, *texts: Iterable[str]) -> Path:
    with path.open("w") as out:
        out.writelines(f"{line}\n" for line in itertools.chain(*texts))
    return path


def ring(rank: int, ranks: int, steps: int) -> Iterator[str]:
    """A .cali trace in which each rank works, sends to the next, and waits for the one before."""
    yield from CALI["tree"](1)
    keys = ["mpi.function", "mpi.msg.dst", "mpi.msg.src"]
    for key, name, properties in zip((40, 41, 42), keys, (12, 13, 13), strict=True):
        yield f"__rec=node,id={key},attr=8,data={name},parent={properties}"
    main, begin, end, offset = CALI["node"](0), CALI["BEGIN"], CALI["END"], CALI["OFFSET"]
    late = 300 * (rank % RANKS)
    calls = [
        (50, "MPI_Send", 41, (rank + 1) % ranks, 5000 + late, 100),
        (51, "MPI_Recv", 42, (rank - 1) % ranks, 5200 + late, 3500 - late),
    ]
    for node, name, *_ in calls:
        yield f"__rec=node,id={node},attr=40,data={name},parent={main}"
    yield f"__rec=node,id=60,attr={CALI['RANK']},data={rank}"
    for step, (node, name, key, peer, start, length) in itertools.product(range(steps), calls):
        start += 10_000 * step
        for path, attribute, value, time in [
            (main, begin, name, start),
            (node, key, peer, start + length),
            (node, end, name, start + length),
        ]:
            yield f"__rec=ctx,ref={path}=60,attr={attribute}={offset},data={value}={time}"
    yield from END


def convert(ergscope: Path, source: Path, to: str) -> Path:
    out = source.with_name(f"{source.name}-{to}")
    cost(ergscope, "export", source, "--to", to, "-o", out)
    return out


def recorded(ergscope: Path, folder: Path, scale: int) -> Inputs:
    run = Path(EXPORT["record"](ergscope, 2_000_000 * scale, folder))
    yield "Run folder, 2 million events", run
    yield "OTF2, the same", convert(ergscope, run, "otf2")


def messages(ergscope: Path, folder: Path, scale: int) -> Inputs:
    ranks, shards = folder / "ranks", folder / "shards"
    ranks.mkdir()
    for rank in range(RANKS):
        save(ranks / f"{rank}.cali", ring(rank, RANKS, 4000 * scale))
    yield "`.cali` traces, 32,000 messages", ranks
    yield "OTF2, the same messages", convert(ergscope, ranks, "otf2")
    for shard in ("0/2", "1/2"):
        cost(ergscope, "report", ranks, "--shard", shard, "-o", shards)
    yield "Shards, the same", shards


def profiles(ergscope: Path, folder: Path, scale: int) -> Inputs:
    for what, paths, ranks in [("5,000 paths", 5000 * scale, 4), ("100 ranks", 500, 100 * scale)]:
        profile = save(folder / f"{ranks}.cali", CALI["profile"](paths, ranks), END)
        yield f"`.cali` profile, {what}", profile
        yield f"json-split, {what}", convert(ergscope, profile, "json-split")
        yield f"Cube, {what}", convert(ergscope, profile, "cubex")


def traces(_ergscope: Path, folder: Path, scale: int) -> Inputs:
    CHROME["write"](folder / "trace.json", 0, 20_000_000 * scale)
    yield "PyTorch's JSON, 20 MB", folder / "trace.json"
    planter, host = ROOT / "tests/formats/rocprofv3.py", folder / "host"
    subprocess.run([sys.executable, planter, host, "7", str(2000 * scale)], check=True)
    for name, file in [("rocprofv3's JSON", "7_results.json"), ("rocpd", "7_results.db")]:
        yield f"{name}, 2,000 steps", host / file
        (host / file).unlink()
    yield "rocprofv3's CSV, 2,000 steps", host


def hosts(count: int) -> Iterator[dict[str, object]]:
    """The events of a trace in which each host has a rank, and 20 regions of its own."""
    for host in range(count):
        lane = {"pid": host + 1, "tid": host + 1}
        about = {"name": f"rank {host}", "labels": f"host n{host}"}
        yield {"ph": "M", "name": "process_name", "args": about, **lane}
        for step in range(20):
            yield {"ph": "X", "name": f"part {host}.{step}", "ts": 10 * step, "dur": 5, **lane}


def crowds(_ergscope: Path, folder: Path, scale: int) -> Inputs:
    """Inputs in which two numbers grow whose product could be the cost."""
    events = (f"{json.dumps(it)}," for it in hosts(200 * scale))
    trace = save(folder / "hosts.json", "[", events, "]")
    yield "Chrome's JSON, 200 hosts with their own names", trace
    copies = (it.replace("=region,", "=gpu.copy,") for it in CALI["profile"](2000 * scale, 1))
    yield "`.cali` profile, 2,000 names of copies", save(folder / "copies.cali", copies, END)
    count = 500 * scale
    lines = (line for rank in range(count) for line in ring(rank, count, 2))
    yield "`.cali` trace, 500 ranks on one node", save(folder / "ranks.cali", lines)


def tables(_ergscope: Path, folder: Path, scale: int) -> Inputs:
    for name, lines in [("Table of kernels", "kernels"), ("Energy log", "counter")]:
        rows = itertools.islice(TABLES[lines](), 200_000 * scale + 1)
        yield f"{name}, 200,000 rows", save(folder / "table.csv", rows)


def costs(
    ergscope: Path, inputs: Callable[[Path, Path, int], Inputs]
) -> Iterator[tuple[str, Cost, Cost]]:
    """Each input's least CPU time at both sizes, taken in turn so that a load hits both alike."""
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        sizes = inputs(ergscope, Path(first), 1), inputs(ergscope, Path(second), 10)
        for (name, usual), (_, large) in zip(*sizes, strict=True):
            rounds = [[cost(ergscope, "report", it) for it in (usual, large)] for _ in range(5)]
            least = [min(it, key=lambda it: it.cpu_s) for it in zip(*rounds, strict=True)]
            yield name, least[0], least[1]


def main() -> None:
    ergscope, too_steep = arguments(__doc__).parse_args().ergscope, []
    print("| Input at its usual size | CPU time | At ten times | Memory | At ten times |")
    print("|---|---|---|---|---|")
    for inputs in (recorded, messages, profiles, traces, crowds, tables):
        for name, usual, large in costs(ergscope, inputs):
            time, memory = large.cpu_s / usual.cpu_s, large.peak_mb / usual.peak_mb
            cells = [f"{usual.cpu_s * 1e3:,.0f} ms", f"{time:.1f}×", f"{usual.peak_mb:.0f} MB"]
            print(f"| {name} | {' | '.join(cells)} | {memory:.1f}× |", flush=True)
            if time > MOST_TIME or memory > MOST_MEMORY:
                too_steep.append(name)
    if too_steep:
        sys.exit(f"these grow faster than their input: {'; '.join(too_steep)}")


if __name__ == "__main__":
    main()
