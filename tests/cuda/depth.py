"""The checks of shapes, memory, arguments, hardware counters and PC sampling."""

import csv
import functools
import shutil
import statistics
import sys
import time
import unittest

from harness import ERGSCOPE, EXAMPLES, HERE, Run, annotated, last_json, needs, nvcc, output

ELEMENTS = 1 << 28
INSTRUCTIONS, WARPS = "smsp__inst_executed.sum", "sm__warps_launched.sum"
FMAS = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"
ONE_PASS = [
    INSTRUCTIONS,
    WARPS,
    "dram__bytes_read.sum",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "sm__cycles_elapsed.max",
    "gpu__time_duration.sum",
]
SEVERAL_PASSES = [
    *ONE_PASS,
    FMAS,
    "lts__t_sector_hit_rate.pct",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "sm__throughput.avg.pct_of_peak_sustained_elapsed",
]
LIBRARIES = [sys.executable, HERE / "libraries.py"]


@functools.cache
def known():
    return annotated(HERE / "known.cu", "-lineinfo", "-lcuda")


def line_of(file, mark):
    lines = (HERE / file).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(mark))


def counting(counters, *steps, options=()):
    run = Run(known(), *steps, options=[f"--gpu-counters={','.join(counters)}", *options])
    return run, {(row["name"], row["counter"]): row for row in run.report["counters"]}


def sampling(*command, options=()):
    """The run, and each kernel's lines with the hottest first."""
    run, lines = Run(*command, options=["--pc-sampling", *options]), {}
    for line in (run.report["source"] or {"lines": []})["lines"]:
        if line["kernel"]:
            lines.setdefault(line["kernel"], []).append(line)
    return run, {name: sorted(rows, key=lambda it: -it["samples"]) for name, rows in lines.items()}


class Describing(unittest.TestCase):
    def test_transfer_bytes_are_exact(self):
        sizes = {name: size for name, (_, size) in Run(known(), "transfers").copies.items()}
        expected = {
            "host_to_device": 123456789 + 63,
            "device_to_host": 999 * 11,
            "device_to_device": 1000003 + 17,
            "memset": 4321,
        }
        self.assertEqual(sizes, expected)

    def test_peak_memory_of_every_kind_of_allocation(self):
        gpu = Run(known(), "memory").report["gpu"]
        regions = [row for row in gpu["regions"] if row["devices"] and not row["is_call"]]
        peaks = {row["name"]: row["devices"][0]["peak_bytes"] for row in regions}
        held = {"plain": 5000000, "pool": 2001, "managed": 3002, "rows": 7168, "array": 24000}
        held |= {"mapped": (2 << 20) + 5, "captured": 6006}
        expected = {name: 1000 + size for name, size in held.items()} | {"after": 77}
        self.assertEqual({name: peak for name, peak in peaks.items() if peak}, expected)
        self.assertEqual(gpu["devices"][0]["peak_bytes"], 5001000)

    @needs("triton")
    def test_peak_memory_is_what_pytorch_reserved(self):
        run = Run(*LIBRARIES)
        ours, theirs = run.report["gpu"]["devices"][0]["peak_bytes"], int(run.stdout.split()[-1])
        print(f"\n  {ours} bytes; PyTorch's allocator {theirs}")
        # cuBLAS allocates a little of its own.
        self.assertTrue(0 <= ours - theirs < 80 << 20)

    def test_the_self_test_passes(self):
        print(f"\n{output(ERGSCOPE, 'doctor', '--self-test')}")

    def test_the_example_is_answered_by_region(self):
        run = Run(nvcc(EXAMPLES / "streams.cu", "streams"))
        regions = {row["name"]: row for row in run.report["gpu"]["regions"]}
        usage = {name: row["devices"][0] for name, row in regions.items() if row["devices"]}
        visits = [run.regions[name]["visits"] for name in ("step", "thread start", "all workers")]
        self.assertEqual(visits, [60, 3, 1])
        self.assertNotIn("warm up, unseen", run.regions)
        for region, size in [("upload", 120 << 20), ("download", 60 << 20)]:
            (copies,) = usage[region]["copies"]
            self.assertEqual((copies["calls"], copies["bytes"]), (120, size))
        self.assertEqual(usage["step"]["kernels"], 240)
        self.assertEqual(regions["compute"]["launch"]["calls"], 240)
        self.assertEqual(regions["download"]["sync"]["calls"], 120)
        self.assertEqual(usage["set up"]["allocated_bytes"], 6 << 20)
        self.assertEqual(usage["write results"]["peak_bytes"], 6 << 20)
        after, device = usage["after the reset"], run.report["gpu"]["devices"][0]
        self.assertEqual((after["kernels"], after["peak_bytes"]), (1, 4 << 20))
        self.assertEqual(device["peak_bytes"], 6 << 20)
        self.assertGreater(max(gap["length_s"] for gap in device["gaps"]), 0.3)

    def test_shapes_and_arguments(self):
        run = Run(known(), "shapes", "transfers", options=["--gpu-arguments"])
        registers, shared, local = map(int, run.stdout.split())
        # The hardware gives a thread no fewer.
        registers = max(registers, 16)
        self.assertGreater(local, 0)
        fields = ["grid", "block", "registers", "shared_bytes", "scratch_bytes"]
        shapes = sorted([row[field] for field in fields] for row in run.report["gpu"]["shapes"])
        expected = [
            [[5, 3, 2], [32, 2, 1], registers, shared + 1024, local],
            [[9, 1, 1], [64, 1, 1], registers, shared + 512, local],
        ]
        texts = " ".join(
            f"{it['name']}({it['arguments']})" for it in run.report["gpu"]["arguments"]
        )
        for pattern in [
            r"cudaLaunchKernel\(func=0x\w+, gridDim=5x3x2, blockDim=32x2x1, sharedMem=1024, stream=0x0\)",
            r"cudaLaunchKernelExC\(gridDim=9x1x1, blockDim=64x1x1, dynamicSmemBytes=512, stream=0x0\)",
            r"cudaMemcpyAsync\([^)]*count=63, kind=cudaMemcpyDefault, stream=0x\w\w+\)",
            r"cudaMemset\(devPtr=0x\w+, value=7, count=4321\)",
        ]:
            self.assertRegex(texts, pattern)
        self.assertEqual(shapes, expected)


