"""Downloads a named model's configuration and its ONNX graph or safetensors weights.

Prints the directory of the snapshot in the Hugging Face cache. Python files and pickles are never
downloaded.
"""

import argparse

import huggingface_hub

CONFIGURATION = ["*.json", "vocab.txt", "*.model"]


def download_model(name: str, is_fast: bool) -> str:
    files = huggingface_hub.list_repo_files(name)
    stems = ["model_fast", "model_quantized"] if is_fast else ["model"]
    candidates = [f"{directory}{stem}.onnx" for stem in stems for directory in ("onnx/", "")]
    graphs = [graph for graph in candidates if graph in files]
    if not graphs and not any(file.endswith(".safetensors") for file in files):
        raise ValueError(f"it has neither {candidates[0]} nor safetensors weights")
    # The pattern includes a graph's external data.
    weights = [f"{graphs[0]}*"] if graphs else ["model*.safetensors"]
    return str(huggingface_hub.snapshot_download(name, allow_patterns=CONFIGURATION + weights))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--fast", action="store_true")
    arguments = parser.parse_args()
    try:
        print(download_model(arguments.name, arguments.fast))
    except Exception as error:  # the client's network errors have no common base class
        parser.exit(
            1,
            f"error: the encoder {arguments.name} is not a directory, and cannot be downloaded "
            f"from the Hugging Face hub: {error}\n",
        )


if __name__ == "__main__":
    main()
