"""Samples by function according to `perf record`, named as ergscope names them."""

import re
import subprocess
from bisect import bisect_right
from collections import Counter
from functools import cache
from pathlib import Path

# Like ergscope, this gives time in the kernel to the function that entered it.
EVENT = ["-e", "cpu-clock", "-F", "997", "-g", "--user-callchains"]
RECORD = ["perf", "record", "-q", "-N", "-o", "perf.data", *EVENT]


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


@cache
def layout(file: str) -> tuple[list[tuple[int, int]], list[int]]:
    """Each segment's offset and address, and where the functions start."""
    loads = re.findall(r"LOAD +0x(\w+) 0x(\w+)", output_of("readelf", "-lW", file))
    starts = re.findall(r"pc=(\w+)\.\.", output_of("readelf", "-wfN", file))
    return [(int(a, 16), int(b, 16)) for a, b in loads], sorted(int(it, 16) for it in starts)


def stripped_name(file: str, offset: int) -> str:
    """perf has no name for a stripped function, so the unwind tables must delimit it."""
    segments, starts = layout(file)
    start, address = max((it for it in segments if it[0] <= offset), default=(0, 0))
    index = bisect_right(starts, address + offset - start)
    return f"{Path(file).name}+{starts[index - 1]:#x}" if index else "(unknown)"


def public_name(symbol: str) -> str:
    """Of a function's several names, perf takes glibc's inner one."""
    return symbol.split("@@")[0].removeprefix("__libc_")


def samples(data: Path, process_name: str) -> Counter[str]:
    fields = ["-F", "comm,ip,sym,dso", "--max-stack", "1", "--no-inline", "--comms", process_name]
    script = output_of("perf", "script", "-i", str(data), *fields)
    return Counter(
        stripped_name(file, int(offset, 16)) if symbol == "[unknown]" else public_name(symbol)
        for offset, symbol, file in re.findall(r"^\t *(\w+) (.*) \((.*)\)$", script, re.MULTILINE)
    )