class Counting(unittest.TestCase):
    @unittest.skipUnless(shutil.which("ncu"), "Nsight Compute is not installed")
    def test_counters_agree_with_ncu(self):
        quiet = ["--clock-control=none", "--cache-control=none", "--csv", "--print-units=base"]
        chosen = [
            "--kernel-name=regex:axpy|hot",
            "--launch-count=8",
            "--metrics",
            ",".join(SEVERAL_PASSES),
        ]
        printed = output("ncu", *quiet, *chosen, known(), "work").splitlines()
        rows = list(csv.DictReader(line for line in printed if line.startswith('"')))
        for counters in (ONE_PASS, SEVERAL_PASSES):
            run, found = counting(counters, "work", "work")
            passes = int(run.report["run"]["metadata"]["gpu.counter_passes"])
            print(f"\n  {passes} passes: ergscope, ncu")
            self.assertEqual(run.calls, {"axpy": 24, "hot": 24, "ticket": 24})
            self.assertEqual(passes > 1, counters is SEVERAL_PASSES)
            # The other kernel has too little traffic for two runs to agree on it.
            busy = [name for name in counters if name.startswith(("sm", "gpu"))]
            for kernel, name in [*(("axpy", it) for it in counters), *(("hot", it) for it in busy)]:
                same = (
                    it for it in rows if (it["Kernel Name"], it["Metric Name"]) == (kernel, name)
                )
                theirs = statistics.median(
                    float(it["Metric Value"].replace(",", "")) for it in same
                )
                row = found[kernel, name]
                ours = row["value"] / (24 if row["is_sum"] else 1)
                print(f"  {kernel:5}{name:52} {ours:15.1f} {theirs:15.1f} {ours / theirs - 1:+.2%}")
                with self.subTest(name, kernel=kernel, passes=passes):
                    self.assertAlmostEqual(ours / theirs, 1, delta=0.02)
                    self.assertEqual(row["scaled"], passes > 1)
                    # More values would mean that CUPTI ran the kernel again.
                    self.assertLessEqual(row["counted_visits"], 24 // passes + 1)
        self.assertAlmostEqual(found["axpy", FMAS]["value"] / ELEMENTS, 24)

    def test_names_filters_and_single_launches(self):
        names = ["sm__warps_launched", "dram__byte_read.sum", "dram__bytes_read.summ"]
        run, found = counting(names, "once", options=["--kernels=axpy|ticket"])
        self.assertEqual(
            {key: row["value"] for key, row in found.items()}, {("axpy", names[0]): ELEMENTS // 32}
        )
        self.assertEqual(run.not_measured.count("the nearest are dram__bytes_read.sum,"), 2)
        self.assertIn("launched too seldom", run.not_measured)
        self.assertIn("serialised", run.warnings)

    def test_list_describes_them(self):
        self.assertRegex(output(ERGSCOPE, "list"), r"dram__bytes_read\.sum .*bytes read")

    def test_no_program_is_harmed(self):
        for steps in [
            "graph once graph",
            "threads",
            "once context once",
            "once reset once",
            "once refused once",
            "host-waiter once",
            "kernel-waiter once",
        ]:
            with self.subTest(steps):
                plain = Run(known(), *steps.split())
                chosen = ["--kernels=."] if steps.startswith("kernel") else []
                run, found = counting([WARPS, FMAS], *steps.split(), "once", options=chosen)
                print(f"\n  {steps}: {run.not_measured}", end="")
                self.assertEqual(run.stdout, plain.stdout + "1\n")
                self.assertEqual((run.dropped, run.calls["axpy"]), (0, plain.calls["axpy"] + 1))
                for name, each in [(WARPS, ELEMENTS // 32), (FMAS, ELEMENTS)]:
                    self.assertAlmostEqual(found["axpy", name]["value"] / each, run.calls["axpy"])

    def test_many_launches_take_a_bounded_time(self):
        began = time.monotonic()
        run, found = counting([WARPS], "flood")
        row = found["tally", WARPS]
        print(f"\n  {row['counted_visits']} of 5000 in {time.monotonic() - began:.1f} s")
        self.assertEqual((run.stdout, round(row["value"]), row["scaled"]), ("5000\n", 5000, True))

    @needs("triton")
    def test_library_kernels_are_counted(self):
        run = Run(*LIBRARIES, options=[f"--gpu-counters={WARPS},sm__throughput"])
        values = {(row["name"], row["counter"]): row["value"] for row in run.report["counters"]}
        product = max(set(run.kernels) - {"wobble"}, key=lambda name: run.kernels[name]["total_s"])
        print(f"\n  {product}: {values[product, 'sm__throughput']:.1f}% of the SMs' peak")
        self.assertEqual(run.stdout.split()[:2], output(*LIBRARIES).split()[:2])
        self.assertAlmostEqual(values["wobble", WARPS], 20 * 4096 * 4)
        self.assertTrue(70 < values[product, "sm__throughput"] < 101)

    @needs("torch")
    def test_counting_and_sampling_yield_to_torch_profiler(self):
        for option in (f"--gpu-counters={WARPS}", "--pc-sampling"):
            with self.subTest(option):
                run = Run(sys.executable, HERE / "profiled.py", "torch-later", options=[option])
                self.assertGreaterEqual(sum(it[0] for it in last_json(run.stdout).values()), 50)
                self.assertIn("yielded CUPTI", run.not_measured)


class Sampling(unittest.TestCase):
    def test_a_planted_hot_line_is_found(self):
        run, lines = sampling(known(), "long", "work")
        hottest, waiting = lines["hot"][0], lines["axpy"][0]["stalls"]
        print(
            f"\n  {hottest['share']:.1%} of the samples, {hottest['energy_j']} J: {hottest['text']}"
        )
        self.assertEqual(
            (hottest["function"], hottest["line"]), ("wobble(float)", line_of("known.cu", "HOT"))
        )
        self.assertEqual(hottest["inlined_at"][0]["line"], line_of("known.cu", "CALLER"))
        self.assertGreater(hottest["share"], 0.9)
        self.assertEqual(max(waiting, key=waiting.get), "long_scoreboard")
        self.assertEqual((run.report["source"]["dropped_samples"], run.not_measured), (0, ""))

    @needs("triton")
    def test_library_kernels_get_names_and_offsets(self):
        run, lines = sampling(*LIBRARIES)
        product = max(set(run.kernels) - {"wobble"}, key=lambda name: run.kernels[name]["total_s"])
        offsets = {it["offset"] for line in lines[product] for it in line["instructions"]}
        print(f"\n  {product}: {len(offsets)} offsets; wobble: {lines['wobble'][0]['text']}")
        self.assertGreater(len(offsets), 5)
        self.assertEqual(lines["wobble"][0]["line"], line_of("libraries.py", "HOT"))

    def test_no_program_is_harmed(self):
        for steps in [
            "graph",
            "threads work",
            "context work",
            "work reset work",
            "host-waiter kernel-waiter work",
            "long endless",
        ]:
            with self.subTest(steps):
                run, lines = sampling(known(), *steps.split())
                self.assertEqual(run.stdout, output(known(), *steps.split()))
                self.assertGreater(lines["hot"][0]["samples"], 10000)

    def test_a_pause_hides_exactly_its_own_samples(self):
        _, alone = sampling(known(), "work")
        _, paused = sampling(known(), "stop", "long", "start", "work", "stop", "long")
        self.assertAlmostEqual(
            paused["hot"][0]["samples"] / alone["hot"][0]["samples"], 1, delta=0.2
        )

    def test_an_interval_that_is_too_short_is_reported(self):
        run, _ = sampling(known(), "long", options=["--pc-interval=1"])
        self.assertIn("events_dropped", run.warnings)
