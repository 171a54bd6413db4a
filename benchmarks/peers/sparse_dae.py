"""An untied rectifier DAE with sampled reconstruction, as in sparse_benchmark.cpp.

The library samples zeros for each row. PyTorch needs dense products to be fast, so here a batch
decodes the columns that it uses and as many others, weighted to keep the gradient unbiased.
"""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from .modes import Mode, in_each_mode
from .timing import Timing, best_ms
from .training import glorot, log_odds


def forward(seen: Tensor, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The code and the logits. `parts` holds the parameters of just the columns in play."""
    encoder, hidden_bias, decoder, visible_bias = parts
    code = torch.addmm(hidden_bias, seen, encoder).relu_()
    return code.float(), functional.linear(code, decoder, visible_bias).float()


def descend(seen: Tensor, target: Tensor, gains: Tensor, parts: list[Tensor]) -> None:
    """Updates `parts` in place. Autograd is slower, since it stores gradients as large as they."""
    encoder, hidden_bias, decoder, visible_bias = parts
    code, logits = forward(seen, parts)
    at_output = (target - logits.sigmoid()) * gains
    at_code = (at_output @ decoder).float() * (code > 0)
    decoder.addmm_(at_output.T, code)
    encoder.addmm_(seen.T, at_code)
    visible_bias.add_(at_output.sum(0))
    hidden_bias.add_(at_code.sum(0))


class SparseDAE:
    def __init__(self, x: sparse.csr_matrix, hidden: int, mode: Mode) -> None:
        self.width: int = x.shape[1]
        visible_bias = log_odds(torch.from_numpy(np.ravel(x.mean(0))))
        encoder, decoder = glorot(self.width, hidden), glorot(self.width, hidden)
        self.parameters = [encoder, torch.zeros(hidden), decoder, visible_bias]
        self.descend = mode.prepare(descend, dynamic=True)
        self.random = np.random.default_rng(0)

    def step(self, rows: sparse.csr_matrix, masking: float, rate: float) -> None:
        used = np.unique(rows.indices)
        drawn = self.random.choice(self.width, len(used), replace=False)
        decoded = np.concatenate([used, np.setdiff1d(drawn, used, assume_unique=True)])
        gains = torch.full([len(decoded)], rate / rows.shape[0])
        gains[len(used) :] *= self.width / len(used)

        noisy = rows.copy()
        noisy.data[self.random.random(noisy.nnz) < masking] = 0
        encoded = np.unique(noisy.indices[noisy.data != 0])

        units = np.arange(len(self.parameters[1]))
        places = [torch.from_numpy(i).long() for i in (encoded, units, decoded, decoded)]
        pairs = list(zip(self.parameters, places, strict=True))
        parts = [whole.index_select(0, place) for whole, place in pairs]
        self.descend(dense(noisy[:, encoded]), dense(rows[:, decoded]), gains, parts)
        for (whole, place), part in zip(pairs, parts, strict=True):
            whole.index_copy_(0, place, part)

    def exact_loss(self, rows: sparse.csr_matrix) -> float:
        x = dense(rows)
        _, logits = forward(x, self.parameters)
        return float(functional.binary_cross_entropy_with_logits(logits, x)) * self.width


def dense(rows: sparse.csr_matrix) -> Tensor:
    return torch.from_numpy(rows.toarray())


def time_sparse_dae(
    x: sparse.csr_matrix,
    held_out: sparse.csr_matrix,
    hidden: int,
    batch: int,
    masking: float,
    rate: float,
) -> Iterator[Timing]:
    """The quality is the exact loss on `held_out` after the third epoch."""

    def measure(mode: Mode) -> Timing:
        model = SparseDAE(x, hidden, mode)

        def epoch() -> None:
            for chosen in torch.randperm(x.shape[0]).split(batch):
                model.step(x[chosen.numpy()], masking, rate)

        for _ in range(3):
            epoch()
        loss = model.exact_loss(held_out)
        return mode.timing(best_ms(epoch), loss)

    return in_each_mode(measure)
