"""Exports a transformers or timm model to ONNX with torch.onnx, for examples/run.

Only safetensors weights and the libraries' own architectures are loaded, so no code from the
model's repository runs.
"""

import argparse
import json
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

FAST_SIDE_FRACTION = 0.625
# The pooler of these is absent from a classifier's weights, and would be random.
CLASS_TOKEN_MODELS = ("vit", "deit")


class Wrapper(torch.nn.Module):  # type: ignore[misc]
    """Exposes a function of `model` as a module, which the exporter requires."""

    def __init__(self, model: torch.nn.Module, function: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, first: torch.Tensor) -> torch.Tensor:
        return self.function(self.model, first)


def export_graph(
    module: Wrapper, example: torch.Tensor, names: tuple[str, str], path: Path, **options: Any
) -> None:
    with torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=names[:1],
            output_names=names[1:],
            verbose=False,
            **options,
        )
    program.save(path)


def load_model(directory: Path) -> Any:
    return transformers.AutoModel.from_pretrained(
        directory,
        trust_remote_code=False,
        use_safetensors=True,
        local_files_only=True,
        dtype=torch.float32,
        attn_implementation="eager",
    )


def export_text_model(directory: Path, path: Path) -> None:
    """The library never pads a batch, so the graph needs no attention mask."""
    dynamic = torch.export.Dim.DYNAMIC
    export_graph(
        Wrapper(load_model(directory), lambda model, ids: model(input_ids=ids).last_hidden_state),
        torch.full((2, 8), 5),
        ("input_ids", "last_hidden_state"),
        path,
        dynamic_shapes=({0: dynamic, 1: dynamic},),
    )


def reduce_size(size: tuple[int, int], multiple: int) -> tuple[int, int]:
    height, width = (round(side * FAST_SIDE_FRACTION / multiple) * multiple for side in size)
    return height, width


def load_timm_model(
    directory: Path, config: dict[str, Any], is_fast: bool
) -> tuple[Wrapper, tuple[int, int]]:
    import timm

    if not (directory / "model.safetensors").is_file():
        raise ValueError("it has no model.safetensors")
    model = timm.create_model(f"local-dir:{directory}", pretrained=True, num_classes=0)
    _, height, width = config["pretrained_cfg"]["input_size"]
    size = (height, width)
    if is_fast:
        if config["pretrained_cfg"].get("fixed_input_size"):
            raise ValueError("its input size is fixed, so it has no fast variant")
        size = reduce_size(size, 32)
    return Wrapper(model, lambda model, pixels: model(pixels)), size


def load_vision_model(
    directory: Path, config: dict[str, Any], is_fast: bool
) -> tuple[Wrapper, tuple[int, int]]:
    from PIL import Image

    processor = transformers.AutoImageProcessor.from_pretrained(directory, trust_remote_code=False)
    size = processor(Image.new("RGB", (64, 64)), return_tensors="pt").pixel_values.shape[2:]
    if is_fast:
        size = reduce_size(size, config.get("patch_size", 32))
    has_class_token = config["model_type"] in CLASS_TOKEN_MODELS

    def embed(model: Any, pixels: torch.Tensor) -> torch.Tensor:
        if has_class_token:
            return model(pixels, interpolate_pos_encoding=is_fast).last_hidden_state[:, 0]
        return model(pixel_values=pixels).pooler_output.flatten(1)

    return Wrapper(load_model(directory), embed), size


def export_model(directory: Path, output_directory: Path, is_fast: bool) -> None:
    """Write model.onnx. If `is_fast`, write a quantised or low-resolution variant instead."""
    config = json.loads((directory / "config.json").read_text())
    path = output_directory / "model.onnx"
    if "pretrained_cfg" in config or (directory / "preprocessor_config.json").is_file():
        load = load_timm_model if "pretrained_cfg" in config else load_vision_model
        module, size = load(directory, config, is_fast)
        path = path.with_stem("model_fast") if is_fast else path
        export_graph(module, torch.zeros(1, 3, *size), ("pixel_values", "image_embeds"), path)
        return
    export_text_model(directory, path)
    if is_fast:
        import onnx
        from onnxruntime import quantization

        graph = onnx.load(path)
        del graph.graph.value_info[:]  # the quantiser infers the shapes again
        quantization.quantize_dynamic(
            graph, path.with_stem("model_quantized"), per_channel=True, reduce_range=True
        )
        path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--fast", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    try:
        export_model(arguments.directory, arguments.output_directory, arguments.fast)
    except (OSError, ValueError, KeyError, AttributeError, RuntimeError) as error:
        parser.exit(1, f"error: the encoder cannot be exported to ONNX: {error}\n")


if __name__ == "__main__":
    main()
