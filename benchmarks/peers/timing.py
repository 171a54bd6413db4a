"""One contender's result, and the clock."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass

REPEATS = 3
LONG_SECONDS = 5


@dataclass(frozen=True)
class Timing:
    who: str
    ms: float
    quality: float | None = None
    bfloat16: bool = False
    flops: float = 0  # a second, counting the job as plain dense products

    def __str__(self) -> str:
        reached = "" if self.quality is None else f", quality {self.quality:.5g}"
        return f"{self.who}, {self.ms:.2f} ms{reached}"


def best_ms(job: Callable[[], object]) -> float:
    """A long job varies little, so it runs once."""
    first = timeit.timeit(job, number=1)
    more = [] if first > LONG_SECONDS else timeit.repeat(job, repeat=REPEATS - 1, number=1)
    return 1000 * min([first, *more])


def fourth_epoch_ms(epoch: Callable[[], object]) -> float:
    """Times a new model's epochs, and leaves it after the fourth, where quality is compared."""
    epoch()  # compiles
    return 1000 * min(timeit.repeat(epoch, repeat=3, number=1))
