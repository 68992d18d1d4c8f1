"""The functions of libergscope.so, which ``ergscope run`` has preloaded."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any


class Recorder:
    def __init__(self) -> None:
        import ctypes

        # These calls are too short to give up the GIL for.
        process = ctypes.PyDLL(None)
        text = (ctypes.c_char_p, ctypes.c_size_t)

        def function(name: str, *arguments: Any, result: Any = None) -> Callable[..., Any]:
            found = process[f"ergscope_{name}"]
            found.restype = result
            # Without declared types a call is much faster, and an int is still passed as one.
            if arguments:
                found.argtypes = arguments
            return found

        self.define = function("define_n", *text, result=ctypes.c_uint32)
        self.enter = function("enter")
        self.reenter = function("reenter")
        self.exit = function("exit")
        self.start_range = function("start_range_n", *text, result=ctypes.c_uint64)
        self.stop_range = function("stop_range", ctypes.c_uint64)
        self.mark = function("mark_n", *text)
        self.metric = function("metric_n", *text, ctypes.c_double)
        self.metadata = function("metadata_n", *text, *text)
        self.pause = function("pause")
        self.resume = function("resume")


def _find() -> Recorder | None:
    if not os.environ.get("ERGSCOPE_COLLECTOR"):
        return None
    try:
        return Recorder()
    except (ImportError, OSError, AttributeError):
        # An interpreter without ctypes, or one started without the preloaded library.
        return None


recorder = _find()


def counted(text: str) -> tuple[bytes, int]:
    data = text.encode(errors="backslashreplace")
    return data, len(data)


_MAX_HANDLES = 4096
_handles: dict[str, int] = {}


def handle(name: str) -> int:
    """The region's number, or 0 if the process is not measured."""
    found = _handles.get(name, 0)
    if recorder and not found:
        found = recorder.define(*counted(name))
        if len(_handles) >= _MAX_HANDLES:
            _handles.clear()
        _handles[name] = found
    return found
