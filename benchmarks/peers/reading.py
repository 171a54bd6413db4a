"""The peers of io_benchmark.cpp. The job ends with a matrix of float32, in any layout."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl

from .data import Matrix
from .timing import Timing, best_ms


def time_read_csv(x: Matrix) -> Iterator[Timing]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        np.savetxt(path, x, "%.6g", ",")
        schema = {f"column_{c + 1}": pl.Float32 for c in range(x.shape[1])}

        def by_pandas() -> object:
            return pd.read_csv(path, dtype="float32", header=None, engine="pyarrow").to_numpy()

        def by_polars() -> object:
            return pl.read_csv(path, has_header=False, schema=schema).to_numpy()

        yield Timing("pandas with pyarrow", best_ms(by_pandas))
        yield Timing("polars", best_ms(by_polars))
