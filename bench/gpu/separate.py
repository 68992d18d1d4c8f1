"""What --separate resolves in a PyTorch training loop, what it costs, and whether it is right.

`record` needs an NVIDIA GPU and PyTorch. `evaluate` reads its folder anywhere.
"""

import json
import sys
from pathlib import Path
from typing import Any

from live import device, kernels_of, main, measuring
from measure import output, report_of

STEPS, COVERED, WIDEST, MOST_EXTRA_S = 100, 0.8, 0.1, 60


def record(ergscope: str, folder: Path) -> None:
    training = [sys.executable, Path(__file__).with_name("training.py"), STEPS]
    separated = output(*measuring(ergscope, folder / "separate.erg", "--separate"), *training)
    plain = output(*measuring(ergscope, folder / "plain.erg"), *training, "operators")
    results = {"device": device(), "plain": json.loads(plain), "separate": json.loads(separated)}
    (folder / "results.json").write_text(json.dumps(results))


def half_width(row: Any) -> float:
    joules, low, high = row["energy_j"], row["energy_low_j"], row["energy_high_j"]
    if None in (joules, low, high):
        return float("inf")
    return float(max(high - joules, joules - low) / joules)


def covered(kernels: dict[str, Any]) -> float:
    narrow_s = sum(row["total_s"] for row in kernels.values() if half_width(row) <= WIDEST)
    return float(narrow_s / sum(row["total_s"] for row in kernels.values()))


def compare(kernels: dict[str, Any], plain: Any, alone: dict[str, dict[str, float]]) -> None:
    """The loops' watts come from NVML's counter; their run only names and times the kernels."""
    idle_w, looped = alone.pop("idle")["watts"], kernels_of(plain)
    print("operator         of GPU  W alone   W with --separate (95% interval)  difference")
    for operator, loop in alone.items():
        rows = [row for row in plain["tree"] if row["path"][0] == operator]
        rows = [row for row in rows if row["path"][-1] in looped]
        ran = max(rows, key=lambda row: float(row["inclusive_s"]))
        # Between the launches of a loop the GPU draws its idle power.
        true_w = idle_w + (loop["watts"] - idle_w) * loop["seconds"] / ran["inclusive_s"]
        row = kernels.get(ran["path"][-1])
        if row is None or half_width(row) == float("inf"):
            print(f"{operator:16} {'':6} {true_w:8.1f}   not in the training loop, or not resolved")
            continue
        share = row["total_s"] / sum(other["total_s"] for other in kernels.values())
        watts, low, high = (row[f"energy{end}_j"] / row["total_s"] for end in ("", "_low", "_high"))
        print(
            f"{operator:16} {share:6.1%} {true_w:8.1f} {watts:16.1f} ({low:6.1f} to {high:6.1f})"
            f" {watts / true_w - 1:+11.1%}"
        )


def evaluate(ergscope: str, folder: Path) -> bool:
    results = json.loads((folder / "results.json").read_text())
    plain, separate = results["plain"], results["separate"]
    report = report_of(ergscope, folder / "separate.erg")
    kernels = kernels_of(report)
    print(f"{results['device']}; {len(kernels)} kernels; added: {report['run']['added']}")
    for warning in report["trust"]["warnings"]:
        print(f"{warning['code']}: {warning['message']}")
    compare(kernels, report_of(ergscope, folder / "plain.erg"), plain["alone"])
    extra_s = separate["seconds"] - plain["seconds"]
    targets = {
        f"{covered(kernels):.1%} of GPU time within ±{WIDEST:.0%}": covered(kernels) >= COVERED,
        f"{extra_s:.1f} s on top of {plain['seconds']:.1f} s": extra_s <= MOST_EXTRA_S,
        f"{len(plain['losses'])} losses bit for bit equal": plain["losses"] == separate["losses"],
    }
    for target, met in targets.items():
        print(f"{target}: {'yes' if met else 'NO'}")
    return all(targets.values())


if __name__ == "__main__":
    main(__doc__, record, evaluate)
