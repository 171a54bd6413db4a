"""SpikeSlabRBM of docs/layers/boltzmann-machines.md, with autograd on its free energy."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from .data import Matrix
from .modes import Mode, in_each_mode
from .rbm import draw
from .timing import Timing, fourth_epoch_ms
from .training import Trainer


class SpikeSlabRBM:
    """Starts as the library's does. Slabs are indexed by row, place in the pool, and unit."""

    def __init__(self, inputs: int, hidden: int, pool: int, chains: int) -> None:
        deviation = 1 / (math.sqrt(inputs) + math.sqrt(pool * hidden))
        self.weights = deviation * torch.randn(pool * hidden, inputs)
        self.spike_bias = -torch.ones(hidden)
        self.mu = torch.ones(pool, hidden)
        self.log_alpha = torch.full((pool, hidden), 2.0)
        self.log_lambda = torch.zeros(inputs)
        self.log_phi = torch.full((hidden, inputs), math.log(0.25 / hidden))
        self.fantasies = torch.randn(chains, inputs)

    def parameters(self) -> list[Tensor]:
        logarithms = [self.log_alpha, self.log_lambda, self.log_phi]
        return [self.weights, self.spike_bias, self.mu, *logarithms]

    def up(self, v: Tensor, phi: Tensor) -> tuple[Tensor, Tensor]:
        """The spikes' logits, and each slab's drive."""
        drive = functional.linear(v, self.weights).float().unflatten(1, self.mu.shape)
        pooled = (drive * self.mu.addcmul(drive, (-self.log_alpha).exp() / 2)).sum(1)
        return pooled + torch.addmm(self.spike_bias, v * v, phi.T, alpha=-0.5), drive

    def down(self, spikes: Tensor, slabs: Tensor, phi: Tensor) -> tuple[Tensor, Tensor]:
        """The visible units' mean and precision."""
        precision = torch.addmm(self.log_lambda.exp(), spikes, phi).float()
        return (slabs * spikes[:, None]).flatten(1) @ self.weights / precision, precision

    def slab_means(self, drive: Tensor) -> Tensor:
        return self.mu.addcmul(drive, (-self.log_alpha).exp())

    def sweep(self, phi: Tensor) -> None:
        logits, drive = self.up(self.fantasies, phi)
        slabs = self.slab_means(drive).addcmul_(
            torch.randn_like(drive), (self.log_alpha / -2).exp()
        )
        mean, precision = self.down(draw(logits.sigmoid()), slabs, phi)
        self.fantasies.copy_(mean.addcdiv(torch.randn_like(mean), precision.sqrt()).clamp_(-30, 30))

    def contrast(self, data: Tensor) -> Tensor:
        """Moves the chains, and gives the data's mean free energy less theirs."""
        phi = self.log_phi.exp()
        with torch.no_grad():
            self.sweep(phi)
        v = torch.vstack([data, self.fantasies])
        spikes = functional.softplus(self.up(v, phi)[0]).sum(1)
        of_data, of_fantasies = ((v * v * (self.log_lambda.exp() / 2)).sum(1) - spikes).chunk(2)
        return (of_data - of_fantasies).mean()

    def reconstruction_error(self, x: Tensor) -> float:
        with torch.no_grad():
            phi = self.log_phi.exp()
            logits, drive = self.up(x, phi)
            mean, _ = self.down(logits.sigmoid(), self.slab_means(drive), phi)
            return float((mean - x).square().sum(1).mean())


def time_spike_slab(x: Matrix, hidden: int, pool: int, batch: int, rate: float) -> Iterator[Timing]:
    rows = torch.from_numpy(x)

    def measure(mode: Mode) -> Timing:
        model = SpikeSlabRBM(x.shape[1], hidden, pool, chains=batch)
        trainer = Trainer(model.parameters(), mode.prepare(model.contrast), [rows], batch, rate)
        return mode.timing(fourth_epoch_ms(trainer.epoch), model.reconstruction_error(rows))

    return in_each_mode(measure)
