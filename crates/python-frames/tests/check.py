"""Compares the frames that the probe reads with those that Python itself reports."""

import asyncio
import ctypes
import sys
import threading

probe = ctypes.CDLL(sys.argv[1])
probe.stack.restype = ctypes.c_char_p
if sys.argv[2] == "unknown":
    sys.exit(probe.stack() is not None)


def frames():
    text, frame, expected = probe.stack(), sys._getframe(1), []
    read = [line.split("|") for line in text.decode().splitlines()]
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        expected.append([name, code.co_filename, str(frame.f_lineno)])
        frame = frame.f_back
    assert [row[:3] for row in read[1:]] == expected, (read, expected)
    return [row[3] == "true" for row in read]


class Größe:
    def __init__(self):
        frames()

    def 計算(self):
        yield frames()

    async def 𠮷(self):
        await asyncio.sleep(0)
        frames()


def through_native_code(_):
    return frames()


def compare():
    list(Größe().計算())
    asyncio.run(Größe().𠮷())
    entries = next(map(through_native_code, [0]))
    assert entries[:2] == [sys.version_info < (3, 11), True] and entries[-1], entries
    # Every form of line table: long jumps, backward ones, long lines and many instructions.
    call = "frames()"
    source = "".join(
        "\n" * gap + f"for _ in [{call}]:\n  x = [{'len([]), ' * gap}\n\n{call}]\n{call}\n"
        for gap in (0, 1, 2, 40, 130, 300, 2100)
    )
    exec(compile(source, "/földer/файл.py", "exec"))  # noqa: S102


def long_tables_are_not_all_read():
    source = f"def deep(n):\n if n < 0: ({'n, ' * 20_000})\n return deep(n - 1) if n else stack()"
    scope = {"stack": probe.stack}
    exec(source, scope)  # noqa: S102
    lines = [row.split(b"|")[2] for row in scope["deep"](9).splitlines()]
    # Before 3.11, a table has no columns and is short.
    assert (lines[0], lines[9]) == (b"3", b"0" if sys.version_info >= (3, 11) else b"3"), lines


def churn():
    """Links, unlinks and frees frames and code as fast as it can."""

    def deep(depth):
        return depth and sum(map(deep, [depth - 1])) if depth % 9 == 0 else deep(depth - 1)

    def failing():
        yield deep(3)
        raise ValueError

    while probe.stacks(True) + probe.stacks(False) < 10_000:
        deep(150)
        exec("(lambda: deep(2))()", {"deep": deep})  # noqa: S102
        try:
            list(failing())
        except ValueError:
            pass


compare()
long_tables_are_not_all_read()
probe.sample_at_alarms()
worker = threading.Thread(target=churn)
worker.start()
churn()
worker.join()
whole, cut = probe.stacks(True), probe.stacks(False)
print(f"{sys.version.split()[0]}: {whole} whole stacks, {cut} cut")
assert cut <= whole / 100
