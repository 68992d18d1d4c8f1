"""Times a whole report on large PyTorch traces, beside Python's json.load alone.

Needs the trace's size in the temporary folder, and five times that in memory for json.load.
"""

import itertools
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import arguments, cost

HEAD = """{
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0, "name": "NVIDIA H100 80GB HBM3"}],
  "baseTimeNanoseconds": 1767189312000000000,
  "traceEvents": ["""
TAIL = """
  {"name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "", "ts": 0}
  ]
}"""
OPERATORS = 400
SPEED_UP = 5
LOAD = "import json, sys; trace = json.load(open(sys.argv[1])); import os; os._exit(0)"


def micro(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"


def span(category: str, name: str, lane: str, start: int, end: int, arguments: str) -> str:
    return f"""
  {{
    "ph": "X", "cat": "{category}", "name": "{name}", {lane},
    "ts": {micro(start)}, "dur": {micro(end - start)},
    "args": {{
      {arguments}
    }}
  }},"""


def flow(phase: str, number: int, lane: str, ns: int) -> str:
    return f"""
  {{
    "ph": "{phase}", "id": {number}, {lane}, "ts": {micro(ns)},
    "cat": "ac2g", "name": "ac2g"
  }},"""


def operator(number: int, frames: int, chance: random.Random) -> Iterator[tuple[int, str]]:
    """The events of one operator, each with its section: Kineto writes category by category."""
    host, stream = '"pid": 2869224, "tid": 2869224', '"pid": 0, "tid": 7'
    which, start = number % OPERATORS, 6_520_618_853_000_000 + number * 50_000
    end = start + 40_000 + chance.randrange(5000)
    for depth in range(frames):
        name = f"torch/nn/modules/layer_{which * depth % 97}.py({100 + depth}): forward"
        ids = f'"Python parent id": {number}, "Python id": {number + depth}, "Ev Idx": {number}'
        yield 1, span("python_function", name, host, start + depth, end - depth, ids)
    shapes = (
        f'"External id": {number},"Record function id": 0, "Concrete Inputs": ["", "", "1"], '
        '"Input type": ["float", "float", "Scalar"], "Input Strides": [[768, 1], [1, 768], []], '
        f'"Input Dims": [[1024, 768], [768, 3072], []], "Ev Idx": {number}'
    )
    for depth in range(1, 4):
        name = f"aten::op_{which * depth % 61}"
        yield 0, span("cpu_op", name, host, start + 1000 * depth, end - 1000 * depth, shapes)
    ids = f'"External id": {number}, "correlation": {number}'
    call = start + 10_000
    yield (
        2,
        span("cuda_runtime", "cudaLaunchKernel", host, call, call + 5000, f'{ids}, "cbid": 211'),
    )
    yield 2, flow("s", number, host, call)
    name = (
        f"void at::native::vectorized_elementwise_kernel<{which % 150}, at::native::"
        "CUDAFunctor_add<float>, std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<float>, "
        "std::array<char*, 3ul>)"
    )
    launch = (
        f'{ids}, "queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, '
        '"shared memory": 0, "blocks per SM": 5.818182, "warps per SM": 23.272728, '
        '"grid": [768, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 36'
    )
    yield 2, span("kernel", name, stream, end, end + chance.randrange(2000, 45_000), launch)
    yield 2, flow("f", number, stream, end)


def write(path: Path, frames: int, size: int) -> int:
    """Gives the number of kernels."""
    each = sum(len(text) for _, text in operator(10**5, frames, random.Random(1)))
    kernels = size // each
    with path.open("w") as out:
        out.write(HEAD)
        for section in range(3):
            chance = random.Random(1)
            events = (operator(number + 1, frames, chance) for number in range(kernels))
            chained = itertools.chain.from_iterable(events)
            out.writelines(text for place, text in chained if place == section)
        out.write(TAIL)
    return kernels


def compare(ergscope: Path, trace: Path, label: str, output: Path) -> tuple[int, bool]:
    """Gives the number of kernels in the report, and whether the targets are met."""
    theirs = cost(sys.executable, "-c", LOAD, trace)
    ours = min(cost(ergscope, "report", "--json", trace, stdout=output) for _ in range(3))
    print(f"{label}, {trace.stat().st_size / 1e6:.0f} MB")
    for name, (wall_s, cpu_s, megabytes) in (("json.load", theirs), ("ergscope", ours)):
        print(f"  {name:10} {wall_s:6.2f} s wall {cpu_s:6.2f} s CPU {megabytes:6.0f} MB")
    print(f"  {theirs[0] / ours[0]:.1f} times as fast, {theirs[1] / ours[1]:.1f} by CPU time")
    gpu = json.loads(output.read_text())["gpu"]
    is_met = theirs.wall_s >= SPEED_UP * ours.wall_s and ours.peak_mb < trace.stat().st_size / 1e6
    return sum(row["calls"] for row in gpu["kernels"]) if gpu else 0, is_met


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--trace", type=Path, help="your own, not gzipped, in place of ours")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trace, output = Path(folder, "trace.json"), Path(folder, "report.json")
        if options.trace:
            compare(options.ergscope, options.trace, options.trace.name, output)
            return
        for label, frames in (("Operators with shapes", 0), ("The same with Python's stacks", 20)):
            kernels = write(trace, frames, options.megabytes * 10**6)
            found, is_met = compare(options.ergscope, trace, label, output)
            if found != kernels:
                sys.exit(f"the report does not have the trace's {kernels} kernels")
            if not is_met:
                sys.exit(f"the target is {SPEED_UP} times as fast, in less memory than the file")


if __name__ == "__main__":
    main()
