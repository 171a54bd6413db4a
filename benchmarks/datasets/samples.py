"""Writes the table, the photographs and the documents that compare.py reads."""

import io
import sys
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from scipy import sparse

random = np.random.default_rng(0)


def write_table(path: Path, rows: int = 1_000_000) -> None:
    def with_gaps(column: pl.Series) -> pl.Series:
        return column.scatter(random.choice(rows, rows // 50, replace=False), None)

    def category(stem: str, levels: int) -> pl.Series:
        names = pl.Series([f"{stem}{level}" for level in range(levels)])
        return names.gather(random.integers(0, levels, rows))

    numbers = np.round(random.normal(size=(6, rows)) * np.tile([1, 10, 100], 2)[:, None], 3)
    seconds = 1_600_000_000 + random.integers(0, 10**8, rows)
    columns = {
        "id": [f"R{row:07}" for row in range(rows)],
        **{f"x{c}": with_gaps(pl.Series(values)) for c, values in enumerate(numbers)},
        "count": random.poisson(4, rows),
        "city": with_gaps(category("city ", 12)),
        "plan": category("plan", 3),
        "region": category("Region", 6),
        "active": random.random(rows) < 0.4,
        "when": pl.Series(seconds * 1000).cast(pl.Datetime("ms")),
        "kind": category("class", 5),
    }
    pl.DataFrame(columns).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")


def write_folder(folder: Path, contents: list[bytes], count: int, extension: str) -> None:
    for number in range(count):
        path = folder / f"class{number % 10}" / f"{number}{extension}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents[number % len(contents)])


def mosaic(tiles: np.ndarray) -> bytes:
    """A JPEG file of about 500 x 375 pixels, with as much detail as a photograph."""
    chosen = tiles[random.choice(len(tiles), 48)].reshape(6, 8, 3, 32, 32)
    picture = Image.fromarray(chosen.transpose(0, 3, 1, 4, 2).reshape(192, 256, 3))
    width = int(random.integers(400, 600))
    encoded = io.BytesIO()
    picture.resize((width, width * 3 // 4)).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def documents(counts: sparse.csr_matrix) -> list[bytes]:
    """Each row's counts, with a made-up word for each column."""
    letters = (random.integers(97, 123, random.integers(3, 10)) for _ in range(counts.shape[1]))
    words = np.array(["".join(map(chr, codes)) for codes in letters])
    orders = (random.permutation(np.repeat(row.indices, row.data.astype(int))) for row in counts)
    return [" ".join(words[order]).capitalize().encode() for order in orders]


if __name__ == "__main__":
    tasks, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    photos = np.load(tasks / "photos/devel.npy")
    write_folder(out / "photographs", [mosaic(photos) for _ in range(200)], 10_000, ".jpg")
    news = sparse.load_npz(tasks / "news/devel.npz").tocsr()
    write_folder(out / "documents", documents(news), 100_000, ".txt")
    write_table(out / "table.csv")
