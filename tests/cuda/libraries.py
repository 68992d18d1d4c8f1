"""Kernels from compressed code (cuBLAS) and from code built at run time (Triton)."""

import torch
import triton
import triton.language as tl


@triton.jit
def wobble(values, steps: tl.constexpr):
    places = values + tl.program_id(0) * 256 + tl.arange(0, 256)
    value = tl.load(places)
    for _ in range(steps):
        value = tl.sin(value) + 1.0  # HOT
    tl.store(places, value)


torch.manual_seed(0)
matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
values = torch.rand(1 << 20, device="cuda")
for _ in range(20):
    product = matrix @ matrix
    wobble[(4096,)](values, 2000)
print(product.float().sum().item(), values.sum().item(), torch.cuda.max_memory_reserved())
