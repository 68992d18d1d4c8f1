"""Prints each name's visits and seconds in a PyTorch trace, in exact arithmetic.

With `record FILE`, PyTorch first writes the trace.
"""

import collections
import decimal
import gzip
import json
import sys

HOST = {"user_annotation", "cpu_op", "python_function", "cuda_runtime", "cuda_driver"}
HOST |= {"Operator", "Runtime"}


def record(path):
    import torch
    from torch.profiler import profile, record_function

    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU())
    with profile(with_stack=True, record_shapes=True, profile_memory=True) as profiler:
        for _ in range(3):
            with record_function("step"):
                model(torch.ones(4, 8)).sum().backward()
    profiler.export_chrome_trace(path)


def totals(path):
    with (gzip.open if path.endswith(".gz") else open)(path) as text:
        events = json.load(text, parse_float=decimal.Decimal)["traceEvents"]
    sums, reached = collections.defaultdict(lambda: [0, 0]), {}
    for event in sorted((it for it in events if it["ph"] == "X"), key=lambda it: it["ts"]):
        start, end = event["ts"], event["ts"] + event["dur"]
        if event["cat"] in HOST:
            # Time in a name counts once, however often the name is open.
            lane = (event["name"], str(event["tid"]))
            start = max(start, reached.get(lane, start))
            end = reached[lane] = max(start, end)
        elif event["cat"].lower() != "kernel":
            continue
        sums[event["name"]][0] += 1
        sums[event["name"]][1] += end - start
    return {name: [visits, float(micro) / 1e6] for name, (visits, micro) in sums.items()}


if sys.argv[1] == "record":
    record(sys.argv[2])
print(json.dumps(totals(sys.argv[-1])))
