"""Has ergscope observe PyTorch, in the processes that come to import it."""

from __future__ import annotations

import os
import sys

_ADAPTER = os.path.join(os.path.dirname(__file__), "..", "lib", "libergscope_markers.so")


def _observe() -> None:
    import ctypes

    adapter = ctypes.PyDLL(_ADAPTER)
    extension = ctypes.CDLL(sys.modules["torch._C"].__file__, os.RTLD_NOLOAD)
    observe = adapter.ergscope_observe_torch
    observe.argtypes, observe.restype = (ctypes.c_void_p, ctypes.c_char_p), ctypes.c_bool
    version = getattr(sys.modules.get("torch.version"), "__version__", "of an unknown version")
    if not observe(extension._handle, version.encode()):
        return
    # Both `backward` and `grad` go through this, from PyTorch 2.3 on.
    autograd = vars(sys.modules["torch.autograd"])
    if engine := autograd.get("_engine_run_backward"):
        wrap = adapter.ergscope_as_backward_pass
        wrap.argtypes, wrap.restype = (ctypes.py_object,), ctypes.py_object
        autograd["_engine_run_backward"] = wrap(engine)


class _Watcher:
    """Is asked about each import, and finds none. PyTorch makes many after it has autograd."""

    is_waiting = True

    def find_spec(self, *_: object, **__: object) -> None:
        if self.is_waiting and hasattr(sys.modules.get("torch.autograd"), "grad"):
            self.is_waiting = False
            try:
                _observe()
            except Exception as error:  # noqa: BLE001 - the program must go on
                print(f"ergscope: --torch cannot follow this PyTorch: {error!r}", file=sys.stderr)


def watch() -> None:
    if os.environ.get("ERGSCOPE_COLLECTOR"):
        sys.meta_path.insert(0, _Watcher())
