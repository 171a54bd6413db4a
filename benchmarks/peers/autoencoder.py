"""The peers of autoencoder_benchmark.cpp."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from .data import Matrix
from .modes import Mode, in_each_mode
from .timing import Timing, best_ms, fourth_epoch_ms
from .training import Trainer, glorot, log_odds


@dataclass(frozen=True)
class TiedAutoencoder:
    hidden: int
    batch: int
    rate: float = 0.01
    activation: Callable[[Tensor], Tensor] = torch.sigmoid
    cross_entropy: bool = False  # or the squared error
    masking: float = 0
    contraction: float = 0  # for sigmoid units

    def time(self, x: Matrix) -> Iterator[Timing]:
        return in_each_mode(lambda mode: self.train(torch.from_numpy(x), mode))

    def train(self, x: Tensor, mode: Mode) -> Timing:
        weights = glorot(self.hidden, x.shape[1])
        hidden_bias = torch.zeros(self.hidden)
        visible_bias = log_odds(x.mean(0)) if self.cross_entropy else x.mean(0)
        error = (
            functional.binary_cross_entropy_with_logits
            if self.cross_entropy
            else functional.mse_loss
        )

        def loss(clean: Tensor) -> Tensor:
            seen = clean * torch.rand(clean.shape).ge_(self.masking) if self.masking else clean
            code = self.activation(functional.linear(seen, weights, hidden_bias))
            decoded = torch.addmm(visible_bias, code, weights)
            cost = error(decoded.float(), clean, reduction="sum")
            if self.contraction:
                slopes = (code - code * code).float()
                jacobian = (slopes * slopes).sum(0) * (weights * weights).sum(1)
                cost = cost.add(jacobian.sum(), alpha=self.contraction)
            return cost / len(clean)

        parameters = [weights, hidden_bias, visible_bias]
        trainer = Trainer(parameters, mode.prepare(loss), [x], self.batch, self.rate)
        return mode.timing(fourth_epoch_ms(trainer.epoch), trainer.epoch_loss)


def time_single_rows(x: Matrix, hidden: int) -> Iterator[Timing]:
    """A call of a sigmoid encoder for each row."""
    weights, bias = glorot(hidden, x.shape[1]), torch.zeros(hidden)
    rows = torch.from_numpy(x).split(1)

    def measure(mode: Mode) -> Timing:
        encode = mode.prepare(lambda row: functional.linear(row, weights, bias).sigmoid_())

        def encode_all() -> None:
            for row in rows:
                encode(row)

        with torch.inference_mode():
            encode_all()  # compiles
            return mode.timing(best_ms(encode_all))

    return in_each_mode(measure)


def time_many_rows(x: Matrix, hidden: int) -> Iterator[Timing]:
    rows, weights, bias = torch.from_numpy(x), glorot(hidden, x.shape[1]), torch.zeros(hidden)
    with torch.inference_mode():
        yield Timing("PyTorch", best_ms(lambda: functional.linear(rows, weights, bias).relu_()))
