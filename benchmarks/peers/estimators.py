"""The estimators of scikit-learn and openTSNE. Most jobs are a fit and a transform."""

import warnings
from collections.abc import Iterator

import numpy as np
import openTSNE
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA, FastICA
from sklearn.linear_model import LogisticRegressionCV
from sklearn.manifold import TSNE, SpectralEmbedding, trustworthiness
from sklearn.preprocessing import QuantileTransformer

from .data import Matrix
from .timing import Timing, best_ms

WHO = "scikit-learn"


def fit_transform_ms(estimator: BaseEstimator, x: Matrix | sparse.csr_matrix) -> float:
    return best_ms(lambda: estimator.fit_transform(x))


def time_pca(x: Matrix | sparse.csr_matrix, components: int) -> Iterator[Timing]:
    pca = PCA(components, random_state=0)
    yield Timing(WHO, fit_transform_ms(pca, x), float(sum(pca.explained_variance_ratio_)))


def time_uniformize(x: Matrix) -> Iterator[Timing]:
    yield Timing(WHO, fit_transform_ms(QuantileTransformer(n_quantiles=1000, subsample=None), x))


def time_ica(x: Matrix, components: int) -> Iterator[Timing]:
    ica = FastICA(components, random_state=0, whiten_solver="eigh")  # the faster one on tall data
    ms = fit_transform_ms(ica, x)
    yield Timing(WHO, ms, float(np.log(np.cosh(ica.transform(x), dtype=float)).mean()))


def time_embedding(estimator: BaseEstimator, x: Matrix) -> Timing:
    ms = fit_transform_ms(estimator, x)
    return Timing(WHO, ms, float(trustworthiness(x, estimator.embedding_, n_neighbors=5)))


def time_spectral(x: Matrix, components: int, neighbours: int) -> Iterator[Timing]:
    yield time_embedding(SpectralEmbedding(components, n_neighbors=neighbours, random_state=0), x)


def time_tsne(x: Matrix) -> Iterator[Timing]:
    yield time_embedding(TSNE(perplexity=30, n_jobs=-1, random_state=0), x)
    pictures = []
    ms = best_ms(lambda: pictures.append(openTSNE.TSNE(n_jobs=-1, random_state=0).fit(x)))
    yield Timing("openTSNE", ms, float(trustworthiness(x, pictures[0], n_neighbors=5)))


def time_linear(x: Matrix, classes: NDArray[np.int64], rows: int) -> Iterator[Timing]:
    """A fit on the first `rows`, with its search for a penalty. The other rows score it."""
    model = LogisticRegressionCV()
    with warnings.catch_warnings(action="ignore"):  # its weakest penalties do not converge
        ms = best_ms(lambda: model.fit(x[:rows], classes[:rows]))
    yield Timing(WHO, ms, float(model.score(x[rows:], classes[rows:])))
