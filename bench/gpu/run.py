"""What ergscope costs GPU programs, beside its floor and its peers.

Needs an NVIDIA GPU and nvcc, and PyTorch for the `torch` and `training` parts.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from live import Command, device, interleaved, measuring
from measure import output, report_of

HERE = Path(__file__).resolve().parent


def compare(title: str, variants: dict[str, Command], repeats: int) -> None:
    times = {
        name: [run[0] for run in runs] for name, runs in interleaved(variants, repeats).items()
    }
    ours = statistics.median(times["ergscope"])
    print(f"{title}: median (least to most) of {repeats} runs, and ergscope over it")
    for name, values in times.items():
        median = statistics.median(values)
        spread = f"({min(values):.2f} to {max(values):.2f})"
        print(f"  {name:36} {median:9.2f} us {spread:24} {ours / median:.3f}x", flush=True)


class Bench:
    def __init__(self, ergscope: str, work: Path, repeats: int) -> None:
        self.ergscope, self.work, self.repeats = ergscope, work, repeats
        self.run = work / "run.erg"
        self.measure = measuring(ergscope, self.run)
        self.launch = work / "launch"
        output("nvcc", "-O2", "-arch=native", HERE / "launch.cu", "-o", self.launch)

    def client(self, name: str, *flags: str) -> Command:
        toolkit = Path(shutil.which("nvcc") or "").resolve().parents[1]
        library = self.work / f"{name}.so"
        build = ["gcc", "-O2", "-shared", "-fPIC", *flags, str(HERE / "minimal_client.c")]
        for root in (toolkit, toolkit / "extras/CUPTI"):
            build += [f"-I{root}/include", f"-L{root}/lib64", f"-Wl,-rpath,{root}/lib64"]
        output(*build, "-lcupti", "-o", library)
        return ["env", f"CUDA_INJECTION64_PATH={library}", self.launch]

    def confirm_kernels(self, least: int) -> None:
        report = report_of(self.ergscope, self.run)
        kernels = sum(kernel["calls"] for kernel in report["gpu"]["kernels"])
        if kernels < least or report["trust"]["dropped_events"]:
            sys.exit(f"ergscope recorded {kernels} of {least} kernels, so its time means nothing")

    def cuda(self) -> None:
        no_counter = measuring(self.ergscope, self.run, "--sensors=gpu-0:power_samples")
        variants: dict[str, Command] = {
            "bare": [self.launch],
            "minimal client, calls as records": self.client("records"),
            "minimal client, calls as callbacks": self.client("callbacks", "-DCALLBACKS"),
            "ergscope, counter not read": [*no_counter, self.launch],
            "ergscope": [*self.measure, self.launch],
        }
        compare("An empty CUDA launch", variants, self.repeats)
        self.confirm_kernels(240_000)

    def torch(self) -> None:
        loop: Command = [sys.executable, HERE / "launch.py"]
        variants: dict[str, Command] = {
            "bare": loop,
            "torch.profiler, CUDA only": [*loop, "cuda"],
            "torch.profiler, default": [*loop, "all"],
            "ergscope": [*self.measure, *loop],
        }
        compare("A tiny PyTorch operation", variants, max(self.repeats // 3, 1))
        self.confirm_kernels(80_000)

    def training(self) -> None:
        large: Command = [sys.executable, HERE / "step.py", "large"]
        tiny: Command = [sys.executable, HERE / "step.py", "tiny"]
        repeats = max(self.repeats // 3, 1)
        by_operator = measuring(self.ergscope, self.run, "--torch")
        variants: dict[str, Command] = {
            "bare": large,
            "ergscope --pc-sampling": [
                *measuring(self.ergscope, self.run, "--pc-sampling"),
                *large,
            ],
            "ergscope --torch": [*by_operator, *large],
            "ergscope": [*self.measure, *large],
        }
        compare("A training step that keeps the GPU busy", variants, repeats)
        self.confirm_kernels(10_000)
        variants = {
            "bare": tiny,
            "torch.profiler, CUDA only": [*tiny, "cuda"],
            "torch.profiler, default": [*tiny, "all"],
            "ergscope --torch": [*by_operator, *tiny],
            "ergscope": [*self.measure, *tiny],
        }
        compare("A training step that is bound by its launches", variants, repeats)
        self.confirm_kernels(30_000)

    def flood(self) -> None:
        printed = output(*self.measure, self.launch, "flood").split()
        print(f"The program's resident MB after each million launches: {' '.join(printed)}")
        self.confirm_kernels(10_000_000)

    def counting_nvml(self, result: Path) -> Path:
        """A folder whose NVML counts reads, and finds all else in the real one."""
        cache = output("/sbin/ldconfig", "-p").splitlines()
        real = next(line.split()[-1] for line in cache if "libnvidia-ml.so.1 (libc6," in line)
        alias, shared = self.work / "alias.so", ["gcc", "-shared", "-fPIC"]
        output(*shared, "-xc", "/dev/null", f"-Wl,-soname,{real}", "-o", alias)
        source: Command = [HERE / "count_nvml.c", f'-DRESULT="{result}"', "-Wl,--no-as-needed"]
        output(*shared, *source, alias, "-o", self.work / "libnvidia-ml.so.1")
        return self.work

    def sensors(self) -> None:
        allocate: Command = [self.launch, "allocate"]
        no_gauges = measuring(self.ergscope, self.run, "--sensors=gpu-0:energy,gpu-0:power_samples")
        variants: dict[str, Command] = {
            "bare": allocate,
            "ergscope, energy and power only": [*no_gauges, *allocate],
            "ergscope": [*self.measure, *allocate],
        }
        print("cudaMalloc and cudaFree: median, 99th percentile and worst of 10,000 (median of 3)")
        for name, runs in interleaved(variants, 3).items():
            columns = [f"{statistics.median(column):8.0f}" for column in zip(*runs, strict=True)]
            print(f"  {name:36} {''.join(columns)} us")
        result = self.work / "reads"
        output("env", f"LD_LIBRARY_PATH={self.counting_nvml(result)}", *self.measure, "sleep", "8")
        print(f"Reads of NVML's energy counter: {float(result.read_text()):.1f} a second")


def main() -> None:
    parts = {
        part.__name__: part
        for part in (Bench.cuda, Bench.torch, Bench.training, Bench.flood, Bench.sensors)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ergscope", help="a release build")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    print(device())
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(arguments.ergscope, Path(work), arguments.repeats)
        for name in arguments.only or parts:
            parts[name](bench)


if __name__ == "__main__":
    main()
