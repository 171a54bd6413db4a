"""Each workload's peers, under the name and with the settings of its C++ benchmark."""

from collections.abc import Callable, Iterator

import torch

from .alc import time_alc
from .autoencoder import TiedAutoencoder, time_many_rows, time_single_rows
from .classifier import time_classifier
from .clusters import time_k_means
from .data import Data
from .estimators import time_ica, time_linear, time_pca, time_spectral, time_tsne, time_uniformize
from .network import time_contrastive, time_image_features
from .objectives import time_vae, time_vicreg
from .rbm import time_rbm
from .reading import time_read_csv
from .sparse_dae import time_sparse_dae
from .spike_slab import time_spike_slab
from .timing import Timing

# What the workloads read under --tasks.
TASK_FILES = {
    "sparse_dae_47236x1000_b20": ("newswire/devel.npz", "newswire/valid.npz"),
    "sparse_pca_news_k100": ("news/devel.npz",),
}


def image_dae(batch: int) -> TiedAutoencoder:
    return TiedAutoencoder(1024, batch, activation=torch.relu, cross_entropy=True, masking=0.25)


NARROW_DAE = TiedAutoencoder(hidden=600, batch=20, rate=0.003, masking=0.3)
IMAGE_CAE = TiedAutoencoder(hidden=1024, batch=128, cross_entropy=True, contraction=0.1)
TINY_CAE = TiedAutoencoder(hidden=6, batch=20, contraction=0.2)

WORKLOADS: dict[str, Callable[[Data], Iterator[Timing]]] = {
    "dae_784x1024_b128": lambda data: image_dae(batch=128).time(data.pixels()),
    "dae_784x1024_b20": lambda data: image_dae(batch=20).time(data.pixels()),
    "dae_75x600_b20": lambda data: NARROW_DAE.time(data.whitened(75)),
    "cae_784x1024_b128": lambda data: IMAGE_CAE.time(data.pixels()),
    "cae_8x6_b20": lambda data: TINY_CAE.time(data.whitened(8)),
    "rbm_784x1024_b128": lambda data: time_rbm(data.pixels(), hidden=1024, batch=128, rate=0.01),
    "ssrbm_256x256x4_b64": lambda data: time_spike_slab(
        data.whitened(256), hidden=256, pool=4, batch=64, rate=0.001
    ),
    "sparse_dae_47236x1000_b20": lambda data: time_sparse_dae(
        data.documents("newswire/devel.npz")[:1000],
        held_out=data.documents("newswire/valid.npz")[:200],
        hidden=1000,
        batch=20,
        masking=0.5,
        rate=0.01,
    ),
    "fine_tune_784x1024x1024_b128": lambda data: time_classifier(
        data, widths=(784, 1024, 1024, 10), batch=128, rate=0.1
    ),
    "contrastive_28x28_b256": lambda data: time_contrastive(
        data.pixels(2560), batch=256, rate=0.1, temperature=0.15
    ),
    "vae_784x400x20_b128": lambda data: time_vae(data.pixels(), hidden=400, latent=20, beta=4),
    "vicreg_784x512x256x16_b256": lambda data: time_vicreg(data.pixels(), (784, 512, 256, 16)),
    "conv_transform_28x28": lambda data: time_image_features(data.pixels()),
    "transform_60000x784x1024": lambda data: time_many_rows(data.pixels(60_000), hidden=1024),
    "transform_one_row_75x600": lambda data: time_single_rows(data.whitened(75, 1000), hidden=600),
    "read_csv_12800x784": lambda data: time_read_csv(data.pixels()),
    "read_csv_500000x20": lambda data: time_read_csv(data.whitened(200, 50_000).reshape(-1, 20)),
    "pca_60000x784_k256": lambda data: time_pca(data.pixels(60_000), components=256),
    "pca_10000x800_k100": lambda data: time_pca(data.rectified(10_000, 800), components=100),
    "pca_5000x2000_k200": lambda data: time_pca(data.rectified(5000, 2000), components=200),
    "pca_4096x5000_k4": lambda data: time_pca(data.rectified(4096, 5000), components=4),
    "sparse_pca_news_k100": lambda data: time_pca(data.tf_idf("news/devel.npz"), components=100),
    "uniformize_12800x784": lambda data: time_uniformize(data.pixels()),
    "ica_12800x784_k64": lambda data: time_ica(data.pixels(), components=64),
    "k_means_20000x784_k256": lambda data: time_k_means(data.pixels(20_000), clusters=256),
    "k_means_60000x32_k100": lambda data: time_k_means(data.whitened(32, 60_000), clusters=100),
    "linear_1000x784": lambda data: time_linear(data.pixels(6000), data.classes(6000), rows=1000),
    "linear_20000x50": lambda data: time_linear(
        data.whitened(50, 25_000), data.classes(25_000), rows=20_000
    ),
    "spectral_4096x50_k4": lambda data: time_spectral(
        data.whitened(50, 4096), components=4, neighbours=15
    ),
    "tsne_4096x50": lambda data: time_tsne(data.whitened(50, 4096)),
    "alc_4096x8_3tasks_200draws": lambda data: time_alc(data.whitened(8, 4096), tasks=3, draws=200),
}
