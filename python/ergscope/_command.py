"""Runs ergscope's reading commands."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TypedDict, Union

Path = Union[str, "os.PathLike[str]"]


class LoadError(Exception):
    """The input could not be read. The message gives the cause."""


class Options(TypedDict, total=False):
    """The keywords that stand for the options which all reading commands share."""

    sensors: Path | Iterable[Path]
    since: str | float | None
    until: str | float | None
    region: str | None
    ranks: str | int | None


def flags(options: Options) -> list[str]:
    """Paths become absolute, since Dask's workers may have another working directory."""
    known = Options.__annotations__
    if unknown := [key for key in options if key not in known]:
        raise TypeError(f"unexpected keyword {unknown[0]!r}; take {', '.join(known)}")
    sensors = options.get("sensors", ())
    logs = [sensors] if isinstance(sensors, (str, os.PathLike)) else sensors
    words = [f"--sensor={os.path.abspath(log)}" for log in logs]
    for flag, time in [("since", options.get("since")), ("until", options.get("until"))]:
        if time is not None:
            words.append(f"--{flag}={time}" if isinstance(time, str) else f"--{flag}={time:f}s")
    for flag, value in [("region", options.get("region")), ("ranks", options.get("ranks"))]:
        if value is not None:
            words.append(f"--{flag}={value}")
    return words


def _locate(executable: Path) -> Path:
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
        done = subprocess.run([_locate(executable), *arguments], capture_output=True, check=False)
    except OSError as error:
        raise LoadError(
            f"cannot run {os.fspath(executable)} ({error.strerror}); put the ergscope command "
            "on PATH, or give its path as executable="
        ) from None
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode != 0:
        raise LoadError(said or f"ergscope {arguments[0]} ended with status {done.returncode}")
    return done.stdout, said
