"""What the checks share. Importing it takes ergscope's path from the arguments."""

import ctypes
import functools
import importlib.util
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples/gpu"
ERGSCOPE = sys.argv.pop(1)
SCRATCH = tempfile.TemporaryDirectory()
WORK = Path(SCRATCH.name)
TOOLKIT = Path(shutil.which("nvcc")).resolve().parents[1]


def output(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == status, f"{command} gave {done.returncode}:\n{done.stderr[-3000:]}"
    return done.stdout


def needs(module):
    return unittest.skipUnless(importlib.util.find_spec(module), f"{module} is not installed")


def nvcc(source, name, *flags):
    output("nvcc", "-O2", "-arch=native", source, "-o", WORK / name, *flags)
    return WORK / name


def annotated(source, *flags):
    prefix = Path(output(ERGSCOPE, "config", "--prefix").strip())
    linking = [f"-L{prefix}/lib", "-lergscope", f"-Xlinker=-rpath,{prefix}/lib"]
    return nvcc(
        source, source.stem, *shlex.split(output(ERGSCOPE, "config", "--cflags")), *linking, *flags
    )


def counter_j():
    """NVML's energy counters, summed over all GPUs."""
    nvml, count, total = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_uint(), 0
    assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)) == 0
    for index in range(count.value):
        device, millijoules = ctypes.c_void_p(), ctypes.c_ulonglong()
        assert nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device)) == 0
        assert nvml.nvmlDeviceGetTotalEnergyConsumption(device, ctypes.byref(millijoules)) == 0
        total += millijoules.value
    return total / 1000


@functools.cache
def idle_w():
    """What the GPUs draw while no program has them, by the same counters."""
    time.sleep(2)
    before_j, before_s = counter_j(), time.monotonic()
    time.sleep(2)
    return (counter_j() - before_j) / (time.monotonic() - before_s)


class Run:
    """One measured run. An empty sysfs leaves NVML as its only sensor."""

    def __init__(self, *command, status=0, options=()):
        sysfs = Path(tempfile.mkdtemp(dir=WORK))
        folder = sysfs.with_suffix(".erg")
        options = ["--quiet", "--sysfs", sysfs, "-o", folder, *options]
        before_j, before_s = counter_j(), time.monotonic()
        self.stdout = output(ERGSCOPE, "run", *options, "--", *command, status=status)
        self.counter_j, self.counter_s = counter_j() - before_j, time.monotonic() - before_s
        self.report = json.loads(output(ERGSCOPE, "report", folder, "--json"))
        gpu = self.report["gpu"] or {"kernels": [], "copies": []}
        self.kernels = {row["name"]: row for row in gpu["kernels"]}
        self.calls = {name: row["calls"] for name, row in self.kernels.items()}
        self.copies = {row["direction"]: (row["calls"], row["bytes"]) for row in gpu["copies"]}
        self.regions = {row["name"]: row for row in self.report["regions"]}
        self.dropped = self.report["trust"]["dropped_events"]
        warnings = self.report["trust"]["warnings"]
        self.not_measured = " ".join(w["message"] for w in warnings if w["code"] == "not_measured")
        self.warnings = {warning["code"] for warning in warnings}
        self.not_repeated = " ".join(w["message"] for w in warnings if w["code"] == "not_repeated")

    def under(self, region):
        """Visits by name of everything below a region."""
        rows = self.report["tree"]
        return {row["path"][-1]: row["visits"] for row in rows if region in row["path"][:-1]}


def last_json(text):
    return json.loads(text.splitlines()[-1])
