"""A run as a Dask frame, through ``ergscope export --to parquet``."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ._load import LoadError, Path, narrowing, run

if TYPE_CHECKING:
    from dask.dataframe import DataFrame

_TABLES = ("events", "profile", "messages", "marks", "power", "gauges", "nodes", "metadata")


def dask_frame(
    path: Path,
    *more: Path,
    table: str = "events",
    parquet: Path | None = None,
    shards: int | None = None,
    sensors: Path | Iterable[Path] = (),
    since: str | float | None = None,
    until: str | float | None = None,
    region: str | None = None,
    ranks: str | int | None = None,
    executable: Path = "ergscope",
) -> DataFrame:
    """One table of a Parquet export, or of whatever ``ergscope export`` reads.

    Any other input is first exported to the new folder ``parquet``, or else to a temporary one
    that lasts until Python exits. With ``shards``, so many tasks of Dask share that work. The
    other keywords are those of ``load``.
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

    # Workers may have another working directory.
    logs = [sensors] if isinstance(sensors, (str, os.PathLike)) else sensors
    options = narrowing(map(os.path.abspath, logs), since, until, region, ranks)
    inputs = [os.path.abspath(it) for it in (path, *more)]
    if not all(os.path.isdir(os.path.join(path, it)) for it in ("nodes", table)):
        folder = os.path.abspath(parquet or _temporary_folder())
        _export(executable, [f"--output={folder}", *options, "--", *inputs], shards)
    elif more or options or parquet or shards:
        raise LoadError(f"{os.fspath(path)} is exported already; give it alone, with table=")
    else:
        folder = inputs[0]

    # A host's name may look like a number, and a float cannot hold the nanoseconds since 1970.
    nodes = {"flavor": "hive", "schema": pyarrow.schema([("node", pyarrow.string())])}
    return dask.dataframe.read_parquet(
        os.path.join(folder, table), dataset={"partitioning": nodes}, dtype_backend="pyarrow"
    )


def _temporary_folder() -> str:
    import atexit
    import tempfile

    folder = tempfile.TemporaryDirectory(prefix="ergscope-")
    atexit.register(folder.cleanup)
    return folder.name


def _export(executable: Path, arguments: list[Path], shards: int | None) -> None:
    import dask

    if os.path.dirname(executable):
        executable = os.path.abspath(executable)
    command = ["export", "--to=parquet"]
    if shards is None:
        run(executable, [*command, *arguments])
    else:
        parts = [[*command, f"--shard={it}/{shards}", *arguments] for it in range(shards)]
        dask.compute(*(dask.delayed(run)(executable, part) for part in parts))
