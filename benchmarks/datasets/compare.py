"""Times the way from files to a matrix, in the library and in its peers, by turns."""

import subprocess
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import sched_getaffinity
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from PIL import Image
from sklearn.feature_extraction.text import CountVectorizer

NUMBERS = [*(f"x{c}" for c in range(6)), "count"]
CATEGORIES = ["city", "plan", "region"]


def with_polars(path: Path) -> object:
    table = pl.read_csv(path, try_parse_dates=True)
    when = pl.col("when").dt
    coded = table.select(
        *(pl.col(name).fill_null(pl.col(name).median()) for name in NUMBERS),
        *CATEGORIES,
        "active",
        time=when.epoch("s"),
        hour=when.hour(),
        weekday=when.weekday(),
        day=when.ordinal_day(),
    )
    return coded.to_dummies(CATEGORIES).cast(pl.Float32).to_numpy()


def with_pandas(path: Path) -> object:
    table = pd.read_csv(path, engine="pyarrow").drop(columns=["id", "kind"])
    when = table.pop("when")
    table[NUMBERS] = table[NUMBERS].fillna(table[NUMBERS].median())
    table = table.assign(
        time=when.astype("int64"), hour=when.dt.hour, weekday=when.dt.weekday, day=when.dt.dayofyear
    )
    return pd.get_dummies(table, columns=CATEGORIES).to_numpy("float32")


def with_pillow(folder: Path, draft: bool) -> object:
    def read(path: Path) -> np.ndarray:
        with Image.open(path) as picture:
            if draft:
                picture.draft("RGB", (64, 64))
            return np.asarray(picture.convert("RGB").resize((32, 32), Image.Resampling.BILINEAR))

    with ThreadPoolExecutor(len(sched_getaffinity(0))) as pool:
        pictures = list(pool.map(read, sorted(folder.glob("*/*"))))
    return np.stack(pictures).transpose(0, 3, 1, 2).astype("float32")


def with_vectoriser(folder: Path) -> object:
    vectoriser = CountVectorizer(input="filename", min_df=2, dtype=np.float32)
    return vectoriser.fit_transform(sorted(folder.glob("*/*")))


def compare(command: list[str], peers: dict[str, Callable[[Path], object]], rounds: int) -> None:
    path = Path(command[1])
    ours = []
    theirs: dict[str, list[float]] = {name: [] for name in peers}
    for _ in range(rounds):
        ours.append([float(word) for word in subprocess.check_output(command).split()])
        for name, read in peers.items():
            theirs[name].append(timeit.timeit(partial(read, path), number=1))
    seconds, result, peak = min(ours)
    print(f"{path.name}: {seconds:.2f} s; the result has {result:.0f} MB, the peak {peak:.0f} MB")
    for name, times in theirs.items():
        print(f"  {name}: {min(times):.2f} s, {min(times) / seconds:.1f} times as long", flush=True)


if __name__ == "__main__":
    program, files = sys.argv[1:]
    table_peers = {"polars": with_polars, "pandas": with_pandas}
    compare([program, f"{files}/table.csv", "id", "kind"], table_peers, rounds=5)
    picture_peers = {
        "Pillow": partial(with_pillow, draft=False),
        "Pillow with draft": partial(with_pillow, draft=True),
    }
    compare([program, f"{files}/photographs", "3x32x32"], picture_peers, rounds=2)
    compare([program, f"{files}/documents"], {"scikit-learn": with_vectoriser}, rounds=2)
