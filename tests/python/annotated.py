"""Each case runs with and without ergscope, and checks that its own results are right."""

import asyncio
import contextlib
import ctypes
import functools
import inspect
import multiprocessing
import os
import pickle
import sys
import threading
import time
import types
import weakref

import ergscope
from ergscope import region


@region
def recurse(depth):
    """Counts down."""
    return depth and 1 + recurse(depth - 1)


class Model:
    @region
    def forward(self):
        with region("größe\udc80"):
            raise KeyError

    @region("static")
    @staticmethod
    def static(value):
        return value

    @region()
    @classmethod
    def make(cls):
        return cls()


def functions():
    assert recurse(2) == 2 and recurse.__doc__ == "Counts down."
    assert pickle.loads(pickle.dumps(recurse)) is recurse
    assert hasattr(recurse, "__wrapped__") == ergscope.is_measured()
    with contextlib.suppress(KeyError):
        Model.make().forward()
        raise AssertionError
    assert Model().static(3) == 3
    assert region("partial")(functools.partial(pow, 2))(3) == 8
    for wrong in [Model, 3]:
        with contextlib.suppress(TypeError):
            region(wrong)
            raise AssertionError

    shared = region("shared")

    def work():
        with shared, shared:
            time.sleep(0.001)

    threads = [threading.Thread(target=work) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]

    ergscope.begin("by hand")
    ergscope.mark("tick")
    ergscope.metric("loss", 2)
    ergscope.metadata("batch", 64)
    ergscope.end("by hand")
    ergscope.pause()
    with region("paused"):
        pass
    ergscope.resume()


@region("generator")
def generator(log):
    try:
        with region("brief"):
            pass
        log.append((yield 1))
        try:
            yield 2
        except ValueError:
            yield Model()
        return "done"
    finally:
        with region("cleanup"):
            log.append("closed")


def undecorated():
    with region("across"):
        try:
            yield
        except KeyError:
            pass
    with region("between"):
        pass
    yield


@contextlib.contextmanager
def built_on_ours():
    with region("managed"):
        yield


def generators():
    assert inspect.isgeneratorfunction(generator)
    log = []
    steps = generator(log)
    assert next(steps) == 1
    with region("consumer"):
        pass
    assert steps.send("sent") == 2
    assert weakref.ref(steps.throw(ValueError()))() is None
    try:
        next(steps)
    except StopIteration as stop:
        log.append(stop.value)
    abandoned = generator(log)
    next(abandoned)
    del abandoned
    assert log == ["sent", "closed", "done", "closed"], log
    for _ in undecorated():
        with built_on_ours(), region("body"):
            pass


@region("task")
async def task(seconds):
    with region("before"):
        pass
    with region("waiting"), built_on_ours():
        await asyncio.sleep(seconds)
    return await old_style() + seconds


@region("old style")
@types.coroutine
def old_style():
    yield
    return 1


@region("stream")
async def stream(log):
    try:
        log.append((yield 1))
        await asyncio.sleep(0)
        yield 2
    finally:
        await asyncio.sleep(0)
        log.append("closed")


async def concurrently(log, unfinished):
    assert await asyncio.gather(task(0.5), task(0.25)) == [1.5, 1.25]
    cancelled = asyncio.ensure_future(task(600))
    await asyncio.sleep(0)
    cancelled.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await cancelled
        raise AssertionError
    assert [item async for item in stream(log)] == [1, 2]
    assert [await unfinished.asend(None), await unfinished.asend("sent")] == [1, 2]


def coroutines():
    assert inspect.iscoroutinefunction(task) and inspect.isasyncgenfunction(stream)
    log = []
    unfinished = stream(log)
    asyncio.run(concurrently(log, unfinished))
    assert log == [None, "closed", "sent", "closed"], log


@region("job")
def job(number):
    return number * number


def processes():
    for method in ["fork", "spawn", "forkserver"]:
        with region(method), multiprocessing.get_context(method).Pool(2) as pool:
            assert sum(pool.map(job, range(10))) == 285
    with region("parent"):
        if os.fork() == 0:
            job(1)
            os._exit(0)
        os.wait()


def call_the_gpu(name):
    """Does what a GPU adapter does when it first sees a call: the table's first entry names it."""
    find = ctypes.CDLL(None).ergscope_adapter_api
    define = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_uint8, ctypes.c_char_p, ctypes.c_size_t)
    find.restype = ctypes.POINTER(define)
    find(1)[0](1, name, len(name))


def workers_of_a_gpu_program():
    call_the_gpu(b"cudaMalloc")
    for name in [b"loader", b"trainer"]:
        ctypes.CDLL(None).prctl(15, name)
        if os.fork() == 0:
            job(1)
            if name == b"trainer":
                call_the_gpu(b"cudaLaunchKernel")
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
