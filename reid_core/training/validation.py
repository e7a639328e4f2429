"""mAP on held-out training identities, while training runs. The test split is never seen here."""

import numpy as np
import pyarrow as pa
import torch

from reid_core.config.runtime import RuntimeSettings
from reid_core.evaluation.scores import Scores
from reid_core.models.compute import Compute
from reid_core.models.network import Network
from reid_core.retrieval.distances import Points
from reid_core.retrieval.engines.choice import choose_engine
from reid_core.retrieval.protocol import Protocol
from reid_core.retrieval.ranking import rank
from reid_core.training.image_bank import ImageBank

BATCH_SIZE = 64


class Validation:
    def __init__(self, labels: pa.Table, images: ImageBank, block_size: int) -> None:
        self._count, self._images = len(labels), images
        self._runtime = RuntimeSettings(device="cpu", block_size=block_size)  # a GPU is full now
        self._protocol = Protocol(labels, None)

    def mean_average_precision(self, network: Network, compute: Compute) -> float:
        batches = np.array_split(np.arange(self._count), range(BATCH_SIZE, self._count, BATCH_SIZE))
        network.eval()
        with torch.no_grad(), compute.autocast(), torch.compiler.set_stance("force_eager"):
            vectors = torch.cat([network.describe(self._images(rows))[0] for rows in batches])
        network.train()
        if not vectors.isfinite().all():
            return 0.0
        points = Points.of(vectors.cpu().numpy(), self._count, normalize=False)
        ranking = rank(choose_engine(points, self._runtime), self._protocol)["plain"]
        return Scores.of(ranking).summary()["mAP"]
