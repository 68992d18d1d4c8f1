#!/usr/bin/env python3
"""Checks ergscope on an NVIDIA GPU that nothing else is using. Needs no cargo.

check.py ERGSCOPE [unittest's arguments]
"""

import concurrent.futures
import functools
import sys
import unittest

from depth import Counting, Describing, Sampling
from harness import (
    EXAMPLES,
    HERE,
    SCRATCH,
    TOOLKIT,
    Run,
    annotated,
    idle_w,
    last_json,
    needs,
    nvcc,
    output,
)

__all__ = ["Counting", "Describing", "Sampling"]

PROFILED = [sys.executable, HERE / "profiled.py"]


@functools.cache
def cases():
    flags = ["-lcuda", "-lcupti"]
    for root in (TOOLKIT, TOOLKIT / "extras/CUPTI"):
        flags += [f"-I{root}/include", f"-L{root}/lib64", f"-Xlinker=-rpath,{root}/lib64"]
    return annotated(HERE / "cases.cu", *flags)


class Unmodified(unittest.TestCase):
    def agrees(self, run, profiled):
        theirs = last_json(output(*PROFILED, *profiled)).values()
        ours_s = sum(row["total_s"] for row in run.kernels.values())
        total_j = run.report["energy"]["total_j"]
        # The counter's span also holds ergscope's start and end, in which the GPU is idle.
        outside_s = run.counter_s - run.report["run"]["wall_s"]
        counter_j = run.counter_j - outside_s * idle_w()
        print(
            f"\n  {sum(run.calls.values())} kernels of {len(run.calls)} names in {ours_s:.2f} s;"
            f" torch.profiler {sum(calls for calls, _ in theirs)} of {len(theirs)}"
            f" in {sum(seconds for _, seconds in theirs):.2f} s"
            f"\n  {total_j:.0f} J; NVML's counter {run.counter_j:.0f} J,"
            f" or {counter_j:.0f} J without {outside_s:.2f} s at {idle_w():.0f} W"
            f" ({total_j / counter_j - 1:+.2%})"
        )
        self.assertEqual(sorted(run.calls.values()), sorted(calls for calls, _ in theirs))
        self.assertEqual((run.dropped, run.not_measured), (0, ""))
        self.assertAlmostEqual(total_j / counter_j, 1, delta=0.01)

    @needs("torch")
    def test_cuda_program(self):
        run = Run(nvcc(EXAMPLES / "heat.cu", "heat"))
        self.assertEqual(sorted(run.calls.values()), [2, 160, 16000])
        self.assertEqual(run.copies["device_to_host"], (160, 640))
        self.assertEqual(run.copies["memset"], (162, 640 + (2 << 30)))
        self.assertEqual(run.regions["cudaLaunchKernel"]["visits"], 16162)
        library = nvcc(EXAMPLES / "heat.cu", "heat.so", "-shared", "-Xcompiler=-fPIC")
        self.agrees(run, ["library", library])

    @needs("torch")
    def test_training_loop(self):
        self.agrees(Run(sys.executable, EXAMPLES / "train.py"), ["script", EXAMPLES / "train.py"])


class Annotated(unittest.TestCase):
    def test_long_kernels_and_their_regions_get_joules(self):
        run, joules = Run(annotated(EXAMPLES / "phases.cu")), {}
        for region, name in [
            ("compute", "multiply"),
            ("memory", "stream_memory"),
            ("wait", "doze"),
        ]:
            (kernel,) = (row for key, row in run.kernels.items() if name in key)
            joules[region] = kernel["energy_j"]
            print(
                f"\n  {region} {run.regions[region]['energy_j']:.0f} J, {name} {kernel['energy_j']:.0f} J"
                f" ({kernel['energy_low_j']} to {kernel['energy_high_j']}) in {kernel['total_s']:.4f} s",
                end="",
            )
            self.assertAlmostEqual(kernel["total_s"], 3, delta=0.05)
            self.assertAlmostEqual(run.regions[region]["energy_j"] / joules[region], 1, delta=0.03)
        print(
            f"\n  total {run.report['energy']['total_j']:.0f} J; NVML's counter {run.counter_j:.0f} J"
        )
        self.assertGreater(min(joules["compute"], joules["memory"]), 1.3 * joules["wait"])
        self.assertLess(sum(joules.values()), run.counter_j)

    def test_graph_kernels_belong_to_the_replay(self):
        run = Run(cases(), "graph")
        self.assertEqual(run.under("replay"), {"cudaGraphLaunch": 500, "first": 5000})
        self.assertNotIn("first", run.under("capture"))

    def test_each_thread_keeps_its_kernels(self):
        run = Run(cases(), "threads")
        self.assertEqual(run.under("one"), {"cudaLaunchKernel": 30000, "first": 30000})
        self.assertEqual(run.under("two"), {"cudaLaunchKernel": 20000, "second": 20000})

    def test_driver_calls(self):
        calls = {"cuMemAlloc": 1, "cuMemcpyHtoD": 1, "cuLaunchKernel": 7, "cuCtxSynchronize": 1}
        work = {"first": 7, "host_to_device": 1}
        self.assertEqual(Run(cases(), "driver").under("driver"), calls | work)

    def test_reset_and_fork_lose_nothing(self):
        for case in ("reset", "fork"):
            with self.subTest(case):
                run = Run(cases(), case)
                self.assertEqual((run.calls, run.dropped), ({"first": 5, "second": 6}, 0))
                self.assertEqual(run.stdout, output(cases(), case))

    def test_a_killed_program_loses_at_most_a_second(self):
        run = Run(cases(), "killed", status=-9)
        print(f"\n  {run.calls} of the 300 that had run")
        self.assertFalse(run.report["run"]["complete"])
        self.assertGreaterEqual(run.calls["first"], 200)


