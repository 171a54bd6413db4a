"""Runs a workload's peers in one Python, whose libraries are built on one BLAS."""

import json
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import torch

from .data import Data
from .library import BenchmarkError
from .timing import Timing
from .workloads import WORKLOADS


def measure(python: Path, name: str, data: Data) -> list[Timing]:
    command = [str(python), "-m", __name__, name, str(data.fashion), str(data.tasks)]
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if process.returncode != 0:
        raise BenchmarkError(f"{python} gave no result for {name} (status {process.returncode})")
    return [Timing(**fields) for fields in json.loads(process.stdout.splitlines()[-1])]


def main(name: str, fashion: str, tasks: str) -> None:
    torch.manual_seed(0)
    blas = "MKL" if torch.backends.mkl.is_available() else "OpenBLAS"
    timings = WORKLOADS[name](Data(Path(fashion), Path(tasks)))
    print(json.dumps([asdict(replace(one, who=f"{one.who}, {blas}")) for one in timings]))


if __name__ == "__main__":
    main(*sys.argv[1:])
