"""Tells whether a ``with`` block can be suspended by a ``yield`` or an ``await`` inside it."""

from __future__ import annotations

import sys
from functools import lru_cache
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


@lru_cache(maxsize=1024)
def suspends(code: CodeType, offset: int) -> bool:
    """``offset`` is that of the instruction that enters the block."""
    import dis

    bytecode: Any = dis.Bytecode(code)
    after = [it for it in bytecode if it.offset >= offset and it.opname != "EXTENDED_ARG"]
    yields = [it.offset for it in after if it.opname in ("YIELD_VALUE", "YIELD_FROM")]
    if sys.version_info < (3, 11):
        end = after[0].argval if after[0].opname == "SETUP_WITH" else len(code.co_code)
        return any(at < end for at in yields)

    def handler(at: int) -> int | None:
        entries = bytecode.exception_entries
        return next((it.target for it in entries if it.start <= at < it.end), None)

    # The block is whatever an exception leads out of to its handler.
    own = handler(after[1].offset)
    for at in yields:
        seen = set()
        while (at := handler(at)) is not None and at not in seen:
            seen.add(at)
        if own in seen:
            return True
    return False
