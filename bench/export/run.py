"""Prints the CPU time, peak memory and size of each export of a long trace, beside the report.

Needs a C compiler, and for 100 million events 7 GB in the temporary folder.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import arguments, cost, output

FORMATS = ["otf2", "perfetto", "chrome", "parquet", "cali", "json-split", "cubex", "folded"]
TARGET_MB = 300


def record(ergscope: Path, events: int, folder: Path) -> str:
    flags = output(ergscope, "config", "--cflags", "--libs").split()
    source, program, run = Path(__file__).with_name("events.c"), folder / "events", folder / "run"
    subprocess.run(["cc", "-O2", "-pthread", source, "-o", program, *flags], check=True)
    options = ["--quiet", "--mode=trace", f"--output={run}"]
    subprocess.run([ergscope, "run", *options, "--", program, str(events)], check=True)
    return str(run)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--events", type=int, default=100_000_000)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        run = record(options.ergscope, options.events, Path(temporary))
        print(f"{options.events:,} events; the target is {TARGET_MB} MB\n")
        print("| Format | CPU time | Peak memory | Size |\n|---|---|---|---|")
        _, seconds, peak_mb = cost(options.ergscope, "report", run)
        print(f"| The report alone | {seconds:.1f} s | {peak_mb:.0f} MB | |", flush=True)
        too_large = []
        for name in options.formats:
            out = Path(temporary, "out")
            command = [options.ergscope, "export", run, f"--to={name}", f"--output={out / name}"]
            _, seconds, peak_mb = cost(*command)
            size_mb = sum(it.stat().st_size for it in out.rglob("*") if it.is_file()) / 1e6
            shutil.rmtree(out)
            print(
                f"| `{name}` | {seconds:.1f} s | {peak_mb:.0f} MB | {size_mb:,.1f} MB |", flush=True
            )
            if peak_mb > TARGET_MB:
                too_large.append(name)
    if too_large:
        sys.exit(f"over the target: {', '.join(too_large)}")


if __name__ == "__main__":
    main()
