"""Writes the PyTorch weights and results that weights_test.cpp compares with.

NAME.safetensors is a network's state dict. NAME_results.safetensors has a batch, a linear head,
the features, the cross-entropy's gradients, and the state after ten AdamW steps on that batch.
"""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

DIRECTORY = Path(__file__).parent
ROW_COUNT = 6
CLASS_COUNT = 3


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class SelfAttention(nn.MultiheadAttention):
    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x, x, x, need_weights=False)[0]


class PatchEmbedding(nn.Module):
    def __init__(self, in_channels: int, channels: int, size: int, token_count: int) -> None:
        super().__init__()
        self.proj = nn.Conv2d(in_channels, channels, size, stride=size)
        self.pos_embed = nn.Parameter(torch.zeros(1, token_count, channels))

    def forward(self, x: Tensor) -> Tensor:
        return self.proj(x).flatten(2).transpose(1, 2) + self.pos_embed


class FlattenTokens(nn.Module):
    """Flattens (rows, tokens, channels) in CHW order."""

    def forward(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2).flatten(1)


def make_convolutional() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1, bias=False),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(4, 3, 3, padding=1),
        nn.Flatten(),
        nn.Linear(18, 5),
    )


def make_transformer() -> nn.Sequential:
    block = nn.Sequential(
        Residual(nn.LayerNorm(4), SelfAttention(4, 2, batch_first=True)),
        Residual(nn.LayerNorm(4), nn.Linear(4, 16), nn.GELU(), nn.Linear(16, 4)),
    )
    return nn.Sequential(PatchEmbedding(2, 4, 2, 6), block, FlattenTokens(), nn.Linear(24, 5))


def copy_state(network: nn.Module, prefix: str = "") -> dict[str, Tensor]:
    return {prefix + key: value.clone() for key, value in network.state_dict().items()}


def write_reference(name: str, network: nn.Sequential) -> None:
    head = nn.Linear(5, CLASS_COUNT)
    model = nn.Sequential(network, head)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
        for _ in range(12):  # gives batch normalisation its running statistics
            network(2 * torch.randn(ROW_COUNT, 2, 4, 6) + 1)
    save_file(copy_state(network), DIRECTORY / f"{name}.safetensors")

    x = 2 * torch.randn(ROW_COUNT, 2, 4, 6) + 1
    labels = torch.arange(ROW_COUNT) % CLASS_COUNT
    results = {"x": x, "features": network.eval()(x).detach(), **copy_state(head, "head.")}
    results["inner"] = network[:2](x).detach()
    if results["inner"].dim() == 3:
        results["inner"] = FlattenTokens()(results["inner"])
    # The key bias has no gradient, so the default epsilon would amplify its rounding errors.
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, eps=1e-4, weight_decay=0.1)
    model.train()
    for step in range(10):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), labels).backward()
        for key, parameter in network.named_parameters():
            if step == 0 and parameter.grad is not None:
                results[f"gradient.{key}"] = parameter.grad.clone()
        optimizer.step()
    results |= copy_state(network, "trained.")
    contiguous = {key: value.contiguous() for key, value in results.items()}
    save_file(contiguous, DIRECTORY / f"{name}_results.safetensors")


def main() -> None:
    torch.manual_seed(0)
    write_reference("convolutional", make_convolutional())
    write_reference("transformer", make_transformer())
    weights = torch.tensor([[1.5, -2.0, 2.0**-20], [0.0, 0.25, 1024.0]])
    narrow = {"net.fc.weight": weights.half(), "net.fc.bias": torch.tensor([3.0, -0.5]).bfloat16()}
    save_file(narrow | {"head.bias": torch.zeros(1)}, DIRECTORY / "half.safetensors")


if __name__ == "__main__":
    main()
