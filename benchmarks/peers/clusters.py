"""The peers of k_means_benchmark.cpp. The quality is the mean squared distance to a centre."""

from collections.abc import Iterator
from importlib.util import find_spec

from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min

from .data import Matrix
from .timing import Timing, best_ms

ITERATIONS = 20


def squared_error(x: Matrix, centres: Matrix) -> float:
    return float((pairwise_distances_argmin_min(x, centres)[1] ** 2).mean())


def time_faiss(x: Matrix, clusters: int) -> Timing:
    import faiss  # only the Python on OpenBLAS has it

    trainer = faiss.Kmeans(x.shape[1], clusters, niter=ITERATIONS, max_points_per_centroid=len(x))
    ms = best_ms(lambda: trainer.train(x))
    return Timing("faiss", ms, squared_error(x, trainer.centroids))


def time_k_means(x: Matrix, clusters: int) -> Iterator[Timing]:
    """Both start at random rows, which is their fastest way."""
    if find_spec("faiss"):
        yield time_faiss(x, clusters)
    model = KMeans(clusters, init="random", n_init=1, max_iter=ITERATIONS, random_state=0)
    ms = best_ms(lambda: model.fit(x))
    yield Timing("scikit-learn", ms, squared_error(x, model.cluster_centers_))
