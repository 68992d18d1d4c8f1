"""``ergscope report --json`` as pandas frames."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Union

if TYPE_CHECKING:
    from pandas import DataFrame

Path = Union[str, "os.PathLike[str]"]

_UNITS = ("_s", "_j", "_w", "_js")
_TIMES = "visits inclusive_s exclusive_s energy_j"


class LoadError(Exception):
    """The input could not be read. The message gives the cause."""


def _frame(rows: list[dict[str, Any]] | None, columns: str) -> DataFrame:
    """``columns`` are those that it has even without rows."""
    import pandas

    frame = pandas.DataFrame(rows) if rows else pandas.DataFrame(columns=columns.split())
    for name in frame.columns:
        # A column of nothing but nulls would hold objects, and `power_w` holds lists.
        if name.endswith(_UNITS) and frame[name].isna().all():
            frame[name] = frame[name].astype(float)
    return frame


class Report:
    """A frame for each table of the JSON report. What was not measured is NaN, never 0."""

    def __init__(self, document: dict[str, Any]) -> None:
        gpu, energy = document["gpu"] or {}, document["energy"]
        #: The whole report, for what has no frame.
        self.json = document
        self.run: dict[str, Any] = document["run"]
        self.energy: dict[str, Any] = energy
        self.regions = _frame(document["regions"], f"name kind {_TIMES} exclusive_energy_j")
        paths = [{**row, "path": tuple(row["path"])} for row in document["tree"]]
        self.tree = _frame(paths, f"path kind {_TIMES}")
        self.samples = _frame(document["samples"], "function self_s total_s file energy_j")
        self.kernels = _frame(gpu.get("kernels"), "name calls total_s energy_j")
        self.copies = _frame(gpu.get("copies"), "direction calls bytes total_s")
        self.domains = _frame(energy["domains"], "name joules counted period_s")
        self.marks = _frame(document["marks"], "name count")
        self.metrics = _frame(document["metrics"], "name count sum min max")
        self.warnings = _frame(document["trust"]["warnings"], "code message")

    def __repr__(self) -> str:
        frames = [name for name, value in vars(self).items() if hasattr(value, "columns")]
        sizes = ", ".join(f"{name}: {len(getattr(self, name))}" for name in frames)
        return f"<ergscope.Report with rows in {sizes}>"


def narrowing(
    sensors: Path | Iterable[Path],
    since: str | float | None,
    until: str | float | None,
    region: str | None,
    ranks: str | int | None,
) -> list[str]:
    """The options of the reading commands."""
    logs = [sensors] if isinstance(sensors, (str, os.PathLike)) else sensors
    options = [f"--sensor={os.fspath(log)}" for log in logs]
    for flag, time in [("since", since), ("until", until)]:
        if time is not None:
            options.append(f"--{flag}={time}" if isinstance(time, str) else f"--{flag}={time:f}s")
    for flag, value in [("region", region), ("ranks", ranks)]:
        if value is not None:
            options.append(f"--{flag}={value}")
    return options


def _command(executable: Path) -> Path:
    """Falls back on the wheel's binary: a notebook's kernel often lacks its folder on ``PATH``."""
    import shutil
    from importlib import metadata

    if executable != "ergscope" or shutil.which("ergscope"):
        return executable
    installed = metadata.distributions(name="ergscope")
    files = (file for package in installed for file in package.files or ())
    return next((str(it.locate()) for it in files if it.match("bin/ergscope")), executable)


def run(executable: Path, arguments: list[Path]) -> tuple[bytes, str]:
    """What the command prints, and what it says on standard error."""
    import subprocess

    try:
        done = subprocess.run([_command(executable), *arguments], capture_output=True, check=False)
    except OSError as error:
        raise LoadError(
            f"cannot run {os.fspath(executable)} ({error.strerror}); put the ergscope command "
            "on PATH, or give its path as executable="
        ) from None
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode != 0:
        raise LoadError(said or f"ergscope {arguments[0]} ended with status {done.returncode}")
    return done.stdout, said


def load(
    path: Path,
    *more: Path,
    sensors: Path | Iterable[Path] = (),
    since: str | float | None = None,
    until: str | float | None = None,
    region: str | None = None,
    ranks: str | int | None = None,
    executable: Path = "ergscope",
) -> Report:
    """Reads whatever ``ergscope report`` does; the keywords are its options.

    A number for ``since`` or ``until`` is in seconds. ``executable`` is looked for on ``PATH``,
    then in the wheel that this package came in.
    """
    import json
    from importlib.util import find_spec

    if not find_spec("pandas"):
        raise LoadError("ergscope.load needs pandas; run `pip install pandas`")
    options = narrowing(sensors, since, until, region, ranks)
    printed, _ = run(executable, ["report", "--json", *options, "--", path, *more])
    return Report(json.loads(printed))
