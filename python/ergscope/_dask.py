"""A run as a Dask frame, through ``ergscope export --to parquet``."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING

from ._command import LoadError, Options, Path, flags, run

if TYPE_CHECKING:
    from dask.dataframe import DataFrame
    from typing_extensions import Unpack

_TABLES = ("events", "profile", "messages", "marks", "power", "gauges", "nodes", "metadata")


def dask_frame(
    path: Path,
    *more: Path,
    table: str = "events",
    parquet: Path | None = None,
    shards: int | None = None,
    executable: Path = "ergscope",
    **options: Unpack[Options],
) -> DataFrame:
    """One table of a Parquet export, or of whatever ``ergscope export`` reads.

    Any other input is first exported to the new folder ``parquet``, or else to a temporary one
    that lasts until Python exits. With ``shards``, so many tasks of Dask share that work. The
    other keywords are those of ``load``. What the export warns of or leaves out becomes a warning.
    """
    try:
        import dask.dataframe
        import pyarrow
    except ImportError:
        raise LoadError(
            "ergscope.dask_frame needs Dask; run `pip install 'dask[dataframe]'`"
        ) from None
    if table not in _TABLES:
        raise LoadError(f"there is no table {table!r}; take one of {', '.join(_TABLES)}")
    if shards is not None and shards < 1:
        raise LoadError("shards must be at least 1")

    words = flags(options)
    # Workers may have another working directory.
    inputs = [os.path.abspath(it) for it in (path, *more)]
    _ensure_finished(path)
    if not all(os.path.isdir(os.path.join(path, it)) for it in ("nodes", table)):
        folder = os.path.abspath(parquet or _temporary_folder())
        for note in _export(executable, [f"--output={folder}", *words, "--", *inputs], shards):
            warnings.warn(note, stacklevel=2)
    elif more or words or parquet or shards:
        raise LoadError(f"{os.fspath(path)} is exported already; give it alone, with table=")
    else:
        folder = inputs[0]

    # A host's name may look like a number, and a float cannot hold the nanoseconds since 1970.
    nodes = {"flavor": "hive", "schema": pyarrow.schema([("node", pyarrow.string())])}
    return dask.dataframe.read_parquet(
        os.path.join(folder, table), dataset={"partitioning": nodes}, dtype_backend="pyarrow"
    )


def _ensure_finished(export: Path) -> None:
    """Shards leave the mark ``run-FINGERPRINT-in-N``, and each its ``done-I``."""
    folder = os.path.join(export, "_shards")
    marks = set(os.listdir(folder)) if os.path.isdir(folder) else set()
    for mark in marks:
        count = mark.rpartition("-in-")[2]
        if mark.startswith("run-") and count.isdecimal():
            first = next((it for it in range(int(count)) if f"done-{it}" not in marks), None)
            if first is not None:
                raise LoadError(
                    f"{os.fspath(export)} is not the whole run: shard {first}/{count} is not done; "
                    "wait for it, or export that shard again"
                )


def _temporary_folder() -> str:
    import atexit
    import tempfile

    folder = tempfile.TemporaryDirectory(prefix="ergscope-")
    atexit.register(folder.cleanup)
    return folder.name


def _export(executable: Path, arguments: list[Path], shards: int | None) -> list[str]:
    """Gives each of the export's notes once."""
    import dask

    if os.path.dirname(executable):
        executable = os.path.abspath(executable)
    command = ["export", "--to=parquet"]
    if shards is None:
        results = [run(executable, [*command, *arguments])]
    else:
        parts = [[*command, f"--shard={it}/{shards}", *arguments] for it in range(shards)]
        results = list(dask.compute(*(dask.delayed(run)(executable, part) for part in parts)))
    return list(dict.fromkeys(line for _, said in results for line in said.splitlines()))
