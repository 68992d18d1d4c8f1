"""Wraps each kind of function in one of the same kind, which is in a region while it runs."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ._recorder import handle, recorder
from ._suspension import ASYNC_GENERATOR, AWAITABLE_GENERATOR, COROUTINE, GENERATOR

Function = Callable[..., Any]


# These are functions of a module, so that a wrapper can be pickled by value, as Dask and Ray do.
def _enter(region: int) -> None:
    if recorder:
        recorder.enter(region)


def _reenter(region: int) -> None:
    if recorder:
        recorder.reenter(region)


def _exit(region: int) -> None:
    if recorder:
        recorder.exit(region)


@types.coroutine
def _in_steps(steps: Any, region: int, enter: Function) -> Generator[Any, Any, Any]:
    """``yield from steps``, with the region closed while it is suspended."""
    resume = steps.send
    # Values pass through a list, so that this frame does not keep them alive.
    passed: list[Any] = [None]
    while True:
        enter(region)
        try:
            passed.append(resume(passed.pop()))
        except StopIteration as stop:
            return stop.value
        finally:
            _exit(region)
        enter, resume = _reenter, steps.send
        try:
            passed.append((yield passed.pop()))
        except BaseException as error:  # noqa: BLE001 - clean-up after GeneratorExit counts too
            passed.append(error)
            resume = steps.throw


def _function(function: Function, name: str) -> Function:
    def measured(*arguments: Any, **keywords: Any) -> Any:
        region = handle(name)
        _enter(region)
        try:
            return function(*arguments, **keywords)
        finally:
            _exit(region)

    return measured


def _generator(function: Function, name: str) -> Function:
    def measured(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        steps: Any = _in_steps(function(*arguments, **keywords), handle(name), _enter)
        return (yield from steps)

    return measured


def _coroutine(function: Function, name: str) -> Function:
    async def measured(*arguments: Any, **keywords: Any) -> Any:
        return await _in_steps(function(*arguments, **keywords), handle(name), _enter)

    return measured


def _first_step(items: AsyncGenerator[Any, Any]) -> Any:
    """Hides ``items`` from the event loop, which would close it and its wrapper at once."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return items.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _async_generator(function: Function, name: str) -> Function:
    async def measured(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        items, region, enter = function(*arguments, **keywords), handle(name), _enter
        step = _first_step(items)
        while True:
            try:
                item = await _in_steps(step, region, enter)
            except StopAsyncIteration:
                return
            enter = _reenter
            try:
                step = items.asend((yield item))
            except BaseException as error:  # noqa: BLE001 - it is passed on
                step = items.athrow(error)

    return measured


def wrap(function: Function, name: str) -> Function:
    inner = function
    while isinstance(inner, functools.partial):
        inner = inner.func
    flags = getattr(getattr(inner, "__code__", None), "co_flags", 0)
    kinds = {GENERATOR: _generator, COROUTINE: _coroutine, ASYNC_GENERATOR: _async_generator}
    make = next((make for flag, make in kinds.items() if flags & flag), _function)
    wrapper = make(function, name)
    if flags & AWAITABLE_GENERATOR:
        wrapper = types.coroutine(wrapper)
    return functools.update_wrapper(wrapper, function)
