"""Loads three extensions, each with its own copy of libgomp, as wheels are loaded."""

import _ctypes
import ctypes
import os

lazy = _ctypes.dlopen("./b.so", os.RTLD_LAZY)
function = ctypes.CFUNCTYPE(ctypes.c_int)(_ctypes.dlsym(lazy, "add_thread_numbers"))
assert function() == 3
_ctypes.dlclose(lazy)

# It takes the addresses of the one that was closed, and is first used once another is global.
private = ctypes.CDLL("./a.so")
shared = ctypes.CDLL("./c.so", os.RTLD_GLOBAL)
assert [private.add_thread_numbers(), shared.add_thread_numbers()] == [3, 3]
