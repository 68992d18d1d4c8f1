"""The reader's training loop: PyTorch on the CPU where there is one, else kernels on CUDA's mock."""

import ctypes
import importlib.util

if importlib.util.find_spec("torch"):
    import torch

    model = torch.nn.Linear(8, 8)
    for _ in range(3):
        with torch.profiler.record_function("step"):
            model(torch.ones(8)).sum().backward()
else:
    driver = ctypes.CDLL("libcuda.so.1")
    name = b"gemm"
    for _ in range(20):
        driver.mock_launch(name, ctypes.c_uint64(200_000))
    driver.cuCtxSynchronize()
