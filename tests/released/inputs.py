"""Generates the inputs of the models in files/programs.tar.xz. Its output must never change."""

import csv
import datetime
import random
import struct
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

CLASS_NAMES = ("apple", "Birne", "café au lait")
VOCABULARIES = (
    ("orchard", "cider", "crisp", "harvest", "blossom", "picking", "apples", "don't"),
    ("invoice", "payment", "refund", "account", "overdue", "balance", "Größe", "2024"),
    ("espresso", "roasted", "milk", "barista", "beans", "grinder", "café", "e-mail"),
)
COMMON_WORDS = ("the", "and", "today", "about", "with", "very", "again", "Please")

# The class name of each row, by its id.
Classes = dict[str, str]


def choose_word(rng: random.Random, words: Sequence[str]) -> str:
    """Uses only `random()`, whose sequence is the same in every version of Python."""
    return words[int(rng.random() * len(words))]


def generate_text(rng: random.Random, class_id: int, word_count: int) -> str:
    words = VOCABULARIES[class_id] + COMMON_WORDS[:5] + (choose_word(rng, COMMON_WORDS),)
    return " ".join(choose_word(rng, words) for _ in range(word_count))


def write_csv(path: Path, rows: Sequence[Sequence[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def write_numbers(path: Path, rng: random.Random, row_count: int) -> Classes:
    rows = [["a", "b", "c", "d"]]
    for row in range(row_count):
        values = [(row % 3 == c % 3) + 1.3 * rng.random() for c in range(4)]
        rows.append([f"{value * 10**c:.3f}" for c, value in enumerate(values)])
    write_csv(path, rows)
    return {str(row): CLASS_NAMES[row % 3] for row in range(row_count)}


def write_mixed(path: Path, rng: random.Random, row_count: int) -> Classes:
    rows = [["id", "mass", "price", "town", "member", "joined", "comment"]]
    for row in range(row_count):
        class_id = row % 3
        towns = ("Oslo", "Bern", "São Paulo", "Rome")
        joined = datetime.date(2020, 1, 1) + datetime.timedelta(400 * (class_id + rng.random()))
        rows.append(
            [
                f"order-{row:03}",
                "?" if row % 11 == 4 else f"{3 * class_id + 2 * rng.random():.2f}",
                f"{100 * (class_id == 1) + 60 * rng.random():.2f}",
                towns[class_id if rng.random() < 0.8 else 3],
                choose_word(rng, ("yes", "no")),
                joined.isoformat(),
                generate_text(rng, class_id, 5) + ", " + generate_text(rng, class_id, 2),
            ]
        )
    write_csv(path, rows)
    return {cells[0]: CLASS_NAMES[row % 3] for row, cells in enumerate(rows[1:])}


def write_documents(path: Path, rng: random.Random, row_count: int) -> Classes:
    path.mkdir()
    classes = {f"note{row:03}.txt": CLASS_NAMES[row % 3] for row in range(row_count)}
    for row, name in enumerate(classes):
        (path / name).write_text(generate_text(rng, row % 3, 25) + ".\n", encoding="utf-8")
    return classes


def encode_png(lines: Sequence[bytes]) -> bytes:
    """`lines` holds the RGB bytes of each line of pixels."""

    def encode_chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", len(lines[0]) // 3, len(lines), 8, 2, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + line for line in lines))
    chunks = (b"IHDR" + header, b"IDAT" + pixels, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(encode_chunk, chunks))


def write_images(path: Path, rng: random.Random, row_count: int, side: int = 12) -> Classes:
    """The classes are horizontal stripes, vertical stripes and a square, each in its own hue."""
    path.mkdir()
    classes = {f"image{row:03}.png": CLASS_NAMES[row % 3] for row in range(row_count)}

    def generate_pixel(class_id: int, x: int, y: int) -> list[int]:
        u, v = 4 * x // side, 4 * y // side
        is_lit = (v % 2 == 0, u % 2 == 0, u in (1, 2) and v in (1, 2))[class_id]
        return [int(is_lit * (110 + 70 * (c == class_id)) + 70 * rng.random()) for c in range(3)]

    for row, name in enumerate(classes):
        lines = [
            bytes(value for x in range(side) for value in generate_pixel(row % 3, x, y))
            for y in range(side)
        ]
        (path / name).write_bytes(encode_png(lines))
    return classes


WRITERS: dict[str, Callable[[Path, random.Random, int], Classes]] = {
    "numbers": write_numbers,
    "mixed": write_mixed,
    "documents": write_documents,
    "images": write_images,
}


class Inputs:
    """The rows that a model was trained on, and rows that it has not seen."""

    def __init__(self, kind: str, directory: Path) -> None:
        suffix = ".csv" if kind in ("numbers", "mixed") else ""
        self.training_path = directory / f"{kind}{suffix}"
        self.later_path = directory / f"later_{kind}{suffix}"
        self.classes = WRITERS[kind](self.training_path, random.Random(1), 48)
        WRITERS[kind](self.later_path, random.Random(2), 6)


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
