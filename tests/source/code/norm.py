"""Makes the cubins beside it, so that the tests read Triton's code without installing it.

Triton 3.3 leaves only the innermost line, and 3.9 the inlined calls too. Neither needs a GPU.
"""

from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def square(x):
    return x * x  # square


@triton.jit
def norm(values, out):
    x = tl.load(values + tl.arange(0, 128))
    y = square(x)  # norm calls square
    tl.store(out, tl.sum(y))


source = triton.compiler.ASTSource(norm, {"values": "*fp32", "out": "*fp32"})
compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
Path(f"triton-{triton.__version__}.cubin").write_bytes(compiled.asm["cubin"])
