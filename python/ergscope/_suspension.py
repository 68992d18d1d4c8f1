"""Tells whether a ``with`` block can be suspended by a ``yield`` or an ``await`` inside it."""

from __future__ import annotations

import sys
import weakref
from bisect import bisect_left
from functools import partial
from types import CodeType, FrameType
from typing import Any

# Flags of code objects, which `inspect` takes long to import for.
GENERATOR = 0x20
COROUTINE = 0x80
AWAITABLE_GENERATOR = 0x100
ASYNC_GENERATOR = 0x200
RESUMABLE = GENERATOR | COROUTINE | ASYNC_GENERATOR

_PROTOCOL = frozenset(["__enter__", "__exit__"])


def holder(frame: FrameType) -> FrameType:
    """The frame whose ``with`` holds the block, past context managers that are built on ours."""
    while True:
        code = frame.f_code
        if code.co_name not in _PROTOCOL and not code.co_flags & GENERATOR:
            return frame
        caller = frame.f_back
        if not caller or _PROTOCOL.isdisjoint((code.co_name, caller.f_code.co_name)):
            return frame
        frame = caller


def suspends(code: CodeType, offset: int) -> bool:
    """``offset`` is that of the instruction that enters the block."""
    key = id(code)
    if key not in _known:
        _known[key] = _Blocks(code), weakref.ref(code, partial(_known.pop, key))
    return _known[key][0].suspends(offset)


class _Blocks:
    """What one reading of a function's bytecode tells of all its blocks."""

    def __init__(self, code: CodeType) -> None:
        import dis

        bytecode: Any = dis.Bytecode(code)
        steps = [it for it in bytecode if it.opname != "EXTENDED_ARG"]
        self.offsets = [it.offset for it in steps]
        self.yields = [it.offset for it in steps if it.opname in ("YIELD_VALUE", "YIELD_FROM")]
        self.ends = {it.offset: it.argval for it in steps if it.opname == "SETUP_WITH"}
        entries = getattr(bytecode, "exception_entries", ())
        self.entries: list[tuple[int, int, int]] = [(it.start, it.end, it.target) for it in entries]
        # A block is whatever an exception leads out of to its handler.
        self.handlers_of_yields: set[int] = set()
        for at in self.yields:
            handler = self.handler(at)
            while handler is not None and handler not in self.handlers_of_yields:
                self.handlers_of_yields.add(handler)
                handler = self.handler(handler)
        self.answers: dict[int, bool] = {}

    def handler(self, at: int) -> int | None:
        place = bisect_left(self.entries, (at + 1,)) - 1
        return self.entries[place][2] if place >= 0 and at < self.entries[place][1] else None

    def suspends(self, offset: int) -> bool:
        if offset not in self.answers:
            place = bisect_left(self.offsets, offset)
            if sys.version_info >= (3, 11):
                answer = self.handler(self.offsets[place + 1]) in self.handlers_of_yields
            else:
                end = self.ends.get(self.offsets[place], sys.maxsize)
                answer = bisect_left(self.yields, offset) < bisect_left(self.yields, end)
            self.answers[offset] = answer
        return self.answers[offset]


# By identity, because hashing a code object takes as long as it is.
_known: dict[int, tuple[_Blocks, weakref.ref[CodeType]]] = {}
