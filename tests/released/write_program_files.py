"""Wrote files/programs.tar.xz, with the programs of commit e9071e4.

Usage: write_program_files.py PROGRAM_DIRECTORY
The files stand for what users have on their disks, so never write them with later programs.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from inputs import CLASS_NAMES, WRITERS, Classes, Inputs, read_csv, write_csv

TRAINING_FLAGS = {
    "numbers": ["--budget", "0.05"],
    "mixed": ["--budget", "0.05"],
    "documents": ["--budget", "0.05"],
    # The networks of `auto` would take 8 MB, whatever the images' size.
    "images": ["--recipe", "rita", "--image", "3x8x8"],
}


def answer_asked_rows(path: Path, classes: Classes) -> None:
    """Types each asked row's class into the column `class`, as that commit's docs say to."""
    rows = read_csv(path)
    for row in rows:
        if row["ask"]:
            row["class"] = classes[row["id"]]
    write_csv(path, [list(rows[0]), *(list(row.values()) for row in rows)])


def write_files(programs: Path, kind: str, inputs: Inputs, directory: Path) -> None:
    directory.mkdir(parents=True)

    def run_program(name: str, *arguments: str | Path) -> None:
        subprocess.run([programs / name, *arguments], cwd=directory, check=True)

    rows, later_rows, flags = inputs.training_path, inputs.later_path, TRAINING_FLAGS[kind]
    first_outputs = ["--save", "first.model", "--out", "first_labels.csv"]
    run_program("label", rows, *flags, "--suggest", "9", *first_outputs)
    answer_asked_rows(directory / "first_labels.csv", inputs.classes)

    second_inputs = ["--model", "first.model", "--labels", "first_labels.csv"]
    second_outputs = ["--save", "second.model", "--out", "second_labels.csv"]
    run_program("label", rows, *second_inputs, "--suggest", "4", *second_outputs)
    answer_asked_rows(directory / "second_labels.csv", inputs.classes)
    run_program("label", rows, "--model", "second.model", "--out", "classes.csv")
    run_program("label", later_rows, "--model", "second.model", "--out", "later_classes.csv")

    # Wrong labels keep the confidences far from 1, where any change in the features shows.
    noisy_labels = [
        [row_id, CLASS_NAMES[(i + (i % 4 == 3)) % 3]] for i, row_id in enumerate(inputs.classes)
    ]
    write_csv(directory / "noisy_labels.csv", [["id", "class"], *noisy_labels[:20]])
    noisy_inputs = ["--model", "first.model", "--labels", "noisy_labels.csv"]
    run_program("label", rows, *noisy_inputs, "--save", "noisy.model", "--out", "/dev/null")
    run_program("label", later_rows, "--model", "noisy.model", "--out", "noisy_classes.csv")

    run_program("transfer", "--target", rows, *flags, "--save", "transfer.model")
    run_program(
        "transfer", "--target", later_rows, "--model", "transfer.model", "--out", "features.txt"
    )


if __name__ == "__main__":
    archive_path = Path(__file__).parent / "files/programs.tar.xz"
    with (
        tempfile.TemporaryDirectory() as scratch,
        tarfile.open(archive_path, "w:xz", preset=9) as archive,
    ):
        for name in WRITERS:
            output_directory = Path(scratch, "outputs", name)
            program_directory = Path(sys.argv[1]).resolve()
            write_files(program_directory, name, Inputs(name, Path(scratch)), output_directory)
            archive.add(output_directory, name)
