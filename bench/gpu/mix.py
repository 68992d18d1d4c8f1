"""Joules of 0.1 to 0.3 ms kernels in a wandering mix, against each looped alone.

`record` needs an NVIDIA GPU and nvcc. `evaluate` reads its folder anywhere.
"""

import json
import statistics
import tempfile
from pathlib import Path

from live import device, kernels_of, main, measuring
from measure import output, report_of
from meter import Meter

MIX_S, SEED, TARGET = 60, 1, 0.05
# How long a loop runs, and how much of its start is left out. A brief one follows the mix, and
# ends before the chip has warmed up or cooled down much.
LOOPS = {"alone": (1.7, 500_000_000), "briefly": (0.45, 90_000_000), "pairs": (1.7, 500_000_000)}


def looped(program: Path, way: str, work: list[float]) -> dict[str, dict[str, float]]:
    seconds, settle_ns = LOOPS[way]
    with Meter() as meter:
        lines = output(program, way, seconds, *work).splitlines()
    rounds: dict[str, list[tuple[float, float, float]]] = {}
    for name, *numbers in map(str.split, lines):
        size, launches, begin_ns, end_ns = map(int, numbers)
        period_s = (end_ns - begin_ns) / 1e9 / max(launches, 1)
        watts = meter.watts(begin_ns, end_ns, settle_ns)
        rounds.setdefault(name, []).append((size, watts, period_s))
    keys = ["work", "watts", "period_s"]
    return {
        name: dict(zip(keys, map(statistics.mean, zip(*loops, strict=True)), strict=True))
        for name, loops in rounds.items()
    }


def record(ergscope: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "mix")
        output("nvcc", "-O2", "-arch=native", Path(__file__).with_name("mix.cu"), "-o", program)
        before = looped(program, "alone", [])
        work = [loop["work"] for name, loop in before.items() if name != "idle"]
        output(*measuring(ergscope, folder / "run.erg"), program, "wander", MIX_S, SEED, *work)
        brief = looped(program, "briefly", work)
        pairs = looped(program, "pairs", work)
        after = looped(program, "alone", work)
    truth = {"device": device(), "alone": [before, after], "briefly": brief, "pairs": pairs}
    (folder / "truth.json").write_text(json.dumps(truth, indent=1))


def print_pairs(pairs: dict[str, dict[str, float]], alone: dict[str, dict[str, float]]) -> None:
    """Shows, without any fit, how far a kernel's loop is a truth for it beside another."""
    print("two in turn        W  by their own loops")
    for pair, loop in pairs.items():
        parts = [alone[name] for name in pair.split("+")]
        watts = statistics.fmean([it["watts"] for it in parts], [it["period_s"] for it in parts])
        print(f"{pair:14} {loop['watts']:5.0f} {watts:5.0f} {loop['watts'] / watts - 1:+7.1%}")


def evaluate(ergscope: str, folder: Path) -> bool:
    truth = json.loads((folder / "truth.json").read_text())
    kernels = kernels_of(report_of(ergscope, folder / "run.erg"))
    idle_w = statistics.mean(loops["idle"]["watts"] for loops in truth["alone"])
    print(f"{truth['device']}, idle {idle_w:.0f} W")
    print("kernel      us  W alone: before, after, briefly  W in the mix (95% interval)    error")
    met = True
    for name in sorted(truth["alone"][0].keys() - {"idle"}):
        row = kernels[name]
        call_s = row["total_s"] / row["calls"]
        # Between the launches of a loop the GPU draws its idle power.
        true_w = [
            idle_w + (loops[name]["watts"] - idle_w) * loops[name]["period_s"] / call_s
            for loops in [*truth["alone"], truth.get("briefly")]
            if loops
        ]
        print(f"{name:8} {call_s * 1e6:5.0f} {'':8}", *(f"{w:6.1f}" for w in true_w), end="")
        joules = [row["energy_j"], row["energy_low_j"], row["energy_high_j"]]
        if None in joules:
            print("   not resolved")
            met = False
            continue
        watts, low, high = (value / row["total_s"] for value in joules)
        error = watts / statistics.mean(true_w[:2]) - 1
        print(f" {watts:10.1f} ({low:6.1f} to {high:6.1f}) {error:+9.1%}")
        met &= abs(error) <= TARGET
    if "pairs" in truth:
        print_pairs(truth["pairs"], truth["alone"][1])
    print(f"each within {TARGET:.0%}: {'yes' if met else 'NO'}")
    return met


if __name__ == "__main__":
    main(__doc__, record, evaluate)
