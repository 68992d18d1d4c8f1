"""Prints the nanoseconds that one Python annotation or PyTorch operator takes at best."""

import contextlib
import sys
import timeit
from typing import Any

BATCHES, REPEATS = 100, 500


def main(case: str) -> None:
    names: dict[str, Any] = {}
    around: Any = contextlib.nullcontext()
    if case in ("operator", "profiled"):
        import torch

        names["value"] = torch.ones(8)
        statement = "value.neg()"
        if case == "profiled":
            around = torch.autograd.profiler.profile()
    else:
        ergscope = __import__("ergscope")
        names["region"], names["function"] = ergscope.region, ergscope.region(lambda: None)
        statement = "with region('a'): pass" if case == "block" else "function()"
    with around:
        seconds = min(timeit.repeat(statement, globals=names, number=REPEATS, repeat=BATCHES))
    print(seconds / REPEATS * 1e9)


main(sys.argv[1])
