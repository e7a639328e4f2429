"""A features file as points to compare, and the protocol that judges them."""

from reid_core.data.features import Features
from reid_core.data.features_format import EMBEDDING
from reid_core.errors import BadInput
from reid_core.machine import require_memory
from reid_core.retrieval.distances import Points
from reid_core.retrieval.protocol import Protocol

BYTES_FOR_EACH_VALUE = 5  # exactly, and in the byte sketch
BYTES_FOR_EACH_MATCH = 32  # in two rankings, and their copies


class Comparison:
    def __init__(self, features: Features, min_frame_gap: int, normalize: bool = True) -> None:
        self.features, self._normalize = features, normalize
        self.protocol = Protocol(features.query, features.gallery, min_frame_gap)
        if not self.protocol.scorable:
            raise BadInput(self.protocol.why_nothing_scores())

    def points(self, column: str = EMBEDDING, extra_bytes_each: int = 0) -> Points:
        """Refuses before reading if they, and the caller's extra for each, will not fit."""
        features = self.features
        count, width = len(features.rows), features.width(column)
        require_memory(
            count * (BYTES_FOR_EACH_VALUE * width + extra_bytes_each)
            + BYTES_FOR_EACH_MATCH * self.protocol.own_pairs,
            f"Ranking {count:,} embeddings of {width:,} values",
            "Use fewer images" + (", lower rerank.k1 or rerank.k2" if extra_bytes_each else ""),
        )
        points = Points(count, width, len(features.query))
        features.read_vectors(
            features.rows,
            lambda rows, vectors: points.fill(rows, vectors, self._normalize),
            column,
            nonzero=self._normalize,
        )
        return points
