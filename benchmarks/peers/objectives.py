"""The peers of autodiff_benchmark.cpp: the models of examples/vae.cpp and examples/vicreg.cpp."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .data import Matrix
from .modes import Mode, in_each_mode
from .timing import Timing, fourth_epoch_ms
from .training import Trainer, glorot


def make_linear(inputs: int, outputs: int) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    linear.weight.data = glorot(outputs, inputs)
    linear.bias.data.zero_()
    return linear


def time_vae(x: Matrix, hidden: int, latent: int, beta: float) -> Iterator[Timing]:
    def measure(mode: Mode) -> Timing:
        inputs = x.shape[1]
        encoder = nn.Sequential(make_linear(inputs, hidden), nn.ReLU(inplace=True))
        to_mean, to_log_variance = make_linear(hidden, latent), make_linear(hidden, latent)
        decoder = nn.Sequential(
            make_linear(latent, hidden), nn.ReLU(inplace=True), make_linear(hidden, inputs)
        )

        def compute_loss(rows: Tensor) -> Tensor:
            code = encoder(rows)
            mean, log_variance = to_mean(code).float(), to_log_variance(code).float()
            logits = decoder(mean + (0.5 * log_variance).exp() * torch.randn_like(mean)).float()
            kl = 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum()
            error = functional.binary_cross_entropy_with_logits(logits, rows, reduction="sum")
            return (error + beta * kl) / len(rows)

        parameters = list(nn.ModuleList([encoder, to_mean, to_log_variance, decoder]).parameters())
        trainer = Trainer(parameters, mode.prepare(compute_loss), [torch.from_numpy(x)], 128, 1e-3)
        trainer.optimizer = torch.optim.AdamW(parameters, 1e-3, fused=True)
        return mode.timing(fourth_epoch_ms(trainer.epoch), trainer.epoch_loss)

    return in_each_mode(measure)


def augment(images: Tensor) -> Tensor:
    """The library's Crop{.least_area = 0.6}, Mirror{} and Colour{}, on grey images."""
    draws = torch.rand(7, len(images)) * 2 - 1
    area, ratio = 0.8 + 0.2 * draws[0], (0.3 * draws[1]).exp()
    width, height = (area * ratio).sqrt().clamp(max=1), (area / ratio).sqrt().clamp(max=1)
    zero = torch.zeros_like(area)
    entries = [width * draws[2].sign(), zero, (1 - width) * draws[3]]
    entries += [zero, height, (1 - height) * draws[4]]
    with torch.autocast("cpu", enabled=False):
        maps = torch.stack(entries, 1).view(-1, 2, 3)
        grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
        views = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    rows = views.flatten(1)
    gain = 1 + 0.4 * draws[5, :, None]
    return rows * gain + 0.8 * draws[6, :, None] + (1 - gain) * rows.mean(1, keepdim=True)


def time_vicreg(x: Matrix, widths: tuple[int, ...]) -> Iterator[Timing]:
    images = torch.from_numpy((x - x.mean()) / x.std()).view(-1, 1, 28, 28)

    def measure(mode: Mode) -> Timing:
        network = nn.Sequential()
        for below, above in pairwise(widths[:-1]):
            network.extend([nn.Linear(below, above), nn.BatchNorm1d(above), nn.ReLU(inplace=True)])
        network.append(nn.Linear(*widths[-2:]))
        for module in network:
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=module.in_features**-0.5)

        def compute_loss(batch: Tensor) -> Tensor:
            views = network(augment(torch.cat([batch, batch]))).float().chunk(2)
            loss = 25 * functional.mse_loss(*views)
            for view in views:
                centred = view - view.mean(0)
                covariance = (centred.T @ centred).float() / (len(view) - 1)
                loss = loss + 12.5 * (1 - (covariance.diagonal() + 1e-4).sqrt()).relu().mean()
                off_diagonal = covariance * (1 - torch.eye(widths[-1]))
                loss = loss + off_diagonal.square().sum() / widths[-1]
            return loss

        parameters = list(network.parameters())
        trainer = Trainer(parameters, mode.prepare(compute_loss), [images], 256, 2e-3)
        trainer.optimizer = torch.optim.Adam(parameters, 2e-3, fused=True)
        return mode.timing(fourth_epoch_ms(trainer.epoch), trainer.epoch_loss)

    return in_each_mode(measure)
