"""The score of docs/alc.md in NumPy, with all the draws of a size and task at once."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import trapezoid
from scipy.stats import rankdata

from .data import Matrix
from .timing import Timing, best_ms


def hebbian_auc(x: NDArray[np.float64], task: NDArray[np.bool_], shown: NDArray[np.int64]) -> float:
    """The mean AUC of one task. Each row of `shown` lists the labelled rows of a draw."""
    is_positive = task[shown]
    positives = is_positive.sum(1, keepdims=True)
    negatives = shown.shape[1] - positives
    shares = np.where(is_positive, 1 / positives.clip(1), -1 / negatives.clip(1))
    scores = (shares[:, :, None] * x[shown]).sum(1) @ x.T

    # Mann and Whitney's statistic. The labelled rows sink to the lowest ranks, which are dropped.
    scores[np.arange(len(shown))[:, None], shown] = -np.inf
    ranks = (rankdata(scores, axis=1) - shown.shape[1]).clip(0)
    hidden_positives = task.sum() - positives.ravel()
    hidden_negatives = (~task).sum() - negatives.ravel()
    mean_rank = ranks @ task / hidden_positives
    return float(np.mean((mean_rank - (hidden_positives + 1) / 2) / hidden_negatives))


def alc(features: Matrix, classes: NDArray[np.int64], draws: int) -> float:
    random = np.random.default_rng(0)
    shown = np.stack([random.permutation(len(classes))[:64] for _ in range(draws)])
    x = features.astype(np.float64)
    aucs = [
        [hebbian_auc(x, classes == label, shown[:, : 2**step]) for step in range(7)]
        for label in np.unique(classes)
    ]
    return float(2 * trapezoid(np.mean(aucs, axis=0)) / 6 - 1)


def time_alc(x: Matrix, tasks: int, draws: int) -> Iterator[Timing]:
    """The classes take turns, so the score is that of chance."""
    classes = np.arange(len(x)) % tasks
    yield Timing("NumPy", best_ms(lambda: alc(x, classes, draws)), alc(x, classes, draws))
