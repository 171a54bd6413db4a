"""The peers of network_benchmark.cpp: `image_encoder()` under its head."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .data import Matrix
from .modes import Mode, in_each_mode
from .timing import Timing, best_ms, fourth_epoch_ms
from .training import Trainer


def image_network() -> nn.Module:
    network = nn.Sequential()
    for depth, (below, above) in enumerate(pairwise((1, 32, 64, 128, 128))):
        network.append(nn.Conv2d(below, above, 3, padding=1, bias=False))
        if depth < 3:
            network.append(nn.MaxPool2d(2))
        network.extend([nn.BatchNorm2d(above), nn.ReLU(inplace=True)])
    network.extend([nn.Flatten(), nn.Linear(128 * 3 * 3, 512), nn.BatchNorm1d(512)])
    network.extend([nn.ReLU(inplace=True), nn.Linear(512, 128)])
    return network.to(memory_format=torch.channels_last)


def as_images(x: Matrix) -> Tensor:
    return torch.from_numpy(x).view(-1, 1, 28, 28)


def warped(images: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        maps = torch.eye(2, 3) + torch.empty(len(images), 2, 3).uniform_(-0.2, 0.2)
        grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
        views = functional.grid_sample(images, grid, align_corners=False)
    return views.contiguous(memory_format=torch.channels_last)


def time_contrastive(x: Matrix, batch: int, rate: float, temperature: float) -> Iterator[Timing]:
    def measure(mode: Mode) -> Timing:
        network = image_network()

        def loss(images: Tensor) -> Tensor:
            codes = functional.normalize(network(warped(torch.cat([images, images]))).float())
            likeness = (codes @ codes.T).float() / temperature
            views = torch.arange(len(codes))
            others = likeness.masked_fill(views[:, None] == views, -torch.inf)
            return functional.cross_entropy(others, views.roll(len(images)))

        parameters = list(network.parameters())
        trainer = Trainer(parameters, mode.prepare(loss), [as_images(x)], batch, rate)
        return mode.timing(fourth_epoch_ms(trainer.epoch), trainer.epoch_loss)

    return in_each_mode(measure)


def time_image_features(x: Matrix) -> Iterator[Timing]:
    network = image_network().eval()

    def measure(batch: int) -> Timing:
        parts = as_images(x).split(batch)
        with torch.inference_mode():
            return Timing("PyTorch", best_ms(lambda: torch.cat([network(part) for part in parts])))

    return map(measure, (32, 256))
