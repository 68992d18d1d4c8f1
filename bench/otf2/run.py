"""Prints what a report on a large OTF2 trace costs, beside `otf2-print --silent` only reading it.

Needs Debian's otf2-tools and libopen-trace-format2-dev, and 30 bytes an event of temporary space.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Cost, arguments, cost

# Each with its function calls between two rounds of MPI calls.
CASES = [("Functions only", 0), ("MPI in 3% of the events", 200), ("MPI in 41% of the events", 10)]


def in_words(costs: list[Cost]) -> str:
    seconds, cpu_seconds, megabytes = min(costs)
    return f"{seconds:.2f} s ({cpu_seconds:.2f} s of CPU), {megabytes:.0f} MB"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=5, help="the fastest counts")
    options = parser.parse_args()
    ergscope = options.ergscope
    slower = []
    with tempfile.TemporaryDirectory() as scratch:
        make, trace, copy = (Path(scratch, name) for name in ("make", "trace", "copy"))
        source = Path(__file__).with_name("make.c")
        subprocess.run(["cc", "-O2", source, "-o", make, "-lopen-trace-format2"], check=True)
        print("| Trace | Profile | `otf2-print --silent` | Ratio | With wait states | To OTF2 |")
        print("|---|---|---|---|---|---|")
        for name, calls in CASES:
            subprocess.run([make, trace, str(options.events), str(calls)], check=True)
            anchor, ours, theirs = trace / "traces.otf2", [], []
            for _ in range(options.repeats):
                ours.append(cost(ergscope, "report", anchor, "--view", "tree"))
                theirs.append(cost("otf2-print", "--silent", anchor))
            waits = cost(ergscope, "report", anchor, "--json")
            export = cost(ergscope, "export", anchor, "--to", "otf2", "-o", copy)
            cells = [name, in_words(ours), in_words(theirs), f"{min(ours)[0] / min(theirs)[0]:.2f}"]
            cells += [in_words([waits]), in_words([export])]
            print(f"| {' | '.join(cells)} |", flush=True)
            shutil.rmtree(trace)
            shutil.rmtree(copy)
            if min(ours) > min(theirs):
                slower.append(name)
    if slower:
        sys.exit(f"slower than otf2-print: {'; '.join(slower)}")


if __name__ == "__main__":
    main()
