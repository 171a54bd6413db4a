"""The inputs, as support.cpp makes them for the library."""

import gzip
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer

Matrix: TypeAlias = NDArray[np.float32]

TRAINING_ROWS = 12_800


def read_idx(path: Path) -> NDArray[np.uint8]:
    """An IDX file of bytes, with one row for each index of its first dimension."""
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape[0], -1)


@dataclass
class Data:
    fashion: Path
    tasks: Path | None

    @cached_property
    def images(self) -> NDArray[np.uint8]:
        return read_idx(self.fashion / "train-images-idx3-ubyte.gz")

    def pixels(self, rows: int = TRAINING_ROWS) -> Matrix:
        return np.asarray(self.images[:rows] / np.float32(255), np.float32)

    def classes(self, rows: int = TRAINING_ROWS) -> NDArray[np.int64]:
        labels = read_idx(self.fashion / "train-labels-idx1-ubyte.gz")
        return labels[:rows, 0].astype(np.int64)

    def whitened(self, components: int, rows: int = TRAINING_ROWS) -> Matrix:
        pca = PCA(components, whiten=True).fit(self.pixels())
        return np.ascontiguousarray(pca.transform(self.pixels(rows)), np.float32)

    def rectified(self, rows: int, width: int) -> Matrix:
        """What a wide layer of untrained rectifiers gives."""
        weights = np.random.default_rng(0).standard_normal((784, width), np.float32)
        return np.asarray((self.pixels(rows) @ (0.03 * weights)).clip(min=0), np.float32)

    def documents(self, file: str) -> sparse.csr_matrix:
        if self.tasks is None:
            raise FileNotFoundError(f"{file} needs --tasks=DIR")
        return sparse.csr_matrix(sparse.load_npz(self.tasks / file), dtype=np.float32)

    def tf_idf(self, file: str) -> sparse.csr_matrix:
        return TfidfTransformer(sublinear_tf=True).fit_transform(self.documents(file))
