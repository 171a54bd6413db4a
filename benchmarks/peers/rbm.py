"""A binary RBM, trained by persistent contrastive divergence as in boltzmann_benchmark.cpp."""

import math
from collections.abc import Iterator

import torch
from sklearn.neural_network import BernoulliRBM
from torch import Tensor
from torch.nn import functional

from .data import Matrix
from .modes import Mode, in_each_mode
from .timing import Timing, best_ms, fourth_epoch_ms
from .training import log_odds, shuffled_batches


def draw(chances: Tensor) -> Tensor:
    """Faster than `torch.bernoulli`."""
    return torch.rand(chances.shape).lt_(chances)


def reconstruction_error(x: Tensor, weights: Tensor, up_bias: Tensor, down_bias: Tensor) -> float:
    hidden = functional.linear(x, weights, up_bias).sigmoid()
    return float((hidden @ weights + down_bias).sigmoid().sub(x).square().sum(1).mean())


def in_pytorch(x: Tensor, hidden: int, batch: int, rate: float, mode: Mode) -> Timing:
    weights = torch.randn(hidden, x.shape[1]) * 2 / (math.sqrt(x.shape[1]) + math.sqrt(hidden))
    up_bias, down_bias = torch.zeros(hidden), log_odds(x.mean(0))
    chains = torch.zeros(batch, hidden)
    sides = torch.tensor([1.0, -1.0]).repeat_interleave(batch)[:, None]  # data, then fantasies
    gain = rate / batch

    def step(data: Tensor) -> None:
        factor = weights.bfloat16() if mode.bfloat16 else weights  # rounded once for two products
        fantasies = draw(torch.addmm(down_bias, chains, factor).sigmoid_())
        visible = torch.vstack([data, fantasies])
        chances = functional.linear(visible, factor, up_bias).sigmoid_()
        chains.copy_(draw(chances[batch:]))
        signed = chances.mul_(sides)
        if mode.bfloat16:
            weights.add_(signed.T @ visible, alpha=gain)
        else:
            weights.addmm_(signed.T, visible, alpha=gain)
        up_bias.add_(signed.sum(0), alpha=gain)
        down_bias.add_(data.sum(0) - fantasies.sum(0), alpha=gain)

    prepared = mode.prepare(step)

    def epoch() -> None:
        for (data,) in shuffled_batches([x], batch):
            prepared(data)

    return mode.timing(fourth_epoch_ms(epoch), reconstruction_error(x, weights, up_bias, down_bias))


def in_scikit_learn(x: Tensor, hidden: int, batch: int, rate: float) -> Timing:
    # The first epoch is `fit`, because `partial_fit` would make the weights float64.
    model = BernoulliRBM(hidden, learning_rate=rate, batch_size=batch, n_iter=1, random_state=0)
    model.fit(x.numpy())
    ms = best_ms(lambda: [model.partial_fit(v.numpy()) for (v,) in shuffled_batches([x], batch)])
    learned = model.components_, model.intercept_hidden_, model.intercept_visible_
    return Timing("scikit-learn", ms, reconstruction_error(x, *map(torch.from_numpy, learned)))


def time_rbm(x: Matrix, hidden: int, batch: int, rate: float) -> Iterator[Timing]:
    rows = torch.from_numpy(x)
    yield from in_each_mode(lambda mode: in_pytorch(rows, hidden, batch, rate, mode))
    yield in_scikit_learn(rows, hidden, batch, rate)
