"""mAP on held-out training identities, while training runs. The test split is never seen here."""

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

from reid_core.data.protocol import Protocol, Rows
from reid_core.evaluation.average_precision import average_precisions
from reid_core.models.compute import Compute
from reid_core.models.network import Network
from reid_core.training.image_cache import ImageCache

BATCH_SIZE = 64


class Validation:
    """Each image queries the others. No retrieval engine is used, so editing one never retrains."""

    def __init__(self, labels: pa.Table, images: ImageCache) -> None:
        self._count, self._images, self._protocol = len(labels), images, Protocol(labels, None)

    def mean_average_precision(self, network: Network, compute: Compute) -> float:
        """Return the network's mAP in percent, or 0 if its descriptors are not finite."""
        everyone = np.arange(self._count)
        vectors = embed_rows(network, compute, self._images, everyone)
        if not vectors.isfinite().all():
            return 0.0
        # On this grid every dot product is exact, so that copies of an image tie.
        descriptors, ranks = (vectors.cpu().double() * 2**26).round(), []
        for rows in _batches(everyone):
            for query, distances in zip(
                rows, (-descriptors[rows] @ descriptors.T).numpy(), strict=True
            ):
                matches, ignored = self._protocol.of_query(query)
                distances[ignored] = np.inf
                ranks += [_ranks(distances, matches)] if len(matches) else []
        counts = np.array(list(map(len, ranks)))
        return round(100 * float(average_precisions(np.concatenate(ranks), counts).mean()), 4)


def embed_rows(network: Network, compute: Compute, images: ImageCache, rows: Rows) -> Tensor:
    """Return the descriptors of these images, and leave the network in training mode."""
    network.eval()
    with torch.no_grad(), compute.autocast():
        vectors = torch.cat([network.embed(images(batch))[0] for batch in _batches(rows)])
    network.train()
    return vectors


def _batches(rows: Rows) -> list[Rows]:
    return np.array_split(rows, range(BATCH_SIZE, len(rows), BATCH_SIZE))


def _ranks(distances: NDArray[np.float64], matches: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the matches' ranks in rising order. Only what lies before the last one is sorted."""
    head = np.flatnonzero(distances <= distances[matches].max())
    return 1 + np.flatnonzero(np.isin(head[distances[head].argsort(stable=True)], matches))
