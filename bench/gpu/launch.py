"""Prints the median time of a tiny PyTorch operation in microseconds.

With an argument, it runs under torch.profiler: `cuda` alone, or `all` for its default.
"""

import contextlib
import statistics
import sys
import time

import torch
from torch.profiler import ProfilerActivity, profile

LAUNCHES = 10_000


def batch_us(tensor: torch.Tensor) -> float:
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        tensor.add_(1.0)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6 / LAUNCHES


def profiler(arguments: list[str]) -> contextlib.AbstractContextManager[object]:
    if not arguments:
        return contextlib.nullcontext()
    activities = [ProfilerActivity.CUDA] if arguments[0] == "cuda" else None
    started: contextlib.AbstractContextManager[object] = profile(activities=activities)
    return started


def main() -> None:
    tensor = torch.zeros(64, device="cuda")
    with profiler(sys.argv[1:]):
        times = [batch_us(tensor) for _ in range(8)]
    print(statistics.median(times[1:]))


if __name__ == "__main__":
    main()
