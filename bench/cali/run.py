"""Prints the CPU time of a report on .cali files, beside Hatchet's reader and cali-query.

Needs the Python of rigs/oracles.sh, and 150 MB in the temporary folder.
"""

import json
import math
import random
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import arguments, cost

SPEED_UP = 20
REGION, RANK, TIME, BEGIN, END, OFFSET, DURATION, VERSION = range(20, 28)
HEAD = f"""\
__rec=node,id=12,attr=10,data=276,parent=3
__rec=node,id=13,attr=10,data=85,parent=1
__rec=node,id=14,attr=10,data=2113,parent=5
__rec=node,id=15,attr=10,data=84,parent=3
__rec=node,id=16,attr=10,data=2133,parent=2
__rec=node,id=17,attr=10,data=588,parent=3
__rec=node,id={REGION},attr=8,data=region,parent=12
__rec=node,id={RANK},attr=8,data=mpi.rank,parent=13
__rec=node,id={TIME},attr=8,data=sum#time.duration,parent=14
__rec=node,id={BEGIN},attr=8,data=event.begin#region,parent=15
__rec=node,id={END},attr=8,data=event.end#region,parent=15
__rec=node,id={OFFSET},attr=8,data=time.offset.ns,parent=16
__rec=node,id={DURATION},attr=8,data=time.duration.ns,parent=16
__rec=node,id={VERSION},attr=8,data=cali.caliper.version,parent=17
__rec=node,id=30,attr={VERSION},data=2.14.0"""


def node(path: int) -> int:
    """The id of a path's node. Those of its begin and its end follow it."""
    return 100 + 3 * path


def tree(paths: int) -> Iterator[str]:
    """Each path has up to four children."""
    yield HEAD
    for path in range(paths):
        parent = f",parent={node((path - 1) // 4)}" if path else ""
        yield f"__rec=node,id={node(path)},attr={REGION},data=region {path}{parent}"


def profile(paths: int, ranks: int) -> Iterator[str]:
    yield from tree(paths)
    chance = random.Random(1)
    for rank in range(ranks):
        for path in range(paths):
            yield f"__rec=ctx,ref={node(path)},attr={RANK}={TIME},data={rank}={chance.random():.6f}"


def trace(paths: int, steps: int) -> Iterator[str]:
    yield from tree(paths)
    for path in range(paths):
        parent = f",parent={node((path - 1) // 4)}" if path else ""
        yield f"__rec=node,id={node(path) + 1},attr={BEGIN},data=region {path}{parent}"
        yield f"__rec=node,id={node(path) + 2},attr={END},data=region {path},parent={node(path)}"

    def visit(path: int) -> Iterator[int]:
        yield node(path) + 1
        for child in range(4 * path + 1, min(4 * path + 5, paths)):
            yield from visit(child)
        yield node(path) + 2

    chance, now = random.Random(1), 0
    for event in list(visit(0)) * steps:
        took = chance.randrange(200, 20_000)
        now += took
        yield f"__rec=ctx,ref={event},attr={OFFSET}={DURATION},data={now}={took}"


def run(command: list[object], output: Path) -> tuple[float, bytes]:
    """The least CPU seconds of three runs, and the output."""
    return min(cost(*command, stdout=output).cpu_s for _ in range(3)), output.read_bytes()


def main() -> None:
    # Here, so that bench/growth can make these files without it.
    from hatchet import GraphFrame

    parser = arguments(__doc__)
    parser.add_argument("--cali-query", help="Caliper's own, to compare with")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # Hatchet makes a row of each event, so it is given only the short trace.
    cases = [
        ("50 paths, 1 rank", partial(profile, 50, 1), "sum#time.duration", True),
        ("5,000 paths, 1 rank", partial(profile, 5000, 1), "sum#time.duration", True),
        ("500 paths, 256 ranks", partial(profile, 500, 256), "sum#time.duration", True),
        ("100,000 events", partial(trace, 50, 1000), "time.duration.ns", True),
        ("2 million events", partial(trace, 50, 20_000), "time.duration.ns", False),
    ]
    print("| File | MB | `ergscope report` | Hatchet | `cali-query` |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        file, output = Path(folder, "bench.cali"), Path(folder, "output")
        missed = []
        for title, lines, column, suits_hatchet in cases:
            with file.open("w") as out:
                out.writelines(f"{line}\n" for line in lines())
                out.write("__rec=globals,ref=30\n")
            ours_s, report = run([options.ergscope, "report", str(file), "--json"], output)
            total_s = json.loads(report)["tree"][0]["inclusive_s"]
            peers: list[float | None] = [None, None]
            if suits_hatchet:
                start = time.process_time()
                GraphFrame.from_caliperreader(str(file))
                peers[0] = hatchet_s = time.process_time() - start
                missed += [title] * (hatchet_s < SPEED_UP * ours_s)
            if options.cali_query:
                query = f"select path,sum({column}) as t where region group by path format json"
                peers[1], rows = run([options.cali_query, "-q", query, str(file)], output)
                theirs = sum(row["t"] for row in json.loads(rows))
                if not math.isclose(total_s, theirs / (1e9 if "ns" in column else 1), rel_tol=1e-5):
                    raise SystemExit(f"{title}: {total_s} s, but cali-query has {theirs}")
            cells = [f"{it * 1e3:,.0f} ms ({it / ours_s:.1f}×)" if it else "" for it in peers]
            size = f"{file.stat().st_size / 1e6:.2f}"
            print("|", " | ".join([title, size, f"{ours_s * 1e3:,.1f} ms", *cells]), "|")
    if missed:
        raise SystemExit(f"less than {SPEED_UP} times as fast as Hatchet: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
