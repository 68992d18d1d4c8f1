"""``ergscope report --json`` as pandas frames."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._command import LoadError, Options, Path, flags, run

if TYPE_CHECKING:
    from pandas import DataFrame
    from typing_extensions import Unpack

_UNITS = ("_s", "_j", "_w", "_js")
_TIMES = "visits inclusive_s exclusive_s energy_j"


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


def load(
    path: Path, *more: Path, executable: Path = "ergscope", **options: Unpack[Options]
) -> Report:
    """Reads whatever ``ergscope report`` does.

    ``sensors``, ``since``, ``until``, ``region`` and ``ranks`` are its options; a time given as a
    number is in seconds. ``executable`` is looked for on ``PATH``, then in the wheel that this
    package came in.
    """
    import json
    from importlib.util import find_spec

    if not find_spec("pandas"):
        raise LoadError("ergscope.load needs pandas; run `pip install pandas`")
    printed, _ = run(executable, ["report", "--json", *flags(options), "--", path, *more])
    return Report(json.loads(printed))
