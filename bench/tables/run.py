"""Prints what reading large tables costs, beside Python's csv module only splitting the same rows.

Needs 400 MB in the temporary folder.
"""

import csv
import gzip
import itertools
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path

from measure import arguments, cost


def kernels() -> Iterator[str]:
    yield "name,start_ns,end_ns,stream"
    chance, now = random.Random(1), 0
    while True:
        start = now + chance.randrange(5_000)
        now = start + chance.randrange(200_000)
        yield f"kernel_{chance.randrange(200)},{start},{now},{chance.randrange(4)}"


def regions() -> Iterator[str]:
    yield "name,start_ns,end_ns,thread"
    for row in itertools.count():
        step, thread = divmod(row, 8)
        yield f"inner,{step * 9000 + 100},{step * 9000 + 4000},{thread}"
        yield f"outer,{step * 9000},{step * 9000 + 8000},{thread}"


def counter() -> Iterator[str]:
    yield "time_ns,energy_uj,power_w"
    chance, microjoules = random.Random(2), 0
    for millisecond in itertools.count():
        watts = chance.uniform(200, 400)
        microjoules += round(watts * 1000)
        yield f"{millisecond * 1_000_000},{microjoules},{watts:.2f}"


def nvidia_smi() -> Iterator[str]:
    yield "timestamp, index, power.draw [W]"
    chance, start = random.Random(3), datetime(2026, 3, 4, tzinfo=timezone.utc)
    for row in itertools.count():
        moment = start + timedelta(milliseconds=100 * (row // 8))
        stamp = f"{moment:%Y/%m/%d %H:%M:%S.%f}"[:-3]
        yield f"{stamp}, {row % 8}, {chance.uniform(200, 400):.2f} W"


def split_seconds(table: Path) -> float:
    start = time.process_time()
    with table.open(newline="") as rows:
        for _ in csv.reader(rows):
            pass
    return time.process_time() - start


def measure(ergscope: Path, table: Path, lines: Callable[[], Iterator[str]], rows: int) -> None:
    with table.open("w") as out:
        out.writelines(f"{line}\n" for line in itertools.islice(lines(), rows + 1))
    _, seconds, megabytes = min(cost(ergscope, "report", table) for _ in range(3))
    print(
        f"{lines.__name__:10} {rows:9,} rows {table.stat().st_size / 1e6:4.0f} MB of text: "
        f"{seconds / rows * 1e9:4.0f} ns a row, {seconds / split_seconds(table):.2f} x csv.reader, "
        f"{megabytes:3.0f} MB"
    )


def main() -> None:
    ergscope = arguments(__doc__).parse_args().ergscope
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        for lines in (kernels, regions, counter, nvidia_smi):
            for rows in (500_000, 5_000_000):
                measure(ergscope, table, lines, rows)
        member = gzip.compress(b"1,100\n" * 100_000)
        with table.open("wb") as bomb:
            bomb.writelines([gzip.compress(b"time_s,power_w\n"), *[member] * 100_000])
        _, seconds, megabytes = cost(ergscope, "report", table, status=2)
        print(f"60 GB of text in a gzip bomb: refused in {seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
