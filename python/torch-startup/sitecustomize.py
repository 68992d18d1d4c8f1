"""First on the path under ``ergscope run --torch``. Every version of Python must parse it."""

import os
import sys

try:
    if sys.version_info >= (3, 8):  # noqa: UP036
        import _ergscope_torch

        _ergscope_torch.watch()
finally:
    # Step aside for the user's or the system's own. If there is none, the ImportError is the
    # one that Python expects and ignores.
    _here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]
    _this_module = sys.modules.pop(__name__)
    __import__(__name__)
