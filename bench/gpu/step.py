"""Prints the median time of a training step of examples/gpu/train.py in microseconds.

step.py large|tiny [cuda|all]

`large` keeps the GPU busy, and `tiny` is bound by its launches. With a second argument, it runs
under torch.profiler: `cuda` alone, or `all` for its default.
"""

import itertools
import runpy
import statistics
import sys
import time
from pathlib import Path

import torch
from launch import profiler

TRAIN = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples/gpu/train.py"))
WARM_STEPS, STEPS = 8, {"large": 24, "tiny": 120}


def main(size: str) -> None:
    losses = TRAIN["losses"]
    if size == "tiny":
        losses.__globals__.update(VOCABULARY=256, WIDTH=128, BATCH=2, LENGTH=32)
    ends = []
    with profiler(sys.argv[2:]):
        for _ in losses(WARM_STEPS + STEPS[size]):
            torch.cuda.synchronize()
            ends.append(time.perf_counter())
    print(1e6 * statistics.median(b - a for a, b in itertools.pairwise(ends[WARM_STEPS:])))


if __name__ == "__main__":
    main(sys.argv[1])
