"""The decorator and the context manager."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast, overload

from ._recorder import counted, handle, recorder
from ._suspension import RESUMABLE, holder, suspends
from ._wrappers import wrap

F = TypeVar("F", bound=Callable[..., Any])


class Region:
    """What :func:`region` gives for a name. It may be reused, nested and shared by threads."""

    __slots__ = ("_handle", "_name", "_ranges")

    def __init__(self, name: str) -> None:
        self._name = name
        self._handle = handle(name) if recorder else 0
        # By generator or coroutine frame: its open blocks, each a range's id or 0 for a region.
        self._ranges: dict[int, list[int]] = {}

    def __reduce__(self) -> tuple[type[Region], tuple[str]]:
        # A handle means nothing in the process that unpickles it.
        return Region, (self._name,)

    def __enter__(self) -> None:
        if not recorder:
            return
        frame = holder(sys._getframe(1))
        if frame.f_code.co_flags & RESUMABLE:
            # Other code runs on this thread meanwhile, so such a block cannot nest with it.
            is_range = suspends(frame.f_code, frame.f_lasti)
            started = recorder.start_range(*counted(self._name)) if is_range else 0
            self._ranges.setdefault(id(frame), []).append(started)
            if is_range:
                return
        recorder.enter(self._handle)

    def __exit__(self, *_: object) -> None:
        if not recorder:
            return
        if self._ranges and (blocks := self._ranges.get(key := id(holder(sys._getframe(1))))):
            started = blocks.pop()
            if not blocks:
                del self._ranges[key]
            if started:
                recorder.stop_range(started)
                return
        recorder.exit(self._handle)

    def __call__(self, function: F) -> F:
        """Makes each call of ``function`` a visit to this region."""
        if isinstance(function, (staticmethod, classmethod)):
            return cast(F, type(function)(self(function.__func__)))
        if isinstance(function, type) or not callable(function):
            raise TypeError(f"region() decorates functions, and {function!r} is none")
        # Other callables are always wrapped, so that they behave alike measured or not.
        if not recorder and isinstance(function, FunctionType):
            return function
        return cast(F, wrap(function, self._name))


@overload
def region(name: str, /) -> Region: ...
@overload
def region(function: F, /) -> F: ...
@overload
def region() -> Callable[[F], F]: ...
def region(name: Any = None, /) -> Any:
    """A named part of the program.

    ``with region("name"):`` measures a block. ``@region("name")`` measures a function, and so
    does ``@region``, under the function's qualified name. A generator or coroutine is in its
    region only while it runs.
    """
    if isinstance(name, str):
        return Region(name)
    if name is None:
        return region
    function = getattr(name, "__func__", name)
    if not callable(function):
        raise TypeError(f"region() takes a name or a function, not {name!r}")
    return Region(getattr(function, "__qualname__", type(function).__qualname__))(name)
