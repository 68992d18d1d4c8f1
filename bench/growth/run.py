"""Prints the CPU time and memory of a report on each format, at a usual size and at ten times that.

It fails if either grows faster than the input. It needs 1 GB in the temporary folder.
"""

import itertools
import runpy
import shutil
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

Inputs = Iterator[tuple[str, Path]]


def save(path: Path, *texts: Iterable[str]) -> Path:
    with path.open("w") as out:
        out.writelines(f"{line}\n" for line in itertools.chain(*texts))
    return path


def ring(rank: int, steps: int) -> Iterator[str]:
    """A .cali trace in which each rank works, sends to the next, and waits for the one before."""
    yield from CALI["tree"](1)
    keys = ["mpi.function", "mpi.msg.dst", "mpi.msg.src"]
    for key, name, properties in zip((40, 41, 42), keys, (12, 13, 13), strict=True):
        yield f"__rec=node,id={key},attr=8,data={name},parent={properties}"
    main, begin, end, offset = CALI["node"](0), CALI["BEGIN"], CALI["END"], CALI["OFFSET"]
    calls = [
        (50, "MPI_Send", 41, (rank + 1) % RANKS, 5000 + 300 * rank, 100),
        (51, "MPI_Recv", 42, (rank - 1) % RANKS, 5200 + 300 * rank, 3500 - 300 * rank),
    ]
    for node, name, *_ in calls:
        yield f"__rec=node,id={node},attr=40,data={name},parent={main}"
    for step, (node, name, key, peer, start, length) in itertools.product(range(steps), calls):
        start += 10_000 * step
        yield f"__rec=ctx,ref={main},attr={begin}={offset},data={name}={start}"
        yield f"__rec=ctx,ref={node},attr={key}={offset},data={peer}={start + length}"
        yield f"__rec=ctx,ref={node},attr={end}={offset},data={name}={start + length}"
    yield f"__rec=globals,ref=30,attr={CALI['RANK']},data={rank}"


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
        save(ranks / f"{rank}.cali", ring(rank, 4000 * scale))
    yield "`.cali` traces, 32,000 messages", ranks
    yield "OTF2, the same messages", convert(ergscope, ranks, "otf2")
    for shard in ("0/2", "1/2"):
        cost(ergscope, "report", ranks, "--shard", shard, "-o", shards)
    yield "Shards, the same", shards


def profiles(ergscope: Path, folder: Path, scale: int) -> Inputs:
    for what, paths, ranks in [("5,000 paths", 5000 * scale, 4), ("100 ranks", 500, 100 * scale)]:
        end = ["__rec=globals,ref=30"]
        profile = save(folder / f"{ranks}.cali", CALI["profile"](paths, ranks), end)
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


def tables(_ergscope: Path, folder: Path, scale: int) -> Inputs:
    for name, lines in [("Table of kernels", "kernels"), ("Energy log", "counter")]:
        rows = itertools.islice(TABLES[lines](), 200_000 * scale + 1)
        yield f"{name}, 200,000 rows", save(folder / "table.csv", rows)


def costs(
    ergscope: Path, inputs: Callable[[Path, Path, int], Inputs], folder: Path, scale: int
) -> dict[str, Cost]:
    """By input, the one of three reports that took the least CPU time."""
    folder.mkdir()
    found = {
        name: min((cost(ergscope, "report", path) for _ in range(3)), key=lambda it: it.cpu_s)
        for name, path in inputs(ergscope, folder, scale)
    }
    shutil.rmtree(folder)
    return found


def main() -> None:
    ergscope, too_steep = arguments(__doc__).parse_args().ergscope, []
    print("| Input at its usual size | CPU time | At ten times | Memory | At ten times |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        for inputs in (recorded, messages, profiles, traces, tables):
            usual, large = (costs(ergscope, inputs, Path(temporary, "in"), it) for it in (1, 10))
            for name, (_, seconds, megabytes) in usual.items():
                time, memory = large[name].cpu_s / seconds, large[name].peak_mb / megabytes
                cells = [f"{seconds * 1e3:,.0f} ms", f"{time:.1f}×", f"{megabytes:.0f} MB"]
                print(f"| {name} | {' | '.join(cells)} | {memory:.1f}× |", flush=True)
                if time > MOST_TIME or memory > MOST_MEMORY:
                    too_steep.append(name)
    if too_steep:
        sys.exit(f"these grow faster than their input: {'; '.join(too_steep)}")


if __name__ == "__main__":
    main()
