"""The ways to run PyTorch: eager or compiled, in float32 or under bfloat16 autocast."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

import torch

from .timing import Timing

P = ParamSpec("P")
R = TypeVar("R")


def has_bfloat16() -> bool:
    """Without oneDNN's kernels, a bfloat16 product is tens of times slower than a float32 one."""
    return bool(
        torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


@dataclass(frozen=True)
class Mode:
    compiled: bool
    bfloat16: bool

    def prepare(self, function: Callable[P, R], dynamic: bool = False) -> Callable[P, R]:
        """`dynamic` is for arguments whose shapes change from call to call."""
        if self.compiled:
            torch.compiler.reset()  # or the modes and workloads share one limit on recompiling
            function = torch.compile(function, dynamic=dynamic)
        if self.bfloat16:
            function = torch.autocast("cpu", torch.bfloat16)(function)
        return function

    def timing(self, ms: float, quality: float | None = None) -> Timing:
        who = "torch.compile" if self.compiled else "PyTorch"
        return Timing(f"{who} bf16" if self.bfloat16 else who, ms, quality, self.bfloat16)


def in_each_mode(measure: Callable[[Mode], Timing]) -> Iterator[Timing]:
    for bfloat16 in (False, True) if has_bfloat16() else (False,):
        for compiled in (False, True):
            yield measure(Mode(compiled, bfloat16))