class Yielding(unittest.TestCase):
    def test_to_a_client_that_came_first(self):
        for case in ("subscriber-first", "records-first"):
            with self.subTest(case):
                run = Run(cases(), case)
                self.assertEqual((run.stdout, run.calls), ("20\n", {}))
                self.assertIn("yielded CUPTI", run.not_measured)

    def test_to_a_client_that_comes_later(self):
        for case in ("subscriber-later", "records-later", "client-during-work"):
            with self.subTest(case):
                run = Run(cases(), case)
                self.assertEqual((run.stdout, run.under("ours")["first"]), ("20\n", 10))
                self.assertNotIn("second", run.calls)
                self.assertIn("after the process started: ergscope yielded", run.not_measured)

    def undisturbed(self, mode):
        alone, run = last_json(output(*PROFILED, mode)), Run(*PROFILED, mode)
        beside = last_json(run.stdout)
        calls = [sum(count for count, _ in kernels.values()) for kernels in (alone, beside)]
        seconds = [sum(time for _, time in kernels.values()) for kernels in (alone, beside)]
        print(f"\n  alone and under ergscope: {calls} kernels, {seconds} s\n  {run.not_measured}")
        self.assertGreaterEqual(calls[0], 50)
        self.assertEqual(calls[0], calls[1])
        self.assertAlmostEqual(seconds[1] / seconds[0], 1, delta=0.25)
        self.assertGreaterEqual(sum(run.calls.values()), 50)
        self.assertIn("yielded CUPTI", run.not_measured)

    @needs("torch")
    def test_to_torch_profiler(self):
        self.undisturbed("torch-later")

    @needs("jax")
    def test_to_jax_profiler(self):
        self.undisturbed("jax-later")


class Separating(unittest.TestCase):
    def test_results_are_the_same_whatever_the_kernels_do(self):
        program = nvcc(HERE / "hazards.cu", "hazards")
        builds = {
            "managed-variable": nvcc(HERE / "hazards.cu", "managed", "-DMANAGED_VARIABLE"),
            "malloc": nvcc(HERE / "hazards.cu", "heap", "-DHEAP"),
        }

        def both(case):
            command = [builds.get(case, program), case]
            options = ["--separate", "--separate-limit=2s"]
            return output(*command), Run(*command, options=options)

        # No reason means that the kernel is repeated; None, that anything but harm will do.
        reasons = {
            **dict.fromkeys(["plain", "indirect", "globals", "once", "pool", "threads"], ""),
            **dict.fromkeys(["mapped", "indirect-mapped"], "host memory"),
            "printf": "can print",
            "malloc": "allocate memory",
            **dict.fromkeys(["managed", "managed-variable"], "managed"),
            "capture": "",
            "exported": "shares GPU memory",
            "cooperative": "cooperatively",
            "waiter": None,
        }
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            runs = {case: pool.submit(both, case) for case in reasons}
        runs["full"], reasons["full"] = concurrent.futures.Future(), "too large"
        runs["full"].set_result(both("full"))
        for case, reason in reasons.items():
            with self.subTest(case):
                alone, run = runs[case].result()
                added = run.report["run"]["added"]
                print(f"\n  {case}: {added} {run.calls} {run.not_repeated}", end="")
                self.assertEqual(sorted(run.stdout.split()), sorted(alone.split()))
                self.assertEqual(run.dropped, 0)
                if reason:
                    self.assertIn(reason, run.not_repeated)
                    self.assertEqual(added["repeats"], 0)
                elif reason is not None:
                    self.assertNotIn("could not repeat", run.not_repeated)
                    self.assertGreater(added["repeats"], 0)


with SCRATCH:
    unittest.main(verbosity=2)
