"""The line that says where the timings were taken."""

import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

PEERS = ("torch", "scikit-learn", "faiss", "openTSNE", "polars", "pandas", "numpy")


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()


def describe(context: dict[str, Any], peak: float) -> str:
    """`context` is that of the library's benchmark program."""
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    return (
        f"{processor()}; threads: {context['threads']}; peak: {peak / 1e9:.0f} GFLOP/s; "
        f"OpenBLAS core: {context['openblas_core']}; {peers}."
    )
