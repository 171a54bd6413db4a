"""Runs the library's Google Benchmark of a workload."""

import json
import subprocess
from pathlib import Path
from typing import Any

from .timing import REPEATS, Timing

QUALITY_COUNTERS = (
    *("loss", "reconstruction", "variance", "mean_logcosh", "trustworthiness"),
    *("alc", "error", "accuracy"),
)


class BenchmarkError(Exception):
    pass


def measure(program: Path, name: str, tasks: Path | None) -> tuple[dict[str, Any], list[Timing]]:
    """The program's context, and its best time in each precision that it has."""
    command = [
        str(program),
        f"--benchmark_filter=^{name}/",
        f"--benchmark_repetitions={REPEATS}",
        "--benchmark_format=json",
        *([f"--tasks={tasks}"] if tasks else []),
    ]
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if process.returncode != 0 or not process.stdout:
        raise BenchmarkError(f"{program} gave no result for {name} (status {process.returncode})")
    report = json.loads(process.stdout)
    runs = [timing_of(run) for run in report["benchmarks"] if run["run_type"] == "iteration"]
    slowest_first = sorted(runs, key=lambda run: -run.ms)
    return report["context"], list({run.bfloat16: run for run in slowest_first}.values())


def timing_of(run: dict[str, Any]) -> Timing:
    if run.get("error_occurred"):
        raise BenchmarkError(f"{run['name']}: {run['error_message']}")
    if run["time_unit"] != "ms":
        raise BenchmarkError(f"{run['name']} is timed in {run['time_unit']}, not ms")
    bfloat16 = "bf16" in run["name"].split("/")
    quality = next((run[counter] for counter in QUALITY_COUNTERS if counter in run), None)
    who = "layerwise bf16" if bfloat16 else "layerwise"
    return Timing(who, run["real_time"], quality, bfloat16, run.get("flops", 0))
