"""The annotations that are one call each.

Names and values go through ``str``, so that nothing fails only when it is measured.
"""

from __future__ import annotations

from typing import SupportsFloat

from ._recorder import counted, handle, recorder


def is_measured() -> bool:
    """Whether this process runs under ``ergscope run``."""
    return recorder is not None


def begin(name: str) -> None:
    """Opens a region on this thread. Prefer :func:`region`, which cannot be left open."""
    if recorder:
        recorder.enter(handle(str(name)))


def end(name: str) -> None:
    """Closes the region that :func:`begin` opened on this thread."""
    if recorder:
        recorder.exit(handle(str(name)))


def mark(name: str) -> None:
    """Records an instant."""
    if recorder:
        recorder.mark(*counted(str(name)))


def metric(name: str, value: SupportsFloat) -> None:
    """Records a value of the program's own. It is converted only if the process is measured."""
    if recorder:
        recorder.metric(*counted(str(name)), float(value))


def metadata(key: str, value: object) -> None:
    """Records a fact about the whole run."""
    if recorder:
        recorder.metadata(*counted(str(key)), *counted(str(value)))


def pause() -> None:
    """Leaves what the process does from now on out of the run."""
    if recorder:
        recorder.pause()


def resume() -> None:
    """Measures the process again."""
    if recorder:
        recorder.resume()
