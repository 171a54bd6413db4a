"""What the PyTorch models share: the library's starting values, and an epoch of plain SGD."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor


def glorot(rows: int, cols: int) -> Tensor:
    return torch.randn(rows, cols) * math.sqrt(2 / (rows + cols))


def log_odds(mean: Tensor) -> Tensor:
    return mean.logit(eps=1e-5)


def shuffled_batches(columns: Sequence[Tensor], batch: int) -> Iterator[list[Tensor]]:
    """The same rows of each tensor, a batch at a time."""
    for chosen in torch.randperm(len(columns[0])).split(batch):
        yield [column.index_select(0, chosen) for column in columns]


class Trainer:
    """Descends `loss`, which takes a batch of each of `columns`."""

    def __init__(
        self,
        parameters: Sequence[Tensor],
        loss: Callable[..., Tensor],
        columns: Sequence[Tensor],
        batch: int,
        rate: float,
    ) -> None:
        trained = [parameter.requires_grad_() for parameter in parameters]
        self.optimizer: torch.optim.Optimizer = torch.optim.SGD(trained, rate, fused=True)
        self.loss = loss
        self.columns = columns
        self.batch = batch
        self.epoch_loss = math.nan

    def epoch(self) -> None:
        total = 0.0
        for batch in shuffled_batches(self.columns, self.batch):
            loss = self.loss(*batch)
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            total += loss.item() * len(batch[0])
        self.epoch_loss = total / len(self.columns[0])
