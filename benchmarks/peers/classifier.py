"""The peer of finetune_benchmark.cpp: rectifier layers under a softmax."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from .data import Data
from .modes import Mode, in_each_mode
from .timing import Timing, fourth_epoch_ms
from .training import Trainer, glorot


def time_classifier(data: Data, widths: Sequence[int], batch: int, rate: float) -> Iterator[Timing]:
    examples = [torch.from_numpy(data.pixels()), torch.from_numpy(data.classes())]

    def measure(mode: Mode) -> Timing:
        weights = [glorot(above, below) for below, above in pairwise(widths)]
        biases = [torch.zeros(width) for width in widths[1:]]

        def loss(x: Tensor, classes: Tensor) -> Tensor:
            for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
                x = functional.linear(x, weight, bias).relu_()
            logits = functional.linear(x, weights[-1], biases[-1])
            return functional.cross_entropy(logits.float(), classes)

        trainer = Trainer(weights + biases, mode.prepare(loss), examples, batch, rate)
        return mode.timing(fourth_epoch_ms(trainer.epoch), trainer.epoch_loss)

    return in_each_mode(measure)
