"""Times each workload in the peers and then in the library. benchmarks/compare starts it."""

import argparse
import sys
from pathlib import Path

from . import builds, library, machine, table
from .data import Data
from .modes import has_bfloat16
from .timing import Timing
from .workloads import TASK_FILES, WORKLOADS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benchmarks/compare",
        description="Times the library beside its peers, and prints the ratios.",
        epilog="workloads: " + ", ".join(WORKLOADS),
    )
    parser.add_argument("--python", type=Path, action="append", help=argparse.SUPPRESS)
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--fashion", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--tasks", type=Path, metavar="DIR", help="holds news/ and newswire/")
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help="all of them by default")
    arguments = parser.parse_intermixed_args()
    arguments.names = arguments.names or list(WORKLOADS)
    for name in arguments.names:
        if name not in WORKLOADS:
            parser.error(f"{name} is no workload; they are {', '.join(WORKLOADS)}")
        for file in TASK_FILES.get(name, ()):
            if arguments.tasks and not (arguments.tasks / file).is_file():
                parser.error(f"{name} needs {arguments.tasks / file}, which is missing")
    return arguments


def announce(name: str, timing: Timing) -> Timing:
    print(f"{name}: {timing}", file=sys.stderr)
    return timing


def main() -> None:
    arguments = parse_arguments()
    data = Data(arguments.fashion, arguments.tasks)
    skipped = [name for name in arguments.names if name in TASK_FILES and not arguments.tasks]
    names = [name for name in arguments.names if name not in skipped]

    context, (peak,) = library.measure(arguments.program, "peak_float32", None)
    print(machine.describe(context, peak.flops), table.header(has_bfloat16()), sep="\n\n")
    for index, name in enumerate(names):
        print(f"[{index + 1}/{len(names)}] {name}", file=sys.stderr)
        peers = [
            announce(name, timing)
            for python in arguments.python
            for timing in builds.measure(python, name, data)
        ]
        _, timings = library.measure(arguments.program, name, arguments.tasks)
        ours = [announce(name, timing) for timing in timings]
        print(table.row(name, ours, peers, peak.flops, has_bfloat16()), flush=True)

    if names and not has_bfloat16():
        print("\nPyTorch has no fast bfloat16 on this processor, so it ran in float32 only.")
    if skipped:
        print(f"\nSkipped without --tasks=DIR: {', '.join(skipped)}.")


if __name__ == "__main__":
    try:
        main()
    except (library.BenchmarkError, OSError) as error:
        sys.exit(f"benchmarks/compare: {error}")
