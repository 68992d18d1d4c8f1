"""Launches a kernel from Python, for --call-stacks."""

import ctypes

driver = ctypes.CDLL("libcuda.so.1")


def forward():
    driver.mock_launch(b"step", ctypes.c_uint64(1000))  # forward


forward()  # <module>
driver.mock_call(165)
