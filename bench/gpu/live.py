"""What the GPU benchmarks share."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from measure import in_turn, output

Command = Sequence[str | Path]


def numbers(command: Command) -> list[float]:
    return [float(word) for word in output(*command).split()]


def interleaved(variants: Mapping[str, Command], rounds: int) -> dict[str, tuple[list[float], ...]]:
    """The numbers that each variant prints, from runs in turn."""
    return in_turn(rounds, {name: partial(numbers, command) for name, command in variants.items()})


def device() -> str:
    return output("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader").strip()


def measuring(ergscope: str, run: Path, *options: str) -> list[str | Path]:
    """The words that go before a program."""
    return [ergscope, "run", "--quiet", "--force", "-o", run, *options, "--"]


def kernels_of(report: Any) -> dict[str, Any]:
    return {row["name"]: row for row in report["gpu"]["kernels"]}


def main(
    description: str, record: Callable[[str, Path], None], evaluate: Callable[[str, Path], bool]
) -> None:
    """Records on a GPU, or evaluates a recording anywhere. Exits with 1 if a target is missed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("step", choices=["record", "evaluate"])
    parser.add_argument("ergscope")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if arguments.step == "record":
        arguments.folder.mkdir(parents=True, exist_ok=True)
        record(arguments.ergscope, arguments.folder)
    elif not evaluate(arguments.ergscope, arguments.folder):
        sys.exit(1)
