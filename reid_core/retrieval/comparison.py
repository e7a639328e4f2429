"""A features file as points to compare, and the protocol that judges them."""

from reid_core.data.features import Features
from reid_core.data.features_format import EMBEDDING
from reid_core.errors import BadInput
from reid_core.retrieval.distances import Points
from reid_core.retrieval.protocol import Protocol


class Comparison:
    def __init__(self, features: Features, min_frame_gap: int, normalize: bool = True) -> None:
        self.features, self._normalize = features, normalize
        self.protocol = Protocol(features.query, features.gallery, min_frame_gap)
        if not self.protocol.scorable:
            raise BadInput(self.protocol.why_nothing_scores())

    def points(self, column: str = EMBEDDING) -> Points:
        vectors = self.features.vectors(column, nonzero=self._normalize)
        return Points(vectors, len(self.features.query), self._normalize)
