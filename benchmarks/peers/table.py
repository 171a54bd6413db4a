"""The Markdown table. A ratio is the fastest peer's time over ours."""

from collections.abc import Iterable

from .timing import Timing

FLOAT32_COLUMNS = (
    "workload",
    "ours, ms",
    "fastest peer, ms",
    "ratio",
    "share of the peak",
    "our quality",
    "the peer's",
)
BFLOAT16_COLUMNS = ("ours with bfloat16, ms", "fastest peer with it, ms", "ratio", "our quality")


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def header(bfloat16: bool) -> str:
    columns = FLOAT32_COLUMNS + (BFLOAT16_COLUMNS if bfloat16 else ())
    return line(columns) + "\n" + line("---" for _ in columns)


def fastest(timings: Iterable[Timing]) -> Timing:
    return min(timings, key=lambda timing: timing.ms)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.{1 if value >= 10 else 2}f}"


def race(ours: Timing, peer: Timing) -> list[str]:
    return [figure(ours.ms), f"{figure(peer.ms)} ({peer.who})", figure(peer.ms / ours.ms)]


def quality(timing: Timing) -> str:
    return "" if timing.quality is None else f"{timing.quality:.5g}"


def row(name: str, ours: list[Timing], peers: list[Timing], peak: float, bfloat16: bool) -> str:
    our_float32 = fastest(timing for timing in ours if not timing.bfloat16)
    peer = fastest(timing for timing in peers if not timing.bfloat16)
    share = f"{our_float32.flops / peak:.0%}" if our_float32.flops else ""
    cells = [name, *race(our_float32, peer), share, quality(our_float32), quality(peer)]
    if bfloat16:
        cells += [*race(fastest(ours), fastest(peers)), quality(fastest(ours))]
    return line(cells)
